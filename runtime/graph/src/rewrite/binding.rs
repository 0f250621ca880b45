//! What a name in a pattern can stand for.

use opsmith_core::op::Attribute;
use opsmith_core::{Axes, AxisList, Element, Keep, Scalar, staging};

use super::number;
use super::pattern::Term;
use crate::ir::{Graph, ValueId};

/// One argument of a node.
#[derive(Clone, Copy, Debug)]
pub(super) enum Binding<'a> {
    Value(ValueId),
    /// An optional input that is not given.
    Absent,
    Values(&'a [ValueId]),
    /// With the rank of the reduction's input.
    Axes(&'a AxisList, usize),
    /// Likewise, for a name inside `Keep(..)`, which does not stand for that.
    KeptAxes(&'a AxisList, usize),
    Attribute(Attribute<'a>),
}

impl Binding<'_> {
    /// The number that it is, as a constant of one element or as an attribute.
    pub fn number(self, graph: &Graph) -> Option<Scalar> {
        match self {
            Self::Value(value) => number::constant(graph, value),
            Self::Attribute(Attribute::Scalar(number)) => Some(number),
            _ => None,
        }
    }

    /// Whether one name can stand for both.
    pub fn is_same(self, other: Self, graph: &Graph) -> bool {
        match (self, other) {
            (Self::Value(a), Self::Value(b)) => same_value(graph, a, b),
            (Self::Absent, Self::Absent) => true,
            (Self::Values(a), Self::Values(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| same_value(graph, a, b))
            }
            (_, Self::Axes(_, rank) | Self::KeptAxes(_, rank)) => {
                self.axes().zip(other.axes()).is_some_and(|(own, theirs)| same_axes(&own, &theirs, rank))
            }
            (Self::Attribute(a), Self::Attribute(b)) if !matches!(a, Attribute::Scalar(_)) => {
                staging::OwnedAttribute::from(a) == b.into()
            }
            _ => self.number(graph).zip(other.number(graph)).is_some_and(|(a, b)| number::same(a, b)),
        }
    }

    /// The axes that it names.
    pub fn axes(self) -> Option<AxisList> {
        match self {
            Self::Axes(axes, _) => Some(axes.clone()),
            Self::KeptAxes(axes, rank) => Some(axes.of_rank(rank).ok()?[..].into_axes()),
            Self::Attribute(Attribute::Scalar(axis @ (Scalar::Int(_) | Scalar::Uint(_)))) => {
                Some(i64::from_scalar(axis).into_axes())
            }
            _ => None,
        }
    }
}

/// A trace makes a new constant for each use of a tensor or a number, so equal ones count as one value.
fn same_value(graph: &Graph, a: ValueId, b: ValueId) -> bool {
    if a == b {
        return true;
    }
    let Some((first, second)) = graph.constant(a).zip(graph.constant(b)) else { return false };
    let is_shared =
        staging::address_of(first) == staging::address_of(second) && first.strides() == second.strides();
    let numbers = || number::constant(graph, a).zip(number::constant(graph, b));
    graph.type_of(a) == graph.type_of(b) && (is_shared || numbers().is_some_and(|(a, b)| number::same(a, b)))
}

pub(super) fn same_axes(a: &AxisList, b: &AxisList, rank: usize) -> bool {
    a.keeps() == b.keeps() && a.of_rank(rank).is_ok_and(|axes| Ok(axes) == b.of_rank(rank))
}

/// The numbers of a literal list.
pub(super) fn numbers<E: Element>(items: &[Term]) -> Vec<E> {
    let number =
        |item: &Term| if let Term::Number(number) = *item { Some(E::from_scalar(number)) } else { None };
    items.iter().filter_map(number).collect()
}

/// The axes that a term stands for. `name` gives those of a name.
pub(super) fn axes(term: &Term, name: &impl Fn(usize) -> Option<AxisList>) -> Option<AxisList> {
    match *term {
        Term::Name(index) => name(index),
        Term::All => Some((..).into_axes()),
        Term::Number(axis) => Some(i64::from_scalar(axis).into_axes()),
        Term::List(items) => Some(numbers::<i64>(items).into_axes()),
        Term::Keep(inner) => Some(Keep(&axes(inner, name)?).into_axes()),
        _ => None,
    }
}
