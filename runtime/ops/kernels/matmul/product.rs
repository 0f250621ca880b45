//! Chooses how to multiply two matrices.
//!
//! The choice depends on the shapes, the strides and the SIMD level, but never on the threads, so
//! their number does not change a result.

use std::ops::Range;

use super::matrix::{Base, Matrix, MatrixMut};
use super::routines::{Routines, Term};
use super::{dot, panels, streamed};
use crate::Plain;
use crate::prelude::*;

/// How many products a tile sums before it adds them to the output.
pub(crate) const DEPTH_BLOCK: usize = 512;

/// A deeper product is the sum of its halves, so that the rounding error grows only slowly.
const MAX_DEPTH: usize = 1 << 14;

/// A `b` of up to this many bytes stays in a cache, and then needs none of the library's blocking.
pub(super) const CACHED_BYTES: usize = 256 << 10;

/// Transposing `a` and the output once costs less than packing `b` for every this many rows.
const ROWS_PER_PACKING: usize = 128;

/// Up to this many rows, packing a large `b` whose rows are slices costs more than it gains.
const FEW_ROWS: usize = 8;

/// What is done to each run of complete sums, while it is still in a cache.
#[derive(Clone, Copy)]
pub(crate) struct Finish<'a, E>(pub Option<&'a InPlace<'a, E>>);

type InPlace<'a, E> = dyn Fn(&mut [E]) + Sync + 'a;

impl<E: Element> Finish<'_, E> {
    pub const NONE: Self = Self(None);

    #[inline]
    pub fn apply(self, sums: &mut [E]) {
        if let Some(finish) = self.0 {
            finish(sums);
        }
    }

    #[inline]
    pub fn apply_to_rows(self, sums: &mut MatrixMut<'_, E>) {
        if let Some(finish) = self.0 {
            (0..sums.shape()[0]).for_each(|row| finish(sums.row(row)));
        }
    }
}

/// `finish(base + a b)`. No matrix is empty.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a, E, B = E> {
    pub routines: &'a Routines<E>,
    pub a: Matrix<'a, E>,
    pub b: Matrix<'a, B>,
    pub base: Base<'a, E>,
    pub finish: Finish<'a, E>,
}

impl<E: Term> Product<'_, E> {
    pub fn run(self, cpu: &Cpu, mut output: MatrixMut<'_, E>) -> Result<()> {
        let ([rows, depth], columns) = (self.a.shape(), self.b.shape()[1]);
        if rows > 1
            && let Some(row) = output.as_row()
        {
            return self.run_transposed(cpu, row);
        }
        if depth > MAX_DEPTH {
            return self.run_halves(cpu, output);
        }
        let has_adjacent_columns = self.b.transposed().has_adjacent_rows() && depth > 1;
        // Transposing `a` and the output must be less work than transposing `b`.
        let is_mostly_b =
            rows.min(ROWS_PER_PACKING).saturating_mul(depth + columns) < depth.saturating_mul(columns);
        let lanes = self.routines.narrow.width;
        // The longer the dots are, the less it costs to sum their lanes.
        let most_dots =
            if depth >= 16 * lanes { 3 * lanes / 4 } else { lanes / if is_mostly_b { 4 } else { 2 } };
        if has_adjacent_columns && rows <= most_dots {
            dot::run(self, cpu, output)
        } else if has_adjacent_columns && is_mostly_b && !matches!(self.base, Base::Output) {
            streamed::run(self, cpu, output)
        } else if let Some(gemm) = E::GEMM
            && !self.is_cached()
            && !self.streams_rows()
        {
            gemm.run(self, cpu, output)
        } else {
            panels::run(self, cpu, output)
        }
    }

    fn is_cached(&self) -> bool {
        self.b.shape().iter().product::<usize>() <= CACHED_BYTES / size_of::<E>()
    }

    /// Whether `b` is best read once, nearly in the order of its rows.
    pub fn streams_rows(&self) -> bool {
        !self.is_cached() && self.b.has_adjacent_rows() && self.a.shape()[0] <= FEW_ROWS
    }

    /// Computes one column as one row, which fills the lanes.
    fn run_transposed(self, cpu: &Cpu, output: &mut [E]) -> Result<()> {
        let mut base = self.base;
        if let Base::Bias(bias) = base {
            output.fill(bias[0]);
            base = Base::Output;
        }
        let (a, b, len) = (self.b.transposed(), self.a.transposed(), output.len());
        Self { a, b, base, ..self }.run(cpu, MatrixMut::new(output, [1, len]))
    }

    fn run_halves(self, cpu: &Cpu, mut output: MatrixMut<'_, E>) -> Result<()> {
        let ([rows, columns], depth) = (output.shape(), self.a.shape()[1]);
        let half = |span: Range<usize>, base| Self {
            a: self.a.columns(span.clone()),
            b: self.b.rows(span),
            base,
            finish: Finish::NONE,
            ..self
        };
        half(0..depth / 2, self.base).run(cpu, output.rows(0..rows))?;
        let mut scratch = cpu.scratch::<E>(rows * columns)?;
        half(depth / 2..depth, Base::Zero).run(cpu, MatrixMut::new(&mut scratch, [rows, columns]))?;
        for (row, rest) in scratch.chunks_exact(columns).enumerate() {
            for (sum, &rest) in output.row(row).iter_mut().zip(rest) {
                *sum = (Value::<Plain, E>::splat(*sum) + Value::splat(rest)).get();
            }
        }
        self.finish.apply_to_rows(&mut output);
        Ok(())
    }

    /// The part that gives these rows of the output.
    #[inline]
    pub fn rows(self, range: Range<usize>) -> Self {
        Self { a: self.a.rows(range), ..self }
    }

    /// The part that gives these columns of the output.
    #[inline]
    pub fn columns(self, range: Range<usize>) -> Self {
        Self { b: self.b.columns(range.clone()), base: self.base.columns(range), ..self }
    }
}
