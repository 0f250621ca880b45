//! Four registers of floats, which are what the formulas compute with.
//!
//! Unlike a `Value`, a batch has masks and bits of its own width, and takes literals as operands.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Range, Sub};

use fearless_simd::{Select, SimdBase, SimdFloat, SimdMask};

use super::quad::{Quad, each};
use crate::element::{Element, Float, FloatLane};
use crate::simd::isa::Target;

/// The layout of `f32` or `f64`.
pub(super) trait Real: FloatLane + Float {
    /// How many bits the fraction has.
    const FRACTION: u32;
    /// What is added to the stored exponent.
    const BIAS: f64;
    /// The least positive number that is not subnormal.
    const LEAST_NORMAL: f64;
    /// `2^FRACTION`, from which on every float is an integer.
    const WHOLE: f64 = (1u64 << Self::FRACTION) as f64;
    /// Adding this rounds to an integer, and leaves that integer in the low bits of the sum.
    const ROUNDER: f64 = 1.5 * Self::WHOLE;

    /// The one of the two that is meant for this type.
    fn pick<T: Copy>(single: T, double: T) -> T;
}

impl Real for f32 {
    const FRACTION: u32 = 23;
    const BIAS: f64 = 127.0;
    const LEAST_NORMAL: f64 = Self::MIN_POSITIVE as f64;

    #[inline(always)]
    fn pick<T: Copy>(single: T, _: T) -> T {
        single
    }
}

impl Real for f64 {
    const FRACTION: u32 = 52;
    const BIAS: f64 = 1023.0;
    const LEAST_NORMAL: f64 = Self::MIN_POSITIVE;

    #[inline(always)]
    fn pick<T: Copy>(_: T, double: T) -> T {
        double
    }
}

pub(super) type Floats<I, F> = <F as FloatLane>::Floats<<I as Target>::Token>;
type Bits<I, F> = Quad<<Floats<I, F> as SimdFloat<<I as Target>::Token>>::Bits>;
type Mask<I, F> = Quad<<Floats<I, F> as SimdBase<<I as Target>::Token>>::Mask>;

#[derive(Clone, Copy)]
pub(super) struct Batch<I: Target, F: Real>(pub(super) [Floats<I, F>; 4]);

/// A batch, or a number for all of its lanes.
pub(super) trait Operand<I: Target, F: Real>: Copy {
    fn floats(self) -> [Floats<I, F>; 4];
}

impl<I: Target, F: Real> Operand<I, F> for Batch<I, F> {
    #[inline(always)]
    fn floats(self) -> [Floats<I, F>; 4] {
        self.0
    }
}

impl<I: Target, F: Real> Operand<I, F> for f64 {
    #[inline(always)]
    fn floats(self) -> [Floats<I, F>; 4] {
        [Floats::<I, F>::splat(I::token(), self.cast::<F>()); 4]
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl<I: Target, F: Real, O: Operand<I, F>> $trait<O> for Batch<I, F> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: O) -> Self {
                let other = other.floats();
                Self(each!(|i| {
                    let ($a, $b) = (self.0[i], other[i]);
                    $result
                }))
            }
        }
    )*};
}

operators! {
    Add add |a, b| a + b;
    Sub sub |a, b| a - b;
    Mul mul |a, b| a * b;
    Div div |a, b| a / b;
    BitAnd bitand |a, b| SimdFloat::from_bits(a.to_bits() & b.to_bits());
    BitOr bitor |a, b| SimdFloat::from_bits(a.to_bits() | b.to_bits());
    BitXor bitxor |a, b| SimdFloat::from_bits(a.to_bits() ^ b.to_bits());
}

impl<I: Target, F: Real> Neg for Batch<I, F> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(each!(|i| -self.0[i]))
    }
}

/// Whether the processor's own `min` and `max` hand on a NaN in their second operand.
const KEEPS_NAN: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

impl<I: Target, F: Real> Batch<I, F> {
    pub(super) const LEN: usize = 4 * Floats::<I, F>::LEN;

    /// Loads the first registers of `lanes`, and repeats the last if there are fewer than four.
    /// Where the formula is inlined, the optimiser drops the repeats.
    #[inline(always)]
    pub(super) fn load(lanes: &[F]) -> Self {
        Self(each!(|i| SimdBase::from_slice(I::token(), &lanes[Self::span(i, lanes.len())])))
    }

