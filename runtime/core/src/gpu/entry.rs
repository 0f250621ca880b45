//! Reads the `__global__` functions of CUDA C. It is `const`, so that rustc checks one against its op.

use crate::DType;
use crate::op::{Form, Param, Signature, TypeSpec};

/// The type of a parameter of a `__global__` function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// `View<..>` or `AnyView`.
    View(TypeSpec),
    /// `Output<..>` or `AnyOutput`.
    Output(TypeSpec),
    /// `T`, `f32`, `bool` and so on.
    Number(TypeSpec),
    /// `DType`.
    DType,
    /// `Ints`.
    Ints,
    /// `Floats`.
    Floats,
    /// `Fault`.
    Fault,
    /// Nothing can be passed for it.
    Unknown,
}

/// A `__global__` function, whose parameters are yet to be read.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// Its name.
    pub name: &'a str,
    rest: Tokens<'a>,
}

impl<'a> Entry<'a> {
    /// The first function of `source`.
    pub const fn first(source: &'a str) -> Option<Self> {
        Self { name: "", rest: Tokens(source) }.following()
    }

    /// The function after this one.
    pub const fn following(mut self) -> Option<Self> {
        while !is(self.rest.next(), "__global__") {
            if self.rest.0.is_empty() {
                return None;
            }
        }
        // The name is the word before the first bracket that is not that of `__launch_bounds__`.
        let mut name = "";
        while !self.rest.0.is_empty() {
            let token = self.rest.next();
            if is(token, "(") && !is(name, "__launch_bounds__") {
                return Some(Self { name, rest: self.rest });
            }
            name = token;
        }
        None
    }

    /// Takes the next parameter, with its name.
    pub const fn parameter(&mut self) -> Option<(Parameter, &'a str)> {
        let (mut words, mut count) = ([""; 5], 0);
        loop {
            let before = self.rest;
            let token = self.rest.next();
            if token.is_empty() || is(token, ")") {
                self.rest = before;
                break;
            } else if is(token, ",") {
                break;
            } else if !is(token, "const") && !is(token, "__grid_constant__") {
                words[if count < words.len() { count } else { words.len() - 1 }] = token;
                count += 1;
            }
        }
        let [kind, second, element, fourth, last] = words;
        Some(match count {
            0 => return None,
            1 if is(kind, "void") => return None,
            1 | 2 => (plain(kind), second),
            4 | 5 if is(second, "<") && is(fourth, ">") => match element_type(element) {
                Some(dtype) if is(kind, "View") => (Parameter::View(dtype), last),
                Some(dtype) if is(kind, "Output") => (Parameter::Output(dtype), last),
                _ => (Parameter::Unknown, last),
            },
            _ => (Parameter::Unknown, words[if count < words.len() { count } else { words.len() } - 1]),
        })
    }
}

const NAMED: [(&str, Parameter); 6] = [
    ("AnyView", Parameter::View(TypeSpec::Any)),
    ("AnyOutput", Parameter::Output(TypeSpec::Any)),
    ("DType", Parameter::DType),
    ("Ints", Parameter::Ints),
    ("Floats", Parameter::Floats),
    ("Fault", Parameter::Fault),
];

const fn plain(name: &str) -> Parameter {
    let mut index = 0;
    while index < NAMED.len() {
        if is(name, NAMED[index].0) {
            return NAMED[index].1;
        }
        index += 1;
    }
    if let Some(dtype) = element_type(name) { Parameter::Number(dtype) } else { Parameter::Unknown }
}

const fn element_type(name: &str) -> Option<TypeSpec> {
    const ALIASES: [(&str, DType); 5] = [
        ("usize", DType::U64),
        ("isize", DType::I64),
        ("int", DType::I32),
        ("float", DType::F32),
        ("double", DType::F64),
    ];
    let mut index = 0;
    while index < DType::ELEMENTS.len() {
        if is(name, DType::ELEMENTS[index].name()) {
            return Some(TypeSpec::Fixed(DType::ELEMENTS[index]));
        } else if index < ALIASES.len() && is(name, ALIASES[index].0) {
            return Some(TypeSpec::Fixed(ALIASES[index].1));
        }
        index += 1;
    }
    if is(name, "T") { Some(TypeSpec::Generic) } else { None }
}

impl Parameter {
    /// Its type in CUDA C, in pieces.
    pub const fn spelling(self) -> [&'static str; 3] {
        const fn element(dtype: TypeSpec) -> &'static str {
            if let TypeSpec::Fixed(dtype) = dtype { dtype.name() } else { "T" }
        }
        match self {
            Self::View(dtype @ (TypeSpec::Generic | TypeSpec::Fixed(_))) => ["View<", element(dtype), ">"],
            Self::Output(dtype @ (TypeSpec::Generic | TypeSpec::Fixed(_))) => {
                ["Output<", element(dtype), ">"]
            }
            Self::Number(dtype) => ["", element(dtype), ""],
            Self::View(_) => ["AnyView", "", ""],
            Self::Output(_) => ["AnyOutput", "", ""],
            Self::DType => ["DType", "", ""],
            Self::Ints => ["Ints", "", ""],
            Self::Floats => ["Floats", "", ""],
            Self::Fault => ["Fault", "", ""],
            Self::Unknown => ["?", "", ""],
        }
    }
}

