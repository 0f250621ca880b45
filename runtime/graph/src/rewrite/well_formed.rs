//! Holds a rewrite against the signatures of its ops, at compile time. The generator cannot, since
//! they may be in other crates.

use opsmith_core::Scalar;
use opsmith_core::op::{Form, Kind, Signature};

use super::pattern::{Call, Code, Term};

/// The most names in a rewrite. The generator refuses more.
const MOST_NAMES: usize = 64;

/// What a position takes.
#[derive(Clone, Copy)]
enum Sort {
    Tensor,
    Optional,
    Tensors,
    Axes,
    Number,
    DType,
    Integers,
    Floats,
    Text,
}

impl Sort {
    const fn at(signature: &Signature, position: usize) -> (Self, &'static str) {
        if position < signature.inputs.len() {
            let input = &signature.inputs[position];
            let sort = match input.form {
                Form::Optional => Self::Optional,
                Form::Variadic => Self::Tensors,
                _ => Self::Tensor,
            };
            return (sort, input.name);
        }
        let Some(index) = position.checked_sub(signature.inputs.len() + takes_axes(signature)) else {
            return (Self::Axes, "axes");
        };
        let attribute = &signature.attributes[index];
        let sort = match attribute.type_name.as_bytes() {
            b"DType" => Self::DType,
            b"&[i64]" => Self::Integers,
            b"&[f64]" => Self::Floats,
            b"&str" => Self::Text,
            _ => Self::Number,
        };
        (sort, attribute.name)
    }

    const fn phrase(self) -> &'static str {
        match self {
            Self::Tensor => "a tensor",
            Self::Optional => "an optional tensor",
            Self::Tensors => "a list of tensors",
            Self::Axes => "axes",
            Self::Number => "a number",
            Self::DType => "a dtype",
            Self::Integers => "a list of integers",
            Self::Floats => "a list of floats",
            Self::Text => "text",
        }
    }

    /// Whether a name that was bound as this can be used as `other`. Its value may still not fit.
    const fn converts_to(self, other: Self) -> bool {
        let are_single = matches!(self, Self::Tensor | Self::Optional | Self::Number)
            && matches!(other, Self::Tensor | Self::Optional | Self::Number);
        are_single || self as u8 == other as u8 || matches!((self, other), (Self::Number, Self::Axes))
    }
}

const fn takes_axes(signature: &Signature) -> usize {
    matches!(signature.kind, Kind::Reduce) as usize
}

/// What is wrong with a rewrite, a line apiece. A constant cannot use `format!`.
#[derive(Debug)]
pub struct Mistakes {
    bytes: [u8; 2048],
    len: usize,
}

impl Mistakes {
    /// All of them, or nothing.
    pub const fn text(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text.trim_ascii_start(),
            Err(_) => "",
        }
    }

    const fn add(&mut self, call: &Call, parts: &[&str]) -> &mut Self {
        self.push(&["\n", call.source, ": "]).push(parts)
    }

    const fn push(&mut self, mut parts: &[&str]) -> &mut Self {
        while let [part, rest @ ..] = parts {
            let (_, free) = self.bytes.split_at_mut(self.len);
            if let Some((room, _)) = free.split_at_mut_checked(part.len()) {
                room.copy_from_slice(part.as_bytes());
                self.len += part.len();
            }
            parts = rest;
        }
        self
    }
}

/// Finds each call that does not follow its op's signature.
pub const fn check(code: &Code) -> Mistakes {
    let mistakes = Mistakes { bytes: [0; _], len: 0 };
    let mut checker = Checker { names: code.names, sorts: [None; _], mistakes };
    if let Term::Call(call) = code.pattern {
        checker.call(call);
        checker.argument(call, "replace", Sort::Tensor, &code.replacement);
    }
    checker.mistakes
}

struct Checker {
    names: &'static [&'static str],
    /// Of each name, where it first appears.
    sorts: [Option<Sort>; MOST_NAMES],
    mistakes: Mistakes,
}

impl Checker {
    const fn call(&mut self, call: &Call) {
        let (path, mistakes) = (call.path, &mut self.mistakes);
        let Some(signature) = call.op.signature else {
            let fix = "check its spelling and its Cargo feature, or give the path of an op";
            mistakes.add(call, &["there is no op `", path, "`; ", fix]);
            return;
        };
        let count = signature.inputs.len() + takes_axes(signature) + signature.attributes.len();
        let mut position = 0;
        if call.arguments.len() != count {
            let amount = if call.arguments.len() < count { "few" } else { "many" };
            mistakes.add(call, &["`", path, "` has too ", amount, " arguments; write `", path, "("]);
            while position < count {
                mistakes.push(&[if position == 0 { "" } else { ", " }, Sort::at(signature, position).1]);
                position += 1;
            }
            mistakes.push(&[")`"]);
            return;
        }
        let gives_one = matches!(signature.outputs, [one] if !matches!(one.form, Form::InPlace));
        if !gives_one && !signature.traits.forwards {
            mistakes.add(call, &["`", path, "` does not give one result; write a `#[pass]` for it"]);
        }
        while position < count {
            let (sort, name) = Sort::at(signature, position);
            self.argument(call, name, sort, &call.arguments[position]);
            position += 1;
        }
    }

    const fn argument(&mut self, call: &Call, parameter: &str, sort: Sort, term: &Term) {
        match (sort, *term) {
            (_, Term::Name(index)) => match self.sorts[index] {
                None => self.sorts[index] = Some(sort),
                Some(bound) if bound.converts_to(sort) => {}
                Some(bound) => {
                    self.mistakes.add(call, &["`", self.names[index], "` is ", bound.phrase()]);
                    self.mistakes.push(&[
                        ", but `",
                        parameter,
                        "` takes ",
                        sort.phrase(),
                        "; use another name",
                    ]);
                }
            },
            (Sort::Tensor | Sort::Optional, Term::Call(inner)) => self.call(inner),
            (Sort::Optional, Term::Present(inner)) => self.argument(call, parameter, Sort::Tensor, inner),
            (Sort::Axes, Term::Keep(inner)) if !matches!(inner, Term::Keep(_)) => {
                self.argument(call, parameter, sort, inner);
            }
            (Sort::Tensors, Term::List(mut items)) => {
                while let [item, rest @ ..] = items {
                    self.argument(call, parameter, Sort::Tensor, item);
                    items = rest;
                }
            }
            (Sort::Axes | Sort::Integers, Term::List(items)) if are_numbers(items, false) => {}
            (Sort::Floats, Term::List(items)) if are_numbers(items, true) => {}
            (_, Term::Any)
            | (Sort::Tensor | Sort::Optional | Sort::Number, Term::Number(_))
            | (Sort::Optional, Term::Absent)
            | (Sort::Axes, Term::All | Term::Number(Scalar::Int(_)))
            | (Sort::DType, Term::DType(_))
            | (Sort::Text, Term::Text(_)) => {}
            _ => {
                self.mistakes.add(call, &["`", parameter, "` of `", call.path, "` takes ", sort.phrase()]);
                self.mistakes.push(&["; write that, or a name"]);
            }
        }
    }
}

const fn are_numbers(mut items: &[Term], may_be_floats: bool) -> bool {
    loop {
        match items {
            [Term::Number(Scalar::Int(_)), rest @ ..] => items = rest,
            [Term::Number(Scalar::Float(_)), rest @ ..] if may_be_floats => items = rest,
            _ => return items.is_empty(),
        }
    }
}
