//! `cumsum`. A running sum cannot be added as a tree, so it is kept in more precision instead.

use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};

/// How many sums advance together along an axis that is not the last.
const COLUMNS: usize = 256;

/// About how many elements one thread takes at a time.
const CHUNK: usize = 4096;

pub(crate) fn shape(x: &[usize], axis: isize) -> Result<Dims> {
    resolve_axis(axis, x.len()).map(|_| Dims::from_slice(x))
}

#[inline(never)]
pub(crate) fn cpu<T: Number>(
    cpu: &Cpu,
    x: View<'_, T>,
    axis: isize,
    mut output: Output<'_, T>,
) -> Result<()> {
    let axis = resolve_axis(axis, x.shape().len())?;
    if output.is_empty() {
        return Ok(());
    }
    let width: usize = x.shape()[axis + 1..].iter().product();
    let (block_len, x) = (x.shape()[axis] * width, x.contiguous(cpu)?);
    let (x, chunk_len) = (&x[..], CHUNK.div_ceil(block_len) * block_len);
    cpu.for_each_chunk(&mut output, chunk_len, chunk_len, |chunk, sums| {
        for (x, sums) in x[chunk * chunk_len..].chunks(block_len).zip(sums.chunks_mut(block_len)) {
            if const { T::DTYPE.is_integer() } {
                scan::<T, i64>(x, width, sums);
            } else if const { size_of::<T>() == 8 } {
                scan::<T, Compensated>(x, width, sums);
            } else {
                scan::<T, f64>(x, width, sums);
            }
        }
        Ok(())
    })
}

/// Sums down the columns of a matrix.
fn scan<T: Number, S: Sum>(x: &[T], width: usize, sums: &mut [T]) {
    if width == 1 {
        let mut sum = S::EMPTY;
        return sums.iter_mut().zip(x).for_each(|(slot, &element)| *slot = sum.add(element));
    }
    let mut running = [S::EMPTY; COLUMNS];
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
    fn add<T: Number>(&mut self, element: T) -> T;
}

impl Sum for i64 {
    const EMPTY: Self = 0;

    #[inline]
    fn add<T: Number>(&mut self, element: T) -> T {
        *self = self.wrapping_add(element.cast());
        self.cast()
    }
}

impl Sum for f64 {
    const EMPTY: Self = -0.0;

    #[inline]
    fn add<T: Number>(&mut self, element: T) -> T {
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

    #[inline]
    fn add<T: Number>(&mut self, element: T) -> T {
        let (old, element) = (self.sum, element.cast::<f64>());
        self.sum += element;
        let taken = self.sum - old;
        self.lost += (old - (self.sum - taken)) + (element - taken);
        // What an infinite sum has lost is NaN, which fails this test.
        (if self.lost.abs() > 0.0 { self.sum + self.lost } else { self.sum }).cast()
    }
}
