//! A call of an op of any kind, in one form.

use smallvec::SmallVec;

use super::argument::{Argument, Passed, quick_key_of};
use super::operand::{Arg, Held, check_dtype, key, output_dtype, plain_key};
use super::{AxisList, Slots, elementwise, general, placed, reduce, rowwise};
use crate::op::{Attribute, Backend, Kernel, Kind, OpDef};
use crate::placement::is_small;
use crate::tensor::layout::{Dims, broadcast_shapes};
use crate::tensor::{Target, check_fit};
use crate::{DType, Device, Result, mode};

/// The dtype and the shape of each result.
pub type ResultTypes = SmallVec<[(DType, Dims); 1]>;

/// An op with arguments and attributes that follow its signature.
pub(crate) struct Invocation<'c, 'a> {
    pub op: &'static OpDef,
    pub arguments: &'c mut [Argument<'a>],
    pub axes: &'c AxisList,
    pub attributes: &'c [Attribute<'c>],
}

impl Invocation<'_, '_> {
    /// Runs the call where it belongs. Results go to `targets` if there are any, and otherwise to `slots`.
    #[inline(always)]
    pub fn run(&mut self, targets: &mut [Target<'_>], slots: &mut Slots) -> Result<()> {
        let key = quick_key_of(self.op, self.arguments)?;
        match (self.op.slot(Backend::Cpu, key), mode::direct()) {
            (Some(kernel), Some(device)) if self.needs_no_placer(device, targets) => {
                for (target, slot) in targets.iter_mut().zip(&mut *slots) {
                    *slot = Some(target.lend()?);
                }
                if device == Device::HOST {
                    self.run_on_host(key, kernel, slots)
                } else {
                    self.run_for(device, key, kernel, slots)
                }
            }
            _ => placed::call(self, key, targets, slots),
        }
    }

    /// Whether the placer would choose `device`, which the scope asks for, and copy nothing.
    #[inline(always)]
    fn needs_no_placer(&self, device: Device, targets: &[Target<'_>]) -> bool {
        let traits = &self.op.signature().traits;
        if device != Device::HOST && traits.host_inputs | traits.host_outputs != 0 {
            return self.is_split_as_declared(device, targets);
        }
        for argument in &*self.arguments {
            if !argument.is_at(device.home()) {
                return false;
            }
        }
        targets.iter().all(|target| target.tensor().home() == device.home())
    }

    /// [`needs_no_placer`](Self::needs_no_placer), for an op that keeps some tensors in host memory.
    fn is_split_as_declared(&self, device: Device, targets: &[Target<'_>]) -> bool {
        let (traits, arguments) = (&self.op.signature().traits, self.arguments.iter());
        let mut tensors = arguments.clone().flat_map(Argument::tensors).peekable();
        let may_be_pinned = traits.pinnable && tensors.peek().is_some() && tensors.all(is_small);
        let has_input =
            |(index, argument): (_, &Argument<'_>)| argument.is_at(traits.input_device(index, device).home());
        let has_output = |(index, target): (_, &Target<'_>)| {
            target.tensor().home() == traits.output_device(index, device).home()
        };
        !may_be_pinned && arguments.enumerate().all(has_input) && targets.iter().enumerate().all(has_output)
    }

    /// [`run_on_host`](Self::run_on_host), on behalf of a device whose memory is the host's.
    #[inline(always)]
    pub fn run_for(
        &mut self,
        device: Device,
        key: DType,
        kernel: &'static Kernel,
        slots: &mut Slots,
    ) -> Result<()> {
        as_device(self.op, device, kernel, slots, |slots| self.run_on_host(key, kernel, slots))
    }

    /// Runs a kernel that the op's table gave for `key`, on tensors in host memory.
    #[inline]
    pub fn run_on_host(&mut self, key: DType, kernel: &'static Kernel, slots: &mut Slots) -> Result<()> {
        if self.op.signature().kind == Kind::General {
            general::call(self, key, kernel, slots)
        } else {
            self.run_body_on_host(key, kernel, slots)
        }
    }

    fn run_body_on_host(&mut self, key: DType, kernel: &'static Kernel, slots: &mut Slots) -> Result<()> {
        // To a body, an input that it updates is an input and an output at the same address.
        let (mut args, mut updated) = (SmallVec::<[Arg<'_>; 4]>::new(), SmallVec::<[_; 4]>::new());
        for argument in &mut *self.arguments {
            args.push(match &mut argument.0 {
                Passed::One(arg) => arg.pass_on(),
                Passed::InPlace(target) => {
                    updated.push(Some(target.lend()?));
                    Arg(Held::Lent(target.lend()?))
                }
                _ => unreachable!("the arguments follow the signature"),
            });
        }
        let slots = if updated.is_empty() { slots } else { &mut updated[..] };
        run_body(self.op, key, kernel, &mut args, self.axes, self.attributes, slots)
    }

    /// Checks each input's dtype, and turns scalars into tensors.
    #[inline(always)]
    pub fn settle(&mut self, key: DType) -> Result<()> {
        let op = self.op;
        for (param, argument) in op.signature().inputs.iter().zip(&mut *self.arguments) {
            match &mut argument.0 {
                Passed::One(arg) => arg.settle(op, param, key, &[])?,
                _ => argument.tensors().try_for_each(|tensor| check_dtype(op, param, key, tensor))?,
            }
        }
        Ok(())
    }

    /// The inputs that the op updates.
    pub fn updated(&self) -> impl Iterator<Item = &crate::Tensor> {
        self.arguments
            .iter()
            .filter(|argument| matches!(argument.0, Passed::InPlace(_)))
            .flat_map(Argument::tensors)
    }

    /// What the settled call would give, or the error that its shapes would cause. No element is read.
    pub fn result_types(&self, key: DType) -> Result<ResultTypes> {
        let signature = self.op.signature();
        let tensors: SmallVec<[_; 4]> = self.arguments.iter().flat_map(Argument::tensors).collect();
        let dtypes = signature.results().iter().map(|param| output_dtype(param, key));
        Ok(match signature.kind {
            _ if signature.traits.forwards => {
                tensors.iter().map(|tensor| (tensor.dtype(), Dims::from_slice(tensor.shape()))).collect()
            }
            Kind::Elementwise => {
                let shape = broadcast_shapes(tensors.iter().map(|tensor| tensor.shape()))?;
                self.updated().try_for_each(|updated| check_fit(updated, updated.dtype(), &shape))?;
                dtypes.map(|dtype| (dtype, shape.clone())).collect()
            }
            Kind::Rowwise => {
                let rows = rowwise::Geometry::new(signature, self.op.measure(), &tensors)?;
                dtypes
                    .zip(rows.measurement.outputs)
                    .map(|(dtype, len)| (dtype, rows.shape_with(len)))
                    .collect()
            }
            Kind::Reduce => dtypes.zip([self.axes.resolve(tensors[0].shape())?.1]).collect(),
            Kind::General => general::result_types(self, key)?,
        })
    }
}

/// Calls an op that has a body, when its short path does not apply.
#[inline(never)]
pub(super) fn dispatch(
    op: &'static OpDef,
    args: &mut [Arg<'_>],
    axes: &AxisList,
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let key = match args.get(op.key_input).and_then(|arg| plain_key(op, arg)) {
        Some(key) => key,
        None => key(op, op.signature().inputs.iter().zip(args.iter().map(Arg::dtype)))?,
    };
    match (op.slot(Backend::Cpu, key), mode::direct()) {
        (Some(kernel), Some(device)) if args.iter().all(|arg| arg.is_at(device.home())) => {
            let mut run = |slots: &mut Slots| run_body(op, key, kernel, args, axes, attributes, slots);
            if device == Device::HOST { run(slots) } else { as_device(op, device, kernel, slots, run) }
        }
        _ => place_body(op, key, args, axes, attributes, slots),
    }
}

#[inline(never)]
fn place_body(
    op: &'static OpDef,
    key: DType,
    args: &mut [Arg<'_>],
    axes: &AxisList,
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let mut arguments = SmallVec::<[_; 4]>::new();
    for arg in args {
        arguments.push(Argument(Passed::One(arg.pass_on())));
    }
    placed::call(&mut Invocation { op, arguments: &mut arguments, axes, attributes }, key, &mut [], slots)
}

/// Runs a kernel, which makes its outputs on the host, and gives them to `device`.
#[inline(always)]
fn as_device(
    op: &OpDef,
    device: Device,
    kernel: &Kernel,
    slots: &mut Slots,
    run: impl FnOnce(&mut Slots) -> Result<()>,
) -> Result<()> {
    // Only a hand-written kernel can call ops, and it works in host memory.
    let within = matches!(kernel, Kernel::General(_)).then(|| mode::Within::new(Device::HOST));
    run(slots)?;
    drop(within);
    let mut on_host = op.signature().traits.host_outputs;
    for slot in slots {
        if let Some(output) = slot.as_mut().filter(|_| on_host & 1 == 0) {
            output.move_to(device.home());
        }
        on_host >>= 1;
    }
    Ok(())
}

#[inline(always)]
fn run_body(
    op: &OpDef,
    key: DType,
    kernel: &'static Kernel,
    args: &mut [Arg<'_>],
    axes: &AxisList,
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let signature = op.signature();
    assert!(args.len() == signature.inputs.len() && slots.len() == signature.outputs.len());
    match signature.kind {
        Kind::Elementwise => elementwise::call(op, key, kernel, args, attributes, slots),
        Kind::Rowwise => rowwise::run(op, key, kernel, args, attributes, slots),
        Kind::Reduce => reduce::run(op, key, kernel, &mut args[0], axes, attributes, &mut slots[0]),
        Kind::General => unreachable!("the op has a body"),
    }
}
