//! Sweeps against `f64` maths. For `f64` itself, the reference's own error counts too:
//! about 1 ULP, and 2 for `tanh`, whose reference is therefore the same on every platform.

mod harness;
mod inputs;

use self::harness::{Subject, check, check_independence, evaluate};
use self::inputs::{Random, special, thresholds};
use super::batch::Real;
use crate::element::Element;
use crate::simd::{Lanes, SimdLevel};
use crate::value::Value;

const ANY: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
const UNIT: (f64, f64) = (-1.0, 1.0);

/// How many arguments are checked at a time.
const BATCH: usize = 1 << 13;

macro_rules! subject {
    ($name:ident, $range:expr, |$x:ident, $y:pat_param| $reference:expr, $lanes:expr) => {
        enum $name {}

        impl Subject for $name {
            const NAME: &str = stringify!($name);
            const RANGE: (f64, f64) = $range;

            fn reference($x: f64, $y: f64) -> f64 {
                $reference
            }

            #[inline(always)]
            fn lanes<D: Lanes, F: Real>($x: Value<D, F>, $y: Value<D, F>) -> Value<D, F> {
                $lanes
            }
        }
    };
}

macro_rules! unary {
    ($($method:ident $name:ident $reference:path, $range:expr;)*) => {$(
        subject!($name, $range, |x, _| $reference(x), x.$method());

        mod $method {
            #[test]
            fn quick() {
                super::quick::<super::$name, f32>();
                super::quick::<super::$name, f64>();
            }

            #[test]
            #[ignore = "needs --release"]
            fn dense() {
                super::dense::<super::$name>();
            }
        }
    )*};
}

unary! {
    exp Exp f64::exp, (0.0, f64::INFINITY);
    exp_m1 ExpM1 f64::exp_m1, (-1.0, f64::INFINITY);
    ln Ln f64::ln, ANY;
    ln_1p Ln1p f64::ln_1p, ANY;
    tanh Tanh libm::tanh, UNIT;
    erf Erf libm::erf, UNIT;
    sin Sin f64::sin, UNIT;
    cos Cos f64::cos, UNIT;
}

subject!(Pow, ANY, |x, y| x.powf(y), x.pow(y));
subject!(Powi, ANY, |x, y| x.powf(y), x.powi(y.cast()));

fn quick<S: Subject, F: Real>() {
    let mut random = Random(1);
    let mut x = [special::<F>(), thresholds()].concat();
    x.extend((0..BATCH).map(|_| random.argument::<F>()));
    check::<S, F>(&x, &x);
    check_independence::<S, F>(&x[..256], &x[..256]);
}

/// Every 127th `f32`, and random `f64`s.
fn dense<S: Subject>() {
    sweep::<S, f32>((0..=u32::MAX).step_by(127).map(f32::from_bits).map(|x| (x, x)));
    let mut random = Random(2);
    sweep::<S, f64>((0..1 << 23).map(|_| random.argument()).map(|x| (x, x)));
}

/// Checks all arguments, and prints the greatest error at each level.
fn sweep<S: Subject, F: Real>(arguments: impl Iterator<Item = (F, F)>) {
    let mut arguments = arguments.peekable();
    let mut worst: Vec<_> = SimdLevel::available().map(|level| (level, 0.0_f64)).collect();
    while arguments.peek().is_some() {
        let (x, y): (Vec<F>, Vec<F>) = arguments.by_ref().take(BATCH).unzip();
        for ((_, worst), error) in worst.iter_mut().zip(check::<S, F>(&x, &y)) {
            *worst = worst.max(error);
        }
    }
    println!("{} of {}: {worst:.2?} ULP", S::NAME, F::DTYPE);
}

fn pairs<F: Real>(x: &[F], y: &[F]) -> (Vec<F>, Vec<F>) {
    x.iter().flat_map(|&x| y.iter().map(move |&y| (x, y))).unzip()
}

