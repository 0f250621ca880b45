//! `exp` and `exp_m1`, from `x = n ln 2 + r` with `|r| <= ln(2) / 2`.

use std::f64::consts::{LN_2, LOG2_E};

use super::batch::{Batch, Real};
use super::exponent::Exponent;
use crate::simd::isa::Target;

/// `exp(r) = 1 + r P(r)` on ±0.3467, within 9.2e-8.
const EXP_SINGLE: &[f64] = &[0.9999997, 0.4999915, 0.16667648, 0.041897874, 0.008289737];

/// The same within 3.7e-18.
pub(super) const EXP_DOUBLE: &[f64] = &[
    1.0,
    0.5000000000000011,
    0.1666666666666646,
    0.0416666666665285,
    0.008333333333472625,
    0.0013888888943818217,
    0.00019841269542555077,
    2.48014930251195e-05,
    2.7557560812501286e-06,
    2.763025276355677e-07,
    2.5006711676202834e-08,
];

/// `exp(r) - 1 = r + r² P(r)` on ±0.3467, within 1.4e-8.
const EXP_M1_SINGLE: &[f64] = &[0.49999997, 0.16666546, 0.041667435, 0.008366261, 0.001387066];

/// The same within 2.8e-19.
const EXP_M1_DOUBLE: &[f64] = &[
    0.5,
    0.16666666666666677,
    0.041666666666666685,
    0.008333333333321749,
    0.0013888888888890106,
    0.0001984126988544812,
    2.4801587289216453e-05,
    2.7557245081771744e-06,
    2.7557319878550054e-07,
    2.510869906166376e-08,
    2.089692544470957e-09,
];

/// `ln 2` as a sum. The first part has 16 or 40 bits, so its product with an exponent is exact.
#[inline(always)]
pub(super) fn ln_2_parts<F: Real>() -> (f64, f64) {
    F::pick((0.693145751953125, 1.4286068e-06), (0.6931471805601177, -1.7239444525614835e-13))
}

/// Limits `x` to where `exp` has long reached 0 or ∞, and `n` is within `2 BIAS`.
///
/// At the lower limit one factor of the scaling is exactly 0. So the -∞ of a masked softmax does
/// not pass through subnormals, which are slow on some processors.
#[inline(always)]
pub(super) fn saturate<I: Target, F: Real>(x: Batch<I, F>) -> Batch<I, F> {
    x.at_least(F::pick(-176.0, -1418.0)).at_most(F::pick(89.0, 710.0))
}

#[inline(always)]
fn reduce<I: Target, F: Real>(x: Batch<I, F>) -> (Exponent<I, F>, Batch<I, F>) {
    let n = Exponent::nearest(x, LOG2_E);
    (n, remainder(x, n.value))
}

#[inline(always)]
fn remainder<I: Target, F: Real>(x: Batch<I, F>, n: Batch<I, F>) -> Batch<I, F> {
    let (high, low) = ln_2_parts::<F>();
    n.mul_add(-low, n.mul_add(-high, x))
}

#[inline(always)]
pub(super) fn exp<I: Target, F: Real>(x: Batch<I, F>) -> Batch<I, F> {
    let polynomial = F::pick(EXP_SINGLE, EXP_DOUBLE);
    if !x.is_within(F::pick(86.0, 707.0)) {
        return exp_with(x, polynomial);
    }
    // Every result is normal, so adding to its exponent gives the same bits with no limits or products.
    let rounded = x.mul_add(LOG2_E, F::ROUNDER);
    let r = remainder(x, rounded - F::ROUNDER);
    Batch::from_bits(r.polynomial(polynomial).mul_add(r, 1.0).bits() + (rounded.bits() << F::FRACTION))
}

/// `exp`, as accurate as the polynomial is.
#[inline(always)]
pub(super) fn exp_with<I: Target, F: Real>(x: Batch<I, F>, polynomial: &[f64]) -> Batch<I, F> {
    let (n, r) = reduce(saturate(x));
    n.scale(r.polynomial(polynomial).mul_add(r, 1.0))
}

/// `2^x`, which is exact for an integer.
#[inline(always)]
pub(super) fn exp2<I: Target, F: Real>(x: Batch<I, F>) -> Batch<I, F> {
    let x = x.at_least(-2.0 * F::BIAS).at_most(F::BIAS + 2.0);
    let n = Exponent::nearest(x, 1.0);
    let r = (x - n.value) * LN_2;
    n.scale(r.polynomial(F::pick(EXP_SINGLE, EXP_DOUBLE)).mul_add(r, 1.0))
}

#[inline(always)]
pub(super) fn exp_m1<I: Target, F: Real>(x: Batch<I, F>) -> Batch<I, F> {
    let (n, r) = reduce(x.at_least(F::pick(-18.0, -38.0)).at_most(F::pick(89.0, 710.0)));
    let reduced = r.polynomial(F::pick(EXP_M1_SINGLE, EXP_M1_DOUBLE)).mul_add(r * r, r);
    // `2^n (exp(r) - 1 + (1 - 2^-n))`, which neither cancels for `n = 0` nor overflows early.
    let offset = n.twice_inverse_power().mul_add(-0.5, 1.0);
    // The sum loses the sign of -0.
    n.scale(reduced + offset) | x.sign()
}
