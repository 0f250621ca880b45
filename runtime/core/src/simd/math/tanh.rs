//! `tanh`, from `|x| = n ln(2)/2 + r`, with one division.
//!
//! With `v = (r coth r - r) / 2`, `exp(2r)` is `(v + r) / v`. So with `s = 2^n`,
//! `tanh |x| = t / (t + 2v)` where `t = (s - 1) v + s r`. That cannot round to more than 1.

use std::f64::consts::{LN_2, LOG2_E};

use super::batch::{Batch, Real};
use super::exponent::Exponent;
use crate::simd::isa::Target;

/// `r coth(r) / 2 = 1/2 + r² P(r²)` on ±0.1733, within 2.2e-9.
const SINGLE: &[f64] = &[0.16666625, -0.01106684];

/// The same within 8.5e-19.
const DOUBLE: &[f64] = &[
    0.16666666666666602,
    -0.011111111110805353,
    0.0010582010113284214,
    -0.00010581696940273402,
    1.0593555388530601e-05,
];

#[inline(always)]
pub(super) fn tanh<I: Target, F: Real>(x: Batch<I, F>) -> Batch<I, F> {
    let magnitude = x.abs().at_most(F::pick(10.0, 20.0));
    let n = Exponent::nearest(magnitude, 2.0 * LOG2_E);
    // One part of `ln 2` is enough: `tanh` flattens faster than the error in `r` grows.
    let r = n.value.mul_add(-0.5 * LN_2, magnitude);
    let (p, s) = ((r * r).polynomial(F::pick(SINGLE, DOUBLE)), n.power());
    // A shorter chain of steps is faster but rounds more, which only a fused `f32` can afford.
    let is_short = I::FMA && F::pick(true, false);
    let v =
        if is_short { p.mul_add(r * r, r.mul_add(-0.5, 0.5)) } else { p.mul_add(r, -0.5).mul_add(r, 0.5) };
    let t = (s - 1.0).mul_add(v, s * r);
    (t / if is_short { (s + 1.0).mul_add(v, s * r) } else { v.mul_add(2.0, t) }) | x.sign()
}
