//! A lowered body: a list of operations, each after its operands.

use opsmith_types::DType;
use proc_macro2::Span;
use syn::{BinOp, ExprPath, Ident, Path, UnOp};

/// An index into [`Graph::nodes`].
pub(crate) type Id = usize;

pub(crate) struct Graph {
    /// Starts with one node for each parameter of the signature.
    pub nodes: Vec<Node>,
    pub outputs: Vec<Id>,
    pub reduction: Option<Reduction>,
}

impl Graph {
    /// Marks what `roots` depend on, without looking past a node that `is_leaf`.
    pub fn reach(&self, roots: &[Id], is_leaf: impl Fn(Id) -> bool) -> Vec<bool> {
        reach(&self.nodes, roots, is_leaf)
    }
}

pub(super) fn reach(nodes: &[Node], roots: &[Id], is_leaf: impl Fn(Id) -> bool) -> Vec<bool> {
    let mut reached = vec![false; nodes.len()];
    roots.iter().for_each(|&root| reached[root] = true);
    for (id, node) in nodes.iter().enumerate().rev() {
        if reached[id] && !is_leaf(id) {
            node.operands.iter().for_each(|&operand| reached[operand] = true);
        }
    }
    reached
}

/// The parts of a reduce op. Each list has one node for each value of the state.
pub(crate) struct Reduction {
    pub start: Vec<Id>,
    pub index: Id,
    pub each: Vec<Id>,
    pub left: Vec<Id>,
    pub right: Vec<Id>,
    pub combine: Vec<Id>,
    /// With `count`, what the output is computed from.
    pub state: Vec<Id>,
    pub count: Id,
}

pub(crate) struct Node {
    pub operation: Operation,
    pub operands: Vec<Id>,
    pub ty: Ty,
    /// Whether it has a value for each element of a row, as opposed to one for the row.
    pub is_row: bool,
    /// The first variable that the user bound it to.
    pub name: Option<Ident>,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ty {
    Generic,
    Fixed(DType),
    /// Decided by a call or a constant, which only rustc can resolve.
    Inferred,
}

#[derive(Clone)]
pub(crate) enum Literal {
    Bool(bool),
    Int(i128),
    Float(f64),
}

pub(crate) enum Operation {
    /// Of the op, or of a closure in `Reduce`.
    Parameter,
    Literal(Literal),
    Constant(ExprPath),
    Unary(UnOp),
    /// An operator that `Value` implements.
    Binary(BinOp),
    /// A method of `Value`; comparisons too.
    Method(Ident),
    Cast,
    Select,
    /// With the length of the tuple that it returns, if it returns one.
    Call(Path, Option<usize>),
    /// One part of a `Call` or a `Split`.
    Field(usize),
    /// `sum`, `mean`, `max` or `min`.
    Fold(Ident),
    Len,
    Position,
    /// `halves` or `pairs`.
    Split(Ident),
    /// `join_halves` or `join_pairs`.
    Join(Ident),
    Invalid,
}

impl Operation {
    /// Whether computing it twice costs more than storing and loading it.
    pub fn is_costly(&self) -> bool {
        match self {
            Self::Method(name) => super::method::is_costly(&name.to_string()),
            other => matches!(other, Self::Call(..)),
        }
    }
}
