//! The loops that are compiled for each SIMD level, as a table, so that their callers are not.

use std::array;

use super::matrix::Matrix;
use crate::kernels::real::Real;
use crate::prelude::*;

/// How many sums a loop keeps in flight. With two registers in each, that hides the latency of an FMA.
const SUMS: usize = 4;

type Product<E> = fn(&Matrix<'_, E>, &[E], &mut [E], bool);
type RowProduct<E> = fn(&Matrix<'_, E>, &[E], &mut [E]);

pub(super) struct Loops<E> {
    /// How many queries a tile holds.
    pub lanes: usize,
    pub product: Product<E>,
    pub dots: RowProduct<E>,
    pub add_rows: RowProduct<E>,
    pub cap: fn(&mut [E], E),
    pub weigh: fn(&mut [E], &mut [E], &mut [E]),
}

impl<E: Real> Loops<E> {
    /// `Wide` is two registers of `E`.
    pub const fn new<Wide: Lanes, Narrow: Lanes>() -> Self {
        Self {
            lanes: Wide::LEN,
            product: product::<Wide, E>,
            dots: dots::<Narrow, E>,
            add_rows: add_rows::<Wide, E>,
            cap: cap::<Narrow, E>,
            weigh: weigh::<Wide, E>,
        }
    }
}

/// `output = a b`, or `output += a b` if it `adds`. Each row of `b` and of `output` is one value of `D`.
fn product<D: Lanes, E: Real>(a: &Matrix<'_, E>, b: &[E], output: &mut [E], adds: bool) {
    D::vectorize(
        #[inline(always)]
        move || {
            let whole = a.shape[0] - a.shape[0] % SUMS;
            for first in (0..whole).step_by(SUMS) {
                product_rows::<D, E, SUMS>(*a, first, b, output, adds);
            }
            for first in whole..a.shape[0] {
                product_rows::<D, E, 1>(*a, first, b, output, adds);
            }
        },
    );
}

#[inline(always)]
fn product_rows<D: Lanes, E: Real, const ROWS: usize>(
    a: Matrix<'_, E>,
    first: usize,
    b: &[E],
    output: &mut [E],
    adds: bool,
) {
    let (mut sums, depth) = ([Value::<D, E>::splat(E::ZERO); ROWS], b.len() / D::LEN);
    if a.has_adjacent_rows() {
        let mut rows = [&b[..0]; ROWS];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = a.run(first + index, 0, depth);
        }
        for (step, right) in (0..depth).zip(b.chunks_exact(D::LEN)) {
            let right = Value::load(right);
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum = Value::splat(row[step]).mul_add(right, *sum);
            }
        }
    } else {
        let columns = a.transposed();
        for (step, right) in b.chunks_exact(D::LEN).enumerate() {
            let right = Value::load(right);
            for (sum, &left) in sums.iter_mut().zip(columns.run(step, first, ROWS)) {
                *sum = Value::splat(left).mul_add(right, *sum);
            }
        }
    }
    let output = &mut output[first * D::LEN..][..ROWS * D::LEN];
    for (row, &sum) in sums.iter().enumerate() {
        let target = &mut output[row * D::LEN..][..D::LEN];
        if adds { sum + Value::load(target) } else { sum }.store(target);
    }
}

/// The product of `query` with each row of `keys`.
fn dots<D: Lanes, E: Real>(keys: &Matrix<'_, E>, query: &[E], scores: &mut [E]) {
    D::vectorize(
        #[inline(always)]
        move || {
            let (keys, width) = (*keys, query.len());
            for (group, scores) in scores.chunks_mut(SUMS).enumerate() {
                // A short group computes its last key again, and drops the copies.
                let rows: [&[E]; SUMS] =
                    array::from_fn(|index| keys.run(group * SUMS + index.min(scores.len() - 1), 0, width));
                let (mut sums, mut done) = ([Value::<D, E>::splat(E::ZERO); SUMS], 0);
                while width - done >= D::LEN {
                    let left = Value::load(&query[done..][..D::LEN]);
                    for (sum, row) in sums.iter_mut().zip(rows) {
                        *sum = left.mul_add(Value::load(&row[done..][..D::LEN]), *sum);
                    }
                    done += D::LEN;
                }
                if done < width {
                    for (sum, row) in sums.iter_mut().zip(rows) {
                        *sum = Value::load(&query[done..]).mul_add(Value::load(&row[done..]), *sum);
                    }
                }
                for (score, sum) in scores.iter_mut().zip(sums) {
                    *score = sum.sum_lanes();
                }
            }
        },
    );
}

