//! The interface between a generated body and whatever runs it: a CPU kernel, a trace or a dry run.

mod row;
mod state;

pub use row::{Lazy, Length, RowContext, RowOf, Rowwise, common, lazy};
pub use state::{State, Visitor};

use crate::op::Op;
use crate::{Domain, Element, Value};

/// A position in the elements that a loop walks.
#[derive(Clone, Copy, Debug)]
pub struct At {
    pub(crate) start: usize,
    /// Whether the row is known to have a whole value from there.
    pub(crate) is_whole: bool,
}

impl At {
    #[inline(always)]
    pub(crate) fn new(start: usize) -> Self {
        Self { start, is_whole: false }
    }
}

/// What every kind of body can ask for.
pub trait Context: Copy {
    /// The meaning that the body's values have here.
    type Domain: Domain;

    /// An attribute, converted to `E`.
    fn attribute<E: Element>(self, index: usize) -> Value<Self::Domain, E>;
}

/// The body of an elementwise op.
pub trait Elementwise<T: Element>: Op {
    /// Computes every element that `cx` holds.
    fn run<C: ElementwiseContext>(cx: C);
}

/// The operands of an elementwise body.
pub trait ElementwiseContext: Context {
    /// Calls `body` at each position.
    fn each(self, body: impl Fn(At));
    /// Reads an input.
    fn input<E: Element>(self, index: usize, at: At) -> Value<Self::Domain, E>;
    /// Writes an output.
    fn output<E: Element>(self, index: usize, at: At, value: Value<Self::Domain, E>);
}

/// The body of a reduce op.
pub trait Reduction<T: Element>: Op {
    /// Hands the parts of the reduction to `cx`.
    fn run<C: ReduceContext>(cx: C);
}

/// What runs a reduction.
pub trait ReduceContext: Context {
    /// Turns each element and its index into a state, combines states in any order, and turns the
    /// last one and the element count into the result. `start` changes no state it is combined with.
    fn reduce<X: Element, S: State<Self::Domain>, O: Element>(
        self,
        each: impl Fn(Value<Self::Domain, X>, Value<Self::Domain, i64>) -> S,
        start: S,
        combine: impl Fn(S, S) -> S,
        finish: impl Fn(S, Value<Self::Domain, i64>) -> Value<Self::Domain, O>,
    );
}

/// Nothing implements this. It is the bound on `body` for the ops that a body cannot call.
#[diagnostic::on_unimplemented(
    message = "a body can call only elementwise ops and helpers",
    label = "this is passed to another kind of op",
    note = "write its formula out here, or call the two ops one after the other on tensors"
)]
pub trait CallsElementwise {}
