//! Eager calls: what a typed function does between its arguments and its kernel.
//!
//! Each kind has a short path for small contiguous operands, and one that takes anything.

mod axes;
mod dynamic;
mod elementwise;
mod general;
mod operand;
mod reduce;
mod rowwise;
mod shapes;

use smallvec::SmallVec;

pub use axes::{Axes, Axis, AxisList, Keep};
pub use dynamic::run_into;
pub use elementwise::elementwise;
pub use general::{Argument, general};
pub use operand::{Arg, AsOperand, Operand, OptionalOperand};
pub use reduce::{eval_reduce, reduce};
pub use rowwise::{eval_rowwise, rowwise};
pub use shapes::{IntoShape, IntoShapes, ShapeCall, Shapes};

use crate::cpu::Cpu;
use crate::cpu::general::{Call, Entry, Input};
use crate::error::error;
use crate::op::{Attribute, OpDef};
use crate::{DType, Result, Tensor};

/// The outputs of a call, while it is made. One that is there from the start is the caller's buffer.
type Slots = [Option<Tensor>];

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
    let (found, extents) = (buffer.dtype(), buffer.shape());
    if found != dtype {
        Err(error!(DType, "the result is {dtype}, but what it is written to is {found}; make them agree"))
    } else if extents == shape {
        Ok(buffer)
    } else if extents == [crate::shape::element_count(shape)?] {
        buffer.reshape(shape)
    } else {
        Err(error!(
            Shape,
            "the result has shape {shape:?}, but what it is written to has {extents:?}; make them agree"
        ))
    }
}

/// Runs a hand-written kernel that stands in for a body.
fn run_replacement(
    entry: Entry,
    inputs: &[Tensor],
    axes: &[usize],
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let inputs = inputs.iter().map(|input| Input::One(input.view())).collect();
    let outputs: SmallVec<_> = slots.iter_mut().map(|slot| slot.as_mut().map(Tensor::output)).collect();
    entry(&Cpu::current()?, &mut Call { inputs, outputs, attributes, axes })
}
