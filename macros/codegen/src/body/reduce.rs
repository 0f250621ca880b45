//! The `Reduce { start, each, combine, finish }` that ends a reduce op.

use opsmith_types::DType;
use opsmith_types::limits::MAX_STATE;
use proc_macro2::Span;
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Block, Expr, ExprStruct};

use super::{Body, Id, Operation, Reduction, Value, graph};
use crate::report::{counted, unknown};
use crate::syntax::bare;

const FIELDS: [&str; 4] = ["start", "each", "combine", "finish"];

/// The input is the first parameter, and so the first node.
const INPUT: Id = 0;

impl Body<'_> {
    /// Returns the op's outputs, and the other parts.
    pub(super) fn reduction(&mut self, block: &Block) -> Option<(Vec<Id>, Reduction)> {
        let literal = match bare(self.statements(block)?) {
            Expr::Struct(literal)
                if literal.path.segments.last().is_some_and(|last| last.ident == "Reduce") =>
            {
                literal
            }
            other => {
                self.report.on(other, "a reduce op ends with `Reduce { start: 0.0, combine: |a, b| a + b }`");
                return None;
            }
        };
        let [Some(start_expr), each_expr, Some(combine_expr), finish_expr] = self.fields(literal)? else {
            return None;
        };

        let before = self.report.count();
        let start = self.expression(start_expr);
        let width = if let Value::Tuple(parts) = &start { parts.len() } else { 1 };
        if !(1..=MAX_STATE).contains(&width) {
            self.report.on(
                start_expr,
                format!(
                    "the state is one value or a tuple of up to {MAX_STATE}; split this into several ops"
                ),
            );
        }
        if self.report.count() > before {
            return None;
        }
        let start = self.state(start, width, start_expr.span())?;

        let index = self.counter();
        let each = match each_expr {
            Some(expr) if matches!(bare(expr), Expr::Closure(_)) => self.closure(
                expr,
                &[Value::One(index)],
                1,
                "`each` is an expression, or a closure like `|index| (x, index)`",
            )?,
            Some(expr) => self.expression(expr),
            None if width == 1 => Value::One(INPUT),
            None => {
                self.report.on(
                    start_expr,
                    "a state of several values needs `each`, to make one from an element, as in `(x, 1.0)`",
                );
                return None;
            }
        };
        let each = self.state(each, width, each_expr.unwrap_or(start_expr).span())?;
        let start = self.conform(start, &each, start_expr.span());
        self.refuse_input(&start, start_expr);

        let [left, right, state] = [(); 3].map(|()| {
            let parameter =
                |&id: &Id| self.push(Operation::Parameter, &[], self.facts[id].ty, Span::call_site());
            each.iter().map(parameter).collect::<Vec<_>>()
        });
        let usage = "`combine` is a closure of two states, like `|a, b| a + b`";
        let combine = self.closure(combine_expr, &[pack(&left), pack(&right)], 2, usage)?;
        let combine = self.state(combine, width, combine_expr.span())?;
        let combine = self.conform(combine, &each, combine_expr.span());
        self.refuse_input(&combine, combine_expr);

        let count = self.counter();
        let result = match finish_expr {
            Some(expr) => {
                let usage = "`finish` is a closure like `|state| state` or `|state, count| state / count`";
                self.closure(expr, &[pack(&state), Value::One(count)], 1, usage)?
            }
            None if width == 1 => pack(&state),
            None => {
                self.report.on(start_expr, "a state of several values needs `finish`, to make the output from it, as in `|(a, b)| a / b`");
                return None;
            }
        };
        let finish_expr = finish_expr.unwrap_or(combine_expr);
        let outputs = self.outputs(result, finish_expr.span());
        self.refuse_input(&outputs, finish_expr);
        Some((outputs, Reduction { start, index, each, left, right, combine, state, count }))
    }

    /// The expressions of [`FIELDS`], in that order.
    fn fields<'e>(&mut self, literal: &'e ExprStruct) -> Option<[Option<&'e Expr>; 4]> {
        let before = self.report.count();
        let mut found = [None; 4];
        for field in &literal.fields {
            let name = field.member.to_token_stream().to_string();
            match FIELDS.iter().position(|known| *known == name) {
                None => self.report.on(&field.member, unknown("key", &name, &FIELDS)),
                Some(index) if found[index].is_some() => {
                    self.report.on(&field.member, format!("`{name}` is given twice; remove one"));
                }
                Some(index) => found[index] = Some(&field.expr),
            }
        }
        if let Some(dots) = &literal.dot2_token {
            self.report.on(dots, "`each` and `finish` can be left out with no `..`; remove it");
        }
        if self.report.count() > before {
            return None;
        }
        for (index, meaning) in
            [(0, "the state of no elements, such as `0.0`"), (2, "such as `|a, b| a + b`")]
        {
            if found[index].is_none() {
                self.report.on(&literal.path, format!("a reduce op needs `{}`, {meaning}", FIELDS[index]));
            }
        }
        Some(found)
    }

    /// An index or a count.
    fn counter(&mut self) -> Id {
        let ty = self.types.fixed(DType::I64);
        let id = self.push(Operation::Parameter, &[], ty, Span::call_site());
        self.adapting(id, true)
    }

    /// Lowers a closure that takes at least `required` of the `arguments`.
    fn closure(&mut self, expr: &Expr, arguments: &[Value], required: usize, usage: &str) -> Option<Value> {
        let closure = match bare(expr) {
            Expr::Closure(closure) if (required..=arguments.len()).contains(&closure.inputs.len()) => closure,
            other => {
                self.report.on(other, usage);
                return None;
            }
        };
        let depth = self.scope.len();
        closure.inputs.iter().zip(arguments).for_each(|(pattern, value)| self.bind(pattern, value.clone()));
        let value = self.expression(&closure.body);
        self.scope.truncate(depth);
        Some(value)
    }

    /// The parts of a state of `width` values.
    fn state(&mut self, value: Value, width: usize, span: Span) -> Option<Vec<Id>> {
        let parts = match value {
            Value::One(id) if width == 1 => return Some(vec![id]),
            value => self.split(value, width),
        };
        match parts {
            Ok(parts) => Some(parts.into_iter().map(|part| self.single(part, span)).collect()),
            Err(found) => {
                let message = format!(
                    "this gives {}, but `start` has {width}; make them agree",
                    counted(found, "value")
                );
                self.report.at(span, message);
                None
            }
        }
    }

    /// Gives `parts` the types of `state`.
    fn conform(&mut self, parts: Vec<Id>, state: &[Id], span: Span) -> Vec<Id> {
        parts
            .into_iter()
            .zip(state)
            .map(|(part, &like)| self.coerce(part, self.facts[like].ty, span))
            .collect()
    }

    fn refuse_input(&mut self, roots: &[Id], expr: &Expr) {
        if graph::reach(&self.nodes, roots, |_| false)[INPUT] {
            let name = &self.signature.parameters[INPUT].name;
            self.report.on(expr, format!("only `each` can read `{name}`; carry what you need in the state"));
        }
    }
}

fn pack(state: &[Id]) -> Value {
    match state {
        &[id] => Value::One(id),
        parts => Value::Tuple(parts.iter().copied().map(Value::One).collect()),
    }
}
