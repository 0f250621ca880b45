//! Finds the ways in which a pattern fits a node. It recurses over the pattern, never over the graph.

use opsmith_core::op::{Attribute, Form, Kind};
use opsmith_core::{DType, Scalar};
use smallvec::{SmallVec, smallvec};

use super::binding::{Binding, axes, numbers, same_axes};
use super::pattern::{Call, Code, Term};
use super::{Names, number};
use crate::ir::{Graph, NodeId, NodeKind};

/// The most orders of commutative operands that are offered for one rule and node.
const MOST_MATCHES: usize = 16;

#[derive(Clone)]
pub(super) struct Match<'a> {
    /// By name. All are bound once the match is complete.
    pub bindings: SmallVec<[Option<Binding<'a>>; 6]>,
    /// The nodes that the pattern's calls stand for, the root first. One may appear twice.
    pub nodes: SmallVec<[NodeId; 6]>,
}

/// A term, what it must fit, and the dtype of that if it is a numeric attribute.
type Goal<'a> = (&'a Term, Binding<'a>, Option<DType>);
type Goals<'a> = SmallVec<[Goal<'a>; 8]>;

/// The matches at `root` that pass the guard.
pub(super) fn matches<'a>(graph: &'a Graph, code: &'a Code, root: NodeId) -> Vec<Match<'a>> {
    let mut search = Search { graph, code, found: Vec::new() };
    let start = Match { bindings: smallvec![None; code.names.len()], nodes: SmallVec::new() };
    search.solve(smallvec![(&code.pattern, Binding::Value(root.output(0)), None)], start);
    search.found
}

struct Search<'a> {
    graph: &'a Graph,
    code: &'a Code,
    found: Vec<Match<'a>>,
}

impl<'a> Search<'a> {
    /// The last goal is the next.
    fn solve(&mut self, mut goals: Goals<'a>, mut so_far: Match<'a>) {
        while let Some((term, subject, dtype)) = goals.pop() {
            match (*term, subject) {
                (Term::Name(index), _) => match so_far.bindings[index] {
                    None => so_far.bindings[index] = Some(subject),
                    Some(bound) if bound.is_same(subject, self.graph) => {}
                    Some(_) => return,
                },
                (Term::Call(call), Binding::Value(value)) => {
                    let Some(arguments) = self.arguments(call, value.node) else { return };
                    so_far.nodes.push(value.node);
                    goals.extend(arguments.iter().rev().copied());
                    if call.def().signature().traits.commutative
                        && let [(first, Binding::Value(a), _), (second, Binding::Value(b), _), ..] =
                            arguments[..]
                        && a != b
                    {
                        self.solve(goals.clone(), so_far.clone());
                        if self.found.len() >= MOST_MATCHES {
                            return;
                        }
                        goals.truncate(goals.len() - 2);
                        goals.extend([(second, Binding::Value(a), None), (first, Binding::Value(b), None)]);
                    }
                }
                (Term::List(items), Binding::Values(values)) if items.len() == values.len() => {
                    goals.extend(
                        items
                            .iter()
                            .zip(values)
                            .rev()
                            .map(|(item, &value)| (item, Binding::Value(value), None)),
                    );
                }
                (Term::Present(inner), Binding::Value(_)) => goals.push((inner, subject, None)),
                (Term::Keep(inner @ (Term::Name(_) | Term::Any)), Binding::Axes(axes, rank))
                    if axes.keeps() =>
                {
                    goals.push((inner, Binding::KeptAxes(axes, rank), None));
                }
                _ if self.is_literally(term, subject, dtype) => {}
                _ => return,
            }
        }
        if self.code.guard.is_none_or(|guard| Names::pass(guard, self.graph, &so_far.bindings)) {
            self.found.push(so_far);
        }
    }

    /// Pairs the call's arguments with the node's, if the node is of its op.
    fn arguments(&self, call: &'a Call, id: NodeId) -> Option<Goals<'a>> {
        let node = &self.graph[id];
        let NodeKind::Op(actual) = node.kind() else { return None };
        if actual.op() != call.def() || node.output_types().len() != 1 {
            return None;
        }
        let (signature, mut rest) = (actual.op().signature(), node.inputs());
        let inputs = signature.inputs.iter().zip(actual.arities()).map(|(param, count)| {
            match (param.form, rest.split_off(..count).unwrap_or_default()) {
                (Form::Variadic, values) => Binding::Values(values),
                (_, values) => values.first().map_or(Binding::Absent, |&value| Binding::Value(value)),
            }
        });
        let axes = (signature.kind == Kind::Reduce)
            .then(|| Binding::Axes(actual.axes(), self.graph.type_of(node.inputs()[0]).rank()));
        let attributes = actual.attributes().into_iter().zip(signature.attributes);
        let subjects = inputs
            .chain(axes)
            .map(|subject| (subject, None))
            .chain(attributes.map(|(value, spec)| (Binding::Attribute(value), number::dtype_of(spec))));
        Some(
            call.arguments
                .iter()
                .zip(subjects)
                .map(|(term, (subject, dtype))| (term, subject, dtype))
                .collect(),
        )
    }

    fn is_literally(&self, term: &Term, subject: Binding<'_>, dtype: Option<DType>) -> bool {
        let is_number = |literal, actual: Option<Scalar>, dtype| {
            number::literal(literal, dtype)
                .zip(actual)
                .is_some_and(|(wanted, actual)| number::same(wanted, actual))
        };
        match (*term, subject) {
            (Term::Any, _) | (Term::Absent, Binding::Absent) => true,
            (_, Binding::Axes(actual, rank)) => {
                axes(term, &|_| None).is_some_and(|wanted| same_axes(&wanted, actual, rank))
            }
            (Term::Number(literal), Binding::Value(value)) => {
                is_number(literal, subject.number(self.graph), self.graph.type_of(value).dtype())
            }
            (Term::Number(literal), Binding::Attribute(Attribute::Scalar(actual))) => {
                dtype.is_some_and(|dtype| is_number(literal, number::literal(actual, dtype), dtype))
            }
            (Term::DType(wanted), Binding::Attribute(Attribute::DType(actual))) => wanted == actual,
            (Term::Text(wanted), Binding::Attribute(Attribute::Text(actual))) => wanted == actual,
            (Term::List(items), Binding::Attribute(Attribute::Ints(actual))) => {
                numbers::<i64>(items) == actual
            }
            (Term::List(items), Binding::Attribute(Attribute::Floats(actual))) => numbers::<f64>(items)
                .into_iter()
                .map(f64::to_bits)
                .eq(actual.iter().map(|value| value.to_bits())),
            _ => false,
        }
    }
}
