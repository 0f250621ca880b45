//! Comparisons, bit operations and shifts.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use fearless_simd::SimdBase;

use super::{Domain, Value, Vector, int};
use crate::element::{Element, IntLane, Integer, Logical, Number};

type Ints<D, E> = <<E as Element>::Lane as IntLane>::Ints<<D as Domain>::Token>;

impl<D: Domain, E: Element> Value<D, E> {
    /// `self == other`.
    #[inline(always)]
    pub fn equal(self, other: Self) -> Value<D, bool> {
        primitive!(compare, Equal, Vector<D, E>, [a = self, b = other], a == b, a.simd_eq(b))
    }

    /// `self != other`.
    #[inline(always)]
    pub fn not_equal(self, other: Self) -> Value<D, bool> {
        primitive!(compare, NotEqual, Vector<D, E>, [a = self, b = other], a != b, !a.simd_eq(b))
    }
}

impl<D: Domain, E: Number> Value<D, E> {
    /// `self < other`.
    #[inline(always)]
    pub fn less(self, other: Self) -> Value<D, bool> {
        primitive!(compare, Less, Vector<D, E>, [a = self, b = other], a < b, a.simd_lt(b))
    }

    /// `self <= other`.
    #[inline(always)]
    pub fn less_equal(self, other: Self) -> Value<D, bool> {
        primitive!(compare, LessEqual, Vector<D, E>, [a = self, b = other], a <= b, a.simd_le(b))
    }

    /// `self > other`.
    #[inline(always)]
    pub fn greater(self, other: Self) -> Value<D, bool> {
        other.less(self)
    }

    /// `self >= other`.
    #[inline(always)]
    pub fn greater_equal(self, other: Self) -> Value<D, bool> {
        other.less_equal(self)
    }
}

macro_rules! bit_operators {
    ($($trait:ident $method:ident $name:ident $operator:tt;)*) => {$(
        impl<D: Domain, E: Logical> $trait for Value<D, E> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                primitive!(map, $name, Ints<D, E>, [a = self, b = other], a $operator b, a $operator b)
            }
        }
    )*};
}

bit_operators! {
    BitAnd bitand And &;
    BitOr bitor Or |;
    BitXor bitxor Xor ^;
}

impl<D: Domain, E: Logical> Not for Value<D, E> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        primitive!(map, Not, Ints<D, E>, [a = self], !a, !a)
    }
}

macro_rules! shifts {
    ($($trait:ident $method:ident $scalar:ident $operator:tt;)*) => {$(
        /// The count is taken modulo the width, as in `wrapping_shl`.
        #[expect(clippy::suspicious_arithmetic_impl, reason = "the count is taken modulo the width")]
        impl<D: Domain, E: Integer> $trait for Value<D, E> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, count: Self) -> Self {
                let count = count & int(const { 8 * size_of::<E>() as i128 - 1 });
                primitive!(map, $trait, Ints<D, E>, [a = self, b = count], a.$scalar(b), a $operator b)
            }
        }
    )*};
}

shifts! {
    Shl shl shifted_left <<;
    Shr shr shifted_right >>;
}
