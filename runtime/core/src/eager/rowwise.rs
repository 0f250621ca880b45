#![expect(unsafe_code)]

use smallvec::SmallVec;

use super::invocation::dispatch;
use super::operand::{Arg, AsOperand, output_dtype, settle_all, settle_by_own_key};
use super::{AxisList, Slots, outputs, provide, run_replacement};
use crate::body::Rowwise;
use crate::cpu::rowwise::{Measure, Measurement};
use crate::cpu::{self, Cpu};
use crate::error::error;
use crate::op::{Attribute, Form, Kernel, OpDef, Signature};
use crate::tensor::layout::{Dims, broadcast_shapes};
use crate::{DType, Element, Plain, Result, Tensor};

/// Calls a rowwise op.
#[inline]
pub fn rowwise<const N: usize, const M: usize>(
    op: &'static OpDef,
    mut args: [Arg<'_>; N],
    attributes: &[Attribute<'_>],
) -> Result<[Tensor; M]> {
    outputs(op, |slots| dispatch(op, &mut args, &AxisList::ALL, attributes, slots))
}

/// Runs a rowwise body on plain numbers, one at a time.
pub fn eval_rowwise<K: Rowwise<T>, T: Element, const M: usize>(
    inputs: &[Tensor],
    attributes: &[Attribute<'_>],
) -> Result<[Tensor; M]> {
    let op = K::def();
    outputs(op, |slots| {
        let mut args: Vec<_> = inputs.iter().map(Tensor::as_arg).collect();
        let key = settle_by_own_key(op, &mut args)?;
        assert!(op.accepts(&K::SIGNATURE) && key.compute() == T::DTYPE.compute());
        let kernel = Kernel::Rowwise(cpu::rowwise::kernel_in::<K, T, Plain>);
        // SAFETY: the kernel was made for this signature and key.
        unsafe {
            call(op.signature(), key, kernel, cpu::rowwise::measure::<K, T>, &mut args, attributes, slots)
        }
    })
}

/// Runs the op's kernel for `key`.
pub(super) fn run(
    op: &OpDef,
    key: DType,
    kernel: &Kernel,
    args: &mut [Arg<'_>],
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    settle_all(op, key, args, &[])?;
    // SAFETY: the table's kernel was made for this signature and key.
    unsafe { call(op.signature(), key, *kernel, op.measure(), args, attributes, slots) }
}

/// The leading axes and the last extent. Rank 0 counts as one row of one element.
fn split(tensor: &Tensor) -> (&[usize], usize) {
    tensor.shape().split_last().map_or((&[], 1), |(&len, leading)| (leading, len))
}

/// The length of each input's row, and what the body makes of them.
fn measure_rows(signature: &Signature, measure: Measure, inputs: &[&Tensor]) -> Result<(Dims, Measurement)> {
    // Here and below, `push` costs far less than `collect` for so few elements.
    let mut lengths = Dims::new();
    inputs.iter().for_each(|input| lengths.push(split(input).1));
    for ((param, &len), input) in signature.inputs.iter().zip(&lengths).zip(inputs) {
        if param.form != Form::Row && len != 1 {
            let (name, shape) = (param.name, input.shape());
            return Err(error!(
                Shape,
                "`{name}` is one value per row, so its last extent must be 1, but its shape is {shape:?}; use `unsqueeze(-1)`"
            ));
        }
    }
    let measurement = measure(&lengths).or_else(|error| {
        // A row of one element broadcasts: to another input's length, or to that of its halves.
        let given = lengths.clone();
        let mut candidates = given.iter().filter(|&&len| len != 1).flat_map(|&len| [len, len / 2]);
        let measured = candidates.find_map(|full| {
            for ((len, &own), param) in lengths.iter_mut().zip(&given).zip(signature.inputs) {
                *len = if own == 1 && param.form == Form::Row { full } else { own };
            }
            measure(&lengths).ok()
        });
        measured.ok_or(error)
    })?;
    Ok((lengths, measurement))
}

/// How the rows of one call lie.
pub(crate) struct Geometry {
    /// The length of each input's row.
    pub lengths: Dims,
    pub measurement: Measurement,
    leading: Dims,
    is_scalar: bool,
}

impl Geometry {
    #[inline]
    pub fn new(signature: &Signature, measure: Measure, inputs: &[&Tensor]) -> Result<Self> {
        let (lengths, measurement) = measure_rows(signature, measure, inputs)?;
        let leading = broadcast_shapes(inputs.iter().map(|input| split(input).0)).map_err(|_| {
            let shapes =
                inputs.iter().map(|input| format!("{:?}", input.shape())).collect::<Vec<_>>().join(" and ");
            error!(
                Shape,
                "shapes {shapes} do not broadcast: before the last axis, extents must be equal or 1"
            )
        })?;
        Ok(Self { lengths, measurement, leading, is_scalar: inputs.iter().all(|input| input.rank() == 0) })
    }

    /// The shape of an operand whose rows have `len` elements.
    #[inline]
    pub fn shape_with(&self, len: usize) -> Dims {
        let mut shape = Dims::from_slice(&self.leading);
        if !self.is_scalar || len != 1 {
            shape.push(len);
        }
        shape
    }
}

/// # Safety
/// The arguments are settled for `key`, and `kernel` was made for it and for `signature`.
unsafe fn call(
    signature: &Signature,
    key: DType,
    kernel: Kernel,
    measure: Measure,
    args: &mut [Arg<'_>],
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let rows = {
        let mut inputs = SmallVec::<[_; 4]>::new();
        args.iter().for_each(|arg| inputs.push(arg.tensor()));
        Geometry::new(signature, measure, &inputs)?
    };
    let (lengths, measurement) = (rows.lengths.iter().copied(), &rows.measurement);

    // Only the last loop of a body with one output may write over what the earlier ones read.
    let may_reuse = matches!(kernel, Kernel::Rowwise(_)) && matches!(slots, [None]) && !measurement.shifts;
    let mut reused = None;
    for ((slot, param), len) in slots.iter_mut().zip(signature.outputs).zip(measurement.outputs) {
        let (dtype, shape) = (output_dtype(param, key), rows.shape_with(len));
        reused = args.iter().position(|arg| may_reuse && arg.is_reusable(dtype, &shape));
        if reused.is_none() {
            provide(slot, dtype, &shape)?;
        }
    }
    match kernel {
        Kernel::Rowwise(entry) => {
            let mut operands = SmallVec::<[_; 6]>::new();
            args.iter().zip(lengths).for_each(|(arg, len)| operands.push((arg.tensor().elements(), len)));
            let outputs =
                slots.iter().filter_map(|slot| slot.as_ref().or(reused.map(|input| args[input].tensor())));
            outputs
                .zip(measurement.outputs)
                .for_each(|(output, len)| operands.push((output.elements(), len)));
            let cpu = Cpu::current()?;
            // SAFETY: the caller's promise, and each output is new or an input that nothing else can see.
            unsafe {
                cpu::rowwise::run(&cpu, entry, &operands, args.len(), measurement.scratch, attributes)
            }?;
        }
        Kernel::General(entry) => {
            args.iter_mut().try_for_each(|arg| arg.expose(false))?;
            let inputs = args.iter().zip(lengths).map(|(arg, len)| arg.tensor().expand(rows.shape_with(len)));
            run_replacement(entry, &inputs.collect::<Result<SmallVec<[_; 4]>>>()?, &[], attributes, slots)?;
        }
        _ => unreachable!("the op is rowwise"),
    }
    if let Some(input) = reused {
        slots[0] = args[input].take();
    }
    Ok(())
}
