use std::borrow::Borrow;

use smallvec::SmallVec;

use super::operand::{Arg, Operand, check_dtype, key};
use super::{ShapeCall, Slots, outputs};
use crate::cpu::Cpu;
use crate::cpu::general::{Call, Input};
use crate::error::error;
use crate::op::{Attribute, Kernel, OpDef, TypeSpec};
use crate::{Result, Tensor};

/// A tensor argument of a general op.
#[derive(Debug)]
pub struct Argument<'a>(Passed<'a>);

#[derive(Debug)]
enum Passed<'a> {
    Absent,
    One(Arg<'a>),
    Many(Vec<&'a Tensor>),
    InPlace(&'a mut Tensor),
}

impl<'a> Argument<'a> {
    /// One tensor.
    #[inline]
    pub fn one(operand: impl Operand + 'a) -> Self {
        Self(Passed::One(operand.into_arg()))
    }

    /// One tensor or none.
    #[inline]
    pub fn optional(tensor: Option<&'a Tensor>) -> Self {
        tensor.map_or(Self(Passed::Absent), Self::one)
    }

    /// Any number of tensors.
    pub fn many(tensors: &'a [impl Borrow<Tensor>]) -> Self {
        Self(Passed::Many(tensors.iter().map(Borrow::borrow).collect()))
    }

    /// A tensor to update.
    pub fn in_place(tensor: &'a mut Tensor) -> Self {
        Self(Passed::InPlace(tensor))
    }

    #[inline]
    pub(super) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        let (one, many) = match &self.0 {
            Passed::Absent => (None, &[][..]),
            Passed::One(arg) => (arg.as_tensor(), &[][..]),
            Passed::Many(tensors) => (None, &tensors[..]),
            Passed::InPlace(tensor) => (Some(&**tensor), &[][..]),
        };
        one.into_iter().chain(many.iter().copied())
    }

    fn input(&mut self) -> Result<Input<'_>> {
        Ok(match &mut self.0 {
            Passed::Absent => Input::Absent,
            Passed::One(arg) => Input::One(arg.tensor().view()),
            Passed::Many(tensors) => Input::Many(tensors.iter().map(|tensor| tensor.view()).collect()),
            Passed::InPlace(tensor) => {
                tensor.make_writable()?;
                Input::InPlace(tensor.output())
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

fn call(
    op: &OpDef,
    arguments: &mut [Argument<'_>],
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let signature = op.signature();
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
        let mut output = slot.insert(Tensor::unfilled(dtype, shape)?).output();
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
