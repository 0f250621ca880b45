//! Reads the `match` and `replace` of a rewrite, which are Rust expressions of a few shapes.

use opsmith_types::DType;
use syn::ext::IdentExt;
use syn::parse::Parse;
use syn::{Expr, ExprCall, Ident, Lit, Path, UnOp};

use super::reader::{Reader, Text};
use super::rewrite::written;
use crate::model::{Kind, Op};
use crate::report::counted;
use crate::rewrite::{Call, Term, Written};
use crate::syntax::{bare, unknown_dtype};

/// Each commutative call can double the ways to match.
const MOST_CALLS: usize = 32;

/// The runtime's constant check has room for this many.
const MOST_NAMES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Pattern,
    Replacement,
}

pub(super) struct Terms<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    /// Those of the manifest.
    pub ops: &'r [Op],
    pub names: Vec<Ident>,
    pub features: Vec<String>,
    pub side: Side,
    pub calls: usize,
}

impl Terms<'_, '_> {
    pub fn read(&mut self, text: &Text<'_>, side: Side) -> Option<Written<Term>> {
        (self.side, self.calls) = (side, 0);
        let expr =
            self.reader.parse(text, Expr::parse, "expected calls of ops, as in `mul(x, sigmoid(x))`")?;
        match (self.term(&expr)?, side) {
            _ if self.calls > MOST_CALLS => {
                self.refuse(&expr, format!("this has over {MOST_CALLS} ops; split the rewrite"))
            }
            _ if self.names.len() > MOST_NAMES => {
                self.refuse(&expr, format!("this has over {MOST_NAMES} names; split the rewrite"))
            }
            (term @ Term::Call(_), _)
            | (
                term @ (Term::Name(_) | Term::Bool(_) | Term::Integer(_) | Term::Float(_)),
                Side::Replacement,
            ) => Some(written(text, term)),
            (_, Side::Pattern) => self.refuse(&expr, "a pattern starts with an op, as in `neg(neg(x))`"),
            (_, Side::Replacement) => self.refuse(&expr, "a replacement is a tensor; write an op or a name"),
        }
    }

    fn refuse<T>(&mut self, at: &impl quote::ToTokens, message: impl std::fmt::Display) -> Option<T> {
        self.reader.report.on(at, message);
        None
    }

    /// Reads all, so that one build reports every mistake.
    fn terms<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Option<Vec<Term>> {
        exprs.into_iter().map(|expr| self.term(expr)).collect::<Vec<_>>().into_iter().collect()
    }

    fn term(&mut self, expr: &Expr) -> Option<Term> {
        match bare(expr) {
            Expr::Call(call) => self.call(call),
            Expr::Path(path) if path.qself.is_none() => self.word(&path.path),
            Expr::Infer(_) if self.side == Side::Pattern => Some(Term::Any),
            Expr::Infer(_) => self.refuse(expr, "`_` stands for nothing here; bind a name in `match`"),
            Expr::Lit(literal) => self.literal(expr, &literal.lit, false),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => match bare(&unary.expr) {
                Expr::Lit(literal) => self.literal(expr, &literal.lit, true),
                _ => self.refuse(expr, "a rewrite has no operators; write `neg(..)`"),
            },
            Expr::Array(array) => self.terms(&array.elems).map(Term::List),
            Expr::Reference(reference) if matches!(bare(&reference.expr), Expr::Array(_)) => {
                self.term(&reference.expr)
            }
            Expr::Range(range) if range.start.is_none() && range.end.is_none() => Some(Term::All),
            Expr::Binary(_) | Expr::Unary(_) | Expr::MethodCall(_) => {
                self.refuse(expr, "a rewrite has no operators or methods; call the op, as in `mul(a, b)`")
            }
            _ => self.refuse(expr, "expected an op's call, a name, a literal or a list"),
        }
    }

