//! Transcendental functions on lanes, within 4 ULP at every level.
//!
//! Each formula is written once, for a [`Batch`] at any level. A lane's result depends on the
//! level, through FMA, but never on the other lanes: a branch only skips work that would change
//! nothing.
//!
//! Every polynomial is a minimax fit of the relative error, by linear programming on 400 Chebyshev
//! points in 240-bit arithmetic. The coefficients were rounded to their type from the lowest up,
//! with the rest fitted again after each. The error beside them is that of the rounded polynomial.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod batch;
mod erf;
mod exp;
mod exponent;
mod ln;
mod pow;
mod quad;
mod tanh;
#[cfg(test)]
mod tests;
mod trig;

use fearless_simd::Simd;

use self::batch::Batch;
pub(crate) use self::pow::{float_power, integer_power, powi};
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
            fn batch<I: Target>(x: Batch<I, $type>) -> Batch<I, $type> {
                I::token().vectorize(
                    #[inline(always)]
                    move || $formula(x),
                )
            }
            const { assert!(D::LEN <= Batch::<D::Target, $type>::LEN) };
            batch::<D::Target>(Batch::load(x.lanes())).store(D::as_mut_slice(&mut x.0));
            x
        }
    )*};
}

/// Defines a function on values that calls one copy of its formula for each level.
macro_rules! outlined {
    ($type:ident: $($name:ident($($other:ident)?) = $formula:path;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name<D: Lanes>(
            mut x: Value<D, $type>
            $(, $other: Value<D, $type>)?
        ) -> Value<D, $type> {
            #[inline(never)]
            fn update<I: Target>(x: &mut [$type] $(, $other: &[$type])?) {
                I::token().vectorize(
                    #[inline(always)]
                    move || {
                        for start in (0..x.len()).step_by(Batch::<I, $type>::LEN) {
                            let x = &mut x[start..];
                            $formula(Batch::<I, _>::load(x) $(, Batch::load(&$other[start..]))?).store(x);
                        }
                    },
                );
            }
            update::<D::Target>(D::as_mut_slice(&mut x.0) $(, $other.lanes())?);
            x
        }
    )*};
}

/// The functions of `f32`.
pub(crate) mod single {
    use super::*;

    inlined! { f32:
        exp = exp::exp;
        exp2 = exp::exp2;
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
        exp2() = exp::exp2;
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
