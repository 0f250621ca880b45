//! The methods of values and of rows.

use opsmith_types::DType;
use quote::format_ident;
use syn::spanned::Spanned;
use syn::{ExprMethodCall, Ident};

use super::types::Class;
use super::{Body, Id, Operation, Value};
use crate::model::Kind;
use crate::report::{closest, counted, list, unknown};

/// No row is stored, so each join of a joined row makes the kernel up to eight times as large.
/// With three, rustc takes minutes.
const MAX_JOINS: usize = 2;

/// A method of `Value`.
struct Method {
    names: &'static [&'static str],
    class: Class,
    arguments: usize,
    is_costly: bool,
}

const fn cheap(names: &'static [&'static str], class: Class, arguments: usize) -> Method {
    Method { names, class, arguments, is_costly: false }
}

const fn costly(names: &'static [&'static str], class: Class, arguments: usize) -> Method {
    Method { names, class, arguments, is_costly: true }
}

const METHODS: [Method; 10] = [
    cheap(&["abs", "signum"], Class::NUMBER, 0),
    cheap(&["maximum", "minimum"], Class::NUMBER, 1),
    cheap(&["clamp"], Class::NUMBER, 2),
    costly(&["pow"], Class::NUMBER, 1),
    cheap(&["sqrt", "recip", "floor", "ceil", "round", "round_ties_even", "trunc"], Class::FLOAT, 0),
    costly(&["exp", "exp_m1", "ln", "ln_1p", "tanh", "erf", "sin", "cos"], Class::FLOAT, 0),
    costly(&["powf", "powi"], Class::FLOAT, 1),
    cheap(&["mul_add"], Class::FLOAT, 2),
    cheap(&["copysign"], Class::FLOAT, 1),
    cheap(&["is_nan", "is_infinite", "is_finite"], Class::FLOAT, 0),
];

const ROW_METHODS: [&str; 8] = ["sum", "mean", "max", "min", "len", "position", "halves", "pairs"];

/// What other libraries call a method, where that is too far from its name for a spelling match.
const OTHER_NAMES: [(&str, &str); 9] = [
    ("tan", "sin() / cos()"),
    ("log", "ln"),
    ("log1p", "ln_1p"),
    ("sign", "signum"),
    ("clip", "clamp"),
    ("fma", "mul_add"),
    ("reciprocal", "recip"),
    ("rsqrt", "sqrt().recip()"),
    ("square", "powi(2)"),
];

fn find(name: &str) -> Option<&'static Method> {
    METHODS.iter().find(|method| method.names.contains(&name))
}

pub(super) fn is_costly(name: &str) -> bool {
    find(name).is_some_and(|method| method.is_costly)
}