#[test]
fn pow_quick() {
    fn run<F: Real>() {
        let (x, y) = pairs::<F>(&special(), &special());
        check::<Pow, F>(&x, &y);
        let mut random = Random(3);
        let (x, y): (Vec<F>, Vec<F>) = (0..BATCH).map(|_| random.power::<F>()).unzip();
        check::<Pow, F>(&x, &y);
        check_independence::<Pow, F>(&x[..256], &y[..256]);
    }
    run::<f32>();
    run::<f64>();
}

#[test]
#[ignore = "needs --release"]
fn pow_dense() {
    let mut random = Random(4);
    sweep::<Pow, f32>((0..1 << 23).map(|_| random.power()));
    sweep::<Pow, f64>((0..1 << 23).map(|_| random.power()));
}

#[test]
fn shorter_formulas_of_pow_agree_with_mixed_lanes() {
    fn run<F: Real>() {
        let mut random = Random(6);
        let mut any = special::<F>();
        any.extend([0.5, 2.0, 3.0].map(f64::cast::<F>));
        any.extend((0..200).map(|_| random.argument::<F>()));
        let all = |number: f64| vec![number.cast::<F>(); any.len()];
        let uniform = [
            (all(2.0), any.clone()),
            (any.clone(), all(0.5)),
            (any.clone(), all(2.0)),
            (any.clone(), all(3.0)),
        ];
        let spaced =
            |numbers: &[F]| numbers.iter().flat_map(|&number| [number, 1.5.cast()]).collect::<Vec<F>>();
        for (x, y) in uniform {
            check::<Pow, F>(&x, &y);
            for level in SimdLevel::available() {
                let mixed = evaluate::<Pow, F>(level, &spaced(&x), &spaced(&y));
                let mixed: Vec<_> = mixed.into_iter().step_by(2).collect();
                assert_eq!(format!("{:?}", evaluate::<Pow, F>(level, &x, &y)), format!("{mixed:?}"));
            }
        }
    }
    run::<f32>();
    run::<f64>();
}

#[test]
fn whole_powers_are_exact() {
    fn run<F: Real>() {
        let (mut x, mut y, mut expected) = (Vec::<F>::new(), Vec::<F>::new(), Vec::<F>::new());
        for (base, exponent) in (2..1000_u64).flat_map(|base| (1..54).map(move |exponent| (base, exponent))) {
            if let Some(power) = base.checked_pow(exponent).filter(|&power| power as f64 <= 2.0 * F::WHOLE) {
                x.push(base.cast());
                y.push(exponent.cast());
                expected.push(power.cast());
            }
        }
        for level in SimdLevel::available() {
            for (index, actual) in evaluate::<Pow, F>(level, &x, &y).into_iter().enumerate() {
                assert_eq!(actual, expected[index], "{}^{} at {level}", x[index], y[index]);
            }
        }
    }
    run::<f32>();
    run::<f64>();
}

#[test]
fn powi_matches_pow() {
    fn run<F: Real>() {
        let mut random = Random(5);
        let mut bases = special::<F>();
        bases.extend((0..200).map(|_| random.argument::<F>()));
        let (x, y) = pairs(&bases, &[-101, -2, -1, 0, 1, 2, 3, 4, 5, 6, 31].map(i32::cast));
        check::<Powi, F>(&x, &y);
    }
    run::<f32>();
    run::<f64>();
}

#[test]
fn limits_are_reached_exactly() {
    fn expect<S: Subject>(x: f64, expected: f64) {
        for level in SimdLevel::available() {
            assert_eq!(evaluate::<S, f64>(level, &[x], &[x]), [expected], "{}({x}) at {level}", S::NAME);
            let x = x as f32;
            assert_eq!(
                evaluate::<S, f32>(level, &[x], &[x]),
                [expected as f32],
                "{}({x}) at {level}",
                S::NAME
            );
        }
    }
    expect::<Exp>(0.0, 1.0);
    expect::<Cos>(0.0, 1.0);
    expect::<Sin>(std::f64::consts::FRAC_PI_2, 1.0);
    for large in [40.0, f64::INFINITY] {
        expect::<ExpM1>(-large, -1.0);
        expect::<Tanh>(large, 1.0);
        expect::<Tanh>(-large, -1.0);
        expect::<Erf>(large, 1.0);
        expect::<Erf>(-large, -1.0);
    }
}
