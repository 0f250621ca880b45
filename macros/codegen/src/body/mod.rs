//! The language of bodies: lowers a block of Rust syntax to a typed graph of scalar operations.
//!
//! Types are inferred here as far as the body shows them, so that a literal needs no suffix and a
//! mistake gets a message in the user's terms. rustc checks the rest: calls and named constants.

mod coerce;
mod expression;
mod graph;
mod losses;
mod method;
mod reduce;
mod refuse;
mod statement;
mod types;
mod update;

use opsmith_types::DType;
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Block, Ident, Stmt};

pub(crate) use self::graph::{Graph, Id, Literal, Node, Operation, Reduction, Ty};
use self::types::{Class, Types, Variable};
use crate::model::{Form, Kind, Port, Role, Signature, TypeSpec};
use crate::report::{Report, counted};

/// The graph is meaningful only if nothing was reported.
pub(crate) fn lower(signature: &Signature, dtypes: &[DType], block: &Block, report: &mut Report) -> Graph {
    let types = Types::new(signature);
    let mut body = Body {
        signature,
        dtypes,
        report,
        types,
        implicit_casts: vec![],
        nodes: vec![],
        facts: vec![],
        scope: vec![],
    };
    body.bind_parameters();
    if signature.kind == Kind::Reduce {
        let (outputs, reduction) = body.reduction(block).unzip();
        return body.finish(outputs.unwrap_or_default(), reduction);
    }
    if signature.outputs.iter().any(|port| port.form == Form::InPlace) {
        let outputs = body.updates(block);
        return body.finish(outputs, None);
    }
    let result = body.block(block);
    let outputs = body.outputs(result, tail_span(block));
    body.finish(outputs, None)
}

/// What an expression gives. Tuples exist only here: the graph holds their parts.
#[derive(Clone)]
enum Value {
    One(Id),
    Tuple(Vec<Value>),
}

impl Value {
    fn parts(&self) -> usize {
        match self {
            Self::One(_) => 0,
            Self::Tuple(parts) => parts.iter().map(|part| 1 + part.parts()).sum(),
        }
    }
}

/// What lowering knows about a node, beyond what the emitter needs.
#[derive(Clone, Copy)]
struct Facts {
    ty: Variable,
    /// Whether it converts by itself to the dtype that it meets, as attributes and lengths do.
    adapts: bool,
    /// The most joins that one of its elements has passed through.
    joins: usize,
}

/// One body, while it is lowered.
struct Body<'a> {
    signature: &'a Signature,
    /// What the type parameter stands for. A helper does not know.
    dtypes: &'a [DType],
    report: &'a mut Report,
    types: Types<'a>,
    nodes: Vec<Node>,
    facts: Vec<Facts>,
    /// The casts that the author did not write.
    implicit_casts: Vec<Id>,
    /// The variables in scope, innermost last.
    scope: Vec<(String, Value)>,
}

