//! Moves between floats and their binary exponents, for which AVX-512 has instructions.

use fearless_simd::SimdMask;

#[cfg(target_arch = "x86_64")]
use super::avx512;
use super::register::{Real, Register};
use crate::simd::isa::Target;

/// An integer `n`, as a float and in a form that is ready for an exponent field.
#[derive(Clone, Copy)]
pub(super) struct Exponent<I: Target, F: Real> {
    pub(super) value: Register<I, F>,
    /// Has `n + 2 BIAS` in its low bits.
    biased: Register<I, F>,
}

impl<I: Target, F: Real> Exponent<I, F> {
    const OFFSET: f64 = F::ROUNDER + 2.0 * F::BIAS;

    /// The integer nearest to `x * factor`.
    #[inline(always)]
    pub(super) fn nearest(x: Register<I, F>, factor: f64) -> Self {
        let biased = x.mul_add(factor, Self::OFFSET);
        Self { value: biased - Self::OFFSET, biased }
    }

    /// `2^n`, for `|n| < BIAS`.
    #[inline(always)]
    pub(super) fn power(self) -> Register<I, F> {
        let bias = Register::<I, F>::splat(1.0).bits();
        Register::from_bits((self.biased.bits() << F::FRACTION) - bias)
    }

    /// `2^(1 - n)` for `|n - 1| < BIAS`, and 0 for `n = BIAS + 1`.
    #[inline(always)]
    pub(super) fn twice_inverse_power(self) -> Register<I, F> {
        let top = Register::<I, F>::splat(Self::OFFSET + F::BIAS + 1.0).bits();
        Register::from_bits((top - self.biased.bits()) << F::FRACTION)
    }

    /// `x * 2^n`, for `x` near 1 and `|n| <= 2 BIAS`. Overflows and underflows as a product does.
    #[inline(always)]
    pub(super) fn scale(self, x: Register<I, F>) -> Register<I, F> {
        #[cfg(target_arch = "x86_64")]
        if const { avx512::is::<I>() } {
            return avx512::scale(x, self.value);
        }
        // In two halves, since `2^n` may not be a float although the product is.
        let half = self.biased.bits() >> 1;
        let rest = self.biased.bits() - half;
        x * Register::from_bits(half << F::FRACTION) * Register::from_bits(rest << F::FRACTION)
    }
}

/// `m` in [0.75, 1.5) and `k` with `m = x * 2^k`.
///
/// Where there are none, `k` is `-log2(x)`, which is infinite or NaN, and `m` is NaN only if `k` is.
#[inline(always)]
pub(super) fn normalize<I: Target, F: Real>(x: Register<I, F>) -> (Register<I, F>, Register<I, F>) {
    #[cfg(target_arch = "x86_64")]
    if const { avx512::is::<I>() } {
        return avx512::normalize(x);
    }
    let (small, finite) = (x.less(F::LEAST_NORMAL), x.less(f64::INFINITY));
    if (small | !finite).all_false() {
        return normalize_normal(x);
    }
    let (m, k) = normalize_normal(x.replace(small, x * F::WHOLE));
    let k = k.replace(small, k + f64::from(F::FRACTION)).replace(x.equal(0.0), f64::INFINITY);
    (m, k.replace(!finite, -x).replace(x.less(0.0), f64::NAN))
}

/// [`normalize`] for a positive normal `x`. For any other, `m` is still in its interval.
#[inline(always)]
fn normalize_normal<I: Target, F: Real>(x: Register<I, F>) -> (Register<I, F>, Register<I, F>) {
    // The difference carries a fraction of one half and more into the exponent.
    let carry = Register::<I, F>::splat(1.0).bits() - Register::<I, F>::splat(0.75).bits();
    let carried = x.bits() + carry;
    let fraction = carried & !Register::<I, F>::splat(f64::NEG_INFINITY).bits();
    let m = Register::from_bits(fraction + Register::<I, F>::splat(0.75).bits());
    let biased = Register::from_bits(carried >> F::FRACTION) | F::WHOLE;
    (m, Register::splat(F::WHOLE + F::BIAS) - biased)
}
