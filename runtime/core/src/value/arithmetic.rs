//! What integers and floats have in common.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use fearless_simd::{Select, SimdBase};

use super::{Domain, Value, Vector};
use crate::element::{Lane, Number};

macro_rules! operators {
    ($($trait:ident $method:ident |$a:ident, $b:ident| $scalar:expr, $vector:expr;)*) => {$(
        impl<D: Domain, E: Number> $trait for Value<D, E> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                primitive!(map, $trait, Vector<D, E>, [$a = self, $b = other], $scalar, $vector)
            }
        }
    )*};
}

operators! {
    Add add |a, b| a.plus(b), a + b;
    Sub sub |a, b| a.minus(b), a - b;
    Mul mul |a, b| a.times(b), a * b;
    Div div |a, b| a.over(b), E::Lane::over_vector::<D::Token>(a, b);
    Rem rem |a, b| a.modulo(b), E::Lane::modulo_vector::<D::Token>(a, b);
}

impl<D: Domain, E: Number> Neg for Value<D, E> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        primitive!(map, Neg, Vector<D, E>, [a = self], a.negated(), E::Lane::negated_vector::<D::Token>(a))
    }
}

/// Whether the processor's `max` and `min` give their second operand for a tie or a NaN.
const SECOND_WINS: bool = cfg!(target_arch = "x86_64");

impl<D: Domain, E: Number> Value<D, E> {
    /// The absolute value. That of an integer's `MIN` is itself.
    #[inline(always)]
    pub fn abs(self) -> Self {
        primitive!(map, Abs, Vector<D, E>, [a = self], a.magnitude(), a.abs())
    }

    /// As in Rust: -1, 0 or 1 for an integer; -1 or 1 for a float, zeros too; NaN for NaN.
    #[inline(always)]
    pub fn signum(self) -> Self {
        primitive!(map, Signum, Vector<D, E>, [a = self], a.sign(), {
            let mut a = a;
            for lane in a.as_mut_slice() {
                *lane = lane.sign();
            }
            a
        })
    }

    /// The greater of the two, or NaN if either is.
    #[inline(always)]
    pub fn maximum(self, other: Self) -> Self {
        primitive!(
            map,
            Maximum,
            Vector<D, E>,
            [a = self, b = other],
            if a > b || is_nan(a) { a } else { b },
            a.simd_eq(a).select(if SECOND_WINS { a.max(b) } else { a.simd_gt(b).select(a, b) }, a)
        )
    }

    /// The lesser of the two, or NaN if either is.
    #[inline(always)]
    pub fn minimum(self, other: Self) -> Self {
        primitive!(
            map,
            Minimum,
            Vector<D, E>,
            [a = self, b = other],
            if a < b || is_nan(a) { a } else { b },
            a.simd_eq(a).select(if SECOND_WINS { a.min(b) } else { a.simd_lt(b).select(a, b) }, a)
        )
    }

    /// `self.maximum(low).minimum(high)`.
    #[inline(always)]
    pub fn clamp(self, low: Self, high: Self) -> Self {
        self.maximum(low).minimum(high)
    }

    /// `self` to the power `exponent`. Integers wrap, and their negative powers truncate.
    #[inline(always)]
    pub fn pow(self, exponent: Self) -> Self {
        D::pow(self, exponent)
    }
}

#[inline(always)]
fn is_nan<L: Lane>(lane: L) -> bool {
    lane.partial_cmp(&lane).is_none()
}
