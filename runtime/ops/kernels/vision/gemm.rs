//! `gemm`, as a plain function over the products.

use super::bad_argument;
use crate::prelude::*;
use crate::{Error, Shape};

/// `alpha * a b + beta * c`, as ONNX's `Gemm`. `trans_a` and `trans_b` transpose the matrices first.
///
/// `c` broadcasts to the product, and is not read if `beta` is 0. For integers, `alpha` and `beta` are whole.
pub fn gemm(
    a: &Tensor,
    b: &Tensor,
    c: Option<&Tensor>,
    alpha: f64,
    beta: f64,
    trans_a: bool,
    trans_b: bool,
) -> Result<Tensor> {
    let ranks = [a.rank(), b.rank(), c.map_or(0, Tensor::rank)];
    if ranks[..2] != [2, 2] || ranks[2] > 2 {
        let message = format!(
            "`a`, `b` and `c` have ranks {ranks:?}, but they must have 2, 2 and at most 2; for a batch, use `matmul`"
        );
        return Err(Error::shape(message).in_op("gemm"));
    }
    if !a.dtype().is_float() && (alpha.fract() != 0.0 || beta.fract() != 0.0) {
        let message = format!(
            "`alpha` is {alpha} and `beta` is {beta}, but for integers each must be whole; cast to a float"
        );
        return Err(bad_argument(message).in_op("gemm"));
    }
    let c = c.filter(|_| beta != 0.0);
    let oriented =
        |matrix: &Tensor, swaps: bool| if swaps { matrix.transpose(0, 1) } else { Ok(matrix.clone()) };
    let (x, weight) = (oriented(a, trans_a)?, oriented(b, !trans_b)?);
    let columns = weight.dim(0)?;
    let is_bias = |c: &Tensor| beta == 1.0 && c.rank() == 1 && c.dim(0).is_ok_and(|len| len == columns);
    if alpha == 1.0 && c.is_none_or(is_bias) {
        return ops::linear(x, &weight, c);
    }
    // A half type is rounded once, at the end.
    let wide = |tensor: &Tensor| tensor.cast(tensor.dtype().compute());
    let scaled = |tensor: Tensor, factor: f64| match factor {
        1.0 => Ok(tensor),
        _ if tensor.dtype().is_float() => ops::mul(tensor, factor),
        _ => ops::mul(tensor, factor as i64),
    };
    let mut result = scaled(ops::linear(wide(&x)?, wide(&weight)?, None)?, alpha)?;
    if let Some(c) = c {
        let c = scaled(wide(c)?, beta)?.expand(Shape::from_iter(result.extents::<2>()?))?;
        result = ops::add(result, c)?;
    }
    result.cast(a.dtype())
}
