//! Eager calls: what a typed function does between its arguments and its kernel.
//!
//! Each kind has a short path for small contiguous operands, and one that takes anything on the CPU
//! device of the scope. All other calls, and the first of each op and dtype, go through the placer.

pub(crate) mod accelerated;
mod argument;
mod axes;
mod composite;
mod dynamic;
mod elementwise;
mod general;
mod invocation;
mod operand;
pub(crate) mod placed;
mod reduce;
mod rowwise;
mod shapes;

use smallvec::SmallVec;

pub use argument::Argument;
pub(crate) use argument::{Passed, key_of};
pub use axes::{Axes, Axis, AxisList, Keep};
pub use dynamic::{forward, forward_one, run_into};
pub use elementwise::elementwise;
pub use general::general;
pub(crate) use invocation::{Invocation, ResultTypes};
pub use operand::{Arg, AsOperand, Operand, OptionalOperand};
pub use reduce::{eval_reduce, reduce};
pub(crate) use rowwise::Geometry;
pub use rowwise::{eval_rowwise, rowwise};
pub use shapes::{IntoShape, IntoShapes, ShapeCall, Shapes};

use crate::cpu::Cpu;
use crate::cpu::general::{Call, Entry, Input};
use crate::op::{Attribute, OpDef};
use crate::{DType, Result, Tensor};

/// The outputs of a call, while it is made. One that is there from the start is the caller's buffer.
pub(crate) type Slots = [Option<Tensor>];

/// Makes the outputs with `fill`, and names the op in its error.
#[inline(always)]
fn outputs<const M: usize>(op: &OpDef, fill: impl FnOnce(&mut Slots) -> Result<()>) -> Result<[Tensor; M]> {
    assert!(M == op.signature().outputs.len());
    let mut slots = [const { None }; M];
    match fill(&mut slots) {
        Ok(()) => Ok(filled_array(&mut slots)),
        Err(error) => Err(error.in_op(op.name())),
    }
}

#[inline(always)]
fn filled_array<const M: usize>(slots: &mut Slots) -> [Tensor; M] {
    std::array::from_fn(
        #[inline(always)]
        |index| slots[index].take().expect("a call that succeeds has every output"),
    )
}

/// Puts a new tensor in an empty slot, or checks the caller's buffer.
#[inline]
fn provide<'s>(slot: &'s mut Option<Tensor>, dtype: DType, shape: &[usize]) -> Result<&'s mut Tensor> {
    let output = match slot.take() {
        None => Tensor::unfilled(dtype, shape)?,
        Some(buffer) => fitted(buffer, dtype, shape)?,
    };
    Ok(slot.insert(output))
}

fn fitted(buffer: Tensor, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    crate::tensor::check_fit(&buffer, dtype, shape)?;
    if buffer.shape() == shape { Ok(buffer) } else { buffer.reshape(shape) }
}

/// Runs a hand-written kernel that stands in for a body.
fn run_replacement(
    entry: Entry,
    inputs: &[Tensor],
    axes: &[usize],
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let inputs = inputs.iter().map(|input| Input::One(input.elements())).collect();
    let outputs: SmallVec<_> = slots.iter_mut().map(|slot| slot.as_mut().map(Tensor::output)).collect();
    entry(&Cpu::current()?, &mut Call { inputs, outputs, attributes, axes })
}
