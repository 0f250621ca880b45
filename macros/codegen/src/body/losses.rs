//! Refuses the conversions that would change a number without the author's say.

use opsmith_types::DType;
use syn::{BinOp, UnOp};

use super::{Body, Id, Literal, Operation, Ty};
use crate::syntax::{holds, is_signed};

/// Whether the integer dtype `to` holds every value of `from`.
fn holds_all(to: DType, from: DType) -> bool {
    let is_wider = match (is_signed(from), is_signed(to)) {
        (true, false) => false,
        (false, true) => to.size() > from.size(),
        _ => to.size() >= from.size(),
    };
    // A `usize` is held as a `u64`, and has to be able to meet a length.
    from.is_integer() && is_wider || (from, to) == (DType::U64, DType::I64)
}

impl Body<'_> {
    /// Runs once the nodes have their types. `dtypes` is what the type parameter stands for.
    pub(super) fn refuse_losses(&mut self, dtypes: &[DType]) {
        for id in 0..self.nodes.len() {
            let node = &self.nodes[id];
            let possible = match &node.ty {
                Ty::Fixed(dtype) => std::slice::from_ref(dtype),
                Ty::Generic => dtypes,
                Ty::Inferred => &[],
            };
            let mut integers = possible.iter().copied().filter(|dtype| dtype.is_integer());
            let name = self.types.name(self.facts[id].ty).unwrap_or_default();
            let found = match (&node.operation, &node.operands[..]) {
                (Operation::Literal(Literal::Int(value)), _) => integers.find(|&dtype| !holds(dtype, *value)).map(|dtype| {
                    (id, format!("`{value}` is out of range for `{dtype}`; convert the other operand to a wider dtype with `as`"))
                }),
                (Operation::Cast, &[from]) if self.implicit_casts.contains(&id) => match self.nodes[from].ty {
                    Ty::Fixed(source) if let Some(dtype) = integers.find(|&dtype| !holds_all(dtype, source)) => Some((
                        id,
                        format!("this is `{source}`, which `{dtype}` may not hold; convert it with `as {name}`, or the other operand to a wider dtype"),
                    )),
                    _ if possible.iter().any(|dtype| dtype.is_float()) => self.integer_step(from).map(|step| {
                        (step, format!("this is computed in integers, but used as a float; convert an operand with `as {name}`, or the result"))
                    }),
                    _ => None,
                },
                (Operation::Cast, &[from]) if self.is_unrounded(id, from) => {
                    Some((id, format!("a body holds `{name}` as `f32`, so this would not round; use `as f32`, or make it an output")))
                }
                _ => None,
            };
            if let Some((id, message)) = found {
                self.report.at(self.nodes[id].span, message);
            }
        }
    }

    /// A step of the adapting value `root` whose integer result differs from that of floats.
    fn integer_step(&self, root: Id) -> Option<Id> {
        let reached = super::graph::reach(&self.nodes, &[root], |id| !self.facts[id].adapts);
        (0..=root).rev().filter(|&id| reached[id] && self.facts[id].adapts).find(|&id| {
            let Ty::Fixed(dtype) = self.nodes[id].ty else { return false };
            match self.nodes[id].operation {
                Operation::Binary(BinOp::Div(_)) => dtype.is_integer(),
                Operation::Binary(BinOp::Sub(_)) | Operation::Unary(UnOp::Neg(_)) => {
                    dtype.is_integer() && !is_signed(dtype)
                }
                _ => false,
            }
        })
    }

    /// Whether a cast to a half type is computed with, and not only stored.
    fn is_unrounded(&self, id: Id, from: Id) -> bool {
        let is_half = matches!(self.nodes[id].ty, Ty::Fixed(DType::F16 | DType::BF16));
        let mut users = self.nodes.iter().filter(|node| node.operands.contains(&id));
        is_half
            && self.nodes[from].ty != self.nodes[id].ty
            && users.any(|user| !matches!(user.operation, Operation::Select | Operation::Join(_)))
    }
}
