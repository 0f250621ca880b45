//! The innermost loop: a few rows of sums that stay in registers.
#![expect(unsafe_code)]

use std::slice;

use super::matrix::{Base, Matrix, MatrixMut};
use super::routines::Term;
use crate::prelude::*;
use crate::simd::prefetch;

/// Memory to fetch while a tile computes: one address for each step of the depth. It need not exist.
#[derive(Clone, Copy)]
pub(crate) struct Ahead {
    address: *const i8,
    step: isize,
}

impl Ahead {
    /// From `start`, `step` bytes at a time.
    #[inline(always)]
    pub fn new<E>(start: *const E, step: isize) -> Self {
        Self { address: start.cast(), step }
    }

    #[inline(always)]
    pub fn skip(self, steps: usize) -> Self {
        Self { address: self.address.wrapping_offset(self.step.wrapping_mul(steps as isize)), ..self }
    }

    #[inline(always)]
    pub fn fetch(&mut self) {
        prefetch(self.address);
        *self = self.skip(1);
    }
}

/// `output = base + a b`, `HEIGHT` rows at a time.
///
/// The elements of `a` are broadcast, so it may have any strides. Each row of `b` is one value of
/// `D`, of whose lanes `output` may keep fewer.
pub(super) fn tile<D: Lanes, E: Term, const HEIGHT: usize>(
    a: &Matrix<'_, E>,
    b: &Matrix<'_, E>,
    base: Base<'_, E>,
    output: &mut MatrixMut<'_, E>,
    ahead: Ahead,
) {
    let [rows, depth] = a.shape();
    assert!(b.shape() == [depth, D::LEN] && b.has_adjacent_rows());
    D::vectorize(
        #[inline(always)]
        move || {
            let ([down, across], [b_step, _]) = (a.strides(), b.strides());
            let (mut first, mut ahead) = (0, ahead);
            while first < rows {
                // A short tile computes its last row again, and drops the copies.
                let height = HEIGHT.min(rows - first);
                let offsets: [isize; HEIGHT] = std::array::from_fn(|row| row.min(height - 1) as isize * down);
                let mut sums = [Value::<D, E>::splat(E::default()); HEIGHT];
                let (mut column, mut vector) = (a.address(first, 0), b.address(0, 0));
                for _ in 0..depth {
                    ahead.fetch();
                    // SAFETY: this is one of the `depth` rows of `b`, which are `D::LEN` adjacent elements.
                    let right = Value::load(unsafe { slice::from_raw_parts(vector, D::LEN) });
                    for row in 0..HEIGHT {
                        // SAFETY: this is one of the `depth` columns of `a`, in a row below `rows`.
                        let left = unsafe { *column.offset(offsets[row]) };
                        sums[row] = E::accumulate(Value::splat(left), right, sums[row]);
                    }
                    (column, vector) = (column.wrapping_offset(across), vector.wrapping_offset(b_step));
                }
                base.store_rows(&sums, &mut output.rows(first..first + height));
                first += HEIGHT;
            }
        },
    );
}
