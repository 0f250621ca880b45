//! What is passed for one input, whatever its form.

use std::slice;

use super::operand::{Arg, AsOperand, Operand, OptionalOperand, key};
use crate::device::Home;
use crate::op::OpDef;
use crate::tensor::Target;
use crate::{DType, Destination, Result, Tensor};

/// What is passed for one input of an op.
#[derive(Debug)]
pub struct Argument<'a>(pub(crate) Passed<'a>);

#[derive(Debug)]
pub(crate) enum Passed<'a> {
    Absent,
    One(Arg<'a>),
    Many(Vec<Arg<'a>>),
    InPlace(Target<'a>),
    /// A destination that cannot be updated.
    Refused(crate::Error),
}

impl<'a> Argument<'a> {
    /// One tensor, or a resource.
    #[inline]
    pub fn one(operand: impl Operand + 'a) -> Self {
        Self(Passed::One(operand.into_arg()))
    }

    /// One tensor or none.
    #[inline]
    pub fn optional(operand: impl OptionalOperand + 'a) -> Self {
        Self(operand.into_optional().map_or(Passed::Absent, Passed::One))
    }

    /// Any number of tensors.
    pub fn many(operands: &'a [impl AsOperand]) -> Self {
        Self(Passed::Many(operands.iter().map(AsOperand::as_arg).collect()))
    }

    /// A tensor to update.
    pub fn in_place(destination: impl Destination + 'a) -> Self {
        Self(destination.into_target().map_or_else(Passed::Refused, Passed::InPlace))
    }

    /// Its tensors. A scalar is none until it is settled.
    #[inline]
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        let (updated, args) = match &self.0 {
            Passed::Absent | Passed::Refused(_) => (None, &[][..]),
            Passed::One(arg) => (None, slice::from_ref(arg)),
            Passed::Many(args) => (None, &args[..]),
            Passed::InPlace(target) => (Some(target.tensor()), &[][..]),
        };
        updated.into_iter().chain(args.iter().filter_map(Arg::as_tensor))
    }

    /// What is passed to be read.
    #[inline]
    pub(crate) fn args_mut(&mut self) -> &mut [Arg<'a>] {
        match &mut self.0 {
            Passed::One(arg) => slice::from_mut(arg),
            Passed::Many(args) => args,
            _ => &mut [],
        }
    }

    #[inline]
    pub(super) fn is_on_host(&self) -> bool {
        match &self.0 {
            Passed::One(arg) => arg.is_on_host(),
            _ => self.tensors().all(|tensor| tensor.home() == Home::HOST),
        }
    }
}

/// The key into the op's table.
#[inline]
pub(crate) fn key_of(op: &OpDef, arguments: &[Argument<'_>]) -> Result<DType> {
    for argument in arguments {
        if let Passed::Refused(error) = &argument.0 {
            return Err(error.clone());
        }
    }
    let dtypes =
        op.signature().inputs.iter().zip(arguments).filter_map(|(param, argument)| match &argument.0 {
            Passed::One(arg) => Some((param, arg.dtype())),
            _ => Some((param, (argument.tensors().next()?.dtype(), true))),
        });
    key(op, dtypes)
}
