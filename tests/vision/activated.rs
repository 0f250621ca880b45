//! A folded activation gives what the separate ops give.

use opsmith::cpu::with_threads;

use crate::conv::{conv, large_layers, weight_shape};
use crate::*;

type Formula = fn(Tensor) -> Result<Tensor>;

const ACTIVATIONS: [(&str, Formula); 10] = [
    ("relu", ops::relu),
    ("clamp", |x| {
        Tensor::from_vec(values(&x)?.iter().map(|x| x.clamp(0.25, 6.0)).collect(), x.shape())?.cast(x.dtype())
    }),
    ("leaky_relu", |x| ops::leaky_relu(x, 0.25)),
    ("sigmoid", ops::sigmoid),
    ("silu", ops::silu),
    ("hard_sigmoid", ops::hard_sigmoid),
    ("hard_swish", ops::hard_swish),
    ("gelu", ops::gelu),
    ("gelu_tanh", ops::gelu_tanh),
    ("tanh", ops::tanh),
];

#[test]
fn each_activation_has_the_bits_of_its_op() {
    let inputs: Vec<f64> = (-40..40).map(|step| f64::from(step) * 0.3).chain([NAN, INF, -INF]).collect();
    at_each_level(|| {
        for dtype in FLOATS {
            let (x, one) = (vector(dtype, &inputs)?, vector(dtype, &[1.0])?);
            for (name, formula) in ACTIVATIONS {
                let exact = values(&formula(x.clone())?)?;
                let (row, weight) = (x.reshape([1, 1, x.len()])?, one.reshape([1, 1, 1])?);
                let found = ops::conv_activated(
                    row,
                    weight,
                    None,
                    &[],
                    &[],
                    &[],
                    1,
                    "NOTSET",
                    name,
                    0.25,
                    6.0,
                    1.0,
                    0.0,
                );
                assert_exact(&found?, &exact);
                assert_exact(
                    &ops::linear_activated(&one, x.unsqueeze(1)?, None, name, 0.25, 6.0, 1.0, 0.0)?,
                    &exact,
                );
            }
        }
        Ok(())
    });
}

/// Doing this twice, or not at all, changes every value.
fn finished(sums: Tensor) -> Result<Tensor> {
    (ops::leaky_relu(sums, 0.5)? * 2.0)? + 0.25
}

#[test]
fn each_path_of_a_convolution_applies_it_once() -> Result<()> {
    let random = &mut Random::new(1);
    let no_channels = (vec![1, 0, 5], 3, 1, Slide::plain(&[1], 1, 0));
    for (shape, outputs, group, slide) in large_layers().into_iter().chain([no_channels]) {
        let (x, bias) = (random.integers(DType::F32, &shape)?, random.integers(DType::F32, &[outputs])?);
        let weight = random.integers(DType::F32, &weight_shape([outputs, shape[1] / group], &slide))?;
        let Slide { strides, pads, .. } = &slide;
        let found = ops::conv_activated(
            &x,
            &weight,
            Some(&bias),
            strides,
            pads,
            &[],
            group,
            "NOTSET",
            "leaky_relu",
            0.5,
            0.0,
            2.0,
            0.25,
        );
        assert_like(&found?, &finished(conv(&x, &weight, Some(&bias), &slide, group)?)?, 0.0);
    }
    Ok(())
}

#[test]
fn each_path_of_a_product_applies_it_once() -> Result<()> {
    let random = &mut Random::new(1);
    let shapes =
        [[1, 40, 70], [9, 40, 450], [150, 5, 20], [9, 3, 1], [1, 16390, 2], [3, 0, 4], [9, 260, 260]];
    for ([rows, depth, columns], threads) in shapes.into_iter().zip([1, 3].into_iter().cycle()) {
        let (x, bias) =
            (random.integers(DType::F32, &[rows, depth])?, random.integers(DType::F32, &[columns])?);
        let weight = random.integers(DType::F32, &[columns, depth])?.contiguous()?;
        for weight in [weight.transpose(0, 1)?.contiguous()?.transpose(0, 1)?, weight] {
            let run = || ops::linear_activated(&x, &weight, Some(&bias), "leaky_relu", 0.5, 0.0, 2.0, 0.25);
            assert_like(
                &with_threads(threads, run)?,
                &finished(ops::linear(&x, &weight, Some(&bias))?)?,
                0.0,
            );
        }
    }
    Ok(())
}
