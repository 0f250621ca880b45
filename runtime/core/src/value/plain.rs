use fearless_simd::{Simd, SimdBase};

use super::{Domain, Function, Value, cast_lane, sealed::Sealed};
use crate::element::{Element, Float, Lane, Number};
use crate::simd::{BaselineToken, baseline_token};
use crate::ssa::Primitive;

/// The domain of single numbers, with the platform's own maths. A debugger can step through it.
#[derive(Clone, Copy, Debug)]
pub enum Plain {}

impl<E: Element> Value<Plain, E> {
    /// The number.
    #[inline]
    pub fn get(self) -> E {
        E::from_lane(self.0)
    }
}

impl Sealed for Plain {}

impl Domain for Plain {
    type Repr<L: Copy + Send + Sync> = L;
    type Token = BaselineToken;

    #[inline]
    fn token() -> BaselineToken {
        baseline_token()
    }

    #[inline]
    fn splat<E: Element>(lane: E::Lane) -> Value<Self, E> {
        Value(lane)
    }

    #[inline]
    fn map<E: Element, S: Simd, V: SimdBase<S, Element = E::Lane>, const A: usize>(
        _: S,
        _: Primitive,
        operands: [Value<Self, E>; A],
        scalar: impl Fn([E::Lane; A]) -> E::Lane,
        _: impl Fn([V; A]) -> V,
    ) -> Value<Self, E> {
        Value(scalar(operands.map(|operand| operand.0)))
    }

    #[inline]
    fn compare<E: Element, S: Simd, V: SimdBase<S, Element = E::Lane>>(
        _: S,
        _: Primitive,
        [a, b]: [Value<Self, E>; 2],
        scalar: impl Fn([E::Lane; 2]) -> bool,
        _: impl Fn([V; 2]) -> V::Mask,
    ) -> Value<Self, bool> {
        Value::splat(scalar([a.0, b.0]))
    }

    #[inline]
    fn select<E: Element>(
        condition: Value<Self, bool>,
        yes: Value<Self, E>,
        no: Value<Self, E>,
    ) -> Value<Self, E> {
        if condition.get() { yes } else { no }
    }

    #[inline]
    fn cast<E: Element, U: Element>(x: Value<Self, E>) -> Value<Self, U> {
        Value(cast_lane::<E, U>(x.0))
    }

    #[inline]
    fn apply<F: Function, E: Float>(x: Value<Self, E>) -> Value<Self, E> {
        Value(F::plain(x.0.cast()).cast())
    }

    #[inline]
    fn pow<E: Number>(base: Value<Self, E>, exponent: Value<Self, E>) -> Value<Self, E> {
        Value(base.0.power(exponent.0))
    }

    #[inline]
    fn powi<E: Float>(base: Value<Self, E>, exponent: Value<Self, i32>) -> Value<Self, E> {
        Value(base.0.cast::<f64>().powf(exponent.0.into()).cast())
    }
}
