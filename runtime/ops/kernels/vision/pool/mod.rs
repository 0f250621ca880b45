//! `max_pool`, `average_pool` and `lp_pool`.

mod rows;
mod slide;
mod summary;

pub(super) use self::rows::Rows;
use self::summary::{Max, Mean, Norm, Summary};
use super::bad_argument;
use super::window::{Axis, Window, check_list, merged, split_shape};
use crate::kernels::widen::in_f32;
use crate::prelude::*;
use crate::shape::Dims;

/// The attributes that every pooling has.
#[derive(Clone, Copy)]
pub(super) struct Pooling<'a> {
    pub kernel_shape: &'a [i64],
    pub window: Window<'a>,
    pub ceil_mode: bool,
}

impl Pooling<'_> {
    pub fn axes(&self, x: &[usize]) -> Result<Dims<Axis>> {
        let (_, _, spatial) = split_shape(x)?;
        check_list("kernel_shape", self.kernel_shape, spatial.len(), 1)?;
        let extent =
            |axis: usize| self.kernel_shape.get(axis).map_or(spatial[axis].max(1), |&len| len as usize);
        self.window.slide(spatial, &(0..spatial.len()).map(extent).collect::<Dims>(), self.ceil_mode)
    }
}

pub(crate) fn shape(
    x: &[usize],
    kernel_shape: &[i64],
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    auto_pad: &str,
    ceil_mode: bool,
) -> Result<Dims> {
    let axes =
        Pooling { kernel_shape, window: Window { strides, pads, dilations, auto_pad }, ceil_mode }.axes(x)?;
    Ok(x[..2].iter().copied().chain(axes.iter().map(|axis| axis.output)).collect())
}

pub(crate) fn average_shape(
    x: &[usize],
    kernel_shape: &[i64],
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    auto_pad: &str,
    ceil_mode: bool,
    _count_include_pad: bool,
) -> Result<Dims> {
    shape(x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
}

pub(crate) fn norm_shape(
    x: &[usize],
    kernel_shape: &[i64],
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    auto_pad: &str,
    ceil_mode: bool,
    p: u32,
) -> Result<Dims> {
    if p == 0 {
        return Err(bad_argument("`p` is 0, but it must be 1 or more".into()));
    }
    shape(x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
}

pub(crate) fn max_cpu<L: Isa, T: Number>(
    cpu: &Simd<L>,
    x: View<'_, T>,
    kernel_shape: &[i64],
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    auto_pad: &str,
    ceil_mode: bool,
    mut output: Output<'_, T>,
) -> Result<()> {
    let pooling = Pooling { kernel_shape, window: Window { strides, pads, dilations, auto_pad }, ceil_mode };
    dispatch(cpu, *x, pooling, Max, output.as_any())
}

pub(crate) fn average_cpu<L: Isa, T: Float>(
    cpu: &Simd<L>,
    x: View<'_, T>,
    kernel_shape: &[i64],
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    auto_pad: &str,
    ceil_mode: bool,
    count_include_pad: bool,
    mut output: Output<'_, T>,
) -> Result<()> {
    let pooling = Pooling { kernel_shape, window: Window { strides, pads, dilations, auto_pad }, ceil_mode };
    dispatch(cpu, *x, pooling, Mean { count_include_pad }, output.as_any())
}

pub(crate) fn norm_cpu<L: Isa, T: Float>(
    cpu: &Simd<L>,
    x: View<'_, T>,
    kernel_shape: &[i64],
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    auto_pad: &str,
    ceil_mode: bool,
    p: u32,
    mut output: Output<'_, T>,
) -> Result<()> {
    let pooling = Pooling { kernel_shape, window: Window { strides, pads, dilations, auto_pad }, ceil_mode };
    dispatch(cpu, *x, pooling, Norm(p.into()), output.as_any())
}

#[inline(never)]
fn dispatch<L: Isa, S: Summary<f32> + Summary<f64>>(
    cpu: &Simd<L>,
    x: AnyView<'_>,
    pooling: Pooling<'_>,
    summary: S,
    output: AnyOutput<'_>,
) -> Result<()> {
    if output.shape().contains(&0) {
        return Ok(());
    }
    let axes = merged(&pooling.axes(x.shape())?);
    if x.dtype() == DType::F64 {
        return slide::run::<L, f64, S>(cpu, &x.contiguous_as(cpu)?, &axes, summary, &mut output.typed()?);
    }
    in_f32(cpu, [x], None, output, |[x], _, output| {
        slide::run::<L, f32, S>(cpu, &x.contiguous_as(cpu)?, &axes, summary, &mut output.typed()?)
    })
}
