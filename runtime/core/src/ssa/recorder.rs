//! The domain whose values are nodes of the program that this thread is recording.

use std::cell::RefCell;

use fearless_simd::{Simd, SimdBase};

use super::{Id, Node, Primitive, Step};
use crate::simd::{BaselineToken, baseline_token};
use crate::value::{Function, sealed::Sealed};
use crate::{Domain, Element, Float, Number, Scalar, Value};

thread_local! {
    // Not in the values, since a literal becomes a value with no other value at hand.
    static NODES: RefCell<Vec<Node>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Traced {}

/// The nodes that `body` makes.
#[inline(never)]
pub(super) fn recording(body: &dyn Fn()) -> Vec<Node> {
    let outer = NODES.take();
    body();
    NODES.replace(outer)
}

#[inline(never)]
pub(super) fn record<E: Element>(step: Step) -> Value<Traced, E> {
    Value(intern(Node { step, dtype: E::DTYPE.compute() }))
}

#[inline(never)]
pub(super) fn apply<E: Element>(primitive: Primitive, operands: &[Id]) -> Value<Traced, E> {
    record(Step::Apply(primitive, operands.to_vec()))
}

/// Adds a node, unless an equal one is there.
#[inline(never)]
fn intern(node: Node) -> Id {
    let same = |known: &Node| match (&known.step, &node.step) {
        // By bits, which tells the zeros apart.
        (Step::Constant(Scalar::Float(a)), Step::Constant(Scalar::Float(b))) => {
            a.to_bits() == b.to_bits() && known.dtype == node.dtype
        }
        _ => *known == node,
    };
    NODES.with_borrow_mut(|nodes| {
        Id(nodes.iter().position(same).unwrap_or_else(|| {
            nodes.push(node.clone());
            nodes.len() - 1
        }))
    })
}

impl Sealed for Traced {}

impl Domain for Traced {
    type Repr<L: Copy + Send + Sync> = Id;
    type Token = BaselineToken;

    fn token() -> BaselineToken {
        baseline_token()
    }

    #[inline(never)]
    fn splat<E: Element>(lane: E::Lane) -> Value<Self, E> {
        record(Step::Constant(E::Compute::from_lane(lane).to_scalar()))
    }

    fn map<E: Element, S: Simd, V: SimdBase<S, Element = E::Lane>, const A: usize>(
        _: S,
        primitive: Primitive,
        operands: [Value<Self, E>; A],
        _: impl Fn([E::Lane; A]) -> E::Lane,
        _: impl Fn([V; A]) -> V,
    ) -> Value<Self, E> {
        apply(primitive, &operands.map(|operand| operand.0))
    }

    fn compare<E: Element, S: Simd, V: SimdBase<S, Element = E::Lane>>(
        _: S,
        primitive: Primitive,
        [a, b]: [Value<Self, E>; 2],
        _: impl Fn([E::Lane; 2]) -> bool,
        _: impl Fn([V; 2]) -> V::Mask,
    ) -> Value<Self, bool> {
        apply(primitive, &[a.0, b.0])
    }

    fn select<E: Element>(
        condition: Value<Self, bool>,
        yes: Value<Self, E>,
        no: Value<Self, E>,
    ) -> Value<Self, E> {
        apply(Primitive::Select, &[condition.0, yes.0, no.0])
    }

    fn cast<E: Element, U: Element>(x: Value<Self, E>) -> Value<Self, U> {
        if E::DTYPE.compute() == U::DTYPE.compute() { Value(x.0) } else { apply(Primitive::Cast, &[x.0]) }
    }

    fn apply<F: Function, E: Float>(x: Value<Self, E>) -> Value<Self, E> {
        apply(F::PRIMITIVE, &[x.0])
    }

    fn pow<E: Number>(base: Value<Self, E>, exponent: Value<Self, E>) -> Value<Self, E> {
        apply(Primitive::Pow, &[base.0, exponent.0])
    }

    fn powi<E: Float>(base: Value<Self, E>, exponent: Value<Self, i32>) -> Value<Self, E> {
        apply(Primitive::PowI, &[base.0, exponent.0])
    }
}
