//! Blocks, `let` and patterns.

use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Block, Expr, Ident, Local, Pat, Stmt, Type};

use super::{Body, Value, refuse};
use crate::report::counted;
use crate::syntax::{bare_type, element_type, wrapped};

impl Body<'_> {
    pub(super) fn block(&mut self, block: &Block) -> Value {
        let depth = self.scope.len();
        let value = match self.statements(block) {
            Some(tail) => self.expression(tail),
            None => Value::One(self.invalid()),
        };
        self.scope.truncate(depth);
        value
    }

    /// Lowers all of a block but its final expression, which it returns.
    pub(super) fn statements<'b>(&mut self, block: &'b Block) -> Option<&'b Expr> {
        let (tail, statements) = match block.stmts.split_last() {
            Some((Stmt::Expr(tail, None), rest)) => (Some(tail), rest),
            _ => (None, &block.stmts[..]),
        };
        statements.iter().for_each(|statement| self.statement(statement));
        if matches!(block.stmts.last(), None | Some(Stmt::Local(_))) {
            self.report
                .at(block.brace_token.span.close(), "this block has no value; end it with an expression");
        }
        tail
    }

    pub(super) fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Local(local) => self.local(local),
            Stmt::Item(item) => self.report.on(item, "a body cannot hold items; move this outside the op"),
            Stmt::Macro(call) => self.report.on(&call.mac.path, refuse::MACRO),
            Stmt::Expr(expr, semicolon) => {
                let before = self.report.count();
                self.expression(expr);
                if self.report.count() == before {
                    let span = semicolon.as_ref().map_or_else(|| expr.span(), |token| token.span);
                    self.report.at(
                        span,
                        "this value is thrown away; bind it with `let`, or make it the result, with no `;`",
                    );
                }
            }
        }
    }

    fn local(&mut self, local: &Local) {
        let value =
            match &local.init {
                Some(init) if init.diverge.is_none() => self.expression(&init.expr),
                Some(_) => Value::One(
                    self.fail(local.let_token.span, "a body cannot hold `let .. else`; use `let` with `if`"),
                ),
                None => Value::One(self.fail(
                    local.let_token.span,
                    "a variable needs its value at once; write `let name = value;`",
                )),
            };
        self.bind(&local.pat, value);
    }

    pub(super) fn bind(&mut self, pattern: &Pat, value: Value) {
        match pattern {
            Pat::Wild(_) => {}
            Pat::Paren(inner) => self.bind(&inner.pat, value),
            // `mut` passes, so that the assignment that follows gets the only message.
            Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
                self.bind_name(&name.ident, value)
            }
            Pat::Type(typed) => {
                let value = self.annotate(value, &typed.ty);
                self.bind(&typed.pat, value);
            }
            Pat::Tuple(tuple) => {
                let count = tuple.elems.len();
                let has_rest = tuple.elems.iter().any(|part| matches!(part, Pat::Rest(_)));
                let parts = self.split(value, count).unwrap_or_else(|found| {
                    if !has_rest {
                        let (count, found) = (counted(count, "part"), counted(found, "value"));
                        self.report.on(
                            tuple,
                            format!("this pattern has {count}, but it is given {found}; make them agree"),
                        );
                    }
                    vec![Value::One(self.invalid()); count]
                });
                tuple.elems.iter().zip(parts).for_each(|(pattern, part)| self.bind(pattern, part));
            }
            other => self.report.on(other, "a pattern in a body is a name, `_`, or a tuple of those"),
        }
    }

    pub(super) fn bind_name(&mut self, name: &Ident, value: Value) {
        if let Value::One(id) = value {
            self.nodes[id].name.get_or_insert_with(|| name.clone());
        }
        self.scope.push((name.unraw().to_string(), value));
    }

    /// Applies the type in `let name: ty`.
    fn annotate(&mut self, value: Value, ty: &Type) -> Value {
        match bare_type(ty) {
            Type::Infer(_) => value,
            Type::Tuple(tuple) => match self.split(value, tuple.elems.len()) {
                Ok(parts) => Value::Tuple(
                    parts.into_iter().zip(&tuple.elems).map(|(part, ty)| self.annotate(part, ty)).collect(),
                ),
                Err(found) => Value::One(self.fail(
                    ty.span(),
                    format!("this type does not fit {}; make them agree", counted(found, "value")),
                )),
            },
            _ => {
                let id = self.single(value, ty.span());
                let element = wrapped(ty, "Row").or_else(|| wrapped(ty, "Elem")).unwrap_or(ty);
                let Some(dtype) = self.report.ok(element_type(element, self.generic())) else {
                    return Value::One(self.invalid());
                };
                let target = self.spec_type(&dtype);
                Value::One(self.coerce(id, target, ty.span()))
            }
        }
    }
}
