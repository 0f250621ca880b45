//! The loops of a pooling.
//!
//! For each row of the output, the input rows under its windows are combined into one line, and the
//! windows then slide along that line. Rows are read and written in whole values: what those cover past
//! the end of a row is ignored, or written over by the next.

use super::Rows;
use super::summary::Summary;
use crate::kernels::vision::window::Axis;
use crate::prelude::*;

/// About how many states the lines of one chunk hold.
const CHUNK: usize = 2048;

/// From this many taps on, folding a window costs less than picking its taps out of a line.
const LONG_WINDOW: usize = 6;

/// Takes two registers of states at a time.
pub(super) fn run<L: Isa, E: Float, S: Summary<E>>(
    cpu: &Simd<L>,
    x: &[E],
    axes: &[Axis],
    summary: S,
    output: &mut [E],
) -> Result<()> {
    if const { size_of::<S::State>() == 8 } {
        run_in::<L, L::X1, E, S>(cpu, x, axes, summary, output)
    } else {
        run_in::<L, L::X2, E, S>(cpu, x, axes, summary, output)
    }
}

#[inline(never)]
fn run_in<L: Isa, D: Lanes, E: Float, S: Summary<E>>(
    cpu: &Simd<L>,
    x: &[E],
    axes: &[Axis],
    summary: S,
    output: &mut [E],
) -> Result<()> {
    let (across, outer) =
        axes.split_last().map_or((Axis::pointwise(1), axes), |(last, outer)| (*last, outer));
    let mut counts = cpu.scratch::<f64>(across.output.saturating_add(D::LEN))?;
    counts.fill(1.0);
    (0..across.output).for_each(|window| counts[window] = summary.count(&across, window));
    let (line, counts) = (Line::new(across, D::LEN), &counts[..]);
    let chunk = (CHUNK / line.pitch).max(1);
    let height = outer.iter().fold(1usize, |height, axis| height.saturating_mul(axis.kernel));
    let cost =
        height.saturating_mul(across.input).saturating_add(across.output.saturating_mul(across.kernel));
    cpu.for_each_chunk(
        output,
        chunk * across.output,
        cost.saturating_mul(chunk),
        #[inline(always)]
        |index, output| {
            let (mut rows, count) = (Rows::new(cpu, outer, index * chunk)?, output.len() / across.output);
            let (mut lines, mut heights) =
                (cpu.scratch::<S::State>(count * line.pitch)?, cpu.scratch::<f64>(count)?);
            lines.fill(S::START);
            for (states, height) in lines.chunks_exact_mut(line.pitch).zip(&mut *heights) {
                *height = rows.windows().map(|(axis, window)| summary.count(axis, window)).product();
                line.gather::<D, E, S>(summary, x, rows.take(), states);
            }
            for (row, (states, &height)) in lines.chunks_exact(line.pitch).zip(&*heights).enumerate() {
                let mut first = 0;
                while first < across.output {
                    let state = match line.is_padded {
                        true => line.side_by_side::<D, E, S>(states, first),
                        false => line.one_by_one::<D, E, S>(states, first),
                    };
                    let count = Value::load(&counts[first..][..D::LEN]) * Value::splat(height);
                    summary.finish(state, count).store(&mut output[row * across.output + first..]);
                    first += D::LEN;
                }
            }
            Ok(())
        },
    )
}

/// Where the states of a line are.
#[derive(Clone, Copy)]
struct Line {
    axis: Axis,
    /// Whether it holds the padding too, so that each lane can take a window.
    is_padded: bool,
    start: usize,
    pitch: usize,
}

impl Line {
    fn new(axis: Axis, lanes: usize) -> Self {
        let (before, span) = (axis.before as usize, (axis.kernel - 1) * axis.dilation + 1);
        let reach = axis.output.next_multiple_of(lanes).saturating_mul(axis.stride).saturating_add(span);
        let has_long_windows =
            axis.kernel > 4 * axis.output || (axis.stride > 2 && axis.kernel >= LONG_WINDOW);
        let is_padded = !has_long_windows && reach.max(before) <= 2 * axis.input + 16 * lanes;
        let (start, reach) = if is_padded { (before, reach) } else { (0, 0) };
        Self { axis, is_padded, start, pitch: reach.max(start + axis.input + lanes) }
    }

    /// Combines rows of the input.
    #[inline(always)]
    fn gather<D: Lanes, E: Float, S: Summary<E>>(
        self,
        summary: S,
        x: &[E],
        rows: &[u64],
        line: &mut [S::State],
    ) {
        let (len, line, mut column) = (self.axis.input, &mut line[self.start..], 0);
        while column < len {
            let mut state = Value::<D, _>::splat(S::START);
            for &row in rows {
                state = S::combine(state, summary.each(Value::load(&x[row as usize * len + column..])));
            }
            state.store(&mut line[column..][..D::LEN]);
            column += D::LEN;
        }
        Value::<D, _>::splat(S::START).store(&mut line[len..][..D::LEN]);
    }

    /// The windows from `first` on, each in its lane.
    #[inline(always)]
    fn side_by_side<D: Lanes, E: Float, S: Summary<E>>(
        self,
        line: &[S::State],
        first: usize,
    ) -> Value<D, S::State> {
        let (Axis { kernel, stride, dilation, .. }, mut state) = (self.axis, Value::splat(S::START));
        for tap in 0..kernel {
            let taps = &line[first * stride + tap * dilation..];
            let next = match stride {
                1 => Value::load(&taps[..D::LEN]),
                2 => Value::load(&taps[..D::LEN]).deinterleave(Value::load(&taps[D::LEN..2 * D::LEN])).0,
                _ => Value::from_fn(
                    #[inline(always)]
                    |lane| taps[lane * stride],
                ),
            };
            state = S::combine(state, next);
        }
        state
    }

    /// The same, with the lanes along each window in turn.
    #[inline(always)]
    fn one_by_one<D: Lanes, E: Float, S: Summary<E>>(
        self,
        line: &[S::State],
        first: usize,
    ) -> Value<D, S::State> {
        let (axis, start) = (self.axis, Value::<D, _>::splat(S::START));
        let (mut states, lanes) = (start, if axis.dilation == 1 { D::LEN } else { 1 });
        for window in first..axis.output.min(first + D::LEN) {
            let (mut taps, mut state) = (axis.taps_inside(window), start);
            while !taps.is_empty() {
                let next = Value::load(&line[axis.position(window, taps.start) as usize..][..D::LEN]);
                state = S::combine(state, Value::first(lanes.min(taps.len())).select(next, start));
                taps.start += lanes;
            }
            states = Value::first(window - first).select(states, state.fold_lanes(S::combine));
        }
        states
    }
}
