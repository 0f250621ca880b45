//! Calls that are described now and run later. This is what `opsmith-graph` is built on.
//!
//! A [`Recorder`] gets the calls that a closure makes. An [`OpCall`] or a [`ViewOp`] is one such
//! call without its tensors. A [`Tape`] is a run of them, prepared for one set of shapes.

mod op_call;
pub(crate) mod recorder;
mod tape;
mod view_op;

pub use op_call::{OpCall, OwnedAttribute};
pub use recorder::{Recorder, Trace, is_recording, native_only, record, unrecorded};
pub use tape::{Slot, Tape, TapeBuilder};
pub use view_op::ViewOp;

use crate::op::OpDef;
use crate::placement::{Mover, Placement};
use crate::{Device, Result, Tensor};

/// Copies a tensor to another device, as a call named `copy`. The thread's copy policy applies if the
/// copy is for an input of an op.
pub fn transfer(tensor: &Tensor, placement: Placement, input_of: Option<(&OpDef, usize)>) -> Result<Tensor> {
    let to = placement.device;
    if tensor.is_handle() || tensor.device() == to {
        return Ok(tensor.clone());
    }
    let mut name = "value";
    if let Some((op, index)) = input_of.filter(|(op, index)| *index < op.signature().inputs.len()) {
        Mover::permit(op, index, tensor, to).map_err(|error| error.in_op(op.name()))?;
        name = op.signature().inputs[index].name;
    }
    let mut mover = Mover::new("copy", placement);
    mover.copy(name, tensor, to).inspect(|_| mover.finish())
}

/// Tells the reports, the counters and `tracing` of a call that a [`Tape`] has run.
pub fn announce(op: &OpDef, placement: Placement) {
    Mover::new(op.name(), placement).finish();
}

/// Whether a report or `tracing` would be told of a routine call on this thread.
pub fn is_watched() -> bool {
    crate::placement::Scope::with_current(|scope| scope.is_reported())
        || tracing::enabled!(target: crate::mode::LOG_TARGET, tracing::Level::TRACE)
}

/// Runs `work` on the host, whatever the thread's scope is, and keeps its routine calls out of reports.
pub fn quietly<R>(work: impl FnOnce() -> R) -> R {
    crate::mode::within(Device::HOST, work)
}

/// A number that two tensors of one layout share if they are the very same elements, or the same handle.
pub fn address_of(tensor: &Tensor) -> usize {
    tensor.data().addr()
}
