//! ONNX's linear quantisation. These are plain functions: they shape the scales, and elementwise ops do the rest.

use crate::shape::resolve_axis;
use crate::{DType, Dim, Error, ErrorKind, Result, Shape, Tensor, ops};

/// `x / scale + zero_point`, rounded and limited as [`quantize`](ops::quantize()) does, as ONNX's `QuantizeLinear`.
///
/// The result has the dtype of `zero_point`, or is `u8` without one. `x` and `scale` are computed in `f32`.
/// `scale` and `zero_point` are each one of:
///
/// - one element, for the whole tensor;
/// - a vector, with an element for each index along `axis`, if `block_size` is 0;
/// - a tensor like `x`, but with one element along `axis` for each block of `block_size`.
pub fn quantize_linear(
    x: &Tensor,
    scale: &Tensor,
    zero_point: Option<&Tensor>,
    axis: isize,
    block_size: usize,
) -> Result<Tensor> {
    let (scale, zero_point) = parameters(x, scale, zero_point, DType::U8, axis, block_size)?;
    ops::quantize(single("x", x)?, scale, zero_point)
}

/// `(x - zero_point) * scale` in the dtype of `scale`, as ONNX's `DequantizeLinear`.
///
/// The arguments are as for [`quantize_linear`].
pub fn dequantize_linear(
    x: &Tensor,
    scale: &Tensor,
    zero_point: Option<&Tensor>,
    axis: isize,
    block_size: usize,
) -> Result<Tensor> {
    let (scales, zero_point) = parameters(x, scale, zero_point, x.dtype(), axis, block_size)?;
    ops::dequantize(x, scales, zero_point)?.cast(scale.dtype())
}

/// `x` as `u8` over its own range, and the scale and the zero point of that, as ONNX's `DynamicQuantizeLinear`.
pub fn dynamic_quantize_linear(x: &Tensor) -> Result<(Tensor, Tensor, Tensor)> {
    let x = single("x", x)?;
    let (scale, zero_point) = ops::quantization_of_range(ops::min(&x, ..)?, ops::max(&x, ..)?)?;
    Ok((ops::quantize(x, &scale, &zero_point)?, scale, zero_point))
}

/// The product of two quantised matrices, quantised in turn, as ONNX's `QLinearMatMul`.
///
/// `a` and `b` are each a tensor, its scale and its zero point, which are shaped as the zero points of
/// [`matmul_integer`](ops::matmul_integer()). `output` is the result's scale and zero point, which gives it its dtype.
pub fn qlinear_matmul(a: [&Tensor; 3], b: [&Tensor; 3], output: [&Tensor; 2]) -> Result<Tensor> {
    let sums = ops::matmul_integer(a[0], b[0], a[2], b[2])?;
    // The result lacks the axis of a vector, and so must the scales.
    let (has_rows, has_columns) = (a[0].rank() > 1, b[0].rank() > 1);
    let of_rows = |x: &Tensor| match x.rank() {
        _ if is_single(x) => x.reshape([]),
        1 if has_columns => x.unsqueeze(1),
        2.. if !has_columns => x.squeeze(-1),
        _ => Ok(x.clone()),
    };
    let b_scale = match b[1].rank() {
        _ if is_single(b[1]) => b[1].reshape([])?,
        2.. if !has_rows => b[1].squeeze(-2)?,
        _ => b[1].clone(),
    };
    let scale = ops::mul(single("the scale of a", &of_rows(a[1])?)?, single("the scale of b", &b_scale)?)?;
    let scale = ops::div(scale, single("the output's scale", &of_rows(output[0])?)?)?;
    ops::quantize(ops::dequantize(sums, scale, 0)?, 1.0, of_rows(output[1])?)
}

fn is_single(x: &Tensor) -> bool {
    (0..x.rank()).all(|axis| x.dim(axis as isize).is_ok_and(|extent| extent.known() == Some(1)))
}

/// `x` as `f32`. An `f64` is refused, since that would lose its width silently.
fn single(name: &str, x: &Tensor) -> Result<Tensor> {
    if x.dtype().compute() == DType::F32 {
        return x.cast(DType::F32);
    }
    Err(Error::new(ErrorKind::DType, format!("{name} is {}; `cast` it to f32, f16 or bf16", x.dtype())))
}

/// The scale in `f32` and the zero point, which is 0 of `dtype` if there is none, so that they broadcast to `x`.
fn parameters(
    x: &Tensor,
    scale: &Tensor,
    zero_point: Option<&Tensor>,
    dtype: DType,
    axis: isize,
    block_size: usize,
) -> Result<(Tensor, Tensor)> {
    let zero_point = match zero_point {
        Some(zero_point) => spread("zero_point", zero_point, x, axis, block_size)?,
        None => Tensor::zeros(dtype, [])?,
    };
    Ok((spread("scale", &single("scale", scale)?, x, axis, block_size)?, zero_point))
}

fn spread(name: &str, values: &Tensor, x: &Tensor, axis: isize, block_size: usize) -> Result<Tensor> {
    if is_single(values) {
        return values.reshape([]);
    }
    let (index, shape, found) = (resolve_axis(axis, x.rank())?, x.all_extents()?, values.all_extents()?);
    let extent = shape[index];
    // A block that is longer than the axis would be laid out in vain.
    let block = extent.known().map_or(block_size, |extent| block_size.min(extent)).max(1);
    let mut wanted = if block_size == 0 { vec![extent] } else { shape.clone() };
    if block_size > 0 {
        wanted[index] = (extent + (block - 1)) / block;
    }
    let differ = |(a, b): (&Dim, &Dim)| a.known().zip(b.known()).is_some_and(|(a, b)| a != b);
    if found.len() != wanted.len() || found.iter().zip(&wanted).any(differ) {
        return Err(Error::shape(format!(
            "`{name}` is {found:?}, but for `x` of {shape:?}, axis {axis} and a block size of {block_size} it must be \
             {wanted:?}, or one element"
        )));
    }
    if block_size == 0 {
        return values.reshape(
            (index..x.rank()).map(|at| if at == index { extent } else { 1.into() }).collect::<Shape>(),
        );
    }
    let with = |middle: &[Dim]| {
        shape[..index].iter().chain(middle).chain(&shape[index + 1..]).copied().collect::<Shape>()
    };
    let blocks = values.unsqueeze(index as isize + 1)?.expand(with(&[wanted[index], block.into()]))?;
    blocks.reshape(with(&[wanted[index] * block]))?.narrow(axis, 0, extent)
}
