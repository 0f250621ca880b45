//! Calls of an op that is chosen at run time, and calls into the caller's buffers.

use smallvec::SmallVec;

use super::argument::{Argument, Passed};
use super::invocation::Invocation;
use super::{Axes, AxisList, Slots};
use crate::error::error;
use crate::op::{Attribute, Form, OpDef};
use crate::tensor::Target;
use crate::{Result, Tensor};

impl OpDef {
    /// Calls the op with an argument for each input and a value for each attribute. Only a reduction
    /// reads `axes`. An input that is updated in place is not among the results.
    pub fn call(
        &'static self,
        arguments: Vec<Argument<'_>>,
        axes: impl Axes,
        attributes: &[Attribute<'_>],
    ) -> Result<Vec<Tensor>> {
        let mut slots = vec![None; self.result_count(&arguments)];
        self.check_call(&arguments, attributes, slots.len())?;
        run(self, arguments, &axes.into_axes(), attributes, &mut [], &mut slots)?;
        Ok(slots.into_iter().flatten().collect())
    }

    /// As [`call`](Self::call), but writes the results to `outputs`, which have their dtypes and shapes.
    pub fn call_into(
        &'static self,
        arguments: Vec<Argument<'_>>,
        axes: impl Axes,
        attributes: &[Attribute<'_>],
        outputs: &mut [Tensor],
    ) -> Result<()> {
        self.check_call(&arguments, attributes, outputs.len())?;
        let targets: Vec<_> = outputs.iter_mut().map(crate::Destination::into_target).collect();
        run_into(self, arguments, axes.into_axes(), attributes, targets)
    }

    pub(crate) fn result_count(&self, arguments: &[Argument<'_>]) -> usize {
        match arguments {
            [Argument(Passed::Many(args))] if self.signature().traits.forwards => args.len(),
            _ if self.signature().traits.forwards => 1,
            _ => self.signature().results().len(),
        }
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
            Passed::InPlace(_) | Passed::Refused(_) => param.form == Form::InPlace,
        };
        if arguments.len() != signature.inputs.len() || !arguments.iter().zip(signature.inputs).all(fits_form)
        {
            return Err(self.unfit("inputs"));
        }
        self.check_attributes(attributes)?;
        if outputs == self.result_count(arguments) { Ok(()) } else { Err(self.unfit("outputs")) }
    }

    pub(crate) fn check_attributes(&self, attributes: &[Attribute<'_>]) -> Result<()> {
        let specs = self.signature().attributes;
        let fit = attributes.len() == specs.len()
            && attributes.iter().zip(specs).all(|(value, spec)| spec.admits(value));
        if fit { Ok(()) } else { Err(self.unfit("attributes")) }
    }

    pub(crate) fn unfit(&self, part: &str) -> crate::Error {
        let signature = self.signature();
        error!(Argument, "the {part} do not follow `{signature}`; give one of the right sort for each")
            .in_op(self.name())
    }
}

/// Calls an op that forwards its one input, which may be a list.
pub fn forward(op: &'static OpDef, argument: Argument<'_>) -> Result<Vec<Tensor>> {
    op.call(vec![argument], .., &[])
}

/// [`forward`] for an input that is one tensor, with no list to allocate.
pub fn forward_one(op: &'static OpDef, argument: Argument<'_>) -> Result<Tensor> {
    let mut slots = [None];
    run(op, [argument], &AxisList::ALL, &[], &mut [], &mut slots)?;
    let [result] = super::filled_array(&mut slots);
    Ok(result)
}

/// Calls an op of any kind, and writes its results to `targets`.
pub fn run_into<'a>(
    op: &'static OpDef,
    arguments: impl IntoIterator<Item = Argument<'a>>,
    axes: AxisList,
    attributes: &[Attribute<'_>],
    targets: impl IntoIterator<Item = Result<Target<'a>>>,
) -> Result<()> {
    let mut targets =
        targets.into_iter().collect::<Result<SmallVec<[_; 2]>>>().map_err(|error| error.in_op(op.name()))?;
    let mut slots = SmallVec::<[_; 2]>::from_elem(None, targets.len());
    run(op, arguments, &axes, attributes, &mut targets, &mut slots)
}

fn run<'a>(
    op: &'static OpDef,
    arguments: impl IntoIterator<Item = Argument<'a>>,
    axes: &AxisList,
    attributes: &[Attribute<'_>],
    targets: &mut [Target<'_>],
    slots: &mut Slots,
) -> Result<()> {
    let mut arguments: SmallVec<[_; 4]> = arguments.into_iter().collect();
    assert!(arguments.len() == op.signature().inputs.len() && slots.len() == op.result_count(&arguments));
    let mut call = Invocation { op, arguments: &mut arguments, axes, attributes };
    call.run(targets, slots).map_err(|error| error.in_op(op.name()))
}
