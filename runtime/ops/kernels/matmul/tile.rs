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

    /// For a product whose operands are in a cache.
    #[inline(always)]
    pub fn nothing<E: Copy>(b: &Matrix<'_, E>) -> Self {
        Self::new(b.address(0, 0), 0)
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

/// `output = base + a b`, `HEIGHT` rows at a time, or `SHORT` where that wastes less.
///
/// The elements of `a` are broadcast, so it may have any strides. Each row of `b` is one value of
/// `D`, of whose lanes `output` may keep fewer.
pub(super) fn tile<D: Lanes, E: Term, const HEIGHT: usize, const SHORT: usize>(
    a: &Matrix<'_, E>,
    b: &Matrix<'_, E>,
    base: Base<'_, E>,
    output: &mut MatrixMut<'_, E>,
    ahead: Ahead,
) {
    let [rows, depth] = a.shape();
    assert!(b.shape() == [depth, D::LEN] && b.has_adjacent_rows() && output.shape()[0] == rows);
    D::vectorize(
        #[inline(always)]
        move || {
            let (mut first, mut ahead) = (0, ahead);
            while first < rows {
                let left = rows - first;
                first += if const { SHORT < HEIGHT } && (left <= SHORT || HEIGHT < left && left <= 2 * SHORT)
                {
                    // SAFETY: the shapes have been checked.
                    base.store_rows(unsafe { sums::<D, E, SHORT>(a, b, first, &mut ahead) }, output, first)
                } else {
                    // SAFETY: as above.
                    base.store_rows(unsafe { sums::<D, E, HEIGHT>(a, b, first, &mut ahead) }, output, first)
                };
            }
        },
    );
}

/// The rows of `a b` from `first` on. Past the end, the last is computed again.
///
/// # Safety
/// `first` is a row of `a`, and `b` has a row of `D::LEN` adjacent elements for each of its columns.
#[inline(always)]
unsafe fn sums<D: Lanes, E: Term, const HEIGHT: usize>(
    a: &Matrix<'_, E>,
    b: &Matrix<'_, E>,
    first: usize,
    ahead: &mut Ahead,
) -> [Value<D, E>; HEIGHT] {
    let ([rows, depth], [down, across], [b_step, _]) = (a.shape(), a.strides(), b.strides());
    let offsets: [isize; HEIGHT] = std::array::from_fn(|row| row.min(rows - first - 1) as isize * down);
    let mut sums = [Value::<D, E>::splat(E::default()); HEIGHT];
    let (mut column, mut vector) = (a.address(first, 0), b.address(0, 0));
    for _ in 0..depth {
        ahead.fetch();
        // SAFETY: this is one of the `depth` rows of `b`.
        let right = Value::load(unsafe { slice::from_raw_parts(vector, D::LEN) });
        for row in 0..HEIGHT {
            // SAFETY: this is one of the `depth` columns of `a`, in a row below `rows`.
            let left = unsafe { *column.offset(offsets[row]) };
            sums[row] = E::accumulate(Value::splat(left), right, sums[row]);
        }
        (column, vector) = (column.wrapping_offset(across), vector.wrapping_offset(b_step));
    }
    sums
}
