//! A call that needs the placer: choose a device, bring the inputs there, run, and tell of it.

use smallvec::SmallVec;

use super::argument::{Argument, Passed};
use super::invocation::Invocation;
use super::operand::{Held, check_dtype};
use super::{Slots, composite};
use crate::device::Home;
use crate::error::error;
use crate::op::Backend;
use crate::placement::{Handler, Mover, Placement, Scope};
use crate::staging::recorder;
use crate::tensor::Target;
use crate::{DType, Device, Result, Tensor, mode};

/// The destinations of updated inputs that are not on the op's device, by position. Copies stand in for them.
type Displaced<'a> = SmallVec<[(usize, Target<'a>); 2]>;

#[inline(never)]
pub(super) fn call(
    call: &mut Invocation<'_, '_>,
    key: DType,
    targets: &mut [Target<'_>],
    slots: &mut Slots,
) -> Result<()> {
    check_arguments(call)?;
    if recorder::is_recording() {
        return recorder::op(call, key, targets, slots);
    }
    call_at(Scope::place(call.op, key, call.arguments)?, call, key, targets, slots)
}

/// Makes a call whose device has been chosen.
pub(crate) fn call_at(
    placement: Placement,
    call: &mut Invocation<'_, '_>,
    key: DType,
    targets: &mut [Target<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let mut mover = Mover::new(call.op.name(), placement);
    let mut displaced = Displaced::new();
    bring_inputs(call, key, placement.device, &mut displaced, &mut mover)?;
    let mut result = run(call, key, placement, targets, slots, &mut mover);
    if result.is_ok() && !displaced.is_empty() {
        result = return_updates(call, displaced, &mut mover);
    }
    mover.finish();
    result
}

/// Only a resource parameter takes a handle, unless the op merely passes its inputs on.
fn check_arguments(call: &Invocation<'_, '_>) -> Result<()> {
    let signature = call.op.signature();
    for (param, argument) in signature.inputs.iter().zip(&*call.arguments) {
        if let Passed::Refused(error) = &argument.0 {
            return Err(error.clone());
        }
        for tensor in argument.tensors() {
            if tensor.is_handle() && !param.is_resource() && !signature.traits.forwards {
                let name = param.name;
                return Err(error!(
                    Argument,
                    "`{name}` is a handle to a resource, not a tensor; pass what you read from the resource"
                ));
            }
        }
    }
    Ok(())
}

fn bring_inputs<'a>(
    call: &mut Invocation<'_, 'a>,
    key: DType,
    device: Device,
    displaced: &mut Displaced<'a>,
    mover: &mut Mover,
) -> Result<()> {
    let (op, signature) = (call.op, call.op.signature());
    for (index, (param, argument)) in signature.inputs.iter().zip(&mut *call.arguments).enumerate() {
        let to = signature.traits.input_device(index, device);
        let must_move = |home: Home| {
            home != to.home()
                && !matches!(home, Home::HANDLE | Home::HOSTBOUND)
                && !signature.traits.metadata_only
        };
        for arg in argument.args_mut() {
            // A number is made where it is needed.
            let Some(tensor) = arg.as_tensor() else { continue };
            if must_move(tensor.home()) {
                // The result of such an op is the copy, which its owner may then write over.
                let may_mirror = !signature.traits.always_copies();
                let mirror = tensor.mirror(to).filter(|_| may_mirror);
                Mover::permit_with_mirror(op, index, tensor, to, mirror.is_some())?;
                check_dtype(op, param, key, tensor)?;
                arg.0 = Held::Owned(match mirror {
                    Some(mirror) => mirror,
                    None => {
                        let copy = mover.copy(param.name, tensor, to)?;
                        if may_mirror && matches!(arg.0, Held::Borrowed(_)) {
                            tensor.keep_mirror(&copy);
                        }
                        copy
                    }
                });
            } else {
                check_dtype(op, param, key, tensor)?;
            }
        }
        if let Passed::InPlace(target) = &mut argument.0
            && must_move(target.tensor().home())
        {
            Mover::permit(op, index, target.tensor(), to)?;
            check_dtype(op, param, key, target.tensor())?;
            let stand_in = Target::owning(mover.copy(param.name, target.tensor(), to)?);
            displaced.push((index, std::mem::replace(target, stand_in)));
        }
    }
    Ok(())
}

fn run(
    call: &mut Invocation<'_, '_>,
    key: DType,
    placement: Placement,
    targets: &mut [Target<'_>],
    slots: &mut Slots,
    mover: &mut Mover,
) -> Result<()> {
    let (signature, device) = (call.op.signature(), placement.device);
    let has_kernel = placement.handler() != Handler::Fallback && !call.op.works_on_tensors();
    if has_kernel {
        // The key has a kernel, but an input of any dtype may still be one that no kernel can read.
        let mut tensors = call.arguments.iter().flat_map(Argument::tensors);
        tensors.find(|tensor| tensor.home() == Home::HOSTBOUND).map(Tensor::location).transpose()?;
    }
    let is_through_host = has_kernel && device.is_real_gpu() && call.op.accelerated(key)?.is_none();
    let mut is_written = SmallVec::<[bool; 8]>::new();
    for (index, (target, slot)) in targets.iter_mut().zip(&mut *slots).enumerate() {
        let to = signature.traits.output_device(index, device);
        // A real GPU cannot write to the host.
        let can_write = has_kernel && !is_through_host && (to == device || !device.is_real_gpu());
        is_written.push(can_write && target.tensor().home() == to.home());
        *slot = is_written[index].then(|| target.lend()).transpose()?;
    }
    if is_through_host {
        run_through_host(call, key, device, slots, mover)?;
    } else if has_kernel {
        device.driver().run(device, call, key, slots)?;
    } else {
        composite::run(call, key, placement, slots, mover)?;
    }
    for (index, (target, slot)) in targets.iter_mut().zip(slots).enumerate() {
        if let Some(result) = slot.take().filter(|_| !is_written[index]) {
            target.fill(result, |result, to| {
                mover.copy(signature.outputs.get(index).map_or("output", |param| param.name), result, to)
            })?;
        }
    }
    Ok(())
}

/// Runs the Rust kernel of an op that declares itself for GPUs but has no CUDA C. The copies are reported.
#[cold]
fn run_through_host(
    call: &mut Invocation<'_, '_>,
    key: DType,
    device: Device,
    slots: &mut Slots,
    mover: &mut Mover,
) -> Result<()> {
    let (signature, mut displaced) = (call.op.signature(), Displaced::new());
    mode::within(Device::HOST, || bring_inputs(call, key, Device::HOST, &mut displaced, mover))?;
    call.run_for(Device::HOST, key, call.op.kernel(Backend::Gpu, key)?, slots)?;
    for (index, (slot, param)) in slots.iter_mut().zip(signature.outputs).enumerate() {
        if let Some(output) =
            slot.as_mut().filter(|_| signature.traits.output_device(index, device) == device)
        {
            *output = mover.copy(param.name, output, device)?;
        }
    }
    return_updates(call, displaced, mover)
}

/// An updated tensor stays on its own device, and goes back into its argument.
fn return_updates<'a>(
    call: &mut Invocation<'_, 'a>,
    displaced: Displaced<'a>,
    mover: &mut Mover,
) -> Result<()> {
    for (index, mut target) in displaced {
        let name = call.op.signature().inputs[index].name;
        for updated in call.arguments[index].tensors() {
            target.fill(updated.clone(), |updated, to| mover.copy(name, updated, to))?;
        }
        call.arguments[index].0 = Passed::InPlace(target);
    }
    Ok(())
}