impl Body<'_> {
    fn push(&mut self, operation: Operation, operands: &[Id], ty: Variable, span: Span) -> Id {
        let is_row = !matches!(operation, Operation::Fold(_) | Operation::Len)
            && operands.iter().any(|&operand| self.nodes[operand].is_row);
        let behind = operands.iter().filter(|_| is_row).map(|&operand| self.facts[operand].joins).max();
        let joins = behind.unwrap_or(0) + usize::from(matches!(operation, Operation::Join(_)));
        let operands = operands.to_vec();
        self.nodes.push(Node { operation, operands, ty: Ty::Inferred, is_row, name: None, span });
        self.facts.push(Facts { ty, adapts: false, joins });
        self.nodes.len() - 1
    }

    fn adapting(&mut self, id: Id, adapts: bool) -> Id {
        self.facts[id].adapts = adapts;
        id
    }

    /// Stands in for an expression that was refused. It fits anywhere, so one mistake gives one message.
    fn invalid(&mut self) -> Id {
        let ty = self.types.open();
        self.push(Operation::Invalid, &[], ty, Span::call_site())
    }

    fn fail(&mut self, span: Span, message: impl std::fmt::Display) -> Id {
        self.report.at(span, message);
        self.invalid()
    }

    /// Whether `id` depends on something that was refused, so that its rank is unknown.
    fn is_tainted(&self, id: Id) -> bool {
        let reached = graph::reach(&self.nodes, &[id], |_| false);
        self.nodes.iter().zip(reached).any(|(node, r)| r && matches!(node.operation, Operation::Invalid))
    }

    fn generic(&self) -> Option<&Ident> {
        self.signature.generic.as_ref().map(|generic| &generic.name)
    }

    fn spec_type(&mut self, dtype: &TypeSpec) -> Variable {
        self.types.known(if let TypeSpec::Fixed(dtype) = dtype { Ty::Fixed(*dtype) } else { Ty::Generic })
    }

    fn bind_parameters(&mut self) {
        for parameter in &self.signature.parameters {
            let (ty, is_row, adapts) = match &parameter.role {
                Role::Input(port) => (self.spec_type(&port.dtype), port.form == Form::Row, false),
                Role::Attribute(attribute) => {
                    let dtype = self.signature.held_as(attribute);
                    let adapts = !matches!(dtype, TypeSpec::Generic | TypeSpec::Fixed(DType::Bool));
                    (self.spec_type(&dtype), false, adapts)
                }
            };
            let id = self.push(Operation::Parameter, &[], ty, parameter.name.span());
            self.nodes[id].is_row = is_row;
            self.adapting(id, adapts);
            self.bind_name(&parameter.name, Value::One(id));
        }
    }

    /// Checks the result of a body against the declared outputs.
    fn outputs(&mut self, result: Value, span: Span) -> Vec<Id> {
        let ports = &self.signature.outputs;
        let parts = match (result, ports.len()) {
            (single @ Value::One(_), 1) => Ok(vec![single]),
            (result, count) => self.split(result, count),
        };
        match parts {
            Ok(parts) => {
                parts.into_iter().zip(ports).map(|(part, port)| self.output(part, port, span)).collect()
            }
            Err(found) => {
                let (found, declared) = (counted(found, "value"), counted(ports.len(), "output"));
                self.report.at(
                    span,
                    format!("this gives {found}, but the signature has {declared}; make them agree"),
                );
                Vec::new()
            }
        }
    }

    fn output(&mut self, value: Value, port: &Port, span: Span) -> Id {
        let id = self.single(value, span);
        if self.nodes[id].is_row != (port.form == Form::Row) && !self.is_tainted(id) {
            let (row, per_row) = self.signature.origin.pick(("Row<T>", "T"), ("T", "PerRow<T>"));
            let message = if self.nodes[id].is_row {
                format!(
                    "this is a whole row, but the output is one value per row; reduce it, as with `.sum()`, or declare the output as `{row}`"
                )
            } else {
                format!(
                    "this is one value per row, but the output is a whole row; declare the output as `{per_row}`"
                )
            };
            self.report.at(span, message);
        }
        let ty = self.spec_type(&port.dtype);
        if self.types.class(self.facts[id].ty) == Class::BOOL && !self.types.class(ty).includes(Class::BOOL) {
            let (name, declare) = (
                self.types.name(ty).unwrap_or_default(),
                self.signature.origin.pick("`-> bool`", "`outputs = [\"bool\"]`"),
            );
            return self.fail(span, format!("this is a `bool`, but the output is `{name}`; declare {declare}, or convert it with `as {name}`"));
        }
        self.coerce(id, ty, span)
    }

    /// Writes the inferred types into the graph, and drops the casts that turned out to do nothing.
    fn finish(mut self, mut outputs: Vec<Id>, mut reduction: Option<Reduction>) -> Graph {
        let mut stand_in: Vec<Id> = Vec::with_capacity(self.nodes.len());
        for id in 0..self.nodes.len() {
            let ty = self.types.resolve(self.facts[id].ty);
            let (earlier, rest) = self.nodes.split_at_mut(id);
            let node = &mut rest[0];
            node.ty = ty;
            node.operands.iter_mut().for_each(|operand| *operand = stand_in[*operand]);
            stand_in.push(match (&node.operation, &node.operands[..]) {
                (Operation::Cast, &[from]) if ty != Ty::Inferred && earlier[from].ty == ty => from,
                _ => id,
            });
        }
        self.refuse_losses(self.dtypes);
        let parts =
            reduction.iter_mut().flat_map(|r| r.start.iter_mut().chain(&mut r.each).chain(&mut r.combine));
        outputs.iter_mut().chain(parts).for_each(|root| *root = stand_in[*root]);
        Graph { nodes: self.nodes, outputs, reduction }
    }
}

/// Where a message about the result of a block should point.
fn tail_span(block: &Block) -> Span {
    match block.stmts.last() {
        Some(Stmt::Expr(tail, None)) => tail.span(),
        _ => block.brace_token.span.close(),
    }
}
