//! What a guard can ask of the names that a match has bound.

use std::cell::Cell;

use opsmith_core::op::Attribute;
use opsmith_core::shape::resolve_axis;
use opsmith_core::{DType, Element};

use super::binding::Binding;
use crate::ir::{Extent, Graph, Type};

/// All the names of one match.
#[derive(Debug)]
pub struct Names<'a> {
    graph: &'a Graph,
    bindings: &'a [Option<Binding<'a>>],
    /// Whether the guard has asked something that has no answer.
    is_void: Cell<bool>,
}

impl<'a> Names<'a> {
    pub(super) fn pass(
        guard: fn(&Names<'_>) -> bool,
        graph: &'a Graph,
        bindings: &'a [Option<Binding<'a>>],
    ) -> bool {
        let names = Self { graph, bindings, is_void: Cell::new(false) };
        guard(&names) && !names.is_void.get()
    }

    /// One of them.
    pub fn get(&'a self, index: usize) -> Bound<'a> {
        Bound { names: self, binding: self.bindings[index].unwrap_or(Binding::Absent) }
    }
}

/// A name of a rewrite's pattern, as its guard sees it.
///
/// A question that has no answer, such as the `extent` of a symbolic axis or the `number` of an
/// argument, makes the whole guard false. The `is_` methods always have one.
#[derive(Clone, Copy, Debug)]
pub struct Bound<'a> {
    names: &'a Names<'a>,
    binding: Binding<'a>,
}

impl<'a> Bound<'a> {
    fn answer<T>(self, answer: Option<T>, placeholder: T) -> T {
        self.names.is_void.update(|is_void| is_void || answer.is_none());
        answer.unwrap_or(placeholder)
    }

    fn ty(self) -> Option<&'a Type> {
        if let Binding::Value(value) = self.binding { Some(self.names.graph.type_of(value)) } else { None }
    }

    /// Whether it is anything but an optional input that is absent.
    pub fn is_some(self) -> bool {
        !matches!(self.binding, Binding::Absent)
    }

    /// Whether it is a constant tensor.
    pub fn is_constant(self) -> bool {
        matches!(self.binding, Binding::Value(value) if self.names.graph.constant(value).is_some())
    }

    /// Whether it has a [`number`](Self::number).
    pub fn is_number(self) -> bool {
        self.binding.number(self.names.graph).is_some()
    }

    /// A tensor's dtype, or the value of a `DType` attribute.
    pub fn dtype(self) -> DType {
        match self.binding {
            Binding::Attribute(Attribute::DType(dtype)) => dtype,
            _ => self.answer(self.ty().map(Type::dtype), DType::F32),
        }
    }

    /// A tensor's shape. Two symbolic extents are equal if they are in every call.
    pub fn shape(self) -> &'a [Extent] {
        self.answer(self.ty().map(Type::shape), &[])
    }

    /// A tensor's rank.
    pub fn rank(self) -> usize {
        self.answer(self.ty().map(Type::rank), 1)
    }

    /// A tensor's fixed extent along an axis. A negative axis counts from the end.
    pub fn extent(self, axis: isize) -> usize {
        let shape = self.shape();
        self.answer(resolve_axis(axis, shape.len()).ok().and_then(|axis| shape[axis].fixed()), 1)
    }

    /// The element of a constant that has only one, or a numeric attribute. A `bool` is 0 or 1.
    pub fn number(self) -> f64 {
        self.answer(self.binding.number(self.names.graph).map(f64::from_scalar), 1.0)
    }

    /// An attribute of any type.
    pub fn attribute(self) -> Attribute<'a> {
        let attribute = if let Binding::Attribute(attribute) = self.binding { Some(attribute) } else { None };
        self.answer(attribute, Attribute::Text(""))
    }

    /// A reduction's axes, counted from 0 and in rising order.
    pub fn axes(self) -> Vec<usize> {
        let axes = match self.binding {
            Binding::Axes(axes, rank) | Binding::KeptAxes(axes, rank) => axes.of_rank(rank).ok(),
            _ => None,
        };
        self.answer(axes.map(|axes| axes.to_vec()), Vec::new())
    }

    /// Whether a reduction's axes are in `Keep`.
    pub fn keeps(self) -> bool {
        self.answer(self.binding.axes().map(|axes| axes.keeps()), false)
    }
}