    fn literal(&mut self, expr: &Expr, literal: &Lit, is_negative: bool) -> Option<Term> {
        if !literal.suffix().is_empty() {
            return self.refuse(expr, "a literal takes the type of its place; remove the suffix");
        }
        let term = match literal {
            Lit::Bool(value) if !is_negative => Some(Term::Bool(value.value)),
            Lit::Str(text) if !is_negative => Some(Term::Text(text.value())),
            Lit::Int(digits) => {
                let value =
                    digits.base10_parse::<i128>().ok().map(|value| if is_negative { -value } else { value });
                value.filter(|value| (i64::MIN.into()..=u64::MAX.into()).contains(value)).map(Term::Integer)
            }
            Lit::Float(digits) => {
                let value = digits.base10_parse::<f64>().ok().filter(|value| value.is_finite());
                value.map(|value| Term::Float(if is_negative { -value } else { value }))
            }
            _ => return self.refuse(expr, "expected a number, a `bool` or text in quotes"),
        };
        term.or_else(|| self.refuse(expr, "no dtype holds this number; write a smaller one"))
    }

    fn word(&mut self, path: &Path) -> Option<Term> {
        let segments: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        let Some(name) = path.get_ident() else {
            return match &segments[..] {
                [.., owner, name] if owner == "DType" => {
                    DType::from_name(&name.to_lowercase()).map(Term::DType).or_else(|| {
                        self.refuse(
                            path,
                            unknown_dtype(&name.to_lowercase(), &DType::ELEMENTS.map(DType::name)),
                        )
                    })
                }
                _ => self.refuse(path, "a path names an op; give it its arguments in parentheses"),
            };
        };
        if name == "None" {
            return Some(Term::Absent);
        } else if let Some(dtype) = DType::from_name(&segments[0]) {
            return Some(Term::DType(dtype));
        } else if let Some(index) = self.names.iter().position(|own| own == name) {
            return Some(Term::Name(index));
        } else if self.side == Side::Replacement {
            return self
                .refuse(path, format!("`match` binds no `{name}`; use one of its names, or a literal"));
        } else if !segments[0].starts_with(char::is_lowercase)
            || ["self", "super", "crate"].contains(&&*segments[0])
        {
            return self.refuse(
                path,
                "a name in a pattern starts with a lower-case letter; write a constant as its literal",
            );
        }
        self.names.push(name.clone());
        Some(Term::Name(self.names.len() - 1))
    }

    fn call(&mut self, call: &ExprCall) -> Option<Term> {
        let path = match bare(&call.func) {
            Expr::Path(path)
                if path.qself.is_none() && path.path.segments.iter().all(|part| part.arguments.is_none()) =>
            {
                &path.path
            }
            other => return self.refuse(other, "expected the name or the path of an op"),
        };
        let arguments = self.terms(&call.args);
        if path.is_ident("Keep") || path.is_ident("Some") {
            let Ok([inner]) = <[Term; 1]>::try_from(arguments?) else {
                return self.refuse(call, "this takes one argument, as in `Keep([0, 1])` or `Some(bias)`");
            };
            return Some(if path.is_ident("Keep") {
                Term::Keep(inner.into())
            } else {
                Term::Present(inner.into())
            });
        }
        self.calls += 1;
        let own = path
            .get_ident()
            .and_then(|name| self.ops.iter().find(|op| op.signature.name.unraw() == name.unraw()));
        if let Some(Op { signature, .. }) = own {
            let name = &signature.name;
            let inputs = signature.inputs().map(|(name, _)| name.to_string());
            let axes = (signature.kind == Kind::Reduce).then(|| "axes".to_owned());
            let wanted: Vec<_> =
                inputs.chain(axes).chain(signature.attributes().map(|(name, _)| name.to_string())).collect();
            if signature.kind == Kind::Helper {
                return self.refuse(path, format!("`{name}` is a helper, which no graph holds; name an op"));
            } else if wanted.len() != call.args.len() {
                let (takes, given) = (counted(wanted.len(), "argument"), call.args.len());
                return self.refuse(
                    call,
                    format!("`{name}` takes {takes}, not {given}; write `{name}({})`", wanted.join(", ")),
                );
            }
            self.features.extend(signature.feature.clone());
        }
        let (file, last) = (&self.reader.source, path.segments.last()?);
        let line = file.line(file.range(last.ident.span()).unwrap_or_default().start);
        let source = format!("{}:{line}", file.name);
        Some(Term::Call(Call { path: path.clone(), is_own: own.is_some(), source, arguments: arguments? }))
    }
}