impl Body<'_> {
    pub(super) fn method(&mut self, call: &ExprMethodCall) -> Value {
        let (name, span) = (call.method.to_string(), call.method.span());
        let receiver = self.operand(&call.receiver);
        let is_row_method = ROW_METHODS.contains(&name.as_str());
        let method = find(&name);
        let expected = method.map_or(0, |method| method.arguments);
        let message = if method.is_none() && !is_row_method {
            self.unknown_method(&name)
        } else if (name == "max" || name == "min") && call.args.len() == 1 {
            format!("`{name}()` reduces a row; for the {name}imum of two values, use `{name}imum`")
        } else if call.args.len() != expected {
            format!("`{name}` takes {}, not {}", counted(expected, "argument"), call.args.len())
        } else if call.turbofish.is_some() {
            format!("`{name}` takes no type arguments; convert with `as`")
        } else if let Some(method) = method {
            return Value::One(self.value_method(method, call, receiver));
        } else {
            return self.row_method(&call.method, receiver);
        };
        Value::One(self.fail(span, message))
    }

    fn unknown_method(&self, name: &str) -> String {
        let mut names: Vec<_> = METHODS.iter().flat_map(|method| method.names).copied().collect();
        if self.signature.kind == Kind::Rowwise {
            names.extend(ROW_METHODS);
        }
        let other = OTHER_NAMES.iter().find(|(other, _)| *other == name).map(|&(_, ours)| ours);
        match other.or_else(|| closest(name, &names)) {
            Some(ours) => format!("unknown method `{name}`; did you mean `{ours}`?"),
            None => format!(
                "unknown method `{name}`; call an op or a helper as `{name}(x)`, or use {}",
                list(&names, "or")
            ),
        }
    }

    fn value_method(&mut self, method: &Method, call: &ExprMethodCall, receiver: Id) -> Id {
        let (name, span) = (call.method.to_string(), call.method.span());
        let mut operands = vec![self.require(receiver, method.class, &name, span)];
        operands.extend(call.args.iter().map(|argument| self.operand(argument)));
        let (ty, adapts) = if name == "powi" {
            let exponent = self.types.fixed(DType::I32);
            operands[1] = self.coerce(operands[1], exponent, call.args.span());
            (self.facts[operands[0]].ty, self.facts[operands[0]].adapts)
        } else {
            self.agree(&mut operands, span)
        };
        // An adapting receiver takes the type of the arguments, which must have the method too.
        operands[0] = self.require(operands[0], method.class, &name, span);
        let (ty, adapts) =
            if name.starts_with("is_") { (self.types.fixed(DType::Bool), false) } else { (ty, adapts) };
        let id = self.push(Operation::Method(call.method.clone()), &operands, ty, span);
        self.adapting(id, adapts)
    }

    /// Reports it unless `id` is a row.
    fn is_row(&mut self, id: Id, name: &Ident) -> bool {
        if self.signature.kind != Kind::Rowwise {
            let message = format!(
                "`{name}` works on a row, and {} has none; use a rowwise op",
                self.signature.kind.phrase()
            );
            self.report.at(name.span(), message);
        } else if !self.nodes[id].is_row && !self.is_tainted(id) {
            self.report.at(
                name.span(),
                format!("`{name}` works on a row, but this is one value per row; give it a row"),
            );
        }
        self.nodes[id].is_row
    }

    fn row_method(&mut self, method: &Ident, row: Id) -> Value {
        if !self.is_row(row, method) {
            return Value::One(self.invalid());
        }
        let (name, span) = (method.to_string(), method.span());
        match name.as_str() {
            "len" | "position" => {
                let operation = if name == "len" { Operation::Len } else { Operation::Position };
                let ty = self.types.fixed(DType::I64);
                let id = self.push(operation, &[row], ty, span);
                Value::One(self.adapting(id, true))
            }
            "halves" | "pairs" => {
                let facts = self.facts[row];
                let split = self.push(Operation::Split(method.clone()), &[row], facts.ty, span);
                let parts = (0..2).map(|index| {
                    let id = self.push(Operation::Field(index), &[split], facts.ty, span);
                    Value::One(self.adapting(id, facts.adapts))
                });
                Value::Tuple(parts.collect())
            }
            _ => {
                let class =
                    if name == "mean" && self.facts[row].adapts { Class::FLOAT } else { Class::NUMBER };
                let row = self.require(row, class, &name, span);
                let facts = self.facts[row];
                let id = self.push(Operation::Fold(method.clone()), &[row], facts.ty, span);
                Value::One(self.adapting(id, facts.adapts))
            }
        }
    }

    /// `Row::from_halves(a, b)` or `Row::from_pairs(a, b)`.
    pub(super) fn join(&mut self, function: &Ident, rows: &mut [Id]) -> Id {
        let (name, span) = (function.to_string(), function.span());
        let known = ["from_halves", "from_pairs"];
        if !known.contains(&name.as_str()) {
            return self.fail(span, unknown("function", &name, &known));
        }
        if rows.len() != 2 {
            return self.fail(span, format!("`{name}` takes 2 arguments, not {}", rows.len()));
        }
        if !rows.iter().all(|&row| self.is_row(row, function)) {
            return self.invalid();
        }
        if rows.iter().any(|&row| self.facts[row].joins >= MAX_JOINS) {
            let fix = "move the later ones to another op";
            return self.fail(span, format!("a row can be joined at most {MAX_JOINS} times over; {fix}"));
        }
        let (ty, adapts) = self.agree(rows, span);
        let method = format_ident!("{}", name.replace("from", "join"), span = span);
        let id = self.push(Operation::Join(method), rows, ty, span);
        self.adapting(id, adapts)
    }
}
