//! Makes operands agree: in dtype, and in the shape of their tuples.

use opsmith_types::DType;
use proc_macro2::Span;

use super::types::{Class, State, Variable};
use super::{Body, Id, Node, Operation, Ty, Value};

impl Body<'_> {
    pub(super) fn cast(&mut self, id: Id, ty: Variable) -> Id {
        self.push(Operation::Cast, &[id], ty, self.nodes[id].span)
    }

    fn adapt(&mut self, id: Id, ty: Variable, span: Span) -> Id {
        let cast = self.push(Operation::Cast, &[id], ty, span);
        self.implicit_casts.push(cast);
        cast
    }

    /// Gives `id` the type `ty`, by a cast if it adapts.
    pub(super) fn coerce(&mut self, id: Id, ty: Variable, span: Span) -> Id {
        if self.facts[id].adapts && self.types.class(ty) != Class::BOOL {
            return self.adapt(id, ty, span);
        }
        let own = self.facts[id].ty;
        if !self.types.unify(own, ty) {
            let fix = match self.types.name(ty).as_deref() {
                Some("bool") => "compare it, as in `x != 0`".to_owned(),
                Some(name) => format!("convert it with `as {name}`"),
                None => "convert it with `as`".to_owned(),
            };
            let (expected, found) = (self.types.describe(ty), self.types.describe(own));
            self.report.at(span, format!("expected {expected}, found {found}; {fix}"));
        }
        id
    }

    /// Checks that `id` is in the class that the operator or method `what` is defined on.
    pub(super) fn require(&mut self, id: Id, class: Class, what: &str, span: Span) -> Id {
        let ty = self.facts[id].ty;
        if class == Class::FLOAT && self.facts[id].adapts && self.types.class(ty) != Class::FLOAT {
            let float = self.types.free(Class::FLOAT);
            return self.adapt(id, float, span);
        }
        if self.types.restrict(ty, class) {
            return id;
        }
        let target = match self.generic() {
            Some(name) if self.signature.is_float() && class.includes(Class::FLOAT) => name.to_string(),
            _ if class == Class::FLOAT => "f32".to_owned(),
            _ => "i32".to_owned(),
        };
        let (needed, found) = (class.phrase(), self.types.describe(ty));
        self.fail(span, format!("`{what}` needs {needed}, found {found}; convert it with `as {target}`"))
    }

    /// Gives all `operands` one type. Returns it, and whether a result of that type still adapts.
    pub(super) fn agree(&mut self, operands: &mut [Id], span: Span) -> (Variable, bool) {
        let (adapting, firm): (Vec<Id>, Vec<Id>) = operands.iter().partition(|&&id| self.facts[id].adapts);
        let common = self.types.free(Class::ANY);
        for &id in &firm {
            let ty = self.facts[id].ty;
            if !self.types.unify(common, ty) {
                return self.disagree(common, ty, span);
            }
        }
        let types: Vec<_> = adapting.iter().map(|&id| self.facts[id].ty).collect();
        let Some(widest) = types.into_iter().reduce(|a, b| self.wider(a, b)) else {
            return (common, false);
        };
        // Literals take the type of an attribute, except that `len * 0.5` must become a float.
        let only_literals = matches!(self.types.state(common), State::Free { class, open: false }
            if class.includes(Class::INTEGER) || self.types.class(widest) == Class::FLOAT);
        let adapts = only_literals && self.types.unify(common, widest);
        if self.types.class(common) == Class::BOOL && !self.types.unify(common, widest) {
            return self.disagree(common, widest, span);
        }
        for id in operands.iter_mut().filter(|id| adapting.contains(id)) {
            let is_open = matches!(self.types.state(self.facts[*id].ty), State::Free { .. });
            if !(adapts && is_open) {
                *id = self.adapt(*id, common, span);
            }
        }
        (common, adapts)
    }

    fn disagree(&mut self, a: Variable, b: Variable, span: Span) -> (Variable, bool) {
        let (a, b) = (self.types.describe(a), self.types.describe(b));
        self.report.at(span, format!("this mixes {a} and {b}; convert one side with `as`"));
        (self.types.open(), false)
    }

    /// The type that two adapting values are combined in.
    fn wider(&mut self, a: Variable, b: Variable) -> Variable {
        match (self.types.state(a), self.types.state(b)) {
            (State::Known(Ty::Fixed(x)), State::Known(Ty::Fixed(y))) if x != y => {
                let floats = [x, y].into_iter().filter(|dtype| dtype.is_float());
                self.types.fixed(floats.max().unwrap_or(DType::I64))
            }
            _ => {
                // A constant's type is unknown here, so rustc reports it if the two differ.
                self.types.unify(a, b);
                a
            }
        }
    }

    pub(super) fn single(&mut self, value: Value, span: Span) -> Id {
        match value {
            Value::One(id) => id,
            Value::Tuple(_) => {
                self.fail(span, "expected one value, found a tuple; take it apart with `let (a, b) = ..;`")
            }
        }
    }

    /// Takes `value` apart into `count` parts, or says how many it has.
    pub(super) fn split(&mut self, value: Value, count: usize) -> Result<Vec<Value>, usize> {
        let id = match value {
            Value::Tuple(parts) if parts.len() == count => return Ok(parts),
            Value::Tuple(parts) => return Err(parts.len()),
            Value::One(id) => id,
        };
        let Node { operation, operands, span, .. } = &mut self.nodes[id];
        let span = *span;
        match (operation, &operands[..]) {
            (Operation::Call(_, Some(known)), _) if *known != count => Err(*known),
            (Operation::Call(_, length), _) => {
                *length = Some(count);
                Ok((0..count).map(|index| Value::One(self.field(id, index, span))).collect())
            }
            (Operation::Select, &[condition, yes, no]) => {
                let yes = Value::Tuple(self.split(Value::One(yes), count)?);
                let selected = self.select(condition, yes, Value::One(no), span);
                self.split(selected, count)
            }
            (Operation::Invalid, _) => Ok(vec![Value::One(id); count]),
            _ => Err(1),
        }
    }

    pub(super) fn field(&mut self, call: Id, index: usize, span: Span) -> Id {
        let ty = self.types.open();
        self.push(Operation::Field(index), &[call], ty, span)
    }

    /// What `if` gives. A tuple is selected part by part.
    pub(super) fn select(&mut self, condition: Id, yes: Value, no: Value, span: Span) -> Value {
        let count = match (&yes, &no) {
            (Value::Tuple(parts), _) | (_, Value::Tuple(parts)) => parts.len(),
            (&Value::One(yes), &Value::One(no)) => {
                let mut branches = [yes, no];
                let (ty, adapts) = self.agree(&mut branches, span);
                let id = self.push(Operation::Select, &[condition, branches[0], branches[1]], ty, span);
                return Value::One(self.adapting(id, adapts));
            }
        };
        let (Ok(yes), Ok(no)) = (self.split(yes, count), self.split(no, count)) else {
            let message = "the branches of this `if` give different numbers of values; make them agree";
            return Value::One(self.fail(span, message));
        };
        Value::Tuple(yes.into_iter().zip(no).map(|(yes, no)| self.select(condition, yes, no, span)).collect())
    }
}
