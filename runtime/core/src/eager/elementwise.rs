#![expect(unsafe_code)]

use std::mem::{self, ManuallyDrop};
use std::{array, ptr};

use smallvec::SmallVec;

use super::invocation::dispatch;
use super::operand::{Arg, output_dtype, settle_all};
use super::{AxisList, Slots, outputs, provide, run_replacement};
use crate::cpu::{self, Cpu, GRAIN};
use crate::limits::{MAX_INPUTS, MAX_OUTPUTS};
use crate::op::{Attribute, Form, Kernel, OpDef};
use crate::tensor::SMALL_BYTES;
use crate::tensor::layout::{Dims, broadcast_shapes, same};
use crate::view::AnyView;
use crate::{DType, Result, Tensor};

/// Calls an elementwise op.
#[inline(always)]
pub fn elementwise<const N: usize, const M: usize>(
    op: &'static OpDef,
    args: [Arg<'_>; N],
    attributes: &[Attribute<'_>],
) -> Result<[Tensor; M]> {
    if M == 1
        && let Some(entry) = uniform_kernel(op, &args)
    {
        // SAFETY: the arguments have just been checked.
        let output =
            unsafe { run_uniform(entry, args, attributes) }.map_err(|error| error.in_op(op.name()))?;
        // SAFETY: `M` is 1, and the tensor is not dropped here.
        return Ok(unsafe { mem::transmute_copy(&ManuallyDrop::new(output)) });
    }
    // Moved one by one, so that the path above can keep the arguments in registers.
    let mut args = ManuallyDrop::new(args);
    let mut moved: [_; N] = array::from_fn(
        #[inline(always)]
        |index| args[index].pass_on(),
    );
    outputs(op, |slots| dispatch(op, &mut moved, &AxisList::ALL, attributes, slots))
}

/// The kernel for the commonest call: one output, and small contiguous tensors of one shape, dtype and device.
#[inline(always)]
fn uniform_kernel<const N: usize>(op: &OpDef, args: &[Arg<'_>; N]) -> Option<cpu::elementwise::Entry> {
    let first = args.first()?.as_tensor()?;
    let (key, shape) = (first.dtype(), first.packed_shape());
    for arg in &args[1..] {
        arg.as_tensor().filter(|tensor| tensor.packed_shape() == shape && tensor.is_akin(first))?;
    }
    let &Kernel::Elementwise(entry) = op.warm(key, first.home())? else { return None };
    (op.uniform_inputs == Some(N) && shape != 0 && first.layout().len < GRAIN && key == key.compute())
        .then_some(entry)
}

/// # Safety
/// [`uniform_kernel`] gave `entry` for these arguments.
#[inline(always)]
unsafe fn run_uniform<const N: usize>(
    entry: cpu::elementwise::Entry,
    mut args: [Arg<'_>; N],
    attributes: &[Attribute<'_>],
) -> Result<Tensor> {
    let (mut sources, mut reused) = ([ptr::null_mut(); N], None);
    for (index, arg) in args.iter_mut().enumerate() {
        sources[index] = arg.tensor().data();
        if reused.is_none() && arg.writable().is_some() {
            reused = arg.take();
        }
    }
    let output = match reused {
        Some(tensor) => tensor,
        None => args[0].tensor().unfilled_like()?,
    };
    // SAFETY: as in `run_flat`.
    unsafe { entry(sources.as_ptr(), &output.data(), output.layout().len, attributes) };
    Ok(output)
}

/// Whether the settled arguments are small, of one shape, and usable as they are.
#[inline(always)]
fn are_flat(op: &OpDef, key: DType, args: &[Arg<'_>]) -> bool {
    let model = args[0].tensor().layout();
    for arg in &args[1..] {
        let layout = arg.tensor().layout();
        let is_same =
            layout.packed == model.packed && (model.packed != 0 || same(&layout.shape, &model.shape));
        if !(is_same && layout.contiguous) {
            return false;
        }
    }
    op.is_direct(key) && model.contiguous && model.len < GRAIN
}

/// Runs a kernel once over all elements.
///
/// # Safety
/// `entry` is the op's kernel for `key`, and the arguments are in host memory and [`are_flat`].
#[inline(always)]
unsafe fn run_flat(
    op: &OpDef,
    entry: cpu::elementwise::Entry,
    key: DType,
    args: &mut [Arg<'_>],
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let (mut sources, mut targets) = ([ptr::null_mut(); MAX_INPUTS], [ptr::null_mut(); MAX_OUTPUTS]);
    (0..args.len()).for_each(|index| sources[index] = args[index].tensor().data());
    let model = args[0].tensor().layout();
    let (len, shape) = (model.len, Dims::from_slice(&model.shape));
    for index in 0..slots.len() {
        let dtype = output_dtype(&op.signature().outputs[index], key);
        let reusable = args.iter_mut().find(|arg| slots[index].is_none() && arg.is_reusable(dtype, &shape));
        targets[index] = match reusable.and_then(Arg::take) {
            Some(tensor) => slots[index].insert(tensor).data(),
            None => provide(&mut slots[index], dtype, &shape)?.data(),
        };
    }
    // SAFETY: every operand is `len` adjacent elements of the kernel's dtype, and each output is
    // new or is an input that nothing else can see.
    unsafe { entry(sources.as_ptr(), targets.as_ptr(), len, attributes) };
    Ok(())
}

/// Runs the op's kernel for `key` on any arguments in host memory.
pub(super) fn call(
    op: &OpDef,
    key: DType,
    kernel: &Kernel,
    args: &mut [Arg<'_>],
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    // Beside a small tensor, a scalar is filled out to its shape, which opens the short path.
    let mut tensors = args.iter().filter_map(Arg::as_tensor);
    let small = tensors.next().map(Tensor::layout).filter(|first| first.len <= SMALL_BYTES / 8);
    let small = small.filter(|first| tensors.all(|other| same(&other.layout().shape, &first.shape)));
    settle_all(op, key, args, &small.map_or(Dims::new(), |layout| Dims::from_slice(&layout.shape)))?;
    if let Kernel::Elementwise(entry) = *kernel
        && are_flat(op, key, args)
    {
        // SAFETY: the kernel came from the op's table, and the arguments have just been checked.
        return unsafe { run_flat(op, entry, key, args, attributes, slots) };
    }

    let shape = broadcast_shapes(args.iter().map(|arg| arg.tensor().shape()))?;
    let mut reused = [None; MAX_OUTPUTS];
    for (index, param) in op.signature().outputs.iter().enumerate() {
        let dtype = output_dtype(param, key);
        if matches!(kernel, Kernel::Elementwise(_)) && slots[index].is_none() {
            let is_free = |input| !reused.contains(&Some(input));
            reused[index] =
                (0..args.len()).find(|&input| args[input].is_reusable(dtype, &shape) && is_free(input));
        }
        if reused[index].is_none() {
            provide(&mut slots[index], dtype, &shape)?;
        }
    }
    match *kernel {
        Kernel::Elementwise(entry) => {
            let mut operands: SmallVec<[AnyView<'_>; 4]> =
                args.iter().map(|arg| arg.tensor().elements()).collect();
            for (slot, reused) in slots.iter().zip(reused) {
                operands
                    .extend(slot.as_ref().or(reused.map(|input| args[input].tensor())).map(Tensor::elements));
            }
            // SAFETY: the dtypes are settled, and each output is new or an input that nothing else can see.
            unsafe { cpu::elementwise::run(&Cpu::current()?, entry, &operands, args.len(), attributes) }?;
        }
        Kernel::General(entry) => {
            for (arg, param) in args.iter_mut().zip(op.signature().inputs) {
                arg.expose(param.form == Form::InPlace)?;
            }
            let inputs =
                args.iter().map(|arg| arg.tensor().expand(&shape)).collect::<Result<SmallVec<[_; 4]>>>()?;
            run_replacement(entry, &inputs, &[], attributes, slots)?;
        }
        _ => unreachable!("the op is elementwise"),
    }
    for (slot, reused) in slots.iter_mut().zip(reused) {
        if let Some(input) = reused {
            *slot = args[input].take();
        }
    }
    Ok(())
}
