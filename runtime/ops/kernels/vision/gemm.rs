//! `gemm`, as a plain function over the products.

use super::bad_argument;
use crate::prelude::*;
use crate::{Dim, Error, Shape};

/// `alpha * a b + beta * c`, as ONNX's `Gemm`. `trans_a` and `trans_b` swap the last two axes first.
///
/// `b` is a matrix, and `a` has any number of rows. `c` broadcasts to the product, and is not read if `beta`
/// is 0. For integers, `alpha` and `beta` are whole.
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
    if ranks[0] == 0 || ranks[1] != 2 || ranks[2] > ranks[0] {
        let message = format!(
            "`a`, `b` and `c` have ranks {ranks:?}, but `a` needs an axis, `b` two, and `c` no more than `a`; \
             for a batch of `b`, use `matmul`"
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
    let x = if trans_a && a.rank() > 1 { a.transpose(-2, -1)? } else { a.clone() };
    let weight = if trans_b { b.clone() } else { b.transpose(0, 1)? };
    let columns = weight.dim(0)?;
    let is_same = |a: Dim, b: Dim| a.known().is_some() && a.known() == b.known();
    let is_bias =
        |c: &Tensor| beta == 1.0 && c.rank() == 1 && c.dim(0).is_ok_and(|len| is_same(len, columns));
    if alpha == 1.0 && c.is_none_or(is_bias) {
        return ops::linear(x, &weight, c);
    }

    // A half type is rounded once, at the end. Dtypes that differ are left for the ops to refuse.
    let dtype = a.dtype();
    let widens = dtype != dtype.compute() && b.dtype() == dtype && c.is_none_or(|c| c.dtype() == dtype);
    let wide = |tensor: &Tensor| if widens { tensor.cast(dtype.compute()) } else { Ok(tensor.clone()) };
    let scaled = |tensor: Tensor, factor: f64| match factor {
        1.0 => Ok(tensor),
        _ if dtype.is_float() => ops::mul(tensor, factor),
        _ => ops::mul(tensor, factor as i64),
    };
    let mut result = scaled(ops::linear(wide(&x)?, wide(&weight)?, None)?, alpha)?;
    if let Some(c) = c {
        let (extents, mut c) = (result.all_extents()?, scaled(wide(c)?, beta)?);
        // `add` would let `c` broadcast the product too, which `expand` refuses.
        let fits = |(own, wanted): (&Dim, &Dim)| is_same(*own, *wanted) || own.known() == Some(1);
        if !c.all_extents()?.iter().rev().zip(extents.iter().rev()).all(fits) {
            c = c.expand(Shape::from_iter(extents))?;
        }
        result = ops::add(result, c)?;
    }
    if widens { result.cast(dtype) } else { Ok(result) }
}
