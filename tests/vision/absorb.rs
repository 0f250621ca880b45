//! The pass `absorb`: what it folds, and that the results stay.

use opsmith::graph::ir::NodeKind;
use opsmith::graph::pass::Config;

use crate::*;

fn constant(shape: &[usize]) -> Tensor {
    Random::new(shape.iter().sum::<usize>() as u64).reals(DType::F32, shape).unwrap().contiguous().unwrap()
}

/// Four channels to six, in two groups.
fn conv(x: &Tensor, bias: Option<&Tensor>, weight: &Tensor) -> Result<Tensor> {
    ops::conv(x, weight, bias, &[2], &[1, 1], &[], 2, "NOTSET")
}

/// The ops that are left of `body`, which takes `[2, 4, 6]`. Its results must be those of eager calls.
#[track_caller]
fn ops_left(dtype: DType, body: impl Fn(&Tensor) -> Result<Vec<Tensor>>) -> Vec<&'static str> {
    let run = || -> Result<_> {
        let x = constant(&[2, 4, 6]).cast(dtype)?;
        let function = Function::trace([Arg::new(dtype, ["batch", "4", "6"])], |[x]| body(&x))?;
        let function = function.with_config(Config::new().without("fuse")?);
        for (found, exact) in function.call_all(std::slice::from_ref(&x))?.iter().zip(body(&x)?) {
            assert_eq!((found.dtype(), found.shape()), (exact.dtype(), exact.shape()));
            assert_close(found, &values(&exact)?, if dtype == DType::F32 { 64.0 } else { 16384.0 }, 64.0);
        }
        let graph = function.optimize()?.0.main;
        let name = |id| if let NodeKind::Op(call) = graph[id].kind() { Some(call.op().name()) } else { None };
        Ok(graph.order()?.into_iter().filter_map(name).collect())
    };
    run().unwrap()
}

#[track_caller]
fn assert_left(expected: &[&str], body: impl Fn(&Tensor) -> Result<Tensor>) {
    assert_eq!(ops_left(DType::F32, |x| Ok(vec![body(x)?])), expected);
}

#[test]
fn a_convolution_takes_over_a_whole_chain() {
    let (weight, each, column) = (constant(&[6, 2, 3]), constant(&[6]), constant(&[6, 1]));
    let variance = (&each * &each).unwrap();
    for bias in [None, Some(&each)] {
        assert_left(&["conv_activated"], |x| {
            let shifted = ops::sub(&column, ((conv(x, bias, &weight)? + &column)? / 4.0)?)?;
            let normalized = ops::batch_norm(shifted, &each, &variance, &each, &variance, 0.5)?;
            (ops::hard_swish(ops::mul(&column, normalized)?)? * 3.0)? - 1.0
        });
    }
}

#[test]
fn a_transposed_convolution_takes_over_all_but_the_activation() {
    let (weight, column) = (constant(&[4, 3, 2]), constant(&[1, 6, 1]));
    assert_left(&["conv_transpose", "relu"], |x| {
        let spread = ops::conv_transpose(x, &weight, None, &[2], &[], &[], 2, "NOTSET", &[], &[])?;
        ops::relu(((spread + &column)? * &column)?)
    });
}

#[test]
fn a_product_with_a_constant_matrix_becomes_linear() {
    let (matrix, bias) = (constant(&[6, 5]), constant(&[5]));
    assert_left(&["linear"], |x| ops::matmul(x, &matrix));
    assert_left(&["linear_activated"], |x| {
        ops::leaky_relu((ops::matmul(x, &matrix)? * &bias + &bias)?, 0.25)
    });
    assert_left(&["linear_activated"], |x| {
        ops::gelu(ops::gemm(&x.index(0, 0)?, &matrix, Some(&bias), 2.0, 1.0, false, false)?)
    });
    #[cfg(feature = "math")]
    assert_left(&["linear_activated"], |x| ops::clamp(ops::matmul(x, &matrix)?, -1.0, 6.0));
    assert_left(&["matmul"], |x| ops::matmul(x, matrix.unsqueeze(0)?));
}

#[test]
fn products_go_on_sharing_a_weight() -> Result<()> {
    let matrix = constant(&[6, 6]);
    let function =
        Function::trace([Arg::f32(["n", "6"])], |[x]| ops::matmul(ops::matmul(x, &matrix)?, &matrix))?;
    let graph = function.with_config(Config::new().without("cse")?).optimize()?.0.main;
    assert_eq!(graph.nodes().filter(|(_, node)| matches!(node.kind(), NodeKind::Constant(_))).count(), 1);
    Ok(())
}

#[test]
fn what_would_change_a_result_stays() {
    let (weight, column) = (constant(&[6, 2, 3]), constant(&[6, 1]));
    let (along, wider, each) = (constant(&[3]), constant(&[1, 1, 1, 1]), constant(&[4]));
    let layer = |x: &Tensor| conv(x, None, &weight);
    assert_left(&["conv", "add"], |x| layer(x)? + &along);
    assert_left(&["conv", "add"], |x| layer(x)? + &wider);
    assert_left(&["conv", "div"], |x| layer(x)? / 0.0);
    assert_left(&["conv", "div"], |x| ops::div(0.0, layer(x)?));
    assert_left(&["conv_activated", "mul"], |x| ops::relu(layer(x)?)? * &column);
    assert_left(&["conv_activated", "tanh"], |x| ops::tanh(ops::relu(layer(x)?)?));
    // The channels of a batch norm are not the columns of this product.
    let (square, variance) = (constant(&[4, 6]), (&each * &each).unwrap());
    assert_left(&["linear", "batch_norm"], |x| {
        ops::batch_norm(ops::linear(x, &square, None)?, &each, &each, &each, &variance, 1.0)
    });
    let shared = ops_left(DType::F32, |x| layer(x).and_then(|sums| Ok(vec![ops::relu(&sums)?, sums])));
    assert_eq!(shared, ["conv", "relu"]);
}

#[test]
fn a_weight_that_is_no_constant_or_a_half_type_is_not_scaled() -> Result<()> {
    let product = |x: &Tensor| ops::linear(x, x.index(0, 0)?, None);
    assert_left(&["linear_activated"], |x| ops::relu((product(x)? + 1.0)?));
    assert_left(&["linear", "mul"], |x| product(x)? * 3.0);
    let matrix = constant(&[6, 5]).cast(DType::F16)?;
    assert_eq!(
        ops_left(DType::F16, |x| Ok(vec![((ops::matmul(x, &matrix)? + 1.0)? * 0.5)?])),
        ["linear", "mul"]
    );
    Ok(())
}
