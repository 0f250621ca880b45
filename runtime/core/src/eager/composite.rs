//! Calls whose results come from a function of tensors: an op's `run`, the fallback, or the inputs themselves.

use smallvec::SmallVec;

use super::Slots;
use super::invocation::Invocation;
use crate::error::error;
use crate::op::{Handles, States, TensorCall};
use crate::placement::{Handler, Mover, Placement};
use crate::shape::UNKNOWN;
use crate::staging::OpCall;
use crate::{DType, Result, Tensor, fallback, mode};

pub(super) fn run(
    call: &mut Invocation<'_, '_>,
    key: DType,
    placement: Placement,
    slots: &mut Slots,
    mover: &mut Mover,
) -> Result<()> {
    let (signature, device) = (call.op.signature(), placement.device);
    call.settle(key)?;
    let expected = call.result_types(key)?;
    let inputs = TensorCall::new(call, device)?;
    let results: SmallVec<[Tensor; 1]> = match call.op.run {
        _ if placement.handler() == Handler::Fallback => {
            let tensors: SmallVec<[_; 4]> =
                (0..signature.inputs.len()).flat_map(|index| inputs.input(index)).collect();
            let described = OpCall::of(call)?;
            mode::within(device, || fallback::run_declared(&described, key, &tensors))?.into()
        }
        Some(run) => {
            let handles = Handles::of(call)?;
            mode::within(device, || run(&inputs, &mut States::new(&mut handles.lock())))?
        }
        None => inputs.into_tensors().collect(),
    };
    if results.len() != slots.len() {
        return Err(error!(
            Registry,
            "its function must give {} results, not {}",
            slots.len(),
            results.len()
        ));
    }
    for (index, (result, (dtype, shape))) in results.into_iter().zip(expected).enumerate() {
        let fits = result.rank() == shape.len()
            && result
                .shape()
                .iter()
                .zip(&shape)
                .all(|(&found, &wanted)| found == wanted || wanted == UNKNOWN);
        if result.dtype() != dtype || !fits {
            let extents = shape
                .iter()
                .map(|&extent| if extent == UNKNOWN { "?".to_owned() } else { extent.to_string() });
            return Err(error!(
                Shape,
                "result {index} is {}{:?}, but the op declares {dtype}[{}]; make them agree",
                result.dtype(),
                result.shape(),
                extents.collect::<Vec<_>>().join(", ")
            ));
        }
        let to = signature.traits.output_device(index, device);
        slots[index] = Some(match (result.home().device(), signature.outputs.get(index)) {
            (Some(from), Some(param)) if from != to => mover.copy(param.name, &result, to)?,
            _ => result,
        });
    }
    Ok(())
}
