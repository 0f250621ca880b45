//! `sin` and `cos`, from `|x| = n π/2 + r` with `|r| <= π/4`.

use std::f64::consts::{FRAC_2_PI, PI};

use fearless_simd::SimdBase;

use super::batch::{Batch, Real};
use crate::element::Element;
use crate::simd::isa::Target;

/// `sin(r) = r + r³ P(r²)` on ±0.81, within 4.9e-9. The margin is for the rounding of `2/π`.
const SIN_SINGLE: &[f64] = &[-0.16666652, 0.008332011, -0.00019495048];

/// The same on ±0.7856, within 3.7e-18.
const SIN_DOUBLE: &[f64] = &[
    -0.1666666666666663,
    0.00833333333332184,
    -0.00019841269829358574,
    2.7557313538549267e-06,
    -2.505073439759319e-08,
    1.5895433921826487e-10,
];

/// `cos(r) = 1 + r² P(r²)` on ±0.81, within 1.6e-10.
const COS_SINGLE: &[f64] = &[-0.5, 0.04166664, -0.0013887126, 2.4411222e-05];

/// The same on ±0.7856, within 5.7e-20.
const COS_DOUBLE: &[f64] = &[
    -0.5,
    0.041666666666666595,
    -0.0013888888888873333,
    2.480158728899289e-05,
    -2.755731421356244e-07,
    2.0875704834323662e-09,
    -1.135871631908757e-11,
];

/// π as a sum, and the greatest argument that it reduces accurately.
#[derive(Clone, Copy)]
struct Reduction {
    parts: &'static [f64],
    limit: f64,
}

const FUSED_SINGLE: Reduction = Reduction { parts: &[PI, -8.742278e-08, -3.430249e-15], limit: 524288.0 };
const FUSED_DOUBLE: Reduction =
    Reduction { parts: &[PI, 1.2246467991473532e-16, -2.9947698097183397e-33], limit: 1e12 };

// Without FMA the products have to be exact, so all parts but the last have 11 or 30 bits.
const UNFUSED_SINGLE: Reduction = Reduction {
    parts: &[3.140625, 0.0009675025939941406, 1.5099067240953445e-07, 5.126565838509123e-12, 1.2246469e-16],
    limit: 12800.0,
};
const UNFUSED_DOUBLE: Reduction = Reduction {
    parts: &[3.1415926553308964, -1.7411031384001463e-09, -7.006868793909636e-19, -2.2702237215044403e-28],
    limit: 1e7,
};

#[inline(always)]
pub(super) fn sin<I: Target, F: Real>(x: Batch<I, F>) -> Batch<I, F> {
    sine(x.abs(), 0.0, f64::sin) ^ x.sign()
}

#[inline(always)]
pub(super) fn cos<I: Target, F: Real>(x: Batch<I, F>) -> Batch<I, F> {
    sine(x.abs(), 1.0, f64::cos)
}

/// `sin(x + quarters π/2)` for `x >= 0`. Where `x` is too large to reduce, that is left to `scalar`.
#[inline(always)]
fn sine<I: Target, F: Real>(x: Batch<I, F>, quarters: f64, scalar: fn(f64) -> f64) -> Batch<I, F> {
    let Reduction { parts, limit } =
        if I::FMA { F::pick(FUSED_SINGLE, FUSED_DOUBLE) } else { F::pick(UNFUSED_SINGLE, UNFUSED_DOUBLE) };
    let quadrant = x.mul_add(FRAC_2_PI, F::ROUNDER + quarters);
    let n = quadrant - (F::ROUNDER + quarters);
    let mut r = x;
    for &part in parts {
        r = n.mul_add(-0.5 * part, r);
    }
    let square = r * r;
    let sin = square.polynomial(F::pick(SIN_SINGLE, SIN_DOUBLE)).mul_add(square * r, r);
    let cos = square.polynomial(F::pick(COS_SINGLE, COS_DOUBLE)).mul_add(square, 1.0);
    let odd = (bit_as_sign(quadrant, 0) | 1.0).less(0.0);
    let result = sin.replace(odd, cos) ^ bit_as_sign(quadrant, 1);

    let huge = x.greater(limit);
    if huge.any() {
        let mut lanes = x;
        apply_beyond(limit, &mut lanes, scalar);
        return result.replace(huge, lanes);
    }
    result
}

#[inline(always)]
fn bit_as_sign<I: Target, F: Real>(x: Batch<I, F>, bit: u32) -> Batch<I, F> {
    Batch::from_bits(x.bits() << (F::pick(31, 63) - bit)).sign()
}

#[cold]
#[inline(never)]
fn apply_beyond<I: Target, F: Real>(limit: f64, x: &mut Batch<I, F>, scalar: fn(f64) -> f64) {
    let lanes = x.0.iter_mut().flat_map(SimdBase::as_mut_slice);
    for lane in lanes.filter(|lane| lane.cast::<f64>() > limit) {
        *lane = scalar(lane.cast()).cast();
    }
}
