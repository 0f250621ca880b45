//! Runs a function at every level, and measures its distance from a reference.

use super::super::batch::Real;
use crate::element::Element;
use crate::simd::{Baseline, Best, Isa, Lanes, Middle, SimdLevel};
use crate::value::Value;

/// A function under test. Those of one argument ignore `y`.
pub(super) trait Subject {
    const NAME: &str;
    /// The least and the greatest result.
    const RANGE: (f64, f64);

    fn reference(x: f64, y: f64) -> f64;
    fn lanes<D: Lanes, F: Real>(x: Value<D, F>, y: Value<D, F>) -> Value<D, F>;
}

/// Evaluates on one of the lane groups of an [`Isa`], at a level that this processor has.
macro_rules! evaluate_as {
    ($group:ident, $level:expr, $x:expr, $y:expr) => {{
        assert!($level.is_available());
        match $level {
            SimdLevel::Baseline => evaluate_on::<S, F, <Baseline as Isa>::$group>($x, $y),
            SimdLevel::Avx2 => evaluate_on::<S, F, <Middle as Isa>::$group>($x, $y),
            SimdLevel::Avx512 => evaluate_on::<S, F, <Best as Isa>::$group>($x, $y),
        }
    }};
}

pub(super) fn evaluate<S: Subject, F: Real>(level: SimdLevel, x: &[F], y: &[F]) -> Vec<F> {
    evaluate_as!(X4, level, x, y)
}

fn evaluate_on<S: Subject, F: Real, D: Lanes>(x: &[F], y: &[F]) -> Vec<F> {
    let mut results = x.to_vec();
    D::vectorize(
        #[inline(always)]
        || {
            for (x, y) in results.chunks_mut(D::LEN).zip(y.chunks(D::LEN)) {
                S::lanes::<D, F>(Value::load(x), Value::load(y)).store(x);
            }
        },
    );
    results
}

/// The error in units of the last place. A wrong NaN, infinity or sign is infinitely far off.
fn ulps<F: Real>(actual: F, exact: f64) -> f64 {
    let (actual, rounded) = (actual.cast::<f64>(), exact.cast::<F>().cast::<f64>());
    if actual.is_nan() || exact.is_nan() {
        return if actual.is_nan() == exact.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if actual.is_sign_negative() != exact.is_sign_negative() {
        return f64::INFINITY;
    }
    if actual.is_infinite() || rounded.is_infinite() || exact == 0.0 {
        return if actual == rounded { 0.0 } else { f64::INFINITY };
    }
    let binade = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits());
    (actual - exact).abs() / (binade.max(F::LEAST_NORMAL) / F::WHOLE)
}

/// Checks the error and the range at each level, and returns each level's greatest error.
pub(super) fn check<S: Subject, F: Real>(x: &[F], y: &[F]) -> Vec<f64> {
    let exact: Vec<f64> = x.iter().zip(y).map(|(x, y)| S::reference(x.cast(), y.cast())).collect();
    let check_level = |level| {
        let mut worst = 0.0_f64;
        for (index, actual) in evaluate::<S, F>(level, x, y).into_iter().enumerate() {
            let error = ulps(actual, exact[index]);
            let outside = actual.cast::<f64>() < S::RANGE.0 || actual.cast::<f64>() > S::RANGE.1;
            assert!(
                error <= 4.0 && !outside,
                "{}({:?}, {:?}) at {level} is {actual:?}, which is {error} ULP from {:?}",
                S::NAME,
                x[index],
                y[index],
                exact[index],
            );
            worst = worst.max(error);
        }
        worst
    };
    SimdLevel::available().map(check_level).collect()
}

/// Checks that a result depends neither on its neighbours nor on the size of the lane group.
pub(super) fn check_independence<S: Subject, F: Real>(x: &[F], y: &[F]) {
    for level in SimdLevel::available() {
        let groups =
            [evaluate::<S, F>(level, x, y), evaluate_as!(X2, level, x, y), evaluate_as!(X1, level, x, y)];
        let copies = <Best as Isa>::X1::LEN;
        for (index, (&x, &y)) in x.iter().zip(y).enumerate() {
            let alone = evaluate_as!(X1, level, &vec![x; copies], &vec![y; copies])[0];
            for mixed in &groups {
                // As text, which tells the zeros apart and equates NaNs.
                let (mixed, alone) = (format!("{:?}", mixed[index]), format!("{alone:?}"));
                assert_eq!(mixed, alone, "{}({x:?}, {y:?}) at {level}", S::NAME);
            }
        }
    }
}
