use std::slice;

use smallvec::SmallVec;

use super::operand::{Arg, AsOperand, Operand, OptionalOperand, check_dtype, key};
use super::{ShapeCall, Slots, outputs, provide};
use crate::cpu::Cpu;
use crate::cpu::general::{Call, Input};
use crate::error::error;
use crate::op::{Attribute, Kernel, OpDef, TypeSpec};
use crate::tensor::Target;
use crate::{Destination, Result, Tensor};

/// What is passed for one input of an op.
#[derive(Debug)]
pub struct Argument<'a>(pub(super) Passed<'a>);

#[derive(Debug)]
pub(super) enum Passed<'a> {
    Absent,
    One(Arg<'a>),
    Many(Vec<Arg<'a>>),
    InPlace(Result<Target<'a>>),
}

impl<'a> Argument<'a> {
    /// One tensor.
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
        Self(Passed::InPlace(destination.into_target()))
    }

    #[inline]
    pub(super) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        let (updated, args) = match &self.0 {
            Passed::Absent => (None, &[][..]),
            Passed::One(arg) => (None, slice::from_ref(arg)),
            Passed::Many(args) => (None, &args[..]),
            Passed::InPlace(target) => (target.as_ref().ok().map(|target| &target.0), &[][..]),
        };
        updated.into_iter().chain(args.iter().filter_map(Arg::as_tensor))
    }

    fn input(&mut self) -> Result<Input<'_>> {
        fn view<'v>(arg: &'v mut Arg<'_>) -> Result<crate::view::AnyView<'v>> {
            arg.expose(false).map(|()| arg.tensor().view())
        }
        Ok(match &mut self.0 {
            Passed::Absent => Input::Absent,
            Passed::One(arg) => Input::One(view(arg)?),
            Passed::Many(args) => Input::Many(args.iter_mut().map(view).collect::<Result<_>>()?),
            Passed::InPlace(target) => {
                Input::InPlace(target.as_mut().map_err(|error| error.clone())?.0.output())
            }
        })
    }
}

/// Calls a general op.
#[inline]
pub fn general<const N: usize, const M: usize>(
    op: &'static OpDef,
    mut arguments: [Argument<'_>; N],
    attributes: &[Attribute<'_>],
) -> Result<[Tensor; M]> {
    outputs(op, |slots| call(op, &mut arguments, attributes, slots))
}

pub(super) fn call(
    op: &OpDef,
    arguments: &mut [Argument<'_>],
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let signature = op.signature();
    for argument in &*arguments {
        if let Passed::InPlace(Err(error)) = &argument.0 {
            return Err(error.clone());
        }
    }
    let dtypes = signature.inputs.iter().zip(&*arguments).filter_map(|(param, argument)| match &argument.0 {
        Passed::One(arg) => Some((param, arg.dtype())),
        _ => Some((param, (argument.tensors().next()?.dtype(), true))),
    });
    let key = key(op, dtypes)?;
    for (param, argument) in signature.inputs.iter().zip(&mut *arguments) {
        match &mut argument.0 {
            Passed::One(arg) => arg.settle(op, param, key, &[])?,
            _ => argument.tensors().try_for_each(|tensor| check_dtype(op, param, key, tensor))?,
        }
    }
    let (&Kernel::General(entry), Some(shape_function)) = (op.kernel(key)?, op.shape) else {
        unreachable!("the op is general")
    };

    let shapes = shape_function(&ShapeCall { arguments, attributes })?.0;
    if shapes.len() != slots.len() {
        let (given, wanted) = (shapes.len(), slots.len());
        return Err(error!(
            Shape,
            "the shape function must give a shape for each output: {wanted}, not {given}"
        ));
    }
    let mut outputs = SmallVec::new();
    for ((slot, param), shape) in slots.iter_mut().zip(signature.outputs).zip(&shapes) {
        let dtype = match param.dtype {
            TypeSpec::Attribute(index) if let Attribute::DType(dtype) = attributes[index] => dtype,
            spec => spec.given(key).unwrap_or(key),
        };
        let mut output = provide(slot, dtype, shape)?.output();
        if !op.overwrites {
            output.zero();
        }
        outputs.push(Some(output));
    }
    let mut call = Call { inputs: SmallVec::new(), outputs, attributes, axes: &[] };
    for argument in arguments {
        call.inputs.push(argument.input()?);
    }
    entry(&Cpu::current()?, &mut call)
}
