//! Transcendental functions on lanes, within 4 ULP at every level.
//!
//! Each formula is written once, for one [`Register`] of either float type. A lane's result depends
//! on the level, through FMA, but never on the other lanes: a branch only skips work that would
//! change nothing.
//!
//! Every polynomial is a minimax fit of the relative error, by linear programming on 400 Chebyshev
//! points in 240-bit arithmetic. The coefficients were rounded to their type from the lowest up,
//! with the rest fitted again after each. The error beside them is that of the rounded polynomial.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod erf;
mod exp;
mod exponent;
mod ln;
mod pow;
mod register;
mod tanh;
#[cfg(test)]
mod tests;
mod trig;

use fearless_simd::{Simd, SimdBase};

pub(crate) use self::pow::powi;
use self::register::{Floats, Real, Register};
use super::Lanes;
use super::isa::Target;
use crate::value::Value;

/// Defines a function on values whose formula ends up in the caller's loop.
///
/// The formula is a function with the level's features, and only a hint inlines it. So it is
/// optimised once and its few instructions are copied, whereas `inline(always)` would copy all of
/// its unoptimised code into each op, and all of its temporaries into a debug build's frame.
macro_rules! inlined {
    ($type:ident: $($name:ident = $formula:path;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name<D: Lanes>(mut x: Value<D, $type>) -> Value<D, $type> {
            #[inline]
            fn register<I: Target>(x: Register<I, $type>) -> Register<I, $type> {
                I::token().vectorize(#[inline(always)] move || $formula(x))
            }
            update(D::as_mut_slice(&mut x.0), #[inline(always)] |x, _| register::<D::Target>(x));
            x
        }
    )*};
}

/// Defines a function on values that calls one copy of its formula for each level.
macro_rules! outlined {
    ($type:ident: $($name:ident($($other:ident)?) = $formula:path;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name<D: Lanes>(mut x: Value<D, $type> $(, $other: Value<D, $type>)?) -> Value<D, $type> {
            #[inline(never)]
            fn lanes<I: Target>(x: &mut [$type] $(, $other: &[$type])?) {
                I::token().vectorize(#[inline(always)] move || {
                    update::<I, $type>(x, #[inline(always)] |x, _start| $formula(x $(, load($other, _start))?));
                });
            }
            lanes::<D::Target>(D::as_mut_slice(&mut x.0) $(, $other.lanes())?);
            x
        }
    )*};
}

/// The functions of `f32`.
pub(crate) mod single {
    use super::*;

    inlined! { f32:
        exp = exp::exp;
        exp_m1 = exp::exp_m1;
        ln = ln::ln;
        ln_1p = ln::ln_1p;
        tanh = tanh::tanh;
        erf = erf::single;
    }

    outlined! { f32:
        sin() = trig::sin;
        cos() = trig::cos;
        pow(y) = pow::single;
    }
}

/// The functions of `f64`.
pub(crate) mod double {
    use super::*;

    outlined! { f64:
        exp() = exp::exp;
        exp_m1() = exp::exp_m1;
        ln() = ln::ln;
        ln_1p() = ln::ln_1p;
        tanh() = tanh::tanh;
        erf() = erf::double;
        sin() = trig::sin;
        cos() = trig::cos;
        pow(y) = pow::double;
    }
}

/// Replaces each register of `lanes` by a function of it and of the index of its first lane.
#[inline(always)]
fn update<I: Target, F: Real>(lanes: &mut [F], formula: impl Fn(Register<I, F>, usize) -> Register<I, F>) {
    let mut start = 0;
    while start < lanes.len() {
        let end = start + Floats::<I, F>::LEN;
        formula(load(lanes, start), start).0.store_slice(&mut lanes[start..end]);
        start = end;
    }
}

#[inline(always)]
fn load<I: Target, F: Real>(lanes: &[F], start: usize) -> Register<I, F> {
    Register(SimdBase::from_slice(I::token(), &lanes[start..start + Floats::<I, F>::LEN]))
}
