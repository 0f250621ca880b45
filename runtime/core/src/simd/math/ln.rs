//! `ln` and `ln_1p`, from `x = (1 + f) / 2^k`.
//!
//! With `w = f / (1 + f/2)`, `ln(1 + f)` is `2 atanh(w/2)`, an odd series that converges quickly.

use std::f64::consts::LN_2;

use super::batch::{Batch, Real};
use super::exponent::normalize;
use crate::simd::isa::Target;

/// `2 atanh(w/2) = w + w³ P(w²)` on ±0.4, within 2.8e-9.
const SINGLE: &[f64] = &[0.083333686, 0.012486768, 0.0023722264];

/// The same within 1.5e-17.
const DOUBLE: &[f64] = &[
    0.08333333333334085,
    0.012499999998805095,
    0.002232142921323316,
    0.00043402614600772155,
    8.880053493009572e-05,
    1.8616099365787594e-05,
    4.689735869930755e-06,
];

#[inline(always)]
pub(super) fn ln<I: Target, F: Real>(x: Batch<I, F>) -> Batch<I, F> {
    ln_with(x, F::pick(SINGLE, DOUBLE))
}

/// `ln`, as accurate as the polynomial is.
#[inline(always)]
pub(super) fn ln_with<I: Target, F: Real>(x: Batch<I, F>, polynomial: &[f64]) -> Batch<I, F> {
    let (m, k) = normalize(x);
    from_parts(m - 1.0, k, polynomial)
}

#[inline(always)]
pub(super) fn ln_1p<I: Target, F: Real>(x: Batch<I, F>) -> Batch<I, F> {
    let (m, k) = normalize(x + 1.0);
    // Where `k` is not 0 the result is at least 0.28, and rounding `1 + x` costs at most 1.34 ULP.
    from_parts((m - 1.0).replace(k.equal(0.0), x), k, F::pick(SINGLE, DOUBLE))
}

#[inline(always)]
fn from_parts<I: Target, F: Real>(f: Batch<I, F>, k: Batch<I, F>, polynomial: &[f64]) -> Batch<I, F> {
    let w = f / f.mul_add(0.5, 1.0);
    let square = w * w;
    k.mul_add(-LN_2, square.polynomial(polynomial).mul_add(square * w, w))
}
