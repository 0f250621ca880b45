//! What is passed for one input, whatever its form.

use std::{iter, slice};

use super::operand::{Arg, AsOperand, Operand, OptionalOperand, key, plain_key};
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
    #[inline(always)]
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        let (mut first, mut rest) = match &self.0 {
            Passed::Absent | Passed::Refused(_) => (None, &[][..]),
            Passed::One(arg) => (arg.as_tensor(), &[][..]),
            Passed::Many(args) => (None, &args[..]),
            Passed::InPlace(target) => (Some(target.tensor()), &[][..]),
        };
        iter::from_fn(
            #[inline(always)]
            move || first.take().or_else(|| rest.split_off_first().map(Arg::tensor)),
        )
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

    /// Whether it can be used as it is by a kernel that reads it at `home`.
    #[inline(always)]
    pub(super) fn is_at(&self, home: Home) -> bool {
        match &self.0 {
            Passed::One(arg) => arg.is_at(home),
            Passed::Refused(_) => false,
            _ => self.tensors().all(|tensor| tensor.home() == home),
        }
    }
}

/// [`key_of`], which may not notice a destination that was refused.
#[inline(always)]
pub(super) fn quick_key_of(op: &OpDef, arguments: &[Argument<'_>]) -> Result<DType> {
    match arguments.get(op.key_input) {
        Some(Argument(Passed::One(arg))) if let Some(key) = plain_key(op, arg) => Ok(key),
        _ => key_of(op, arguments),
    }
}

/// The key into the op's table.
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
