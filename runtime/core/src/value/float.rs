//! What only floats have.

use fearless_simd::SimdFloat;

use super::{Domain, Function, Value, float};
use crate::element::{Element, Float, FloatLane};
use crate::simd::{Lanes, math};
use crate::ssa::Primitive;

type Floats<D, E> = <<E as Element>::Lane as FloatLane>::Floats<<D as Domain>::Token>;

// The scalar forms pass through `f64`, which gives the same bits for each of these.
macro_rules! exact {
    ($($(#[$doc:meta])* $method:ident $name:ident,)*) => {
        impl<D: Domain, E: Float> Value<D, E> {$(
            $(#[$doc])*
            #[inline(always)]
            pub fn $method(self) -> Self {
                primitive!(map, $name, Floats<D, E>, [a = self], a.cast::<f64>().$method().cast(), a.$method())
            }
        )*}
    };
}

exact! {
    /// The square root.
    sqrt Sqrt,
    /// Rounds down.
    floor Floor,
    /// Rounds up.
    ceil Ceil,
    /// Rounds to the nearest integer, and halves away from zero.
    round Round,
    /// Rounds to the nearest integer, and halves to the even one.
    round_ties_even RoundTiesEven,
    /// Rounds toward zero.
    trunc Trunc,
}

macro_rules! transcendental {
    ($($(#[$doc:meta])* $method:ident $name:ident $plain:path,)*) => {$(
        enum $name {}

        impl Function for $name {
            const PRIMITIVE: Primitive = Primitive::$name;

            #[inline]
            fn plain(x: f64) -> f64 {
                $plain(x)
            }

            #[inline(always)]
            fn single<D: Lanes>(x: Value<D, f32>) -> Value<D, f32> {
                math::single::$method(x)
            }

            #[inline(always)]
            fn double<D: Lanes>(x: Value<D, f64>) -> Value<D, f64> {
                math::double::$method(x)
            }
        }

        impl<D: Domain, E: Float> Value<D, E> {
            $(#[$doc])*
            #[inline(always)]
            pub fn $method(self) -> Self {
                D::apply::<$name, E>(self)
            }
        }
    )*};
}

transcendental! {
    /// `e` to the power `self`.
    exp Exp f64::exp,
    /// `exp(self) - 1`, accurate near zero.
    exp_m1 ExpM1 f64::exp_m1,
    /// The natural logarithm.
    ln Ln f64::ln,
    /// `ln(1 + self)`, accurate near zero.
    ln_1p Ln1p f64::ln_1p,
    /// The hyperbolic tangent.
    tanh Tanh f64::tanh,
    /// The error function.
    erf Erf libm::erf,
    /// The sine, of radians.
    sin Sin f64::sin,
    /// The cosine, of radians.
    cos Cos f64::cos,
}

impl<D: Domain, E: Float> Value<D, E> {
    /// `1 / self`.
    #[inline(always)]
    pub fn recip(self) -> Self {
        float(1.0) / self
    }

    /// `self` to the power `exponent`.
    #[inline(always)]
    pub fn powf(self, exponent: Self) -> Self {
        self.pow(exponent)
    }

    /// `self` to an integer power.
    #[inline(always)]
    pub fn powi(self, exponent: Value<D, i32>) -> Self {
        D::powi(self, exponent)
    }

    /// `self * factor + addend`, rounded once on a level that has FMA.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        primitive!(map, MulAdd, Floats<D, E>, [a = self, b = factor, c = addend], a.fused(b, c), a.mul_add(b, c))
    }

    /// The magnitude of `self` with the sign of `sign`.
    #[inline(always)]
    pub fn copysign(self, sign: Self) -> Self {
        primitive!(
            map,
            CopySign,
            Floats<D, E>,
            [a = self, b = sign],
            a.cast::<f64>().copysign(b.cast()).cast(),
            a.copysign(b)
        )
    }

    /// Whether this is NaN.
    #[inline(always)]
    pub fn is_nan(self) -> Value<D, bool> {
        primitive!(compare, NotEqual, Floats<D, E>, [a = self, b = self], a != b, { _ = b; a.is_nan() })
    }

    /// Whether this is ∞ or -∞.
    #[inline(always)]
    pub fn is_infinite(self) -> Value<D, bool> {
        self.abs().equal(float(f64::INFINITY))
    }

    /// Whether this is neither infinite nor NaN.
    #[inline(always)]
    pub fn is_finite(self) -> Value<D, bool> {
        self.abs().less(float(f64::INFINITY))
    }
}
