//! Resizes by copying the nearest element, in one pass.

use super::axes::Axis;
use crate::kernels::vision::choose;
use crate::prelude::*;

/// Takes a coordinate to a whole number.
#[derive(Clone, Copy)]
pub(super) struct Rounding(fn(f64) -> f64);

impl Rounding {
    pub fn new(nearest_mode: &str) -> Result<Self> {
        let choices = [
            ("round_prefer_floor", Self(|at| (at - 0.5).ceil())),
            ("round_prefer_ceil", Self(|at| (at + 0.5).floor())),
            ("floor", Self(f64::floor)),
            ("ceil", Self(f64::ceil)),
        ];
        choose("nearest_mode", nearest_mode, &choices)
    }

    /// The input that an output copies.
    pub fn source(self, axis: &Axis, index: usize) -> u64 {
        (self.0(axis.coordinate(index)) as u64).min(axis.input as u64 - 1)
    }
}

pub(super) fn run<E: Number>(
    cpu: &Cpu,
    x: &[E],
    axes: &[Axis],
    rounding: Rounding,
    output: &mut [E],
) -> Result<()> {
    // The axes before the first that changes are a batch, and those after the last are copied whole.
    let (batch, axes) = axes.split_at(axes.iter().take_while(|axis| axis.is_unchanged()).count());
    let axes = &axes[..axes.len() - axes.iter().rev().take_while(|axis| axis.is_unchanged()).count()];
    let mut sources = cpu.scratch::<u64>(axes.iter().map(|axis| axis.output).sum())?;
    let indices = axes.iter().flat_map(|axis| (0..axis.output).map(move |index| (axis, index)));
    for (source, (axis, index)) in sources.iter_mut().zip(indices) {
        *source = rounding.source(axis, index);
    }
    let last = axes.last().expect("an axis changes");
    let times = last.output / last.input;
    let repeats = last.output.is_multiple_of(last.input)
        && sources[sources.len() - last.output..]
            .chunks(times)
            .zip(0..)
            .all(|(run, at)| run.iter().all(|&source| source == at));

    let count: usize = batch.iter().map(|axis| axis.input).product();
    let (input, len) = (x.len() / count, output.len() / count);
    cpu.for_each_chunk(output, len, len, |index, output| {
        copy(&x[index * input..][..input], axes, &sources, if repeats { times } else { 0 }, output);
        Ok(())
    })
}

/// `sources` has the input index of each output index, axis after axis. Unless `times` is 0, the last axis
/// just repeats each element so often.
fn copy<E: Number>(x: &[E], axes: &[Axis], sources: &[u64], times: usize, output: &mut [E]) {
    let Some((axis, inner)) = axes.split_first() else { return output.copy_from_slice(x) };
    let (own, sources) = sources.split_at(axis.output);
    if inner.is_empty() && x.len() == axis.input {
        return match times {
            0 => output.iter_mut().zip(own).for_each(|(slot, &source)| *slot = x[source as usize]),
            2 => repeat::<E, 2>(x, output),
            4 => repeat::<E, 4>(x, output),
            _ => output.chunks_exact_mut(times).zip(x).for_each(|(run, &value)| run.fill(value)),
        };
    }
    let (input, len) = (x.len() / axis.input, output.len() / axis.output);
    for (index, &source) in own.iter().enumerate() {
        if index > 0 && own[index - 1] == source {
            output.copy_within((index - 1) * len..index * len, index * len);
        } else {
            copy(
                &x[source as usize * input..][..input],
                inner,
                sources,
                times,
                &mut output[index * len..][..len],
            );
        }
    }
}

/// With a constant count, the compiler makes this shuffles.
fn repeat<E: Copy, const TIMES: usize>(x: &[E], output: &mut [E]) {
    output.as_chunks_mut().0.iter_mut().zip(x).for_each(|(run, &value)| *run = [value; TIMES]);
}
