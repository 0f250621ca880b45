//! The loops that are compiled for each SIMD level, as a table, so that their callers are not.

use std::array;

use crate::kernels::matmul::matrix::Matrix;
use crate::kernels::matmul::routines::{Term, Tile};
use crate::kernels::real::Real;
use crate::prelude::*;

/// How many sums a loop keeps in flight. With two registers in each, that hides the latency of an FMA.
const SUMS: usize = 4;

type Weigh<E> = fn(&mut [E], &mut [E], &mut [E]);
type RowProduct<E> = fn(&Matrix<'_, E>, &[E], &mut [E]);

pub(super) struct Loops<E> {
    /// Its width is how many queries are taken at a time.
    pub product: Tile<E>,
    pub dots: RowProduct<E>,
    pub add_rows: RowProduct<E>,
    pub cap: fn(&mut [E], E),
    /// For a query in each lane, and for a single one.
    pub weigh: [Weigh<E>; 2],
    pub multiply: fn(&mut [E], &[E]),
}

impl<E: Real + Term> Loops<E> {
    /// `Wide` is two registers of `E`.
    pub const fn new<L: Isa, Wide: Lanes>() -> Self {
        Self {
            product: Tile::two_registers::<L, Wide>(),
            dots: dots::<L::X1, E>,
            add_rows: add_rows::<Wide, E>,
            cap: cap::<L::X1, E>,
            weigh: [weigh::<Wide, E, false>, weigh::<Wide, E, true>],
            multiply: multiply::<Wide, E>,
        }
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
                    array::from_fn(|index| &keys.row(group * SUMS + index.min(scores.len() - 1))[..width]);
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
                    array::from_fn(|index| &values.row(group * SUMS + index.min(weights.len() - 1))[..width]);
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
fn weigh<D: Lanes, E: Real, const IS_SINGLE: bool>(scores: &mut [E], state: &mut [E], sums: &mut [E]) {
    D::vectorize(
        #[inline(always)]
        move || {
            let (peaks, totals) = state.split_at_mut(state.len() / 2);
            let lowest = Value::<D, E>::splat(E::NEG_INFINITY);
            let (whole, rest) = scores.split_at_mut(scores.len() - scores.len() % D::LEN);
            let last = if IS_SINGLE {
                Value::<D, bool>::first(rest.len()).select(Value::load(rest), lowest)
            } else {
                lowest
            };

            let before = if IS_SINGLE { Value::splat(peaks[0]) } else { Value::load(peaks) };
            // Each comparison waits for the last, so two chains run side by side.
            let (mut peak, mut other) = (before, last);
            let pairs = whole.chunks_exact(2 * D::LEN);
            if !pairs.remainder().is_empty() {
                peak = greater(peak, Value::load(pairs.remainder()));
            }
            for pair in pairs {
                peak = greater(peak, Value::load(&pair[..D::LEN]));
                other = greater(other, Value::load(&pair[D::LEN..]));
            }
            peak = greater(peak, other);
            if IS_SINGLE {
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
            if IS_SINGLE && !rest.is_empty() {
                let weights = (last - shift).exp();
                weights.store(rest);
                total = total + weights;
            }
            if IS_SINGLE {
                total = Value::splat(total.sum_lanes());
            }
            let shrink = (before - shift).exp();
            Value::load(totals).mul_add(shrink, total).store(totals);
            multiply_each(sums, shrink);
        },
    );
}

/// Multiplies by one factor, or by one for each lane.
fn multiply<D: Lanes, E: Real>(values: &mut [E], factors: &[E]) {
    D::vectorize(
        #[inline(always)]
        move || {
            let factors =
                if let [factor] = *factors { Value::<D, E>::splat(factor) } else { Value::load(factors) };
            multiply_each(values, factors);
        },
    );
}

#[inline(always)]
fn multiply_each<D: Lanes, E: Real>(values: &mut [E], factors: Value<D, E>) {
    let (whole, rest) = values.split_at_mut(values.len() - values.len() % D::LEN);
    for values in whole.chunks_exact_mut(D::LEN) {
        (Value::load(values) * factors).store(values);
    }
    if !rest.is_empty() {
        (Value::load(rest) * factors).store(rest);
    }
}

/// This drops a NaN, which still reaches the result through its own weight.
#[inline(always)]
fn greater<D: Lanes, E: Real>(a: Value<D, E>, b: Value<D, E>) -> Value<D, E> {
    b.greater(a).select(b, a)
}