/// What a function with no launch function takes at `index`: the inputs, the attributes, then the outputs.
const fn expected(signature: &Signature, index: usize) -> Option<(Parameter, &'static str)> {
    let Signature { inputs, attributes, outputs, .. } = *signature;
    if index < inputs.len() {
        let Param { name, dtype, form } = inputs[index];
        let on_host = signature.traits.host_inputs >> index & 1 == 1;
        return Some(match form {
            _ if on_host || inputs[index].is_resource() => (Parameter::Unknown, name),
            Form::Variadic => (Parameter::Unknown, name),
            Form::InPlace => (Parameter::Output(dtype), name),
            _ => (Parameter::View(dtype), name),
        });
    }
    let index = index - inputs.len();
    if index < attributes.len() {
        let (name, type_name) = (attributes[index].name, attributes[index].type_name);
        let list = if is(type_name, "&[i64]") { "Ints" } else { "Floats" };
        let is_list = is(type_name, "&[i64]") || is(type_name, "&[f64]");
        return Some((plain(if is_list { list } else { type_name }), name));
    }
    let index = index - attributes.len();
    if index < outputs.len() {
        Some((Parameter::Output(outputs[index].dtype), outputs[index].name))
    } else {
        None
    }
}

/// What is wrong, unless `source` has one `__global__` function, which takes the op's own arguments.
pub const fn check_entry(source: &str, signature: &Signature) -> Option<Message> {
    let mut message = Message { bytes: [b' '; 1024], len: 0 };
    message.push(&[
        "the CUDA C of `",
        signature.name,
        "` must have one `__global__` function, which takes (",
    ]);
    let mut entry = Entry::first(source);
    let mut matches = if let Some(entry) = entry { entry.following().is_none() } else { false };
    let mut index = 0;
    while let Some((wanted, name)) = expected(signature, index) {
        if let Parameter::Unknown = wanted {
            message.len = 0;
            message.push(&["`", name, "` of `", signature.name, "` cannot be passed to CUDA C as it is; "]);
            message.push(&["write a launch function, which can turn it into what the kernel takes"]);
            return Some(message);
        }
        let [start, element, end] = wanted.spelling();
        message.push(&[if index == 0 { "" } else { ", " }, start, element, end, " ", name]);
        let found = if let Some(entry) = &mut entry { entry.parameter() } else { None };
        let found = if let Some((found, _)) = found { found.spelling() } else { [""; 3] };
        matches &= is(found[0], start) && is(found[1], element);
        index += 1;
    }
    if let Some(entry) = &mut entry {
        matches &= entry.parameter().is_none();
    }
    message.push(&["); for any others, write a launch function"]);
    if matches { None } else { Some(message) }
}

/// Text that is put together at compile time. What does not fit is left out.
#[derive(Debug)]
pub struct Message {
    bytes: [u8; 1024],
    len: usize,
}

impl Message {
    const fn push(&mut self, mut pieces: &[&str]) {
        while let [piece, rest @ ..] = pieces {
            if let Some((room, _)) = self.bytes.split_at_mut(self.len).1.split_at_mut_checked(piece.len()) {
                room.copy_from_slice(piece.as_bytes());
                self.len += piece.len();
            }
            pieces = rest;
        }
    }

    /// The text, which is of whole pieces.
    pub const fn text(&self) -> &str {
        if let Ok(text) = str::from_utf8(self.bytes.split_at(self.len).0) { text } else { "" }
    }
}

/// What is left of the source. Comments are skipped, and a word or a string is one token.
#[derive(Clone, Copy, Debug)]
struct Tokens<'a>(&'a str);

impl<'a> Tokens<'a> {
    /// The next token, which is empty at the end.
    const fn next(&mut self) -> &'a str {
        loop {
            self.0 = self.0.trim_ascii_start();
            let bytes = self.0.as_bytes();
            let (len, is_comment) = match bytes {
                [] => return "",
                [b'/', b'/', ..] => (past(bytes, 2, b"\n"), true),
                [b'/', b'*', ..] => (past(bytes, 2, b"*/"), true),
                [b'"', ..] => (past(bytes, 1, b"\""), false),
                [b'\'', _, b'\'', ..] => (3, false),
                _ => {
                    let mut len = 0;
                    while len < bytes.len()
                        && matches!(bytes[len], b'0'..=b'9' | b'A'..=b'Z' | b'_' | b'a'..=b'z' | 128..)
                    {
                        len += 1;
                    }
                    (if len == 0 { 1 } else { len }, false)
                }
            };
            let token;
            (token, self.0) = self.0.split_at(len);
            if !is_comment {
                return token;
            }
        }
    }
}

/// The position after the first `end` from `at` on, or the length. In a string, a backslash escapes.
const fn past(bytes: &[u8], mut at: usize, end: &[u8]) -> usize {
    while at + end.len() <= bytes.len() {
        if bytes[at] == end[0] && bytes[at + end.len() - 1] == end[end.len() - 1] {
            return at + end.len();
        }
        at += if bytes[at] == b'\\' && end[0] == b'"' { 2 } else { 1 };
    }
    bytes.len()
}

const fn is(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b) {
        if *x != *y {
            return false;
        }
        (a, b) = (a_rest, b_rest);
    }
    a.is_empty() && b.is_empty()
}
