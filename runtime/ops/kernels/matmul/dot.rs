//! Too few rows to fill a vector, against a `b` whose columns are slices: the lanes run along the depth.

use super::matrix::{Base, Matrix, MatrixMut, runs};
use super::product::Product;
use super::routines::Term;
use super::tile::Ahead;
use crate::prelude::*;

/// How many columns share each load from `a`. No value has fewer lanes.
pub(super) const GROUP: usize = 4;

pub(super) fn run<E: Term>(product: Product<'_, E>, cpu: &Cpu, output: MatrixMut<'_, E>) -> Result<()> {
    let Product { routines, mut a, b, base, finish } = product;
    let [rows, depth] = a.shape();
    let mut copy;
    if !a.has_adjacent_rows() {
        copy = cpu.scratch::<E>(rows * depth)?;
        MatrixMut::pack(cpu, a, &mut copy, depth)?;
        a = Matrix::dense(&copy, [rows, depth]);
    }
    // Each product needs a load of its own, so it costs as much as an addition.
    output.split(cpu, 1, 16 * GROUP, depth, |columns, mut output| {
        (routines.dot)(&a, &b.columns(columns.clone()).transposed(), base.columns(columns), &mut output);
        finish.apply_to_rows(&mut output);
        Ok(())
    })
}

/// `output = base + a bᵀ`.
pub(super) fn dots<D: Lanes, E: Term>(
    a: &Matrix<'_, E>,
    b: &Matrix<'_, E>,
    base: Base<'_, E>,
    output: &mut MatrixMut<'_, E>,
) {
    D::vectorize(
        #[inline(always)]
        move || {
            for group in runs(b.shape()[0], GROUP) {
                // A short group computes its last column again, and drops the copies.
                let columns = std::array::from_fn(|index| b.row((group.start + index).min(group.end - 1)));
                let step = GROUP * D::LEN * size_of::<E>() / 2;
                let (ahead, rows) = (Ahead::new(b.address(group.end, 0), step as isize), a.shape()[0]);
                for row in (0..rows - 1).step_by(2) {
                    let sums = dot::<D, E, 2>([a.row(row), a.row(row + 1)], columns, ahead);
                    base.store(sums[0], &mut output.row(row)[..group.end], group.start);
                    base.store(sums[1], &mut output.row(row + 1)[..group.end], group.start);
                }
                if rows % 2 == 1 {
                    let [sums] = dot::<D, E, 1>([a.row(rows - 1)], columns, ahead);
                    base.store(sums, &mut output.row(rows - 1)[..group.end], group.start);
                }
            }
        },
    );
}

/// For each row, its product with each column, in the first lanes.
#[inline(always)]
fn dot<D: Lanes, E: Term, const ROWS: usize>(
    rows: [&[E]; ROWS],
    columns: [&[E]; GROUP],
    mut ahead: Ahead,
) -> [Value<D, E>; ROWS] {
    let (len, zero) = (rows[0].len(), Value::<D, E>::splat(E::default()));
    let (rows, columns) = (rows.map(|row| &row[..len]), columns.map(|column| &column[..len]));
    let (mut sums, mut done) = ([[zero; GROUP]; ROWS], 0);
    macro_rules! step {
        ($part:expr) => {
            for column in 0..GROUP {
                let right = Value::load(&columns[column][done..][$part]);
                for row in 0..ROWS {
                    sums[row][column] =
                        E::accumulate(Value::load(&rows[row][done..][$part]), right, sums[row][column]);
                }
            }
        };
    }
    while len - done >= D::LEN {
        ahead.fetch();
        ahead.fetch();
        step!(..D::LEN);
        done += D::LEN;
    }
    if done < len {
        step!(..);
    }
    let mut totals = [zero; ROWS];
    for row in 0..ROWS {
        let [a, b, c, d] = sums[row];
        totals[row] = add_pairs(add_pairs(a, b), add_pairs(c, d));
        for _ in 0..(D::LEN / GROUP).ilog2() {
            totals[row] = add_pairs(totals[row], totals[row]);
        }
    }
    totals
}

/// The sums of neighbouring lanes of `first`, then of `second`.
#[inline(always)]
fn add_pairs<D: Lanes, E: Number>(first: Value<D, E>, second: Value<D, E>) -> Value<D, E> {
    let (even, odd) = first.deinterleave(second);
    even + odd
}
