//! `resize`: [`axes`] says where each output falls in the input, and [`nearest`] or [`filter`] reads it there.

mod axes;
mod filter;
pub(crate) mod gpu;
mod nearest;

use self::axes::{Axis, Request};
use self::filter::{Filter, Kernel};
use self::nearest::Rounding;
use super::choose;
use crate::kernels::widen::in_f32;
use crate::prelude::*;
use crate::shape::Dims;

#[derive(Clone, Copy)]
enum Method {
    Nearest(Rounding),
    Filter(Filter),
}

impl Method {
    fn new(
        mode: &str,
        nearest_mode: &str,
        antialias: bool,
        exclude_outside: bool,
        cubic_coeff_a: f64,
    ) -> Result<Self> {
        let filter = |kernel| Self::Filter(Filter { kernel, antialias, exclude_outside });
        let methods = [
            ("nearest", Self::Nearest(Rounding::new(nearest_mode)?)),
            ("linear", filter(Kernel::Linear)),
            ("cubic", filter(Kernel::Cubic(cubic_coeff_a))),
        ];
        choose("mode", mode, &methods)
    }
}

pub(crate) fn shape(
    x: &[usize],
    scales: &[f64],
    sizes: &[i64],
    axes: &[i64],
    mode: &str,
    transformation: &str,
    nearest_mode: &str,
    policy: &str,
    antialias: bool,
    exclude_outside: bool,
    cubic_coeff_a: f64,
    roi: &[f64],
    _extrapolation_value: f64,
) -> Result<Dims> {
    Method::new(mode, nearest_mode, antialias, exclude_outside, cubic_coeff_a)?;
    let axes = Request { scales, sizes, axes, transformation, policy, roi }.resolve(x)?;
    Ok(axes.iter().map(|axis| axis.output).collect())
}

pub(crate) fn cpu<T: Float>(
    cpu: &Cpu,
    x: View<'_, T>,
    scales: &[f64],
    sizes: &[i64],
    axes: &[i64],
    mode: &str,
    transformation: &str,
    nearest_mode: &str,
    policy: &str,
    antialias: bool,
    exclude_outside: bool,
    cubic_coeff_a: f64,
    roi: &[f64],
    extrapolation_value: f64,
    mut output: Output<'_, T>,
) -> Result<()> {
    let method = Method::new(mode, nearest_mode, antialias, exclude_outside, cubic_coeff_a)?;
    let request = Request { scales, sizes, axes, transformation, policy, roi };
    dispatch(cpu, *x, request, method, extrapolation_value, output.as_any())
}

fn dispatch(
    cpu: &Cpu,
    x: AnyView<'_>,
    request: Request<'_>,
    method: Method,
    outside: f64,
    mut output: AnyOutput<'_>,
) -> Result<()> {
    if output.shape().contains(&0) {
        return Ok(());
    }
    let axes = request.resolve(x.shape())?;
    if axes.iter().all(Axis::is_unchanged) {
        output.copy_from(cpu, x)
    } else if x.dtype() == DType::F64 {
        run(cpu, x, &axes, method, outside, output)
    } else {
        in_f32(cpu, [x], None, output, |[x], _, output| run(cpu, x, &axes, method, outside as f32, output))
    }
}

fn run<E: filter::Real>(
    cpu: &Cpu,
    x: AnyView<'_>,
    axes: &[Axis],
    method: Method,
    outside: E,
    output: AnyOutput<'_>,
) -> Result<()> {
    let (x, output) = (x.typed::<E>()?.contiguous(cpu)?, output.typed::<E>()?.into_slice());
    match method {
        Method::Nearest(rounding) => nearest::run(cpu, &x, axes, rounding, output)?,
        Method::Filter(filter) => filter.run(cpu, &x, axes, output)?,
    }
    let mut inner = output.len();
    for axis in axes {
        inner /= axis.output;
        for index in axis.outside() {
            output.chunks_exact_mut(inner).skip(index).step_by(axis.output).for_each(|run| run.fill(outside));
        }
    }
    Ok(())
}
