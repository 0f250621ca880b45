//! A call of an op of any kind, in one form.

use smallvec::SmallVec;

use super::argument::{Argument, Passed, key_of};
use super::operand::{Arg, Held, check_dtype, key, output_dtype};
use super::{AxisList, Slots, elementwise, general, placed, reduce, rowwise};
use crate::device::Home;
use crate::op::{Attribute, Kernel, Kind, OpDef};
use crate::tensor::layout::{Dims, broadcast_shapes};
use crate::tensor::{Target, check_fit};
use crate::{DType, Result};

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
    #[inline]
    pub fn run(&mut self, targets: &mut [Target<'_>], slots: &mut Slots) -> Result<()> {
        let key = key_of(self.op, self.arguments)?;
        let is_on_host = self.arguments.iter().all(Argument::is_on_host)
            && targets.iter().all(|target| target.tensor().home() == Home::HOST);
        match self.op.warm(key, Home::HOST) {
            Some(kernel) if is_on_host => {
                for (target, slot) in targets.iter_mut().zip(&mut *slots) {
                    *slot = Some(target.lend()?);
                }
                self.run_on_host(key, kernel, slots)
            }
            _ => placed::call(self, key, targets, slots),
        }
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
    #[inline]
    pub fn settle(&mut self, key: DType) -> Result<()> {
        let op = self.op;
        op.signature().inputs.iter().zip(&mut *self.arguments).try_for_each(|(param, argument)| {
            match &mut argument.0 {
                Passed::One(arg) => arg.settle(op, param, key, &[]),
                _ => argument.tensors().try_for_each(|tensor| check_dtype(op, param, key, tensor)),
            }
        })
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
    let key = key(op, op.signature().inputs.iter().zip(args.iter().map(Arg::dtype)))?;
    match op.warm(key, Home::HOST) {
        Some(kernel) if args.iter().all(Arg::is_on_host) => {
            run_body(op, key, kernel, args, axes, attributes, slots)
        }
        _ => {
            let mut arguments: SmallVec<[_; 4]> =
                args.iter_mut().map(|arg| Argument(Passed::One(arg.pass_on()))).collect();
            placed::call(
                &mut Invocation { op, arguments: &mut arguments, axes, attributes },
                key,
                &mut [],
                slots,
            )
        }
    }
}

#[inline]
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