/// Adds the rows of `values` to `sums`, each times its weight.
fn add_rows<D: Lanes, E: Real>(values: &Matrix<'_, E>, weights: &[E], sums: &mut [E]) {
    D::vectorize(
        #[inline(always)]
        move || {
            let (values, width) = (*values, sums.len());
            // A few rows at a time, so that memory is read in order.
            for (group, weights) in weights.chunks(SUMS).enumerate() {
                let rows: [&[E]; SUMS] =
                    array::from_fn(|index| values.run(group * SUMS + index.min(weights.len() - 1), 0, width));
                let mut done = 0;
                // With constant bounds, this stays in registers.
                while weights.len() == SUMS && width - done >= D::LEN {
                    add_run::<D, E>(rows, &weights[..SUMS], done, &mut sums[done..][..D::LEN]);
                    done += D::LEN;
                }
                for start in (done..width).step_by(D::LEN) {
                    add_run::<D, E>(rows, weights, start, &mut sums[start..]);
                }
            }
        },
    );
}

#[inline(always)]
fn add_run<D: Lanes, E: Real>(rows: [&[E]; SUMS], weights: &[E], start: usize, target: &mut [E]) {
    let mut sum = Value::<D, E>::splat(E::ZERO);
    for (row, &weight) in rows.iter().zip(weights) {
        sum = Value::splat(weight).mul_add(Value::load(&row[start..][..target.len()]), sum);
    }
    (sum + Value::load(target)).store(target);
}

fn cap<D: Lanes, E: Real>(scores: &mut [E], softcap: E) {
    D::vectorize(
        #[inline(always)]
        move || {
            let softcap = Value::<D, E>::splat(softcap);
            for scores in scores.chunks_mut(D::LEN) {
                ((Value::load(scores) / softcap).tanh() * softcap).store(scores);
            }
        },
    );
}

/// Turns a block of scores into weights, against the greatest score so far, and rescales `sums` to that.
///
/// `state` is the greatest score of each query and then its total weight. There is one query, or one
/// for each lane.
fn weigh<D: Lanes, E: Real>(scores: &mut [E], state: &mut [E], sums: &mut [E]) {
    D::vectorize(
        #[inline(always)]
        move || {
            let (peaks, totals) = state.split_at_mut(state.len() / 2);
            let (is_single, lowest) = (peaks.len() == 1, Value::<D, E>::splat(E::NEG_INFINITY));
            let (whole, rest) = scores.split_at_mut(scores.len() - scores.len() % D::LEN);
            let last = Value::<D, bool>::first(rest.len()).select(Value::load(rest), lowest);

            let before = if is_single { Value::splat(peaks[0]) } else { Value::load(peaks) };
            let mut peak = greater(before, last);
            for scores in whole.chunks_exact(D::LEN) {
                peak = greater(peak, Value::load(scores));
            }
            if is_single {
                peak = peak.fold_lanes(greater);
            }
            peak.store(peaks);
            // While every key is hidden, the weights must be 0 and not NaN.
            let shift = peak.equal(lowest).select(Value::splat(E::ZERO), peak);

            let mut total = Value::splat(E::ZERO);
            for scores in whole.chunks_exact_mut(D::LEN) {
                let weights = (Value::load(scores) - shift).exp();
                weights.store(scores);
                total = total + weights;
            }
            if !rest.is_empty() {
                let weights = (last - shift).exp();
                weights.store(rest);
                total = total + weights;
            }
            if is_single {
                total = Value::splat(total.sum_lanes());
            }
            let shrink = (before - shift).exp();
            Value::load(totals).mul_add(shrink, total).store(totals);
            for sums in sums.chunks_mut(D::LEN) {
                (Value::load(sums) * shrink).store(sums);
            }
        },
    );
}

/// This drops a NaN, which still reaches the result through its own weight.
#[inline(always)]
fn greater<D: Lanes, E: Real>(a: Value<D, E>, b: Value<D, E>) -> Value<D, E> {
    b.greater(a).select(b, a)
}
