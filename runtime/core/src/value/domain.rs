use fearless_simd::{Simd, SimdBase};

use super::Value;
use crate::element::{Element, Float, Number};
use crate::simd::Lanes;
use crate::ssa::Primitive;

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// One meaning of an op's body: plain numbers, SIMD lanes, or a trace.
///
/// Each primitive is written once, as a name, a scalar form and a vector form. A domain takes the
/// form that it needs.
pub trait Domain: sealed::Sealed + Copy + Send + Sync + 'static {
    #[doc(hidden)]
    type Repr<L: Copy + Send + Sync>: Copy + Send + Sync;
    #[doc(hidden)]
    type Token: Simd;

    #[doc(hidden)]
    fn token() -> Self::Token;

    #[doc(hidden)]
    fn splat<E: Element>(lane: E::Lane) -> Value<Self, E>;

    /// A primitive of `A` operands of one type.
    #[doc(hidden)]
    fn map<E: Element, S: Simd, V: SimdBase<S, Element = E::Lane>, const A: usize>(
        token: S,
        primitive: Primitive,
        operands: [Value<Self, E>; A],
        scalar: impl Fn([E::Lane; A]) -> E::Lane,
        vector: impl Fn([V; A]) -> V,
    ) -> Value<Self, E>;

    #[doc(hidden)]
    fn compare<E: Element, S: Simd, V: SimdBase<S, Element = E::Lane>>(
        token: S,
        primitive: Primitive,
        operands: [Value<Self, E>; 2],
        scalar: impl Fn([E::Lane; 2]) -> bool,
        vector: impl Fn([V; 2]) -> V::Mask,
    ) -> Value<Self, bool>;

    #[doc(hidden)]
    fn select<E: Element>(
        condition: Value<Self, bool>,
        yes: Value<Self, E>,
        no: Value<Self, E>,
    ) -> Value<Self, E>;

    #[doc(hidden)]
    fn cast<E: Element, U: Element>(x: Value<Self, E>) -> Value<Self, U>;

    #[doc(hidden)]
    fn apply<F: Function, E: Float>(x: Value<Self, E>) -> Value<Self, E>;

    #[doc(hidden)]
    fn pow<E: Number>(base: Value<Self, E>, exponent: Value<Self, E>) -> Value<Self, E>;

    #[doc(hidden)]
    fn powi<E: Float>(base: Value<Self, E>, exponent: Value<Self, i32>) -> Value<Self, E>;
}

/// A transcendental function of one float.
pub trait Function {
    /// Its name in a trace.
    const PRIMITIVE: Primitive;

    /// The platform's own version.
    fn plain(x: f64) -> f64;
    /// On `f32` lanes.
    fn single<D: Lanes>(x: Value<D, f32>) -> Value<D, f32>;
    /// On `f64` lanes.
    fn double<D: Lanes>(x: Value<D, f64>) -> Value<D, f64>;
}
