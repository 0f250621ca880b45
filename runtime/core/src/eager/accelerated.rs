//! A call on a real GPU: the checks and the outputs of any other, and then one job for the backend.
#![expect(unsafe_code)]

use smallvec::SmallVec;

use super::argument::{Argument, Passed};
use super::invocation::Invocation;
use super::operand::{Arg, Held};
use super::{Slots, fitted};
use crate::accelerator::{self, Accelerated, Operands, Recipe};
use crate::device::{DeviceBackend, Home};
use crate::gpu::GpuView;
use crate::op::Kind;
use crate::tensor::layout::broadcast_shapes;
use crate::{DType, Device, Element, Result, Tensor, with_element};

/// The op has a kernel there, and the inputs have been brought to where it declares them.
pub(crate) fn run(
    device: Device,
    call: &mut Invocation<'_, '_>,
    key: DType,
    slots: &mut Slots,
) -> Result<()> {
    let (op, signature) = (call.op, call.op.signature());
    let kernel = op.accelerated(key)?.expect("an op with only a Rust kernel runs through the host");
    call.settle(key)?;
    let types = call.result_types(key)?;
    let recipe = {
        let inputs: SmallVec<[_; 4]> = call.arguments.iter().flat_map(Argument::tensors).collect();
        Recipe::new(op, &inputs, call.arguments.iter().map(|argument| argument.tensors().count()), call.axes)?
    };
    let updated = prepare_inputs(device, call)?;

    // The output that takes over an input's memory stays in its argument until the job is queued.
    let is_reusable = |arg: &Arg<'_>| arg.is_at(device.home()) && arg.is_reusable(types[0].0, &types[0].1);
    let may_reuse = recipe.writes_in_step() && matches!(slots, [None]) && signature.traits.host_outputs == 0;
    let reused = call
        .arguments
        .iter()
        .position(|argument| may_reuse && matches!(&argument.0, Passed::One(arg) if is_reusable(arg)));
    let mut outputs = SmallVec::<[Tensor; 2]>::new();
    for (index, (slot, (dtype, shape))) in
        slots.iter_mut().zip(&types).enumerate().filter(|_| reused.is_none())
    {
        let given = slot.take().map(|buffer| fitted(buffer, *dtype, shape)).transpose()?;
        assert!(given.is_none() || signature.traits.output_device(index, device) == device);
        outputs.push(given.map_or_else(|| Tensor::unfilled_on(device, *dtype, shape), Ok)?);
    }

    let mut operands = Operands::default();
    for (index, argument) in call.arguments.iter().enumerate() {
        for tensor in argument.tensors() {
            match tensor.home() {
                home if home == device.home() => operands.views.push(tensor.on_gpu()),
                Home::HOST if signature.kind != Kind::General => operands.views.push(number(tensor)?),
                Home::HOST if signature.traits.is_host_input(index) => {
                    operands.on_host.push(tensor.elements())
                }
                _ => unreachable!("the placer has brought each input to its device"),
            }
        }
    }
    let reused_view = reused.map(|input| operands.views[input].clone());
    operands.views.extend(reused_view);
    operands.views.extend(updated.iter().chain(&outputs).map(Tensor::on_gpu));
    // SAFETY: the operands are tensors of the device that have been checked, and nothing else can see an output.
    let mut sink = |name, job: &accelerator::Job<'_>| unsafe { accelerator::get().run(device, name, job) };
    recipe.submit(op.name(), kernel, &operands, call.attributes, &mut sink)?;
    drop(operands);

    outputs.extend(reused.and_then(|input| call.arguments[input].args_mut()[0].take()));
    for (index, (slot, output)) in slots.iter_mut().zip(outputs).enumerate() {
        let is_there = signature.traits.output_device(index, device) == device;
        *slot = Some(if is_there { output } else { Accelerated.download(&output)? });
    }
    Ok(())
}

/// Leaves on the host only what the kernel takes from there, and unshares what it updates. Gives the
/// outputs that stand for the inputs that a body updates.
fn prepare_inputs(device: Device, call: &mut Invocation<'_, '_>) -> Result<SmallVec<[Tensor; 2]>> {
    let (signature, mut updated) = (call.op.signature(), SmallVec::<[Tensor; 2]>::new());
    for (index, argument) in call.arguments.iter_mut().enumerate() {
        for arg in argument.args_mut().iter_mut().filter(|arg| arg.is_at(Home::HOST)) {
            let stays = match signature.kind {
                Kind::General => signature.traits.is_host_input(index),
                Kind::Reduce => false,
                Kind::Elementwise | Kind::Rowwise => arg.tensor().rank() == 0,
            };
            match stays {
                true => arg.expose(false)?,
                false => arg.0 = Held::Owned(Accelerated.upload(arg.tensor(), device)?),
            }
        }
        if let Passed::InPlace(target) = &mut argument.0 {
            updated.extend(Some(target.lend()?).filter(|_| signature.kind != Kind::General));
        }
    }
    if updated.is_empty() {
        return Ok(updated);
    }
    let tensors: SmallVec<[_; 4]> = call.arguments.iter().flat_map(Argument::tensors).collect();
    let shape = broadcast_shapes(tensors.iter().map(|tensor| tensor.shape()))?;
    updated.into_iter().map(|tensor| tensor.reshape(&shape)).collect()
}

/// A number goes to the kernel as an argument, with no copy.
fn number(tensor: &Tensor) -> Result<GpuView> {
    with_element!(tensor.dtype(), E => Ok(GpuView::number(tensor.item::<E>()?.to_scalar(), E::DTYPE)))
}
