//! The error function.

use super::batch::Batch;
use super::exp::exp;
use crate::simd::isa::Target;

/// `erf(x) = A / (A + B)` with `A = x + x² P(x)` on [0, 3.92], within 3.7e-8. This is `P`.
///
/// The fit is linearised, reweighted by the last denominator, and held four times as tight at the
/// upper end, so that it reaches 1.
const ODDS_ABOVE: &[f64] = &[
    -0.17963284,
    0.15274897,
    0.049143754,
    0.020832134,
    0.00026515865,
    0.008763736,
    -0.0025806564,
    0.0011744703,
];

/// `B(x)` of the same fit.
const ODDS_BELOW: &[f64] = &[0.8862269, -1.1591914, 0.6103278, -0.16158395, 0.021496823, -0.001148938];

/// `erf(x) = x + x P(x²)` on [0, 1], within 1.4e-17.
const NEAR: &[f64] = &[
    0.12837916709551256,
    -0.3761263890318347,
    0.11283791670943155,
    -0.026866170643008853,
    0.005223977605540274,
    -0.000854832590914877,
    0.00012055293120684955,
    -1.4924705483724844e-05,
    1.644706472808886e-06,
    -1.620590035002091e-07,
    1.3709517742522232e-08,
    -7.777212598956451e-10,
];

/// `erf(x) = 1 - exp(P(x - 1))` on [1, 6], within 2.1e-18.
const FAR: &[f64] = &[
    -1.8496055099332482,
    -2.6389675142347944,
    -0.8431072563583507,
    -0.041561098048601926,
    0.010033825447791665,
    -0.001977903041639851,
    0.00023732446900132803,
    2.6272155606916253e-05,
    -2.7147409860052208e-05,
    9.591462318579316e-06,
    -2.040558858920916e-06,
    1.2710146837079672e-07,
    1.0720430519738857e-07,
    -5.6416181943435245e-08,
    1.6357378946228897e-08,
    -3.2012874662717563e-09,
    4.2077935398750037e-10,
    -3.370958449928846e-11,
    1.2449860991712697e-12,
];

/// One rational function covers the range. As `B` vanishes, so does the rounding error of `A`, and
/// that keeps the `1 + erf(x)` of a GELU clean.
#[inline(always)]
pub(super) fn single<I: Target>(x: Batch<I, f32>) -> Batch<I, f32> {
    let magnitude = x.abs().at_most(3.92);
    let above = magnitude.polynomial(ODDS_ABOVE).mul_add(magnitude * magnitude, magnitude);
    (above / (above + magnitude.polynomial(ODDS_BELOW))) | x.sign()
}

/// In two pieces, since a rational function of this accuracy cancels too much.
#[inline(always)]
pub(super) fn double<I: Target>(x: Batch<I, f64>) -> Batch<I, f64> {
    let magnitude = x.abs().at_most(6.0);
    let near = (magnitude * magnitude).polynomial(NEAR).mul_add(magnitude, magnitude);
    let far = Batch::splat(1.0) - exp((magnitude - 1.0).polynomial(FAR));
    near.replace(magnitude.greater(1.0), far) | x.sign()
}
