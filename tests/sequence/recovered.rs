//! Norms, activations and attention are found in the forms that exporters write, and only in those.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use opsmith::ops::{add, clamp, div, erf, matmul, mean, mul, pow, select, softmax, sqrt, sub, tanh};
use opsmith::prelude::*;

use crate::support::*;

/// The ops that are left of `body` after the passes, in order of name. Its values must not have changed.
fn recovered<const N: usize>(
    dtype: DType,
    shapes: [&[usize]; N],
    body: impl Fn([Tensor; N]) -> Result<Tensor>,
) -> Result<String> {
    let mut random = Random::new(1);
    let inputs = shapes.map(|shape| random.reals(dtype, shape).unwrap());
    // An extent of 7 is symbolic.
    let extent = |&extent: &usize| if extent == 7 { "n".to_owned() } else { extent.to_string() };
    let arguments = shapes.map(|shape| {
        Arg::new(dtype, shape.iter().map(extent).collect::<Vec<_>>().iter().map(String::as_str))
    });
    let function =
        Function::trace(arguments, &body)?.with_config(opsmith::graph::pass::Config::new().without("fuse")?);
    let [found] = function.call(inputs.each_ref())?;
    assert_close(&found, &values(&body(inputs)?)?, 256.0, 4.0);
    let module = function.optimize()?.0;
    let mut names: Vec<_> =
        module.main.nodes().filter_map(|(_, node)| Some(node.kind().op()?.name())).collect();
    names.retain(|name| *name != "extent");
    names.sort_unstable();
    Ok(names.join(" "))
}

type Formula = fn(&Tensor) -> Result<Tensor>;

fn of_one(formula: impl Fn(&Tensor) -> Result<Tensor>) -> String {
    recovered(DType::F32, [&[7, 5]], |[x]| formula(&x)).unwrap()
}

fn erf_gelu(x: &Tensor, root: f64) -> Result<Tensor> {
    mul(mul(x, add(erf(div(x, root)?)?, 1.0)?)?, 0.5)
}

#[test]
fn gelu_by_erf() -> Result<()> {
    let gates: [Formula; 2] = [|x| erf(div(x, SQRT_2)?)? + 1.0, |x| erf(mul(FRAC_1_SQRT_2, x)?)? + 1.0];
    for gate in gates {
        assert_eq!(of_one(|x| mul(mul(x, gate(x)?)?, 0.5)), "gelu");
        assert_eq!(of_one(|x| mul(mul(0.5, x)?, gate(x)?)), "gelu");
        assert_eq!(of_one(|x| mul(mul(0.5, gate(x)?)?, x)), "gelu");
    }
    assert_eq!(of_one(|x| erf_gelu(x, SQRT_2 * (1.0 + 5e-7))), "gelu");
    assert_eq!(of_one(|x| erf_gelu(x, SQRT_2 * (1.0 + 3e-6))), "add div erf mul mul");
    let in_f64 = |root: f64| recovered(DType::F64, [&[5]], |[x]| erf_gelu(&x, root));
    assert_eq!(in_f64(SQRT_2)?, "gelu");
    assert_eq!(in_f64(rounded(DType::F32, SQRT_2))?, "add div erf mul mul");
    Ok(())
}

#[test]
fn gelu_by_tanh() {
    const K: f64 = 0.797_884_560_8;
    const C: f64 = 0.044715;
    fn gate(x: &Tensor, cubic: Tensor) -> Result<Tensor> {
        tanh(mul(K, add(x, cubic)?)?)? + 1.0
    }
    let forms: [Formula; 6] = [
        |x| mul(mul(0.5, x)?, gate(x, mul(C, pow(x, 3.0)?)?)?),
        |x| mul(x, mul(0.5, gate(x, mul(C, pow(x, 3.0)?)?)?)?),
        |x| mul(0.5, mul(x, gate(x, mul(C, mul(x, mul(x, x)?)?)?)?)?),
        |x| mul(x, mul(0.5, gate(x, mul(C, mul(mul(x, x)?, x)?)?)?)?),
        |x| mul(x, mul(0.5, gate(x, mul(x, mul(x, mul(C, x)?)?)?)?)?),
        |x| mul(mul(x, 0.5)?, add(1.0, tanh(mul(mul(x, K)?, add(1.0, mul(mul(C, x)?, x)?)?)?)?)?),
    ];
    assert_eq!(forms.map(of_one), ["gelu_tanh"; 6]);
    assert!(!of_one(|x| mul(mul(0.5, x)?, gate(x, mul(0.0447, pow(x, 3.0)?)?)?)).contains("gelu"));
}

#[test]
fn silu_and_hard_swish() -> Result<()> {
    assert_eq!(of_one(|x| mul(x, ops::sigmoid(mul(x, 1.0)?)?)), "silu");
    let ramp = |x: &Tensor| clamp(add(x, 3.0)?, 0.0, 6.0);
    assert_eq!(of_one(|x| div(mul(x, ramp(x)?)?, 6.0)), "hard_swish");
    assert_eq!(of_one(|x| mul(mul(x, ramp(x)?)?, 0.166_666_7)), "hard_swish");
    assert_eq!(of_one(|x| mul(div(ramp(x)?, 6.0)?, x)), "hard_swish");
    assert_eq!(of_one(|x| mul(mul(x, ramp(x)?)?, 0.1667)), "add clamp mul mul");
    assert_eq!(recovered(DType::I32, [&[5]], |[x]| div(clamp(add(x, 3)?, 0, 6)?, 6))?, "add clamp div");
    Ok(())
}