    /// The inverse of [`load`](Self::load).
    #[inline(always)]
    pub(super) fn store(self, lanes: &mut [F]) {
        let length = lanes.len();
        // Backwards, so that the repeats are overwritten.
        each!(|i| self.0[3 - i].store_slice(&mut lanes[Self::span(3 - i, length)]));
    }

    #[inline(always)]
    fn span(register: usize, length: usize) -> Range<usize> {
        let end = length.min((register + 1) * Floats::<I, F>::LEN);
        end - Floats::<I, F>::LEN..end
    }

    #[inline(always)]
    pub(super) fn splat(number: f64) -> Self {
        Self(Operand::<I, F>::floats(number))
    }

    #[inline(always)]
    pub(super) fn bits(self) -> Bits<I, F> {
        Quad(each!(|i| self.0[i].to_bits()))
    }

    #[inline(always)]
    pub(super) fn from_bits(bits: Bits<I, F>) -> Self {
        Self(each!(|i| SimdFloat::from_bits(bits.0[i])))
    }

    #[inline(always)]
    pub(super) fn abs(self) -> Self {
        Self(each!(|i| self.0[i].abs()))
    }

    #[inline(always)]
    pub(super) fn sqrt(self) -> Self {
        Self(each!(|i| self.0[i].sqrt()))
    }

    #[inline(always)]
    pub(super) fn round(self) -> Self {
        Self(each!(|i| self.0[i].round_ties_even()))
    }

    /// The sign bit alone.
    #[inline(always)]
    pub(super) fn sign(self) -> Self {
        self & -0.0
    }

    /// `self * factor + addend`, rounded once if the level has FMA.
    #[inline(always)]
    pub(super) fn mul_add(self, factor: impl Operand<I, F>, addend: impl Operand<I, F>) -> Self {
        let (factor, addend) = (factor.floats(), addend.floats());
        Self(each!(|i| self.0[i].mul_add(factor[i], addend[i])))
    }

    /// The polynomial in `self` with these coefficients, from the constant term up.
    #[inline(always)]
    pub(super) fn polynomial(self, coefficients: &[f64]) -> Self {
        let mut degree = coefficients.len() - 1;
        let mut sum = Self::splat(coefficients[degree]);
        while degree > 0 {
            degree -= 1;
            sum = sum.mul_add(self, coefficients[degree]);
        }
        sum
    }

    /// The lesser of the two. NaN stays.
    #[inline(always)]
    pub(super) fn at_most(self, limit: f64) -> Self {
        let limit = Self::splat(limit);
        if KEEPS_NAN {
            Self(each!(|i| limit.0[i].min(self.0[i])))
        } else {
            self.replace(self.greater(limit), limit)
        }
    }

    /// The greater of the two. NaN stays.
    #[inline(always)]
    pub(super) fn at_least(self, limit: f64) -> Self {
        let limit = Self::splat(limit);
        if KEEPS_NAN {
            Self(each!(|i| limit.0[i].max(self.0[i])))
        } else {
            self.replace(self.less(limit), limit)
        }
    }

    #[inline(always)]
    pub(super) fn equal(self, other: impl Operand<I, F>) -> Mask<I, F> {
        let other = other.floats();
        Quad(each!(|i| self.0[i].simd_eq(other[i])))
    }

    #[inline(always)]
    pub(super) fn less(self, other: impl Operand<I, F>) -> Mask<I, F> {
        let other = other.floats();
        Quad(each!(|i| self.0[i].simd_lt(other[i])))
    }

    #[inline(always)]
    pub(super) fn greater(self, other: impl Operand<I, F>) -> Mask<I, F> {
        let other = other.floats();
        Quad(each!(|i| self.0[i].simd_gt(other[i])))
    }

    /// Whether no lane is further than `limit` from 0, or is NaN.
    #[inline(always)]
    pub(super) fn is_within(self, limit: f64) -> bool {
        // The bits of magnitudes are in their order, with NaN last.
        let ([a, b, c, d], limit) = (self.abs().bits().0, Self::splat(limit).bits().0[0]);
        a.max(b).max(c.max(d)).simd_le(limit).all_true()
    }

    /// `other` where `mask` is set, otherwise `self`.
    #[inline(always)]
    pub(super) fn replace(self, mask: Mask<I, F>, other: impl Operand<I, F>) -> Self {
        let other = other.floats();
        Self(each!(|i| mask.0[i].select(other[i], self.0[i])))
    }
}
