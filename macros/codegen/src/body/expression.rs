//! Expressions, other than method calls.

use opsmith_types::DType;
use proc_macro2::Span;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    BinOp, Expr, ExprBinary, ExprCall, ExprField, ExprIf, ExprPath, ExprUnary, Ident, Lit, Member, UnOp,
};

use super::types::Class;
use super::{Body, Id, Literal, Operation, Ty, Value, refuse};
use crate::report::{closest, unknown};
use crate::syntax::{bare, element_type};

/// The constants of the type parameter, with the class that has each.
const LIMITS: [(&str, Class); 7] = [
    ("MIN", Class::NUMBER),
    ("MAX", Class::NUMBER),
    ("LOWEST", Class::NUMBER),
    ("HIGHEST", Class::NUMBER),
    ("INFINITY", Class::FLOAT),
    ("NEG_INFINITY", Class::FLOAT),
    ("NAN", Class::FLOAT),
];

/// Counting those of the tuples inside it. Each `let t = (t, t);` doubles them.
const MAX_PARTS: usize = 64;

impl Body<'_> {
    pub(super) fn expression(&mut self, expr: &Expr) -> Value {
        Value::One(match bare(expr) {
            Expr::Block(block) => return self.block(&block.block),
            Expr::If(branch) => return self.branch(branch),
            Expr::Path(path) => return self.path(path),
            Expr::Field(field) => return self.part(field),
            Expr::MethodCall(call) => return self.method(call),
            Expr::Tuple(tuple) => return self.tuple(tuple),
            Expr::Lit(literal) => self.literal(&literal.lit, false),
            Expr::Unary(unary) => self.unary(unary),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Call(call) => self.call(call),
            Expr::Cast(cast) => {
                let from = self.operand(&cast.expr);
                match self.report.ok(element_type(&cast.ty, self.generic())) {
                    Some(dtype) => {
                        let ty = self.spec_type(&dtype);
                        self.cast(from, ty)
                    }
                    None => self.invalid(),
                }
            }
            other => {
                let (span, message) = refuse::explain(other);
                self.fail(span, message)
            }
        })
    }

    /// An expression that must give one value.
    pub(super) fn operand(&mut self, expr: &Expr) -> Id {
        match self.expression(expr) {
            Value::One(id) => id,
            tuple => self.single(tuple, expr.span()),
        }
    }

    fn tuple(&mut self, tuple: &syn::ExprTuple) -> Value {
        let value = Value::Tuple(tuple.elems.iter().map(|part| self.expression(part)).collect());
        if value.parts() <= MAX_PARTS {
            return value;
        }
        let message = format!("this tuple has over {MAX_PARTS} parts; give them names of their own");
        Value::One(self.fail(tuple.span(), message))
    }

    fn literal(&mut self, literal: &Lit, negated: bool) -> Id {
        let span = literal.span();
        let dtype = DType::from_name(literal.suffix());
        if dtype.is_none() && !literal.suffix().is_empty() {
            return self.fail(span, format!("`{}` is not a dtype; remove the suffix", literal.suffix()));
        }
        let (value, class) = match literal {
            Lit::Bool(value) => (Some(Literal::Bool(value.value)), Class::BOOL),
            Lit::Int(int) => {
                let value = int.base10_parse::<i128>().ok().map(|v| if negated { -v } else { v });
                let range = i128::from(i64::MIN)..=i128::from(u64::MAX);
                (value.filter(|value| range.contains(value)).map(Literal::Int), Class::NUMBER)
            }
            Lit::Float(float) => {
                let value = float.base10_parse::<f64>().ok().map(|v| if negated { -v } else { v });
                (value.filter(|value| value.is_finite()).map(Literal::Float), Class::FLOAT)
            }
            _ => return self.fail(span, "a body holds only numbers and `bool`s; remove this literal"),
        };
        let Some(value) = value else {
            return self.fail(span, "no dtype can hold this number; for the largest value, write `T::MAX`");
        };
        let ty = match dtype {
            Some(dtype) => self.types.fixed(dtype),
            None if class == Class::BOOL => self.types.fixed(DType::Bool),
            None => self.types.free(class),
        };
        self.push(Operation::Literal(value), &[], ty, span)
    }

    fn path(&mut self, path: &ExprPath) -> Value {
        let Some(ident) = path.path.get_ident().filter(|_| path.qself.is_none()) else {
            return Value::One(self.constant(path));
        };
        let name = ident.unraw().to_string();
        if let Some((_, value)) = self.scope.iter().rev().find(|(other, _)| *other == name) {
            return value.clone();
        }
        if name.starts_with(char::is_uppercase) {
            return Value::One(self.constant(path));
        }
        let variables: Vec<_> = self.scope.iter().map(|(name, _)| name.as_str()).collect();
        let fix = match closest(&name, &variables) {
            Some(other) => format!("did you mean `{other}`?"),
            None => "declare it as a parameter, or bind it with `let`".to_owned(),
        };
        Value::One(self.fail(ident.span(), format!("unknown variable `{name}`; {fix}")))
    }

    fn constant(&mut self, path: &ExprPath) -> Id {
        let span = path.span();
        let names: Vec<_> = path.path.segments.iter().map(|segment| &segment.ident).collect();
        if let [owner, name] = names[..]
            && Some(owner) == self.generic()
        {
            let Some(&(limit, class)) = LIMITS.iter().find(|(limit, _)| name == limit) else {
                return self.fail(
                    name.span(),
                    unknown("constant", &name.to_string(), &LIMITS.map(|(name, _)| name)),
                );
            };
            let ty = self.types.known(Ty::Generic);
            if !self.types.restrict(ty, class) {
                let found = self.types.describe(ty);
                let fix =
                    if class == Class::FLOAT { "use `LOWEST` or `HIGHEST`" } else { "bound it by `Number`" };
                return self.fail(name.span(), format!("{found} has no `{limit}`; {fix}"));
            }
            return self.push(Operation::Constant(path.clone()), &[], ty, span);
        }
        // The path shows the type of `std::f32::consts::PI` and of `u8::MAX`, but not of `u8::BITS`.
        let owner = match names[..] {
            [.., owner, module, _] if module == "consts" => Some(owner),
            [.., owner, name] if name == "EPSILON" || name == "MIN_POSITIVE" => Some(owner),
            [.., owner, name] if LIMITS.iter().any(|(limit, _)| name == limit) => Some(owner),
            _ => None,
        };
        let ty = match owner.and_then(|owner| DType::from_name(&owner.to_string())) {
            Some(dtype) => self.types.fixed(dtype),
            None => self.types.open(),
        };
        let id = self.push(Operation::Constant(path.clone()), &[], ty, span);
        self.adapting(id, true)
    }

    fn unary(&mut self, unary: &ExprUnary) -> Id {
        let span = unary.op.span();
        let (class, symbol) = match (&unary.op, bare(&unary.expr)) {
            (UnOp::Neg(_), Expr::Lit(literal)) if !matches!(literal.lit, Lit::Bool(_)) => {
                return self.literal(&literal.lit, true);
            }
            (UnOp::Neg(_), _) => (Class::NUMBER, "-"),
            (UnOp::Not(_), _) => (Class::BITS, "!"),
            _ if let Some(id) = self.updated_value(unary) => return id,
            _ => return self.fail(span, "a body has no references; remove the `*`"),
        };
        let operand = self.operand(&unary.expr);
        let operand = self.require(operand, class, symbol, span);
        let facts = self.facts[operand];
        let id = self.push(Operation::Unary(unary.op), &[operand], facts.ty, span);
        self.adapting(id, facts.adapts)
    }

    fn binary(&mut self, binary: &ExprBinary) -> Id {
        let (op, span) = (binary.op, binary.op.span());
        let (class, comparison) = match op {
            BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_) | BinOp::Rem(_) => {
                (Class::NUMBER, None)
            }
            BinOp::BitAnd(_) | BinOp::BitOr(_) | BinOp::BitXor(_) => (Class::BITS, None),
            BinOp::Shl(_) | BinOp::Shr(_) => return self.shift(binary),
            BinOp::And(_) => return self.logic(binary, BinOp::BitAnd(syn::Token![&](span))),
            BinOp::Or(_) => return self.logic(binary, BinOp::BitOr(syn::Token![|](span))),
            BinOp::Eq(_) => (Class::ANY, Some("equal")),
            BinOp::Ne(_) => (Class::ANY, Some("not_equal")),
            BinOp::Lt(_) => (Class::NUMBER, Some("less")),
            BinOp::Le(_) => (Class::NUMBER, Some("less_equal")),
            BinOp::Gt(_) => (Class::NUMBER, Some("greater")),
            BinOp::Ge(_) => (Class::NUMBER, Some("greater_equal")),
            _ => return self.fail(span, refuse::ASSIGNMENT),
        };
        let symbol = op.to_token_stream().to_string();
        let mut operands = [self.operand(&binary.left), self.operand(&binary.right)];
        if matches!(op, BinOp::BitXor(_)) && self.types.class(self.facts[operands[0]].ty) == Class::FLOAT {
            return self.fail(span, "`^` is the exclusive or of integers; for a power, use `powi` or `powf`");
        }
        for operand in &mut operands {
            let before = self.report.count();
            *operand = self.require(*operand, class, &symbol, span);
            if self.report.count() > before {
                return *operand;
            }
        }
        let (ty, adapts) = self.agree(&mut operands, span);
        if let Some(method) = comparison {
            let ty = self.types.fixed(DType::Bool);
            return self.push(Operation::Method(Ident::new(method, span)), &operands, ty, span);
        }
        let id = self.push(Operation::Binary(op), &operands, ty, span);
        self.adapting(id, adapts)
    }

    /// Lanes cannot skip an operand, so `&&` and `||` are `&` and `|`.
    fn logic(&mut self, binary: &ExprBinary, op: BinOp) -> Id {
        let operands = [self.condition(&binary.left), self.condition(&binary.right)];
        let ty = self.types.fixed(DType::Bool);
        self.push(Operation::Binary(op), &operands, ty, op.span())
    }

    /// As in Rust, the count may be of any integer type.
    fn shift(&mut self, binary: &ExprBinary) -> Id {
        let (symbol, span) = (binary.op.to_token_stream().to_string(), binary.op.span());
        let [value, mut count] = [&binary.left, &binary.right].map(|side| {
            let id = self.operand(side);
            self.require(id, Class::INTEGER, &symbol, span)
        });
        let facts = self.facts[value];
        if !matches!(self.nodes[count].operation, Operation::Literal(_))
            || !self.types.unify(facts.ty, self.facts[count].ty)
        {
            count = self.cast(count, facts.ty);
        }
        let id = self.push(Operation::Binary(binary.op), &[value, count], facts.ty, span);
        self.adapting(id, facts.adapts)
    }

    fn condition(&mut self, expr: &Expr) -> Id {
        let (id, ty) = (self.operand(expr), self.types.fixed(DType::Bool));
        self.coerce(id, ty, expr.span())
    }

    fn branch(&mut self, branch: &ExprIf) -> Value {
        let span = branch.if_token.span;
        let before = self.report.count();
        let condition = self.condition(&branch.cond);
        if matches!(bare(&branch.cond), Expr::Let(_)) {
            // Its variables are not bound, so the branches would only give more errors.
            return Value::One(self.invalid());
        }
        let yes = self.block(&branch.then_branch);
        match &branch.else_branch {
            Some((_, no)) => {
                let no = self.expression(no);
                self.select(condition, yes, no, span)
            }
            None if self.report.count() > before => Value::One(self.invalid()),
            None => Value::One(self.fail(span, "every element needs a value; give this `if` an `else`")),
        }
    }

    /// `tuple.0`.
    fn part(&mut self, field: &ExprField) -> Value {
        let span = field.member.span();
        let base = self.expression(&field.base);
        let index = match &field.member {
            Member::Unnamed(index) => index.index as usize,
            Member::Named(name) => {
                let message = format!("a value has no fields; if `{name}` is a method, call it: `.{name}()`");
                return Value::One(self.fail(span, message));
            }
        };
        match base {
            Value::Tuple(parts) if index < parts.len() => parts[index].clone(),
            Value::One(id) if matches!(self.nodes[id].operation, Operation::Call(..)) => {
                Value::One(self.field(id, index, span))
            }
            Value::One(id) if matches!(self.nodes[id].operation, Operation::Invalid) => base,
            _ => {
                Value::One(self.fail(
                    span,
                    format!("this has no part {index}; take a tuple apart with `let (a, b) = ..;`"),
                ))
            }
        }
    }

    fn call(&mut self, call: &ExprCall) -> Id {
        let span: Span = call.func.span();
        let mut arguments: Vec<_> = call.args.iter().map(|argument| self.operand(argument)).collect();
        let Expr::Path(ExprPath { path, qself: None, .. }) = bare(&call.func) else {
            return self.fail(span, "a body can call only an elementwise op or a helper, by its path");
        };
        if path.get_ident().is_some_and(|name| name.unraw() == self.signature.name.unraw()) {
            return self.fail(
                span,
                "a body cannot call itself, since both sides of an `if` always run; write the steps out",
            );
        }
        let names: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
        if let [.., owner, name] = names[..] {
            if owner == "Row" {
                return self.join(name, &mut arguments);
            }
            if Some(owner) == self.generic() || DType::from_name(&owner.to_string()).is_some() {
                let message = format!(
                    "a body cannot call `{owner}::{name}`; call a method, as in `x.exp()`, or convert with `as {owner}`"
                );
                return self.fail(span, message);
            }
        }
        for argument in &mut arguments {
            if self.facts[*argument].adapts
                && matches!(self.nodes[*argument].operation, Operation::Constant(_))
            {
                let ty = self.types.open();
                *argument = self.cast(*argument, ty);
            }
            self.types.release(self.facts[*argument].ty);
        }
        let ty = self.types.open();
        self.push(Operation::Call(path.clone(), None), &arguments, ty, span)
    }
}
