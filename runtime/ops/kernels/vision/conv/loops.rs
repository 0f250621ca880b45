//! The loops of a convolution that are compiled for each SIMD level.

use super::depthwise::{self, Plane};
use super::layout::Run;
use super::winograd::Transforms;
use crate::Plain;
use crate::kernels::matmul::matrix::{Base, Matrix, MatrixMut};
use crate::kernels::matmul::routines::{Routines, Term};
use crate::kernels::vision::activation::{self, Activate};
use crate::prelude::*;

/// The most lanes that a tile has.
const MAX_WIDTH: usize = 64;

/// A few filters, or a span of their depth, and the input that they slide over.
pub(super) struct Filters<'a, E> {
    pub weights: Matrix<'a, E>,
    /// For each column of `weights`, where its lanes start in `input`.
    pub offsets: &'a [u64],
    /// It goes on for at least a tile's width after the last lane.
    pub input: &'a [E],
    pub bias: Option<&'a [E]>,
    /// Whether the sums are added to what the output holds.
    pub accumulates: bool,
}

/// A [`tile`] of one size.
#[derive(Clone, Copy)]
pub(super) struct Tile<E> {
    pub height: usize,
    pub width: usize,
    pub run: fn(&Filters<'_, E>, &mut MatrixMut<'_, E>),
}

impl<E: Float> Tile<E> {
    const fn new<D: Lanes, const HEIGHT: usize>() -> Self {
        Self { height: HEIGHT, width: D::LEN, run: tile::<D, E, HEIGHT> }
    }

    /// The tiles whose rows are the two registers of `D`: the tallest that the registers hold, and a shorter one.
    const fn two_registers<L: Isa, D: Lanes>() -> [Self; 2] {
        [
            if const { L::REGISTERS >= 32 } { Self::new::<D, 8>() } else { Self::new::<D, 6>() },
            Self::new::<D, 4>(),
        ]
    }
}

pub(super) struct Loops<E> {
    /// The fastest tile.
    pub tall: Tile<E>,
    pub short: Tile<E>,
    /// For one filter, as in a depthwise convolution. No tile is wider.
    pub flat: Tile<E>,
    /// As wide as `flat`.
    pub depthwise: fn(&Plane<'_, E>, &mut [E]),
    pub copy: fn(&[E], usize, &[Run], &mut [E]),
    pub gather: fn(&[E], &[u64], &mut [E]),
    pub add: fn(&[E], usize, &mut [E]),
    pub activate: Activate<E>,
    pub products: Routines<E>,
    /// `f64` is chosen for its accuracy, so it has none.
    pub winograd: Option<Transforms<E>>,
}

impl<E: Term + Float> Loops<E> {
    pub const fn new<L: Isa>() -> Self {
        // With eight-byte elements, one value of `X1` is already two registers.
        let ([tall, short], flat) = if const { size_of::<E>() == 4 } {
            (Tile::two_registers::<L, L::X2>(), Tile::new::<L::X4, 1>())
        } else {
            (Tile::two_registers::<L, L::X1>(), Tile::new::<L::X2, 1>())
        };
        let (activate, products) = (activation::routine::<L, E>(), Routines::new::<L>());
        let depthwise = if const { size_of::<E>() == 4 } {
            depthwise::slide::<L::X4, E>
        } else {
            depthwise::slide::<L::X2, E>
        };
        let winograd = if const { size_of::<E>() == 4 } { Some(Transforms::new::<L::X1>()) } else { None };
        Self {
            depthwise,
            winograd,
            tall,
            short,
            flat,
            copy: copy::<L::X1, E>,
            gather: gather::<L::X1, E>,
            add: add::<L::X1, E>,
            activate,
            products,
        }
    }

