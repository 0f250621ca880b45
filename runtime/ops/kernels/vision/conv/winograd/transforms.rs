//! The three transforms of F(2×2, 3×3), with a tile or a channel in each lane.
//!
//! Each applies a formula along one axis and then along the other. The 16 points of a result are `pitch` apart.

use crate::prelude::*;

pub(super) const POINTS: usize = 16;

/// The loops for one SIMD level.
#[derive(Clone, Copy)]
pub(in super::super) struct Transforms<E> {
    pub(super) weights: fn(&[E], &mut [E], usize),
    pub(super) input: fn(&[E], &[u64; POINTS], Places, &mut [E], usize),
    pub(super) output: fn(&[E], usize, E, &mut [E]) -> bool,
}

impl<E: Float> Transforms<E> {
    pub const fn new<D: Lanes>() -> Self {
        Self { weights: weights::<D, E>, input: input::<D, E>, output: output::<D, E> }
    }
}

/// Where one channel is in the panels of one point.
#[derive(Clone, Copy)]
pub(super) struct Places {
    pub channel: usize,
    pub channels: usize,
    /// The widths of all panels, and that of each but the last. Both are whole values, and the second a power of two.
    pub lanes: usize,
    pub width: usize,
}

/// Applies `$formula` to the columns of a square, and then to the rows of that, of which `$then` gets each with its index.
macro_rules! along_both_axes {
    (|$row:ident, $column:ident| $element:expr, [$($at:literal)*], $formula:ident, [$($out:literal)*], |$index:ident, $result:pat_param| $then:expr) => {{
        let columns = [$({
            let $column: usize = $at;
            $formula(
                #[inline(always)]
                |$row: usize| $element,
            )
        }),*];
        $({
            let ($index, $result) = ($out, $formula(
                #[inline(always)]
                |column: usize| columns[column][$out],
            ));
            $then;
        })*
    }};
}

#[inline(always)]
fn spread_weights<D: Lanes, E: Float>(tap: impl Fn(usize) -> Value<D, E>) -> [Value<D, E>; 4] {
    let (half, [first, middle, last]) = (Value::splat(0.5.cast()), [tap(0), tap(1), tap(2)]);
    let (ends, middle) = ((first + last) * half, middle * half);
    [first, ends + middle, ends - middle, last]
}

#[inline(always)]
fn spread_input<D: Lanes, E: Float>(at: impl Fn(usize) -> Value<D, E>) -> [Value<D, E>; 4] {
    let [a, b, c, d] = [at(0), at(1), at(2), at(3)];
    [a - c, b + c, c - b, b - d]
}

#[inline(always)]
fn collect<D: Lanes, E: Float>(point: impl Fn(usize) -> Value<D, E>) -> [Value<D, E>; 2] {
    let [a, b, c, d] = [point(0), point(1), point(2), point(3)];
    [a + (b + c), (b - c) - d]
}

#[inline(always)]
fn load<D: Lanes, E: Float>(elements: &[E], at: usize) -> Value<D, E> {
    Value::load(&elements[at..at + D::LEN])
}

#[inline(always)]
fn store_row<D: Lanes, E: Float>(
    row: usize,
    values: [Value<D, E>; 4],
    points: &mut [E],
    at: usize,
    pitch: usize,
) {
    for (column, value) in values.into_iter().enumerate() {
        let at = (4 * row + column) * pitch + at;
        value.store(&mut points[at..at + D::LEN]);
    }
}

/// `taps` has a row of whole values for each of a filter's nine taps.
fn weights<D: Lanes, E: Float>(taps: &[E], points: &mut [E], pitch: usize) {
    D::vectorize(
        #[inline(always)]
        move || {
            let len = taps.len() / 9;
            for at in (0..len).step_by(D::LEN) {
                along_both_axes!(
                    |row, column| load::<D, E>(taps, (3 * row + column) * len + at),
                    [0 1 2],
                    spread_weights,
                    [0 1 2 3],
                    |row, values| store_row(row, values, points, at, pitch)
                );
            }
        },
    );
}

/// The lanes of each of the tiles' 16 elements start at its offset in `copies`.
fn input<D: Lanes, E: Float>(
    copies: &[E],
    offsets: &[u64; POINTS],
    places: Places,
    points: &mut [E],
    pitch: usize,
) {
    let Places { channel, channels, lanes, width } = places;
    D::vectorize(
        #[inline(always)]
        move || {
            for lane in (0..lanes).step_by(D::LEN) {
                let first = lane & !(width - 1);
                let at = first * channels + channel * width.min(lanes - first) + lane - first;
                along_both_axes!(
                    |row, column| load::<D, E>(copies, offsets[4 * row + column] as usize + lane),
                    [0 1 2 3],
                    spread_input,
                    [0 1 2 3],
                    |row, values| store_row(row, values, points, at, pitch)
                );
            }
        },
    );
}

/// Writes the upper rows of the tiles to the first half of `sums`, and the lower ones to the second. Says whether
/// all are finite.
fn output<D: Lanes, E: Float>(points: &[E], pitch: usize, bias: E, sums: &mut [E]) -> bool {
    D::vectorize(
        #[inline(always)]
        move || {
            let (lanes, bias, mut total) =
                (sums.len() / 4, Value::<D, E>::splat(bias), Value::splat(E::default()));
            for lane in (0..lanes).step_by(D::LEN) {
                along_both_axes!(
                    |row, column| load::<D, E>(points, (4 * row + column) * pitch + lane),
                    [0 1 2 3],
                    collect,
                    [0 1],
                    |row, [left, right]| {
                        total = (left + right).mul_add(Value::splat(E::default()), total);
                        let (low, high) = (left + bias).interleave(right + bias);
                        let target = &mut sums[2 * (row * lanes + lane)..][..2 * D::LEN];
                        low.store(&mut target[..D::LEN]);
                        high.store(&mut target[D::LEN..]);
                    }
                );
            }
            !total.not_equal(total).any()
        },
    )
}
