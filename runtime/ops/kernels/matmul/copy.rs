//! Copies a block into the layout that a tile reads, or out of the one that it writes.

use super::matrix::{Base, Matrix, MatrixMut, runs};
use crate::prelude::*;

/// The most lanes that a value of [`Isa::X1`] has.
const MAX_LANES: usize = 16;

/// `output = base + source`.
pub(super) fn copy<D: Lanes, E: Number>(
    source: &Matrix<'_, E>,
    base: Base<'_, E>,
    output: &mut MatrixMut<'_, E>,
) {
    const { assert!(D::LEN <= MAX_LANES) };
    let [rows, columns] = source.shape();
    D::vectorize(
        #[inline(always)]
        move || {
            if !source.has_adjacent_rows() && source.transposed().has_adjacent_rows() {
                return transpose::<D, E>(source.transposed(), base, output);
            }
            for row in 0..rows {
                for run in runs(columns, D::LEN) {
                    let value = if source.has_adjacent_rows() {
                        Value::<D, E>::load(&source.row(row)[run.start..])
                    } else {
                        let mut lanes = [E::default(); MAX_LANES];
                        lanes.iter_mut().zip(run.clone()).for_each(|(lane, at)| *lane = source.get(row, at));
                        Value::load(&lanes)
                    };
                    base.store(value, output.row(row), run.start);
                }
            }
        },
    );
}

/// `output = base + sourceᵀ`, a square of registers at a time.
#[inline(always)]
fn transpose<D: Lanes, E: Number>(source: Matrix<'_, E>, base: Base<'_, E>, output: &mut MatrixMut<'_, E>) {
    let [rows, columns] = output.shape();
    for down in runs(rows, D::LEN) {
        for across in runs(columns, D::LEN) {
            let corner = [down.start, across.start];
            // A whole square has constant bounds, so it stays in registers.
            if down.len() == D::LEN && across.len() == D::LEN {
                transpose_square::<D, E>(source, base, output, corner, [D::LEN; 2]);
            } else {
                transpose_square::<D, E>(source, base, output, corner, [down.len(), across.len()]);
            }
        }
    }
}

#[inline(always)]
fn transpose_square<D: Lanes, E: Number>(
    source: Matrix<'_, E>,
    base: Base<'_, E>,
    output: &mut MatrixMut<'_, E>,
    [top, left]: [usize; 2],
    [rows, columns]: [usize; 2],
) {
    let source = source.rows(left..left + columns).columns(top..top + rows);
    let mut square = [Value::<D, E>::splat(E::default()); MAX_LANES];
    for (column, value) in square[..columns].iter_mut().enumerate() {
        *value = Value::load(source.row(column));
    }
    // Each perfect shuffle moves one bit of the row index into the lane index.
    for _ in 0..D::LEN.ilog2() {
        let (before, half) = (square, D::LEN / 2);
        for index in 0..half {
            (square[2 * index], square[2 * index + 1]) = before[index].interleave(before[half + index]);
        }
    }
    let mut output = output.rows(top..top + rows);
    base.columns(left..left + columns).store_rows(&square[..rows], &mut output.columns(left..left + columns));
}
