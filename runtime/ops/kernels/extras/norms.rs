//! The norms that are composed of other ops. Each computes a half type in `f32`, and rounds once.

use crate::shape::resolve_axis;
use crate::{Dim, Error, ErrorKind, Keep, Result, Shape, Tensor, ops, shape};

fn product(extents: &[Dim]) -> Dim {
    extents.iter().copied().reduce(|a, b| a * b).unwrap_or(1.into())
}

/// `x` in the dtype that it computes in.
fn widened(x: &Tensor) -> Result<Tensor> {
    if !x.dtype().is_float() {
        return Err(Error::new(
            ErrorKind::DType,
            format!("a norm needs floats, not {}; use `cast`", x.dtype()),
        ));
    }
    x.cast(x.dtype().compute())
}

/// Calls `norm` with `x` and its `parameters` as rows, which hold the axes from `axis` on.
fn over_rows<const N: usize>(
    x: &Tensor,
    parameters: [&Tensor; N],
    axis: isize,
    norm: impl FnOnce(Tensor, [Tensor; N]) -> Result<Tensor>,
) -> Result<Tensor> {
    let (index, shape) = (resolve_axis(axis, x.rank())?, x.all_extents()?);
    let mut rows = parameters.map(Tensor::clone);
    let tail = &shape[index..];
    if tail.len() == 1 && rows.iter().all(|row| row.rank() <= 1) {
        return norm(x.clone(), rows);
    }
    for row in &mut rows {
        let leading = &shape[index - row.rank().saturating_sub(tail.len()).min(index)..index];
        let spread = row.expand(leading.iter().chain(tail).copied().collect::<Shape>())?;
        *row = spread.reshape(leading.iter().copied().chain([product(tail)]).collect::<Shape>())?;
    }
    let flat = x.reshape(shape[..index].iter().copied().chain([product(tail)]).collect::<Shape>())?;
    norm(flat, rows)?.reshape(shape.into_iter().collect::<Shape>())
}

/// [`layer_norm`](ops::layer_norm()) over all axes from `axis` on. `weight` and `bias` broadcast to `x`.
pub fn layer_norm_from(
    x: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    axis: isize,
    eps: f64,
) -> Result<Tensor> {
    match bias {
        Some(bias) => {
            over_rows(x, [weight, bias], axis, |x, [weight, bias]| ops::layer_norm(x, weight, bias, eps))
        }
        None => over_rows(x, [weight], axis, |x, [weight]| ops::layer_norm(x, weight, 0.0, eps)),
    }
}

/// The mean that [`layer_norm_from`] subtracts, and the `1 / sqrt(variance + eps)` that it multiplies by.
///
/// They keep the rank of `x`, and are `f32` for a half type.
pub fn layer_norm_statistics(x: &Tensor, axis: isize, eps: f64) -> Result<(Tensor, Tensor)> {
    let axes: Vec<i64> = (resolve_axis(axis, x.rank())? as i64..x.rank() as i64).collect();
    let x = widened(x)?;
    let variance = ops::variance(&x, &axes, 0.0, true)?;
    Ok((ops::mean(&x, Keep(&axes[..]))?, ops::rsqrt(ops::add(variance, eps)?)?))
}

/// [`rms_norm`](ops::rms_norm()) over all axes from `axis` on. `weight` broadcasts to `x`.
pub fn rms_norm_from(x: &Tensor, weight: &Tensor, axis: isize, eps: f64) -> Result<Tensor> {
    over_rows(x, [weight], axis, |x, [weight]| ops::rms_norm(x, weight, eps))
}

