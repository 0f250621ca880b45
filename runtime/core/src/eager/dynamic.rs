//! Calls of an op that is chosen at run time, and calls into the caller's buffers.

use smallvec::SmallVec;

use super::general::{Argument, Passed};
use super::operand::{Arg, Held};
use super::{Axes, AxisList, Slots, elementwise, general, reduce, rowwise};
use crate::error::error;
use crate::op::{Attribute, Form, Kind, OpDef};
use crate::tensor::Target;
use crate::{Result, Tensor};

impl OpDef {
    /// Calls the op with an argument for each input and a value for each attribute. Only a reduction
    /// reads `axes`. An input that is updated in place is not among the results.
    pub fn call(
        &self,
        arguments: Vec<Argument<'_>>,
        axes: impl Axes,
        attributes: &[Attribute<'_>],
    ) -> Result<Vec<Tensor>> {
        let mut slots = vec![None; self.signature().results().len()];
        self.check_call(&arguments, attributes, slots.len())?;
        run(self, arguments, &axes.into_axes(), attributes, &mut slots)?;
        Ok(slots.into_iter().flatten().collect())
    }

    /// As [`call`](Self::call), but writes the results to `outputs`, which have their dtypes and shapes.
    pub fn call_into(
        &self,
        arguments: Vec<Argument<'_>>,
        axes: impl Axes,
        attributes: &[Attribute<'_>],
        outputs: &mut [Tensor],
    ) -> Result<()> {
        self.check_call(&arguments, attributes, outputs.len())?;
        let targets: Vec<_> = outputs.iter_mut().map(crate::Destination::into_target).collect();
        run_into(self, arguments, axes.into_axes(), attributes, targets)
    }

    /// Checks what the compiler checks for a typed function.
    fn check_call(
        &self,
        arguments: &[Argument<'_>],
        attributes: &[Attribute<'_>],
        outputs: usize,
    ) -> Result<()> {
        let signature = self.signature();
        let fits_form = |(argument, param): (&Argument<'_>, &crate::op::Param)| match argument.0 {
            Passed::Absent => param.form == Form::Optional,
            Passed::One(_) => matches!(param.form, Form::One | Form::Row | Form::Optional),
            Passed::Many(_) => param.form == Form::Variadic,
            Passed::InPlace(_) => param.form == Form::InPlace,
        };
        let part = if arguments.len() != signature.inputs.len()
            || !arguments.iter().zip(signature.inputs).all(fits_form)
        {
            "inputs"
        } else if attributes.len() != signature.attributes.len()
            || !attributes.iter().zip(signature.attributes).all(|(value, spec)| spec.admits(value))
        {
            "attributes"
        } else if outputs != signature.results().len() {
            "outputs"
        } else {
            return Ok(());
        };
        Err(error!(Argument, "the {part} do not follow `{signature}`; give one of the right sort for each")
            .in_op(self.name()))
    }
}

/// Calls an op of any kind, and writes its results to `targets`.
pub fn run_into<'a>(
    op: &OpDef,
    arguments: impl IntoIterator<Item = Argument<'a>>,
    axes: AxisList,
    attributes: &[Attribute<'_>],
    targets: impl IntoIterator<Item = Result<Target<'a>>>,
) -> Result<()> {
    let slots = targets.into_iter().map(|target| target.map(|target| Some(target.0)));
    let mut slots = slots.collect::<Result<SmallVec<[_; 2]>>>().map_err(|error| error.in_op(op.name()))?;
    run(op, arguments, &axes, attributes, &mut slots)
}

fn run<'a>(
    op: &OpDef,
    arguments: impl IntoIterator<Item = Argument<'a>>,
    axes: &AxisList,
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let mut arguments: SmallVec<[_; 4]> = arguments.into_iter().collect();
    by_kind(op, &mut arguments, axes, attributes, slots).map_err(|error| error.in_op(op.name()))
}

fn by_kind(
    op: &OpDef,
    arguments: &mut [Argument<'_>],
    axes: &AxisList,
    attributes: &[Attribute<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let signature = op.signature();
    assert!(arguments.len() == signature.inputs.len() && slots.len() == signature.results().len());
    if signature.kind == Kind::General {
        return general::call(op, arguments, attributes, slots);
    }
    // To a body, an input that it updates is an input and an output at the same address.
    let (mut args, mut updated) = (SmallVec::<[Arg<'_>; 4]>::new(), SmallVec::<[_; 4]>::new());
    for (argument, param) in arguments.iter_mut().zip(signature.inputs) {
        match std::mem::replace(&mut argument.0, Passed::Absent) {
            Passed::One(arg) => args.push(arg),
            Passed::InPlace(target) if param.form == Form::InPlace && signature.kind == Kind::Elementwise => {
                let target = target?;
                args.push(Arg(Held::Lent(target.alias())));
                updated.push(Some(target.0));
            }
            _ => unreachable!("the arguments follow the signature"),
        }
    }
    let slots = if updated.is_empty() { slots } else { &mut updated[..] };
    assert!(slots.len() == signature.outputs.len());
    match signature.kind {
        Kind::Rowwise => rowwise::dispatch(op, &mut args, attributes, slots),
        Kind::Reduce => reduce::dispatch(op, &mut args[0], axes, attributes, &mut slots[0]),
        _ => elementwise::call(op, &mut args, attributes, slots),
    }
}