    /// The tile for the next of `filters` filters.
    #[inline]
    pub fn tile_for(&self, filters: usize) -> Tile<E> {
        let (tall, short) = (self.tall.height, self.short.height);
        match filters {
            ..=2 => self.flat,
            // Two short tiles are better than a tall one and a nearly empty one.
            _ if filters <= short || (tall < filters && filters <= 2 * short) => self.short,
            _ => self.tall,
        }
    }
}

/// Slides up to `HEIGHT` filters along the lanes, with their sums in registers.
#[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
fn tile<D: Lanes, E: Float, const HEIGHT: usize>(filters: &Filters<'_, E>, output: &mut MatrixMut<'_, E>) {
    D::vectorize(
        #[inline(always)]
        move || {
            let (&Filters { weights, offsets, input, bias, accumulates }, [height, lanes]) =
                (filters, output.shape());
            // A short tile computes its last row again, and drops the copies.
            let (mut rows, mut biases) = ([&input[..0]; HEIGHT], [E::default(); HEIGHT]);
            for row in 0..HEIGHT {
                rows[row] = &weights.row(row.min(height - 1))[..offsets.len()];
                biases[row] = bias.map_or(E::default(), |bias| bias[row.min(height - 1)]);
            }
            let mut first = 0;
            while first < lanes {
                let mut sums = [Value::<D, E>::splat(E::default()); HEIGHT];
                let input = &input[first..];
                let last = input.len().checked_sub(D::LEN).expect("the input has room for a whole tile");
                for column in 0..offsets.len() {
                    // Written so, this is the loop's only bounds check.
                    let offset = offsets[column] as usize;
                    assert!(offset <= last);
                    let lanes = Value::load(&input[offset..offset + D::LEN]);
                    for row in 0..HEIGHT {
                        sums[row] = Value::splat(rows[row][column]).mul_add(lanes, sums[row]);
                    }
                }
                for row in 0..HEIGHT {
                    sums[row] = sums[row] + Value::splat(biases[row]);
                }
                // Each loop over the sums is small enough to unroll, or they would live in memory.
                let is_whole = height == HEIGHT && lanes - first >= D::LEN;
                if is_whole && accumulates {
                    for row in 0..HEIGHT {
                        let target = &mut output.row(row)[first..][..D::LEN];
                        (sums[row] + Value::load(target)).store(target);
                    }
                } else if is_whole {
                    for row in 0..HEIGHT {
                        sums[row].store(&mut output.row(row)[first..][..D::LEN]);
                    }
                } else {
                    let mut spilled = [[E::default(); MAX_WIDTH]; HEIGHT];
                    for row in 0..HEIGHT {
                        sums[row].store(&mut spilled[row]);
                    }
                    let base = if accumulates { Base::Output } else { Base::Zero };
                    for (row, sums) in spilled.iter().enumerate().take(height) {
                        base.store(Value::<D, E>::load(sums), output.row(row), first);
                    }
                }
                first += D::LEN;
            }
        },
    );
}

/// Copies runs whose elements are `stride` apart in the source.
fn copy<D: Lanes, E: Float>(source: &[E], stride: usize, runs: &[Run], target: &mut [E]) {
    D::vectorize(
        #[inline(always)]
        move || {
            for &[from, to, len] in runs {
                let (source, target) = (&source[from as usize..], &mut target[to as usize..][..len as usize]);
                match stride {
                    1 if target.len() >= D::LEN => {
                        let source = &source[..target.len()];
                        for (from, to) in source.chunks_exact(D::LEN).zip(target.chunks_exact_mut(D::LEN)) {
                            Value::<D, E>::load(from).store(to);
                        }
                        // A whole vector that overlaps the one before is faster than a part of one.
                        let last = target.len() - D::LEN;
                        Value::<D, E>::load(&source[last..]).store(&mut target[last..]);
                    }
                    1 if target.len() >= 4 => {
                        for at in [0, 4, 8, 12].into_iter().take(D::LEN / 4) {
                            let at = at.min(target.len() - 4);
                            target[at..at + 4].copy_from_slice(&source[at..at + 4]);
                        }
                    }
                    2 if target.len() >= D::LEN => {
                        let (last, mut next) = (target.len() - D::LEN, 0);
                        while next < target.len() {
                            let at = next.min(last);
                            let (low, high) = source[2 * at..].split_at(D::LEN);
                            let (even, _) = Value::<D, E>::load(low).deinterleave(Value::load(high));
                            even.store(&mut target[at..at + D::LEN]);
                            next += D::LEN;
                        }
                    }
                    _ => target
                        .iter_mut()
                        .zip(source.iter().step_by(stride))
                        .for_each(|(to, from)| *to = *from),
                }
            }
        },
    );
}

/// Fills each row of `panel`, which is one or two values long, from its offset in `input`.
fn gather<D: Lanes, E: Float>(input: &[E], offsets: &[u64], panel: &mut [E]) {
    D::vectorize(
        #[inline(always)]
        move || {
            macro_rules! rows_of {
                ($width:expr) => {
                    for (row, &offset) in panel.chunks_exact_mut($width).zip(offsets) {
                        row.copy_from_slice(&input[offset as usize..][..$width]);
                    }
                };
            }
            if panel.len() == offsets.len() * D::LEN { rows_of!(D::LEN) } else { rows_of!(2 * D::LEN) }
        },
    );
}

/// Adds `values` to sums that are `stride` apart.
fn add<D: Lanes, E: Float>(values: &[E], stride: usize, sums: &mut [E]) {
    D::vectorize(
        #[inline(always)]
        move || {
            let mut done = 0;
            while stride <= 2 && done + D::LEN <= values.len() && (done + D::LEN) * stride <= sums.len() {
                let value = Value::<D, E>::load(&values[done..][..D::LEN]);
                // Adding -0 leaves the sums in between as they are.
                let (low, high) =
                    if stride == 1 { (value, value) } else { value.interleave(Value::splat((-0.0).cast())) };
                for (part, sums) in
                    [low, high].into_iter().zip(sums[done * stride..].chunks_exact_mut(D::LEN)).take(stride)
                {
                    (Value::load(sums) + part).store(sums);
                }
                done += D::LEN;
            }
            for (index, &value) in values.iter().enumerate().skip(done) {
                let sum = &mut sums[index * stride];
                *sum = (Value::<Plain, E>::splat(*sum) + Value::splat(value)).get();
            }
        },
    );
}
