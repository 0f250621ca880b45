//! Four registers that go through each step together.
//!
//! A formula is one long chain of dependent steps. Taking four chains in turn keeps the processor's
//! scheduler supplied with steps that are ready, which is up to a quarter faster than one by one.

use std::ops::{Add, BitAnd, BitOr, Not, Shl, Shr, Sub};

use fearless_simd::{Simd, SimdMask};

/// The array of an expression for each of the four indices, with no loop or closure to optimise.
macro_rules! each {
    (|$index:ident| $expression:expr) => {
        each!(@ $index, $expression, 0 1 2 3)
    };
    (@ $index:ident, $expression:expr, $($value:literal)*) => {
        [$({
            let $index = $value;
            $expression
        }),*]
    };
}

pub(super) use each;

/// Four masks, or four registers of integers.
#[derive(Clone, Copy)]
pub(super) struct Quad<T>(pub(super) [T; 4]);

macro_rules! operators {
    ($($trait:ident $method:ident,)*) => {$(
        impl<T: Copy + $trait<Output = T>> $trait for Quad<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(each!(|i| self.0[i].$method(other.0[i])))
            }
        }
    )*};
}

operators! { Add add, Sub sub, BitAnd bitand, BitOr bitor, }

macro_rules! shifts {
    ($($trait:ident $method:ident,)*) => {$(
        impl<T: Copy + $trait<u32, Output = T>> $trait<u32> for Quad<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, count: u32) -> Self {
                Self(each!(|i| self.0[i].$method(count)))
            }
        }
    )*};
}

shifts! { Shl shl, Shr shr, }

impl<T: Copy + Not<Output = T>> Not for Quad<T> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(each!(|i| !self.0[i]))
    }
}

impl<T> Quad<T> {
    /// Whether any lane of any mask is set.
    #[inline(always)]
    pub(super) fn any<S: Simd>(self) -> bool
    where
        T: SimdMask<S>,
    {
        let [a, b, c, d] = self.0;
        ((a | b) | (c | d)).any_true()
    }
}
