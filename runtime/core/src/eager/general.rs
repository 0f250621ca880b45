use smallvec::SmallVec;

use super::argument::{Argument, Passed};
use super::invocation::{Invocation, ResultTypes};
use super::operand::Arg;
use super::{AxisList, ShapeCall, Slots, outputs, provide};
use crate::cpu::Cpu;
use crate::cpu::general::{Call, Entry, Input};
use crate::error::error;
use crate::op::{Attribute, Handles, Kernel, OpDef, Param, TypeSpec};
use crate::tensor::layout::Dims;
use crate::view::AnyView;
use crate::{DType, Result, Tensor};

/// Calls a general op.
#[inline]
pub fn general<const N: usize, const M: usize>(
    op: &'static OpDef,
    mut arguments: [Argument<'_>; N],
    attributes: &[Attribute<'_>],
) -> Result<[Tensor; M]> {
    outputs(op, |slots| dispatch(op, &mut arguments, attributes, slots))
}

fn dispatch(
    op: &'static OpDef,
    arguments: &mut [Argument<'_>],
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    Invocation { op, arguments, axes: &AxisList::ALL, attributes }.run(&mut [], slots)
}

/// The shape of each output that is a tensor.
#[inline(always)]
fn shapes(call: &Invocation<'_, '_>, wanted: usize) -> Result<SmallVec<[Dims; 1]>> {
    let Some(shape_function) = call.op.shape else { return Ok(SmallVec::new()) };
    let shapes = shape_function(&ShapeCall { arguments: call.arguments, attributes: call.attributes })?.0;
    if shapes.len() != wanted {
        let given = shapes.len();
        return Err(error!(
            Shape,
            "the shape function must give a shape for each output: {wanted}, not {given}"
        ));
    }
    Ok(shapes)
}

#[inline]
fn output_dtype(param: &Param, key: DType, attributes: &[Attribute<'_>]) -> DType {
    match param.dtype {
        TypeSpec::Attribute(index) if let Attribute::DType(dtype) = attributes[index] => dtype,
        TypeSpec::Resource(_) => Tensor::HANDLE_DTYPE,
        spec => spec.given(key).unwrap_or(key),
    }
}

pub(super) fn result_types(call: &Invocation<'_, '_>, key: DType) -> Result<ResultTypes> {
    let outputs = call.op.signature().outputs;
    let mut shapes = shapes(call, outputs.iter().filter(|param| !param.is_resource()).count())?.into_iter();
    let mut shape =
        |param: &Param| if param.is_resource() { None } else { shapes.next() }.unwrap_or_default();
    Ok(outputs.iter().map(|param| (output_dtype(param, key, call.attributes), shape(param))).collect())
}

pub(super) fn call(
    call: &mut Invocation<'_, '_>,
    key: DType,
    kernel: &Kernel,
    slots: &mut Slots,
) -> Result<()> {
    let &Kernel::General(entry) = kernel else { unreachable!("the op is general") };
    call.settle(key)?;
    let shapes = shapes(call, slots.len())?;
    if call.op.signature().traits.stateful {
        return run_stateful(entry, call, key, &shapes, slots);
    }
    let mut operands =
        Call { inputs: SmallVec::new(), outputs: SmallVec::new(), attributes: call.attributes, axes: &[] };
    add_outputs(&mut operands, call.op, key, &shapes, slots)?;
    for argument in &mut *call.arguments {
        operands.inputs.push(input(argument)?);
    }
    entry(&Cpu::current()?, &mut operands)
}

/// Runs a kernel with its resources locked.
#[inline(never)]
fn run_stateful(
    entry: Entry,
    call: &mut Invocation<'_, '_>,
    key: DType,
    shapes: &[Dims],
    slots: &mut Slots,
) -> Result<()> {
    let handles = Handles::of(call)?;
    let mut locks = handles.lock();
    let mut operands =
        Call { inputs: SmallVec::new(), outputs: SmallVec::new(), attributes: call.attributes, axes: &[] };
    add_outputs(&mut operands, call.op, key, shapes, slots)?;
    for (argument, param) in call.arguments.iter_mut().zip(call.op.signature().inputs) {
        operands.inputs.push(if param.is_resource() { Input::Absent } else { input(argument)? });
    }
    for (index, state) in &mut locks {
        operands.inputs[*index] = Input::Resource(&mut ***state);
    }
    entry(&Cpu::current()?, &mut operands)
}

#[inline(always)]
fn add_outputs<'v>(
    operands: &mut Call<'v>,
    op: &OpDef,
    key: DType,
    shapes: &[Dims],
    slots: &'v mut Slots,
) -> Result<()> {
    for ((slot, param), shape) in slots.iter_mut().zip(op.signature().outputs).zip(shapes) {
        let mut output = provide(slot, output_dtype(param, key, operands.attributes), shape)?.output();
        if !op.overwrites {
            output.zero();
        }
        operands.outputs.push(Some(output));
    }
    Ok(())
}

#[inline(always)]
fn input<'v>(argument: &'v mut Argument<'_>) -> Result<Input<'v>> {
    #[inline(always)]
    fn view<'v>(arg: &'v mut Arg<'_>) -> Result<AnyView<'v>> {
        arg.expose(false).map(|()| arg.tensor().elements())
    }
    Ok(match &mut argument.0 {
        Passed::Absent | Passed::Refused(_) => Input::Absent,
        Passed::One(arg) => Input::One(view(arg)?),
        Passed::Many(args) => Input::Many(args.iter_mut().map(view).collect::<Result<Vec<_>>>()?.into()),
        Passed::InPlace(target) => Input::InPlace(target.output()?),
    })
}
