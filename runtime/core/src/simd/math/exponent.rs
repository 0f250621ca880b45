//! Moves between floats and their binary exponents, for which AVX-512 has instructions.

use fearless_simd::Simd;

#[cfg(target_arch = "x86_64")]
use super::avx512;
use super::batch::{Batch, Floats, Real};
use crate::simd::isa::Target;

/// An integer `n`, as a float and in a form that is ready for an exponent field.
#[derive(Clone, Copy)]
pub(super) struct Exponent<I: Target, F: Real> {
    pub(super) value: Batch<I, F>,
    /// Has `n + 2 BIAS` in its low bits.
    biased: Batch<I, F>,
}

impl<I: Target, F: Real> Exponent<I, F> {
    const OFFSET: f64 = F::ROUNDER + 2.0 * F::BIAS;

    /// The integer nearest to `x * factor`.
    #[inline(always)]
    pub(super) fn nearest(x: Batch<I, F>, factor: f64) -> Self {
        let biased = x.mul_add(factor, Self::OFFSET);
        Self { value: biased - Self::OFFSET, biased }
    }

    /// `2^n`, for `|n| < BIAS`.
    #[inline(always)]
    pub(super) fn power(self) -> Batch<I, F> {
        let bias = Batch::<I, F>::splat(1.0).bits();
        Batch::from_bits((self.biased.bits() << F::FRACTION) - bias)
    }

    /// `2^(1 - n)` for `|n - 1| < BIAS`, and 0 for `n = BIAS + 1`.
    #[inline(always)]
    pub(super) fn twice_inverse_power(self) -> Batch<I, F> {
        let top = Batch::<I, F>::splat(Self::OFFSET + F::BIAS + 1.0).bits();
        Batch::from_bits((top - self.biased.bits()) << F::FRACTION)
    }

    /// `x * 2^n`, for `|n| <= 2 BIAS`. Overflows and underflows as a product does.
    #[inline(always)]
    pub(super) fn scale(self, x: Batch<I, F>) -> Batch<I, F> {
        #[cfg(target_arch = "x86_64")]
        if const { avx512::is::<I>() } {
            return avx512::scale(x, self.value);
        }
        // In two halves, since `2^n` may not be a float although the product is.
        let half = self.biased.bits() >> 1;
        let rest = self.biased.bits() - half;
        x * Batch::from_bits(half << F::FRACTION) * Batch::from_bits(rest << F::FRACTION)
    }
}

/// `m` in [0.75, 1.5) and `k` with `m = x * 2^k`.
///
/// Where there are none, `k` is `-log2(x)`, which is infinite or NaN, and `m` is NaN only if `k` is.
#[inline(always)]
pub(super) fn normalize<I: Target, F: Real>(x: Batch<I, F>) -> (Batch<I, F>, Batch<I, F>) {
    #[cfg(target_arch = "x86_64")]
    if const { avx512::is::<I>() } {
        return avx512::normalize(x);
    }
    if (x.less(F::LEAST_NORMAL) | !x.less(f64::INFINITY)).any() {
        let [a, b, c, d] = x.0;
        return normalize_any(a, b, c, d);
    }
    normalize_normal(x)
}

/// Takes the registers one by one, so that only this path puts them in memory.
#[cold]
#[inline(never)]
fn normalize_any<I: Target, F: Real>(
    a: Floats<I, F>,
    b: Floats<I, F>,
    c: Floats<I, F>,
    d: Floats<I, F>,
) -> (Batch<I, F>, Batch<I, F>) {
    let x = Batch::<I, F>([a, b, c, d]);
    I::token().vectorize(
        #[inline(always)]
        || {
            let small = x.less(F::LEAST_NORMAL);
            let (m, k) = normalize_normal(x.replace(small, x * F::WHOLE));
            let k = k.replace(small, k + f64::from(F::FRACTION)).replace(x.equal(0.0), f64::INFINITY);
            (m, k.replace(!x.less(f64::INFINITY), -x).replace(x.less(0.0), f64::NAN))
        },
    )
}

/// [`normalize`] for a positive normal `x`. For any other, `m` is still in its interval.
#[inline(always)]
fn normalize_normal<I: Target, F: Real>(x: Batch<I, F>) -> (Batch<I, F>, Batch<I, F>) {
    // The difference carries a fraction of one half and more into the exponent.
    let carry = Batch::<I, F>::splat(1.0).bits() - Batch::<I, F>::splat(0.75).bits();
    let carried = x.bits() + carry;
    let fraction = carried & !Batch::<I, F>::splat(f64::NEG_INFINITY).bits();
    let m = Batch::from_bits(fraction + Batch::<I, F>::splat(0.75).bits());
    let biased = Batch::from_bits(carried >> F::FRACTION) | F::WHOLE;
    (m, Batch::splat(F::WHOLE + F::BIAS) - biased)
}
