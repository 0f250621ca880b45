//! `max_pool`, `average_pool` and `lp_pool`.
//!
//! For each row of the output, the input rows under its windows are combined into one line, and the
//! windows then slide along that line.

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

pub(crate) fn max_cpu<T: Number>(
    cpu: &Cpu,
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

pub(crate) fn average_cpu<T: Float>(
    cpu: &Cpu,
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

pub(crate) fn norm_cpu<T: Float>(
    cpu: &Cpu,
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

/// What a pooling makes of a window of `E`.
trait Summary<E>: Copy + Sync {
    type State: Number;
    const START: Self::State;

    fn each(self, x: E) -> Self::State;
    fn combine(a: Self::State, b: Self::State) -> Self::State;
    fn finish(self, state: Self::State, count: f64) -> E;

    /// What one axis of a window multiplies the `count` by.
    fn count(self, _axis: &Axis, _window: usize) -> f64 {
        1.0
    }
}

#[derive(Clone, Copy)]
struct Max;

impl<E: Float> Summary<E> for Max {
    type State = E;
    const START: E = E::LOWEST;

    fn each(self, x: E) -> E {
        x
    }

    fn combine(a: E, b: E) -> E {
        Value::<crate::Plain, E>::splat(a).maximum(Value::splat(b)).get()
    }

    fn finish(self, greatest: E, _: f64) -> E {
        greatest
    }
}

#[derive(Clone, Copy)]
struct Mean {
    count_include_pad: bool,
}

impl<E: Float> Summary<E> for Mean {
    type State = f64;
    const START: f64 = 0.0;

    fn each(self, x: E) -> f64 {
        x.cast()
    }

    fn combine(a: f64, b: f64) -> f64 {
        a + b
    }

    fn finish(self, sum: f64, count: f64) -> E {
        (sum / count).cast()
    }

    fn count(self, axis: &Axis, window: usize) -> f64 {
        (if self.count_include_pad { axis.padded_taps(window) } else { axis.taps_inside(window).len() })
            as f64
    }
}

#[derive(Clone, Copy)]
struct Norm(f64);

impl<E: Float> Summary<E> for Norm {
    type State = f64;
    const START: f64 = 0.0;

    fn each(self, x: E) -> f64 {
        let x = x.cast::<f64>().abs();
        if self.0 == 2.0 { x * x } else { x.powf(self.0) }
    }

    fn combine(a: f64, b: f64) -> f64 {
        a + b
    }

    fn finish(self, sum: f64, _: f64) -> E {
        if self.0 == 2.0 { sum.sqrt() } else { sum.powf(self.0.recip()) }.cast()
    }
}

fn dispatch<S: Summary<f32> + Summary<f64>>(
    cpu: &Cpu,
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
        return run::<f64, S>(cpu, x, &axes, summary, output);
    }
    in_f32(cpu, [x], None, output, |[x], _, output| run::<f32, S>(cpu, x, &axes, summary, output))
}

fn run<E: Float, S: Summary<E>>(
    cpu: &Cpu,
    x: AnyView<'_>,
    axes: &[Axis],
    summary: S,
    output: AnyOutput<'_>,
) -> Result<()> {
    let (x, output) = (x.typed::<E>()?.contiguous(cpu)?, output.typed::<E>()?.into_slice());
    let (across, outer) =
        axes.split_last().map_or((Axis::pointwise(1), axes), |(last, outer)| (*last, outer));
    let (rows, plane) =
        axes.iter().fold((1, 1), |(len, plane), axis| (len * axis.output, plane * axis.input));
    let rows = rows / across.output;
    let mut counts = cpu.scratch::<f64>(across.output)?;
    counts.iter_mut().enumerate().for_each(|(window, count)| *count = summary.count(&across, window));

    let height = outer.iter().fold(1usize, |height, axis| height.saturating_mul(axis.kernel));
    let cost =
        height.saturating_mul(across.input).saturating_add(across.output.saturating_mul(across.kernel));
    // A chunk is long enough to pay for its scratch.
    let chunk = (4096 / cost).max(1);
    cpu.for_each_chunk(output, chunk * across.output, cost.saturating_mul(chunk), |index, output| {
        let mut scratch = cpu.scratch::<S::State>(across.input + across.output)?;
        let (line, states) = scratch.split_at_mut(across.input);
        for (row, output) in (index * chunk..).zip(output.chunks_exact_mut(across.output)) {
            let (x, windows) = (&x[row / rows * plane..][..plane], window_at(outer, row % rows));
            line.fill(S::START);
            for_each_tap(outer, &windows, 0, &mut |input_row| {
                let input = &x[input_row * across.input..][..across.input];
                line.iter_mut()
                    .zip(input)
                    .for_each(|(state, &x)| *state = S::combine(*state, summary.each(x)));
            });
            slide::<E, S>(&across, line, states);
            let count: f64 = outer.iter().zip(&windows).map(|(axis, &at)| summary.count(axis, at)).product();
            for ((slot, &state), along) in output.iter_mut().zip(&*states).zip(&*counts) {
                *slot = summary.finish(state, count * along);
            }
        }
        Ok(())
    })
}

/// Combines each window of a line. The inner loop is the longer of those over the taps and the windows.
fn slide<E, S: Summary<E>>(axis: &Axis, line: &[S::State], states: &mut [S::State]) {
    if axis.kernel > axis.output {
        for (window, state) in states.iter_mut().enumerate() {
            let taps = axis.taps_inside(window).map(|tap| line[axis.position(window, tap) as usize]);
            *state = taps.fold(S::START, S::combine);
        }
        return;
    }
    states.fill(S::START);
    for tap in 0..axis.kernel {
        let windows = axis.windows_inside(tap, 0..axis.output);
        let Some(last) = windows.clone().next_back() else { continue };
        let line = &line[axis.position(windows.start, tap) as usize..=axis.position(last, tap) as usize];
        let states = &mut states[windows];
        let add = |(state, &value): (&mut S::State, _)| *state = S::combine(*state, value);
        // The usual strides are constants, so that the compiler vectorises their loops.
        match axis.stride {
            1 => states.iter_mut().zip(line).for_each(add),
            2 => {
                let (pairs, end) = line.as_chunks::<2>();
                states.iter_mut().zip(pairs.iter().map(|pair| &pair[0])).for_each(add);
                add((&mut states[pairs.len()], &end[0]));
            }
            stride => states.iter_mut().zip(line.iter().step_by(stride)).for_each(add),
        }
    }
}

/// The index along each axis of the window at a row-major position.
pub(super) fn window_at(axes: &[Axis], mut position: usize) -> Dims {
    let mut windows = Dims::from_elem(0, axes.len());
    for (window, axis) in windows.iter_mut().zip(axes).rev() {
        (*window, position) = (position % axis.output, position / axis.output);
    }
    windows
}

/// Visits the row-major position of each tap of a window that is in the input. `outer` is the position
/// along any axes before these.
pub(super) fn for_each_tap(axes: &[Axis], windows: &[usize], outer: usize, visit: &mut impl FnMut(usize)) {
    let Some((axis, rest)) = axes.split_first() else { return visit(outer) };
    for tap in axis.taps_inside(windows[0]) {
        let position = outer * axis.input + axis.position(windows[0], tap) as usize;
        if rest.is_empty() { visit(position) } else { for_each_tap(rest, &windows[1..], position, visit) }
    }
}
