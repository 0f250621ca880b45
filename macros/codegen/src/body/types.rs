//! Type variables and their unification.

use opsmith_types::DType;

use super::Ty;
use crate::model::{Bound, Signature, TypeSpec};

/// A set of kinds of dtype.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Class(u8);

impl Class {
    pub const BOOL: Self = Self(0b001);
    pub const INTEGER: Self = Self(0b010);
    pub const FLOAT: Self = Self(0b100);
    pub const BITS: Self = Self(0b011);
    pub const NUMBER: Self = Self(0b110);
    pub const ANY: Self = Self(0b111);

    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn phrase(self) -> &'static str {
        match self {
            Self::BOOL => "a `bool`",
            Self::INTEGER => "an integer",
            Self::FLOAT => "a float",
            Self::BITS => "an integer or a `bool`",
            Self::NUMBER => "a number",
            _ => "a value",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Variable(usize);

#[derive(Clone, Copy)]
pub(super) enum State {
    Known(Ty),
    /// `open` means that rustc will decide it. Otherwise it comes from literals, and has a default.
    Free {
        class: Class,
        open: bool,
    },
}

enum Slot {
    Root(State),
    Same(Variable),
}

pub(super) struct Types<'a> {
    signature: &'a Signature,
    slots: Vec<Slot>,
}

impl<'a> Types<'a> {
    pub fn new(signature: &'a Signature) -> Self {
        Self { signature, slots: Vec::new() }
    }

    fn add(&mut self, state: State) -> Variable {
        self.slots.push(Slot::Root(state));
        Variable(self.slots.len() - 1)
    }

    pub fn known(&mut self, ty: Ty) -> Variable {
        self.add(State::Known(ty))
    }

    pub fn fixed(&mut self, dtype: DType) -> Variable {
        self.known(Ty::Fixed(dtype))
    }

    pub fn free(&mut self, class: Class) -> Variable {
        self.add(State::Free { class, open: false })
    }

    pub fn open(&mut self) -> Variable {
        self.add(State::Free { class: Class::ANY, open: true })
    }

    fn root(&self, mut variable: Variable) -> (Variable, State) {
        loop {
            match self.slots[variable.0] {
                Slot::Root(state) => return (variable, state),
                Slot::Same(next) => variable = next,
            }
        }
    }

    pub fn state(&self, variable: Variable) -> State {
        self.root(variable).1
    }

    /// The kinds of dtype that `variable` may turn out to be.
    pub fn class(&self, variable: Variable) -> Class {
        match self.state(variable) {
            State::Free { class, .. } => class,
            State::Known(ty) => self.class_of(ty),
        }
    }

    fn class_of(&self, ty: Ty) -> Class {
        let bound = match ty {
            Ty::Fixed(DType::Bool) => return Class::BOOL,
            Ty::Fixed(dtype) => Some(Bound::tightest(&[dtype])),
            _ => self.signature.generic.as_ref().map(|generic| generic.bound),
        };
        match bound {
            Some(Bound::Float) => Class::FLOAT,
            Some(Bound::Integer) => Class::INTEGER,
            Some(Bound::Number) => Class::NUMBER,
            _ => Class::ANY,
        }
    }

    /// Makes two variables one. If they cannot be, returns false and changes nothing.
    pub fn unify(&mut self, a: Variable, b: Variable) -> bool {
        let ((a, first), (b, second)) = (self.root(a), self.root(b));
        let merged = match (first, second) {
            (State::Known(x), State::Known(y)) => (x == y).then_some(first),
            (State::Known(ty), State::Free { class, .. }) | (State::Free { class, .. }, State::Known(ty)) => {
                class.includes(self.class_of(ty)).then_some(State::Known(ty))
            }
            (State::Free { class: x, open: p }, State::Free { class: y, open: q }) => {
                (x.0 & y.0 != 0).then_some(State::Free { class: Class(x.0 & y.0), open: p || q })
            }
        };
        let Some(merged) = merged else { return false };
        self.slots[b.0] = Slot::Same(a);
        self.slots[a.0] = Slot::Root(merged);
        true
    }

    pub fn restrict(&mut self, variable: Variable, class: Class) -> bool {
        let other = self.free(class);
        self.unify(variable, other)
    }

    /// Leaves `variable` to rustc, unless the body decides it.
    pub fn release(&mut self, variable: Variable) {
        let other = self.open();
        self.unify(variable, other);
    }

    pub fn resolve(&self, variable: Variable) -> Ty {
        match self.state(variable) {
            State::Known(ty) => ty,
            State::Free { open: true, .. } => Ty::Inferred,
            State::Free { class, .. } if class.includes(Class::INTEGER) => Ty::Fixed(DType::I64),
            State::Free { class: Class::BOOL, .. } => Ty::Fixed(DType::Bool),
            State::Free { .. } => self.default_float(),
        }
    }

    fn default_float(&self) -> Ty {
        let inputs = self.signature.inputs().map(|(_, port)| port);
        let mut ports = inputs.chain(&self.signature.outputs);
        if self.signature.is_float() {
            Ty::Generic
        } else if ports.any(|port| port.dtype == TypeSpec::Fixed(DType::F64)) {
            Ty::Fixed(DType::F64)
        } else {
            Ty::Fixed(DType::F32)
        }
    }

    /// The name of the type, if it is known.
    pub fn name(&self, variable: Variable) -> Option<String> {
        match self.state(variable) {
            State::Known(Ty::Fixed(dtype)) => Some(dtype.to_string()),
            State::Known(_) => self.signature.generic.as_ref().map(|generic| generic.name.to_string()),
            State::Free { .. } => None,
        }
    }

    /// The type as a message says it: "`u8`", "`T: Number`" or "a float".
    pub fn describe(&self, variable: Variable) -> String {
        match (self.state(variable), &self.signature.generic) {
            (State::Known(Ty::Fixed(dtype)), _) => format!("`{dtype}`"),
            (State::Known(_), Some(generic)) => format!("`{}: {}`", generic.name, generic.bound.name()),
            _ => self.class(variable).phrase().to_owned(),
        }
    }
}
