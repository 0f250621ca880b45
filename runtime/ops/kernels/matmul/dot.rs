//! Too few rows to fill a vector, against a `b` whose columns are slices: the lanes run along the depth.

use super::matrix::{Base, Matrix, MatrixMut, runs};
use super::product::Product;
use super::routines::Term;
use super::tile::Ahead;
use crate::prelude::*;

/// How many columns share each load from `a`. No value has fewer lanes.
const GROUP: usize = 4;

pub(super) fn run<E: Term>(product: Product<'_, E>, cpu: &Cpu, output: MatrixMut<'_, E>) -> Result<()> {
    let Product { routines, mut a, b, base, finish } = product;
    let [rows, depth] = a.shape();
    let mut copy;
    if !a.has_adjacent_rows() {
        copy = cpu.scratch::<E>(rows * depth)?;
        routines.pack(a, &mut copy, depth);
        a = Matrix::new(&copy, 0, [rows, depth], [depth as isize, 1]);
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
                let ahead =
                    Ahead::new(b.address(group.end, 0), (GROUP * D::LEN * size_of::<E>() / 2) as isize);
                for row in 0..a.shape()[0] {
                    let sums = dot::<D, E>(a.row(row), columns, ahead);
                    base.store(sums, &mut output.row(row)[..group.end], group.start);
                }
            }
        },
    );
}

/// The product of `row` with each column, in the first lanes.
#[inline(always)]
fn dot<D: Lanes, E: Term>(row: &[E], columns: [&[E]; GROUP], mut ahead: Ahead) -> Value<D, E> {
    let columns = columns.map(|column| &column[..row.len()]);
    let (mut sums, mut done) = ([Value::<D, E>::splat(E::default()); GROUP], 0);
    while row.len() - done >= D::LEN {
        ahead.fetch();
        ahead.fetch();
        let left = Value::load(&row[done..][..D::LEN]);
        for (sum, column) in sums.iter_mut().zip(columns) {
            *sum = E::accumulate(left, Value::load(&column[done..][..D::LEN]), *sum);
        }
        done += D::LEN;
    }
    if done < row.len() {
        let left = Value::load(&row[done..]);
        for (sum, column) in sums.iter_mut().zip(columns) {
            *sum = E::accumulate(left, Value::load(&column[done..]), *sum);
        }
    }
    let mut totals = add_pairs(add_pairs(sums[0], sums[1]), add_pairs(sums[2], sums[3]));
    for _ in 0..(D::LEN / GROUP).ilog2() {
        totals = add_pairs(totals, totals);
    }
    totals
}

/// The sums of neighbouring lanes of `first`, then of `second`.
#[inline(always)]
fn add_pairs<D: Lanes, E: Number>(first: Value<D, E>, second: Value<D, E>) -> Value<D, E> {
    let (even, odd) = first.deinterleave(second);
    even + odd
}
