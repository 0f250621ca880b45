//! `fill` and `range`, and the loop that `range` shares with the random ops.

use super::arguments::{check_single, counts};
use crate::prelude::*;
use crate::shape::Dims;
use crate::{Error, ErrorKind, with_element};

/// How many elements are made at a time.
pub(super) const BATCH: usize = 512;

/// How many one thread takes at a time.
const CHUNK: usize = 8 * BATCH;

/// From here on, `f64` skips integers.
const EXACT_LIMIT: f64 = (1u64 << 53) as f64;

pub(crate) fn fill_shape(value: &[usize], shape: &[i64]) -> Result<Dims> {
    check_single(value)?;
    counts("shape", shape)
}

#[inline(never)]
pub(crate) fn fill_cpu<T: Element>(
    cpu: &Cpu,
    value: View<'_, T>,
    _: &[i64],
    mut output: Output<'_, T>,
) -> Result<()> {
    let value = value.span().0[0];
    cpu.for_each_chunk(&mut output, CHUNK, CHUNK, |_, chunk| {
        chunk.fill(value);
        Ok(())
    })
}

pub(crate) fn launch_fill(gpu: &mut dyn Gpu, value: AnyView<'_>, _: &[i64], output: &GpuView) -> Result<()> {
    gpu.copy(&GpuView::number_from(value)?, output)
}

pub(crate) fn range_shape(start: f64, end: f64, step: f64, dtype: DType) -> Result<[usize; 1]> {
    let refuse = |kind: ErrorKind, cause: &str| {
        Err(Error::new(kind, format!("cannot count from {start:?} to {end:?} by {step:?}: {cause}")))
    };
    if ![start, end, step].iter().all(|number| number.is_finite()) || step == 0.0 {
        return refuse(ErrorKind::Argument, "all three must be finite, and the step cannot be 0");
    }
    // The distance itself can overflow. The runtime refuses a count that is too large.
    let steps = if (end - start).is_finite() { (end - start) / step } else { end / step - start / step };
    let count = steps.ceil() as usize;
    let is_held = |position: usize| {
        let value = term(start, step, position);
        position >= count || (value.abs() < EXACT_LIMIT && rounded(value, dtype) == value)
    };
    // If the second is whole, so is the step.
    if !dtype.is_float() && ![0, 1, count.saturating_sub(1)].into_iter().all(is_held) {
        let cause =
            format!("each value must be a whole number that {dtype} holds, below 2^53; use another dtype");
        return refuse(ErrorKind::DType, &cause);
    }
    Ok([count])
}

#[inline(never)]
pub(crate) fn range_cpu(
    cpu: &Cpu,
    start: f64,
    _: f64,
    step: f64,
    _: DType,
    output: AnyOutput<'_>,
) -> Result<()> {
    generate(cpu, output, 1, &|first, batch| {
        if ((first + BATCH) as f64 * step).abs() >= EXACT_LIMIT {
            return batch.iter_mut().zip(first..).for_each(|(slot, at)| *slot = term(start, step, at));
        }
        // The same sum, from positions that whole registers can convert.
        cpu.autovectorize(
            #[inline(always)]
            move || {
                for (offset, slot) in batch.iter_mut().enumerate() {
                    *slot = start + (first as f64 + f64::from(offset as i32)) * step;
                }
            },
        );
    })
}

/// `start + position * step`.
#[inline]
fn term(start: f64, step: f64, position: usize) -> f64 {
    let distance = position as f64 * step;
    // The product alone can overflow, or skip an integer. Fusing prevents both, but is a call.
    if distance.abs() < EXACT_LIMIT { start + distance } else { step.mul_add(position as f64, start) }
}

/// The nearest value that `dtype` holds.
pub(super) fn rounded(value: f64, dtype: DType) -> f64 {
    with_element!(dtype, E => value.cast::<E>().cast())
}

/// Fills the output with what `make` gives for each batch, from the position of its first element.
///
/// That position is a multiple of [`BATCH`]. `cost` is the work in one element.
pub(super) fn generate(
    cpu: &Cpu,
    output: AnyOutput<'_>,
    cost: usize,
    make: &(dyn Fn(usize, &mut [f64]) + Sync),
) -> Result<()> {
    with_element!(output.dtype(), E => {
        cpu.for_each_chunk(&mut output.typed::<E>()?, CHUNK, CHUNK * cost, |chunk, targets| {
            let mut batch = [0.0; BATCH];
            for (first, target) in (chunk * CHUNK..).step_by(BATCH).zip(targets.chunks_mut(BATCH)) {
                make(first, &mut batch[..target.len()]);
                cpu.convert(&batch[..target.len()], target);
            }
            Ok(())
        })
    })
}
