//! The loops that are compiled for each SIMD level, as a table, so that their callers are not.

use super::dot;
use super::library::Gemm;
use super::matrix::{Base, Matrix, MatrixMut};
use super::tile::{Ahead, tile};
use crate::prelude::*;

/// A type that products are summed in.
pub(crate) trait Term: Number {
    const GEMM: Option<Gemm<Self>>;

    /// `a * b + sum`.
    fn accumulate<D: Lanes>(a: Value<D, Self>, b: Value<D, Self>, sum: Value<D, Self>) -> Value<D, Self>;
}

macro_rules! terms {
    ($($type:ty: $gemm:expr, |$a:ident, $b:ident, $sum:ident| $formula:expr;)*) => {$(
        impl Term for $type {
            const GEMM: Option<Gemm<Self>> = $gemm;

            #[inline(always)]
            fn accumulate<D: Lanes>(
                $a: Value<D, Self>,
                $b: Value<D, Self>,
                $sum: Value<D, Self>,
            ) -> Value<D, Self> {
                $formula
            }
        }
    )*};
}

terms! {
    f32: Some(Gemm::F32), |a, b, sum| a.mul_add(b, sum);
    f64: Some(Gemm::F64), |a, b, sum| a.mul_add(b, sum);
    i32: None, |a, b, sum| a * b + sum;
    i64: None, |a, b, sum| a * b + sum;
}

type TileFunction<E> = fn(&Matrix<'_, E>, &Matrix<'_, E>, Base<'_, E>, &mut MatrixMut<'_, E>, Ahead);
type DotFunction<E> = fn(&Matrix<'_, E>, &Matrix<'_, E>, Base<'_, E>, &mut MatrixMut<'_, E>);

/// A [`tile`] of one size.
#[derive(Clone, Copy)]
pub(crate) struct Tile<E> {
    pub height: usize,
    pub width: usize,
    pub run: TileFunction<E>,
}

impl<E: Term> Tile<E> {
    const fn new<D: Lanes, const HEIGHT: usize, const SHORT: usize>() -> Self {
        Self { height: HEIGHT, width: D::LEN, run: tile::<D, E, HEIGHT, SHORT> }
    }

    /// A tile two registers wide, with as many sums as leave room for the operands.
    pub const fn two_registers<L: Isa, D: Lanes>() -> Self {
        if const { L::REGISTERS >= 32 } {
            Self::new::<D, 8, 8>()
        } else if const { E::DTYPE.is_float() } {
            Self::new::<D, 6, 4>()
        } else {
            // A product of integers needs a register of its own.
            Self::new::<D, 4, 4>()
        }
    }
}

pub(crate) struct Routines<E> {
    /// The fastest tile.
    pub wide: Tile<E>,
    /// For the columns that are left over. It is as wide as one value of [`Isa::X1`].
    pub narrow: Tile<E>,
    /// For a single row.
    pub flat: Tile<E>,
    pub dot: DotFunction<E>,
}

impl<E: Term> Routines<E> {
    pub const fn new<L: Isa>() -> Self {
        // With eight-byte elements, one value of `X1` is already two registers.
        let (wide, narrow) = if const { size_of::<E>() == 4 } {
            (Tile::two_registers::<L, L::X2>(), Tile::new::<L::X1, 8, 8>())
        } else {
            (Tile::two_registers::<L, L::X1>(), Tile::two_registers::<L, L::X1>())
        };
        Self { wide, narrow, flat: Tile::new::<L::X4, 1, 1>(), dot: dot::dots::<L::X1, E> }
    }

    /// The tile for the next of `columns` columns.
    #[inline]
    pub fn tile_for(&self, columns: usize) -> Tile<E> {
        if columns > self.narrow.width { self.wide } else { self.narrow }
    }

    /// The widths of all the tiles for `columns` columns.
    #[inline]
    pub fn lanes_for(&self, columns: usize) -> usize {
        let last = (columns - 1) / self.wide.width * self.wide.width;
        last + self.tile_for(columns - last).width
    }

    /// The work in one output that sums `depth` products, as [`Cpu::split`] counts it.
    #[inline]
    pub fn cost(&self, depth: usize) -> usize {
        depth / 4 + 1
    }
}
