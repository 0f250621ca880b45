//! `pow`, as `exp(y ln |x|)`, and `powi`.
//!
//! `exp` turns an absolute error into a relative one, so the logarithm needs more bits than the
//! result. `f32` goes through `f64`, and `f64` through sums of two `f64`s.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use fearless_simd::{SimdNarrow, SimdWiden};

use super::batch::{Batch, Real};
use super::exp::{EXP_DOUBLE, exp_with, exp2, ln_2_parts, saturate};
use super::exponent::{Exponent, normalize};
use super::ln::ln_with;
use super::quad::each;
use crate::element::{Float, Integer};
use crate::simd::Lanes;
use crate::simd::isa::Target;
use crate::value::{Value, float, int};

type Double<I> = Batch<I, f64>;

/// `2 atanh(w/2) = w + w³ P(w²)` on ±0.4, within 1.9e-13.
const SHORT_LN: &[f64] = &[
    0.08333333338762645,
    0.012499995213300944,
    0.0022322796199712165,
    0.00043232975175084323,
    9.824549403013153e-05,
];

/// `exp(r) = 1 + r P(r)` on ±0.3467, within 8.2e-13.
const SHORT_EXP: &[f64] = &[
    0.9999999999830274,
    0.5000000000459403,
    0.1666666687364084,
    0.04166666453269082,
    0.008333268690161348,
    0.001388915532975638,
    0.00019914717719813027,
    2.4732940321950655e-05,
];

/// `2 atanh(w/2) = w + w³/12 + w⁵ P(w²)` on ±0.4, within 1.6e-21.
const LONG_LN: &[f64] = &[
    0.012499999999999914,
    0.0022321428571544805,
    0.0004340277771725944,
    8.877842542720599e-05,
    1.8779793154313188e-05,
    4.07139524393791e-06,
    8.844220697532964e-07,
    2.3978926529436093e-07,
];

/// `1/12` as a sum.
const TWELFTH: (f64, f64) = (1.0 / 12.0, 4.625929269271485e-18);

/// Common operands have shorter formulas. This takes one where it serves every lane, which a literal settles
/// at compile time.
#[inline(always)]
pub(crate) fn float_power<D: Lanes, E: Float>(
    x: Value<D, E>,
    y: Value<D, E>,
    exp2: impl Fn(Value<D, E>) -> Value<D, E>,
    general: impl Fn(Value<D, E>, Value<D, E>) -> Value<D, E>,
) -> Value<D, E> {
    if !x.not_equal(float(2.0)).any() {
        y.equal(float(0.5)).select(float(SQRT_2), exp2(y))
    } else if !y.not_equal(float(2.0)).any() {
        x * x
    } else if !y.not_equal(float(3.0)).any() {
        x * x * x
    } else if !(y.not_equal(float(0.5)) | x.equal(float(f64::NEG_INFINITY))).any() {
        // Adding 0 turns -0 into 0.
        (x + float(0.0)).sqrt()
    } else {
        general(x, y)
    }
}

/// Gives a lane the result of its shorter formula, whatever the other lanes hold.
#[inline(always)]
fn with_shortcuts<I: Target, F: Real>(x: Batch<I, F>, y: Batch<I, F>, mut power: Batch<I, F>) -> Batch<I, F> {
    let (binary, square, cube, root) = (x.equal(2.0), y.equal(2.0), y.equal(3.0), y.equal(0.5));
    if !(binary | square | cube | root).any() {
        return power;
    }
    power = power.replace(binary, exp2(y)).replace(root & x.greater(f64::NEG_INFINITY), (x + 0.0).sqrt());
    power.replace(square, x * x).replace(cube, x * x * x)
}

#[inline(always)]
pub(super) fn single<I: Target>(x: Batch<I, f32>, y: Batch<I, f32>) -> Batch<I, f32> {
    with_shortcuts(x, y, any_single(x, y))
}

#[inline(always)]
pub(super) fn double<I: Target>(x: Double<I>, y: Double<I>) -> Double<I> {
    with_shortcuts(x, y, any_double(x, y))
}

#[inline(always)]
fn any_single<I: Target>(x: Batch<I, f32>, y: Batch<I, f32>) -> Batch<I, f32> {
    let (a, b) = (each!(|i| x.abs().0[i].widen()), each!(|i| y.0[i].widen()));
    let low = short_power::<I>(Batch(each!(|i| a[i].0)), Batch(each!(|i| b[i].0)));
    let high = short_power::<I>(Batch(each!(|i| a[i].1)), Batch(each!(|i| b[i].1)));
    special_cases(x, y, Batch(each!(|i| low.0[i].narrow(high.0[i]))))
}

#[inline(always)]
fn short_power<I: Target>(x: Double<I>, y: Double<I>) -> Double<I> {
    exp_with(y * ln_with(x, SHORT_LN), SHORT_EXP)
}

