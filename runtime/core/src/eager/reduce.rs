#![expect(unsafe_code)]

use std::slice;

use super::axes::AxisList;
use super::invocation::dispatch;
use super::operand::{Arg, Operand, output_dtype, settle_all, settle_by_own_key};
use super::{outputs, provide, run_replacement};
use crate::body::Reduction;
use crate::cpu::reduce::{LEAF_ALONG, Sink, Source, Task};
use crate::cpu::{self, Cpu};
use crate::op::{Attribute, Kernel, OpDef};
use crate::{DType, Element, Plain, Result, Tensor};

/// Calls a reduce op.
#[inline]
pub fn reduce(
    op: &'static OpDef,
    mut arg: Arg<'_>,
    axes: AxisList,
    attributes: &[Attribute<'_>],
) -> Result<Tensor> {
    let short = arg.as_tensor().and_then(|input| short_path(op, input, &axes, attributes));
    match short {
        Some(result) => result.map_err(|error| error.in_op(op.name())),
        None => outputs(op, |slots| dispatch(op, slice::from_mut(&mut arg), &axes, attributes, slots))
            .map(|[output]| output),
    }
}

/// Runs a reduce body over every axis, on plain numbers, one at a time.
pub fn eval_reduce<K: Reduction<T>, T: Element>(
    input: Tensor,
    attributes: &[Attribute<'_>],
) -> Result<Tensor> {
    let (op, mut args) = (K::def(), [input.into_arg()]);
    let key = settle_by_own_key(op, &mut args)?;
    assert!(op.accepts(&K::SIGNATURE) && key.compute() == T::DTYPE.compute());
    let kernel = Kernel::Reduce(cpu::reduce::kernel_in::<K, T, Plain>);
    let [output] = outputs(op, |slots| {
        // SAFETY: the kernel was made for this signature and key.
        unsafe { call(op, key, kernel, &mut args[0], &AxisList::ALL, attributes, &mut slots[0]) }
    })?;
    Ok(output)
}

/// Reduces a small contiguous tensor to one value: a tree of one leaf.
#[inline(always)]
fn short_path(
    op: &OpDef,
    input: &Tensor,
    axes: &AxisList,
    attributes: &[Attribute<'_>],
) -> Option<Result<Tensor>> {
    let (key, len) = (input.dtype(), input.layout().len);
    let &Kernel::Reduce(entry) = op.warm(key, input.home())? else { return None };
    let signature = op.signature();
    let is_usable = op.is_direct(key)
        && signature.inputs.first()?.dtype.given(key) == Some(key)
        && input.layout().contiguous;
    if !is_usable || len > LEAF_ALONG || !axes.drops_all(input.rank()) {
        return None;
    }
    let output = Tensor::unfilled_scalar(input.home(), output_dtype(signature.outputs.first()?, key));
    if let Ok(output) = &output {
        let source = Source::Along { data: input.data(), stride: 0, first_index: 0 };
        let sink = Sink::Results { data: output.data(), count: len };
        // SAFETY: the input is `len` adjacent elements, the output is new, and both have the kernel's dtypes.
        unsafe { entry(&Task { source, len, sink, outputs: 1, attributes }) }
    }
    Some(output)
}

/// Runs the op's kernel for `key`.
pub(super) fn run(
    op: &OpDef,
    key: DType,
    kernel: &Kernel,
    arg: &mut Arg<'_>,
    axes: &AxisList,
    attributes: &[Attribute<'_>],
    slot: &mut Option<Tensor>,
) -> Result<()> {
    settle_all(op, key, slice::from_mut(arg), &[])?;
    // SAFETY: the table's kernel was made for this signature and key.
    unsafe { call(op, key, *kernel, arg, axes, attributes, slot) }
}

/// # Safety
/// The input is settled for `key`, and `kernel` was made for it and for the op's signature.
unsafe fn call(
    op: &OpDef,
    key: DType,
    kernel: Kernel,
    input: &mut Arg<'_>,
    axes: &AxisList,
    attributes: &[Attribute<'_>],
    slot: &mut Option<Tensor>,
) -> Result<()> {
    let (axes, shape) = axes.resolve(input.tensor().shape())?;
    let output = provide(slot, output_dtype(&op.signature().outputs[0], key), &shape)?;
    match kernel {
        Kernel::Reduce(entry) => {
            let (cpu, input) = (Cpu::current()?, input.tensor().elements());
            // SAFETY: the caller's promise, and nothing else can see the output.
            unsafe { cpu::reduce::run(&cpu, entry, input, &axes, output.elements(), attributes) }
        }
        Kernel::General(entry) => {
            input.expose(false)?;
            run_replacement(entry, slice::from_ref(input.tensor()), &axes, attributes, slice::from_mut(slot))
        }
        _ => unreachable!("the op is a reduction"),
    }
}
