//! Arguments that are likely to find an error.

use std::f64::consts::{FRAC_PI_2, LN_2};

use super::super::batch::Real;
use crate::element::Element;

/// A linear congruential generator, of which only the high bits are used.
pub(super) struct Random(pub(super) u64);

impl Random {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        low + (high - low) * ((self.0 >> 11) as f64 / (1u64 << 53) as f64)
    }

    /// Of either sign, with a binary exponent that is uniform between the two.
    fn magnitude(&mut self, low: f64, high: f64) -> f64 {
        let power = self.between(low, high).floor().exp2();
        (power * self.between(1.0, 2.0)).copysign(self.between(-1.0, 1.0))
    }

    fn anywhere<F: Real>(&mut self) -> f64 {
        self.magnitude(-F::BIAS - f64::from(F::FRACTION), F::BIAS + 1.0)
    }

    /// An argument for a function of one.
    pub(super) fn argument<F: Real>(&mut self) -> F {
        match self.between(0.0, 9.0) as u8 {
            0 => self.anywhere::<F>(),
            1 => self.magnitude(-30.0, 42.0),
            2 | 3 => self.between(-2.0, 2.0),
            4 => self.between(-20.0, 20.0),
            5 => self.between(-0.85, 0.85) * F::BIAS,
            6 => self.magnitude(-1.0, 0.0).signum() + self.magnitude(-f64::from(F::FRACTION), 0.0),
            // Where `sin` and `cos` cancel, and where `exp` changes its exponent.
            7 => self.magnitude(0.0, F::pick(20.0, 42.0)).round() * FRAC_PI_2,
            _ => self.magnitude(0.0, 10.0).round() * LN_2 / 4.0 + self.magnitude(-30.0, -4.0),
        }
        .cast()
    }

    /// A base and an exponent, mostly with a power that is neither 0 nor ∞.
    pub(super) fn power<F: Real>(&mut self) -> (F, F) {
        let base = self.argument::<F>().cast::<f64>();
        let exponent = self.between(-1.2, 1.05) * F::BIAS / base.abs().log2();
        let (base, exponent) = match self.between(0.0, 5.0) as u8 {
            0 => (base, self.argument::<F>().cast()),
            1 => (base, exponent.round()),
            _ => (base.abs(), exponent),
        };
        (base.cast(), exponent.cast())
    }
}

/// Zeros, infinities, NaN, the ends of the type, and where parity is lost, with both signs.
pub(super) fn special<F: Real>() -> Vec<F> {
    let (least, whole) = (F::LEAST_NORMAL, F::WHOLE);
    let ends = [0.0, least / whole, 3.0 * least / whole, least, F::MAX.cast(), f64::INFINITY, f64::NAN];
    let small = [0.5, 1.0 - 0.5 / whole, 1.0, 1.0 + 1.0 / whole, 2.0, 2.5, 3.0];
    let large = [whole - 0.5, whole + 1.0, 2.0 * whole - 1.0, 2.0 * whole + 2.0];
    ends.into_iter().chain(small).chain(large).flat_map(|x| [x.cast(), (-x).cast()]).collect()
}

/// The floats around where `exp` overflows, turns subnormal and reaches 0.
pub(super) fn thresholds<F: Real>() -> Vec<F> {
    let around =
        |exponent: f64| (-8..=8).map(move |step| exponent * LN_2 * (1.0 + f64::from(step) / F::WHOLE / 2.0));
    let exponents = [F::BIAS + 1.0, 1.0 - F::BIAS, -F::BIAS - f64::from(F::FRACTION)];
    exponents.into_iter().flat_map(around).map(Element::cast).collect()
}
