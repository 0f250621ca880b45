//! `cumsum`. A running sum cannot be added as a tree, so it is kept in more precision instead.

use std::hint::select_unpredictable;

use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};

/// How many sums advance together along an axis that is not the last.
const COLUMNS: usize = 256;

/// About how many elements one thread takes at a time.
const CHUNK: usize = 4096;

pub(crate) fn shape(x: &[usize], axis: isize) -> Result<Dims> {
    resolve_axis(axis, x.len()).map(|_| Dims::from_slice(x))
}

pub(crate) fn cpu<T: Number>(
    cpu: &Cpu,
    x: View<'_, T>,
    axis: isize,
    mut output: Output<'_, T>,
) -> Result<()> {
    let axis = resolve_axis(axis, x.shape().len())?;
    if output.is_empty() {
        Ok(())
    } else if const { T::DTYPE.is_integer() } {
        run::<T, T, i64>(cpu, *x, axis, &mut output)
    } else if const { size_of::<T>() == 8 } {
        run::<T, T, Compensated>(cpu, *x, axis, &mut output)
    } else if const { size_of::<T>() == 4 } {
        run::<T, T, f64>(cpu, *x, axis, &mut output)
    } else {
        // Halves convert fast only in bulk.
        let mut sums = cpu.scratch::<f64>(output.len())?;
        run::<f32, f64, f64>(cpu, *x, axis, &mut sums)?;
        cpu.for_each_chunk(&mut output, CHUNK, CHUNK, |chunk, output| {
            cpu.convert(&sums[chunk * CHUNK..][..output.len()], output);
            Ok(())
        })
    }
}

#[inline(never)]
fn run<E: Number, U: Number, S: Sum>(cpu: &Cpu, x: AnyView<'_>, axis: usize, output: &mut [U]) -> Result<()> {
    let width: usize = x.shape()[axis + 1..].iter().product();
    let (block_len, x) = (x.shape()[axis] * width, x.contiguous_as::<E>(cpu)?);
    let (x, chunk_len) = (&x[..], CHUNK.div_ceil(block_len) * block_len);
    cpu.for_each_chunk(output, chunk_len, chunk_len, |chunk, sums| {
        let blocks = x[chunk * chunk_len..].chunks_exact(block_len).zip(sums.chunks_exact_mut(block_len));
        if width == 1 {
            for (x, sums) in blocks {
                let mut sum = S::EMPTY;
                sums.iter_mut().zip(x).for_each(|(slot, &element)| *slot = sum.add(element));
            }
        } else {
            let mut running = [S::EMPTY; COLUMNS];
            cpu.autovectorize(
                #[inline(always)]
                || {
                    for (x, sums) in blocks {
                        scan_columns(x, width, &mut running, sums);
                    }
                },
            );
        }
        Ok(())
    })
}

/// Sums down the columns of a matrix.
#[inline(always)]
fn scan_columns<E: Number, U: Number, S: Sum>(x: &[E], width: usize, running: &mut [S], sums: &mut [U]) {
    for first in (0..width).step_by(COLUMNS) {
        let running = &mut running[..COLUMNS.min(width - first)];
        running.fill(S::EMPTY);
        for (x, sums) in x.chunks(width).zip(sums.chunks_mut(width)) {
            for ((slot, &element), sum) in sums[first..].iter_mut().zip(&x[first..]).zip(&mut *running) {
                *slot = sum.add(element);
            }
        }
    }
}

/// A running sum.
trait Sum: Copy {
    /// For floats it is -0, which leaves the sign of a first zero alone.
    const EMPTY: Self;

    /// Adds an element, and gives the sum so far.
    fn add<U: Number>(&mut self, element: impl Number) -> U;
}

impl Sum for i64 {
    const EMPTY: Self = 0;

    #[inline(always)]
    fn add<U: Number>(&mut self, element: impl Number) -> U {
        *self = self.wrapping_add(element.cast());
        self.cast()
    }
}

impl Sum for f64 {
    const EMPTY: Self = -0.0;

    #[inline(always)]
    fn add<U: Number>(&mut self, element: impl Number) -> U {
        *self += element.cast::<f64>();
        self.cast()
    }
}

/// An `f64` sum, and all that rounding it has lost.
#[derive(Clone, Copy)]
struct Compensated {
    sum: f64,
    lost: f64,
}

impl Sum for Compensated {
    const EMPTY: Self = Self { sum: -0.0, lost: 0.0 };

    #[inline(always)]
    fn add<U: Number>(&mut self, element: impl Number) -> U {
        let (old, element) = (self.sum, element.cast::<f64>());
        self.sum += element;
        let taken = self.sum - old;
        self.lost += (old - (self.sum - taken)) + (element - taken);
        // What an infinite sum has lost is NaN, which fails this test. Adding -0 changes nothing.
        let lost = select_unpredictable(self.lost.abs() > 0.0, self.lost.to_bits(), (-0f64).to_bits());
        (self.sum + f64::from_bits(lost)).cast()
    }
}
