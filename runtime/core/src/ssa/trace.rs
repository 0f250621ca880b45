//! Runs each kind of body on tracing values.

use std::cell::RefCell;

use super::recorder::{Traced, apply, record, recording};
use super::{Fold, Id, Primitive, Program, Step};
use crate::body::{
    At, Context, Elementwise, ElementwiseContext, Length, ReduceContext, Reduction, RowContext, RowOf,
    Rowwise, State, Visitor, lazy,
};
use crate::op::Signature;
use crate::{DType, Element, Number, Value};

/// The SSA form of an elementwise body.
pub fn trace_elementwise<K: Elementwise<T>, T: Element>() -> Program {
    trace(&K::SIGNATURE, T::DTYPE, |cx| K::run(cx))
}

/// The SSA form of a rowwise body.
pub fn trace_rowwise<K: Rowwise<T>, T: Element>() -> Program {
    trace(&K::SIGNATURE, T::DTYPE, |cx| K::run(cx))
}

/// The SSA form of a reduce body.
pub fn trace_reduce<K: Reduction<T>, T: Element>() -> Program {
    trace(&K::SIGNATURE, T::DTYPE, |cx| K::run(cx))
}

#[inline(never)]
fn trace(signature: &Signature, dtype: DType, run: fn(&Results)) -> Program {
    let results = Results { outputs: vec![Id(0); signature.outputs.len()].into(), fold: None.into() };
    let nodes = recording(&|| run(&results));
    Program {
        signature: *signature,
        dtype,
        nodes,
        outputs: results.outputs.take(),
        fold: results.fold.take(),
    }
}

struct Results {
    outputs: RefCell<Vec<Id>>,
    fold: RefCell<Option<Fold>>,
}

impl Context for &Results {
    type Domain = Traced;

    fn attribute<E: Element>(self, index: usize) -> Value<Traced, E> {
        record(Step::Attribute(index))
    }
}

impl ElementwiseContext for &Results {
    fn each(self, body: impl Fn(At)) {
        body(At::new(0));
    }

    fn input<E: Element>(self, index: usize, _: At) -> Value<Traced, E> {
        record(Step::Input(index))
    }

    fn output<E: Element>(self, index: usize, _: At, value: Value<Traced, E>) {
        self.per_row(index, value);
    }
}

/// In a trace, a whole row is one node.
fn node<E: Element>(row: impl RowOf<Traced, E>) -> Id {
    row.at(At::new(0)).0
}

fn as_row<E: Element>(value: Value<Traced, E>) -> impl RowOf<Traced, E> {
    lazy(Length::of(0), move |_| value)
}

impl RowContext for &Results {
    fn row<E: Element>(self, input: usize) -> impl RowOf<Traced, E> {
        as_row(self.value(input))
    }

    fn value<E: Element>(self, input: usize) -> Value<Traced, E> {
        record(Step::Input(input))
    }

    fn output<E: Element>(self, output: usize, row: impl RowOf<Traced, E>) {
        self.per_row(output, row.at(At::new(0)));
    }

    fn per_row<E: Element>(self, output: usize, value: Value<Traced, E>) {
        self.outputs.borrow_mut()[output] = value.0;
    }

    fn sum<E: Number>(self, row: impl RowOf<Traced, E>) -> Value<Traced, E> {
        apply(Primitive::Sum, &[node(row)])
    }

    fn max<E: Number>(self, row: impl RowOf<Traced, E>) -> Value<Traced, E> {
        apply(Primitive::Max, &[node(row)])
    }

    fn min<E: Number>(self, row: impl RowOf<Traced, E>) -> Value<Traced, E> {
        apply(Primitive::Min, &[node(row)])
    }

    fn len<E: Element>(self, row: impl RowOf<Traced, E>) -> Value<Traced, i64> {
        apply(Primitive::Len, &[node(row)])
    }

    fn position<E: Element>(self, row: impl RowOf<Traced, E>) -> impl RowOf<Traced, i64> {
        as_row(apply(Primitive::Position, &[node(row)]))
    }

    fn keep<E: Element>(self, row: impl RowOf<Traced, E>) -> impl RowOf<Traced, E> {
        row
    }

    fn halves<E: Element>(
        self,
        row: impl RowOf<Traced, E>,
    ) -> (impl RowOf<Traced, E>, impl RowOf<Traced, E>) {
        let whole = [node(row)];
        (as_row(apply(Primitive::FirstHalf, &whole)), as_row(apply(Primitive::SecondHalf, &whole)))
    }

    fn pairs<E: Element>(self, row: impl RowOf<Traced, E>) -> (impl RowOf<Traced, E>, impl RowOf<Traced, E>) {
        let whole = [node(row)];
        (as_row(apply(Primitive::Evens, &whole)), as_row(apply(Primitive::Odds, &whole)))
    }

    fn join_halves<E: Element>(
        self,
        first: impl RowOf<Traced, E>,
        second: impl RowOf<Traced, E>,
    ) -> impl RowOf<Traced, E> {
        as_row(apply(Primitive::FromHalves, &[node(first), node(second)]))
    }

    fn join_pairs<E: Element>(
        self,
        even: impl RowOf<Traced, E>,
        odd: impl RowOf<Traced, E>,
    ) -> impl RowOf<Traced, E> {
        as_row(apply(Primitive::FromPairs, &[node(even), node(odd)]))
    }
}

impl ReduceContext for &Results {
    fn reduce<X: Element, S: State<Traced>, O: Element>(
        self,
        each: impl Fn(Value<Traced, X>, Value<Traced, i64>) -> S,
        start: S,
        combine: impl Fn(S, S) -> S,
        finish: impl Fn(S, Value<Traced, i64>) -> Value<Traced, O>,
    ) {
        let parts = |state: S| {
            let mut parts = Vec::new();
            state.zip(state, &mut parts);
            parts
        };
        let each = parts(each(record(Step::Input(0)), record(Step::Index)));
        let state = start.zip(start, &mut Parameters(Step::State));
        let combine = parts(combine(state, start.zip(start, &mut Parameters(Step::Other))));
        self.fold.replace(Some(Fold { start: parts(start), each, combine }));
        self.per_row(0, finish(state, record(Step::Count)));
    }
}

/// Collects the nodes of a state.
impl Visitor<Traced> for Vec<Id> {
    fn visit<E: Element>(
        &mut self,
        _: usize,
        part: Value<Traced, E>,
        _: Value<Traced, E>,
    ) -> Value<Traced, E> {
        self.push(part.0);
        part
    }
}

/// Makes a state of parameters.
struct Parameters(fn(usize) -> Step);

impl Visitor<Traced> for Parameters {
    fn visit<E: Element>(
        &mut self,
        index: usize,
        _: Value<Traced, E>,
        _: Value<Traced, E>,
    ) -> Value<Traced, E> {
        record(self.0(index))
    }
}