#[inline(always)]
fn any_double<I: Target>(x: Double<I>, y: Double<I>) -> Double<I> {
    let (m, k) = normalize(x.abs());
    let (ln_m, ln_m_error) = long_ln(m);
    let (ln_2, ln_2_error) = ln_2_parts::<f64>();
    let (ln, ln_error) = exact_sum(k * -ln_2, ln_m);
    let ln_error = ln_error + k.mul_add(-ln_2_error, ln_m_error);

    let (product, error) = exact_product(y, ln);
    // The error terms are NaN for infinite operands, and only matter for a result in range.
    let rough = y * k.mul_add(-LN_2, ln_m);
    let beyond = !(rough.greater(-750.0) & rough.less(709.9));
    let product = product.replace(beyond, saturate(rough));
    let error = y.mul_add(ln_error, error).replace(beyond, 0.0);

    let n = Exponent::nearest(product, LOG2_E);
    let (r_high, r_low) = (n.value.mul_add(-ln_2, product), n.value.mul_add(-ln_2_error, error));
    let r = r_high + r_low;
    // Small terms first, which keeps a power that is a float, such as 10², exact.
    let reduced = r.polynomial(&EXP_DOUBLE[1..]).mul_add(r * r, r_low) + r_high + 1.0;
    special_cases(x, y, n.scale(reduced))
}

/// `ln m` as a sum, to about 63 bits, for `m` in [0.75, 1.5).
#[inline(always)]
fn long_ln<I: Target>(m: Double<I>) -> (Double<I>, Double<I>) {
    let f = m - 1.0;
    let inverse = Batch::splat(1.0) / f.mul_add(0.5, 1.0);
    let w = f * inverse;
    // The remainder of the division is `f - w - w f/2`, whose large terms cancel exactly.
    let (product, error) = exact_product(w, f * 0.5);
    let w_error = (f - w - product - error) * inverse;

    let (square, square_error) = exact_product(w, w);
    let (cube, cube_error) = exact_product(square, w);
    let (third, third_error) = exact_product(cube, Batch::splat(TWELFTH.0));
    let third_error = square_error.mul_add(w, cube_error).mul_add(TWELFTH.0, third_error);
    let rest = cube.mul_add(square.polynomial(LONG_LN).mul_add(square, TWELFTH.1), third_error);
    // The slope of the series is `1 / (1 - w²/4)`.
    let rest = w_error.mul_add(square.polynomial(&[1.0, 0.25, 0.0625]), rest);

    let (sum, error) = exact_sum(w, third);
    exact_sum(sum, error + rest)
}

/// `a + b` and its rounding error, for `|a| >= |b|` or `a = 0`.
#[inline(always)]
fn exact_sum<I: Target>(a: Double<I>, b: Double<I>) -> (Double<I>, Double<I>) {
    let sum = a + b;
    (sum, a - sum + b)
}

/// `a * b` and its rounding error.
#[inline(always)]
fn exact_product<I: Target>(a: Double<I>, b: Double<I>) -> (Double<I>, Double<I>) {
    let product = a * b;
    if I::FMA {
        return (product, a.mul_add(b, -product));
    }
    // The high halves have 26 bits, so their product is exact, and the others are small.
    let (a_high, b_high) = (high_half(a), high_half(b));
    (product, a_high * b_high - product + (a - a_high) * b_high + a * (b - b_high))
}

#[inline(always)]
fn high_half<I: Target>(x: Double<I>) -> Double<I> {
    Batch::from_bits(x.bits() >> 27 << 27)
}

/// C's rules for a negative base and for `0 * ∞` in the exponent, given `exp(y ln |x|)`.
#[inline(always)]
fn special_cases<I: Target, F: Real>(x: Batch<I, F>, y: Batch<I, F>, magnitude: Batch<I, F>) -> Batch<I, F> {
    if !(!(x.greater(0.0) & magnitude.equal(magnitude))).any() {
        return magnitude;
    }
    let half = y * 0.5;
    let fractional = !y.round().equal(y);
    let odd = !(fractional | half.round().equal(half));
    let one = y.equal(0.0) | x.equal(1.0) | x.equal(-1.0) & y.equal(y);
    let magnitude = magnitude.replace(one, 1.0);
    let undefined = fractional & x.less(0.0) & x.greater(f64::NEG_INFINITY);
    magnitude.replace(odd, magnitude | x.sign()).replace(undefined, f64::NAN)
}

/// Multiplies for exponents from 0 to 4, which stays within the error bound and folds away for a
/// literal. Others go through `pow`.
#[inline(always)]
pub(crate) fn powi<D: Lanes, E: Float>(x: Value<D, E>, n: Value<D, i32>) -> Value<D, E> {
    let one = float(1.0);
    let odd = (n & int(1)).equal(int(1));
    let square = x * x;
    let even_part = n.equal(int(4)).select(square * square, n.greater(int(1)).select(square, one));
    let product = odd.select(x, one) * even_part;
    let large = n.cast::<u32>().greater(int(4));
    if !large.any() {
        return product;
    }
    // The sign comes from the integer, since a large one loses its parity as an `f32`.
    let magnitude = x.abs().pow(n.cast());
    large.select(odd.select(magnitude.copysign(x), magnitude), product)
}

/// Squares and multiplies, for as many bits as the greatest exponent has.
#[inline(always)]
pub(crate) fn integer_power<D: Lanes, E: Integer>(base: Value<D, E>, exponent: Value<D, E>) -> Value<D, E> {
    let (zero, one, is_negative) = (int(0), int(1), exponent.less(int(0)));
    // A negative power is 0, but for those of ±1, which depend on the exponent's parity alone.
    let mut base = (is_negative & base.abs().not_equal(one)).select(zero, base);
    let (mut rest, mut power) = (is_negative.select(int(2) - (exponent & one), exponent), one);
    while rest.not_equal(zero).any() {
        power = (rest & one).equal(one).select(power * base, power);
        (base, rest) = (base * base, rest >> one);
    }
    power
}