#[test]
fn norms() -> Result<()> {
    let squares: [Formula; 2] = [|x| pow(x, 2.0), |x| mul(x, x)];
    let divisions: [fn(&Tensor, Tensor) -> Result<Tensor>; 3] =
        [|x, v| div(x, sqrt(v)?), |x, v| mul(x, div(1.0, sqrt(v)?)?), |x, v| mul(ops::recip(sqrt(v)?)?, x)];
    for (square, divide) in squares.into_iter().flat_map(|square| divisions.map(|divide| (square, divide))) {
        let rms = |x: &Tensor, axis: isize| divide(x, add(mean(square(x)?, Keep(axis))?, 1e-5)?);
        let layer = |x: &Tensor| rms(&sub(x, mean(x, Keep(-1))?)?, -1);
        let shapes: [&[usize]; 3] = [&[7, 5], &[5], &[1, 5]];
        assert_eq!(recovered(DType::F32, shapes, |[x, w, _]| mul(w, rms(&x, 1)?))?, "rms_norm");
        assert_eq!(recovered(DType::F32, shapes, |[x, w, b]| add(mul(layer(&x)?, w)?, b))?, "layer_norm");
        assert_eq!(recovered(DType::F32, shapes, |[x, w, b]| mul(add(layer(&x)?, b)?, w))?, "layer_norm mul");
        assert_eq!(of_one(|x| add(layer(x)?, x)), "add layer_norm");
        assert!(!of_one(|x| rms(x, 0)).contains("norm"));
    }
    Ok(())
}

#[test]
fn attention() -> Result<()> {
    let scores = |q: &Tensor, k: &Tensor| matmul(q, k.transpose(-1, -2)?);
    let masked = |[q, k, v, mask]: [Tensor; 4]| matmul(softmax(add(div(scores(&q, &k)?, 3.0)?, mask)?)?, v);
    let (heads, single) = (&[2, 3, 7, 4][..], &[1, 1, 7, 4][..]);
    assert_eq!(recovered(DType::F32, [heads, heads, heads, &[2, 1, 1, 7]], masked)?, "attention");
    assert_eq!(recovered(DType::F32, [heads, single, single, &[7, 7]], masked)?, "attention");
    // These broadcast in ways that the op does not.
    assert!(!recovered(DType::F32, [single, heads, heads, &[7]], masked)?.contains("attention"));
    assert!(!recovered(DType::F32, [single, single, single, &[3, 1, 7]], masked)?.contains("attention"));

    // The mask's extent is not known to be that of the keys, though it is one of those that made it.
    let renamed = |[x, mask]: [Tensor; 2]| {
        let x = add(&x, x.slice(2, ..512)?)?;
        masked([x.clone(), x.clone(), x, mask])
    };
    let found = recovered(DType::F32, [heads, &[2, 1, 1, 7]], renamed)?;
    assert!(found.contains("attention") && !found.contains("softmax"), "{found}");

    let lower = &[3, 7, 4][..];
    let scaled =
        |[q, k, v]: [Tensor; 3]| matmul(softmax(matmul(mul(q, 0.5)?, mul(k.transpose(1, 2)?, 0.25)?)?)?, v);
    assert_eq!(recovered(DType::F32, [lower; 3], scaled)?, "attention");
    // Some rows are wholly hidden, and stay NaN.
    let hidden = |[q, k, v]: [Tensor; 3]| {
        matmul(softmax(select(ops::less(q.slice(2, ..1)?, 0.0)?, -INF, scores(&q, &k)?)?)?, v)
    };
    assert_eq!(recovered(DType::F32, [lower; 3], hidden)?, "attention less not");
    let shared =
        |[q, k, v]: [Tensor; 3]| softmax(scores(&q, &k)?).and_then(|p| add(matmul(&p, v)?, p.slice(2, ..1)?));
    assert_eq!(recovered(DType::F32, [lower; 3], shared)?, "add matmul matmul softmax");
    Ok(())
}

#[test]
fn a_lookup_by_one_hot_rows() -> Result<()> {
    let table = Tensor::from_fn([4, 3], |at| at as f32 + 0.5)?;
    let lookup = |classes: [i32; 4], table: &Tensor, selects: bool| {
        recovered(DType::F32, [&[7, 9, 1]], |[x]| {
            // Some are no class.
            let is_hot = ops::equal(Tensor::from_slice(&classes), mul(x, 3.0)?.cast(DType::I32)?)?;
            let [one, zero] = [1.0f32, 0.0].map(Tensor::scalar);
            matmul(if selects { select(is_hot, one, zero) } else { is_hot.cast(DType::F32) }?, table)
        })
    };
    for selects in [false, true] {
        assert!(lookup([0, 1, 2, 3], &table, selects)?.contains("gather"));
        assert!(!lookup([0, 1, 3, 2], &table, selects)?.contains("gather"));
    }
    assert!(!lookup([0, 1, 2, 3], &ops::exp(mul(&table, 10.0)?)?, false)?.contains("gather"));
    Ok(())
}