/// The batch, the channels and the number of places of `x`, if `weight` and `bias` are `[channels]`.
fn channels_of(x: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<[Dim; 3]> {
    let shape = x.all_extents()?;
    let &[batch, channels, ref places @ ..] = &shape[..] else {
        return Err(Error::shape(format!(
            "`x` is {shape:?}, but it must be [batch, channels, ..]; use `unsqueeze`"
        )));
    };
    for (name, parameter) in [("weight", weight), ("bias", bias)] {
        let found = parameter.all_extents()?;
        if found.len() != 1 || found[0].known().zip(channels.known()).is_some_and(|(a, b)| a != b) {
            return Err(Error::shape(format!(
                "`{name}` is {found:?}; give one value for each of {channels:?} channels"
            )));
        }
        if parameter.dtype() != x.dtype() {
            let message = format!("`{name}` is {}, but `x` is {}; use `cast`", parameter.dtype(), x.dtype());
            return Err(Error::new(ErrorKind::DType, message));
        }
    }
    Ok([batch, channels, product(places)])
}

/// Normalises each channel of each item of `[batch, channels, ..]`. `weight` and `bias` are `[channels]`.
pub fn instance_norm(x: &Tensor, weight: &Tensor, bias: &Tensor, eps: f64) -> Result<Tensor> {
    let [batch, channels, places] = channels_of(x, weight, bias)?;
    let rows = x.reshape(shape![batch, channels, places])?;
    let normal = ops::layer_norm(rows, weight.unsqueeze(1)?, bias.unsqueeze(1)?, eps)?;
    normal.reshape(x.all_extents()?.into_iter().collect::<Shape>())
}

/// As [`instance_norm`], with one mean and variance for each of `groups` runs of neighbouring channels.
pub fn group_norm(x: &Tensor, weight: &Tensor, bias: &Tensor, groups: usize, eps: f64) -> Result<Tensor> {
    let [batch, channels, places] = channels_of(x, weight, bias)?;
    if groups == 0 || channels.known().is_some_and(|channels| channels % groups != 0) {
        let message = format!("cannot divide {channels:?} channels into {groups} groups; choose a divisor");
        return Err(Error::new(ErrorKind::Argument, message));
    }
    let rows = widened(x)?.reshape(shape![batch, groups, channels / groups * places])?;
    let normal = ops::layer_norm(rows, 1.0, 0.0, eps)?.reshape(shape![batch, channels, places])?;
    let scaled = ops::add(ops::mul(normal, widened(weight)?.unsqueeze(1)?)?, widened(bias)?.unsqueeze(1)?)?;
    scaled.cast(x.dtype())?.reshape(x.all_extents()?.into_iter().collect::<Shape>())
}

/// `x` over its L1 or L2 norm along `axis`, as `p` says. A line of zeros stays as it is.
pub fn lp_normalize(x: &Tensor, axis: isize, p: usize) -> Result<Tensor> {
    let power: fn(&Tensor) -> Result<Tensor> = match p {
        1 => |x| ops::abs(x),
        2 => |x| ops::square(x),
        _ => return Err(Error::new(ErrorKind::Argument, format!("`p` is {p}; use 1 or 2"))),
    };
    let or_one = |divisor: Tensor, is_usable: Tensor| ops::select(is_usable, divisor, 1.0);
    // With a peak of 1, the sum neither overflows nor underflows.
    let wide = widened(x)?;
    let peak = ops::max(ops::abs(&wide)?, Keep(axis))?;
    let is_usable = ops::and(ops::greater(&peak, 0.0)?, ops::is_finite(&peak)?)?;
    let scaled = ops::div(wide, or_one(peak, is_usable)?)?;
    let sum = ops::sum(power(&scaled)?, Keep(axis))?;
    let is_usable = ops::not_equal(&sum, 0.0)?;
    let norm = if p == 2 { ops::sqrt(sum)? } else { sum };
    ops::div(scaled, or_one(norm, is_usable)?)?.cast(x.dtype())
}

/// `(x - mean) / (standard deviation + eps)` over `axes`, or over all if that is empty.
pub fn mean_variance_norm(x: &Tensor, axes: &[i64], eps: f64) -> Result<Tensor> {
    let all: Vec<i64> = (0..x.rank() as i64).collect();
    let (wide, axes) = (widened(x)?, if axes.is_empty() { &all } else { axes });
    let centred = |x: &Tensor| ops::sub(x, ops::mean(x, Keep(axes))?);
    // A large mean is rounded coarsely, and the second pass takes out what that left.
    let centred = centred(&centred(&wide)?)?;
    ops::div(centred, ops::add(ops::std_dev(&wide, axes, 0.0, true)?, eps)?)?.cast(x.dtype())
}
