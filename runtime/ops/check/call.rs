//! One call of the op under test.

use std::fmt::Write;
use std::panic::{self, AssertUnwindSafe};

use crate::op::{Argument, Attribute, Form, Kind, OpDef, Param};
use crate::{Result, Tensor};

/// The arguments of a call. A reference gets contiguous inputs, with the floats as `f64`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// In the order of the signature.
    pub inputs: Vec<Tensor>,
    /// The axes of a reduction, in rising order. They leave the shape.
    pub axes: Vec<usize>,
    /// In the order of the signature.
    pub attributes: &'a [Attribute<'a>],
}

impl<'a> Call<'a> {
    /// The same call with other inputs.
    pub(super) fn map(&self, change: impl FnMut(&Tensor) -> Result<Tensor>) -> Result<Self> {
        Ok(Self { inputs: self.inputs.iter().map(change).collect::<Result<_>>()?, ..self.clone() })
    }

    /// The parameter that each input is for.
    pub(super) fn params(&self, op: &OpDef) -> impl Iterator<Item = &'static Param> + use<> {
        let counts = self.counts(op);
        op.signature().inputs.iter().zip(counts).flat_map(|(param, count)| std::iter::repeat_n(param, count))
    }

    /// How many of the inputs each parameter takes.
    fn counts(&self, op: &OpDef) -> Vec<usize> {
        op.signature().arities(self.inputs.len())
    }

    /// The updated inputs and then the outputs, which are written over `buffers` if there are any.
    /// The outer error is a panic's message.
    pub(super) fn run(
        &self,
        op: &'static OpDef,
        buffers: Option<Vec<Tensor>>,
    ) -> Result<Result<Vec<Tensor>>, String> {
        panic::catch_unwind(AssertUnwindSafe(|| self.run_or_panic(op, buffers))).map_err(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            format!(
                "it panicked: {}",
                text.or_else(|| payload.downcast_ref().copied()).unwrap_or("with no message")
            )
        })
    }

    fn run_or_panic(&self, op: &'static OpDef, buffers: Option<Vec<Tensor>>) -> Result<Vec<Tensor>> {
        let mut inputs = self.inputs.clone();
        let (mut arguments, mut rest) = (Vec::new(), &mut inputs[..]);
        for (param, count) in op.signature().inputs.iter().zip(self.counts(op)) {
            let Some(tensors) = rest.split_off_mut(..count) else { break };
            arguments.push(match param.form {
                Form::Optional => Argument::optional(tensors.first()),
                Form::Variadic => Argument::many(tensors),
                Form::InPlace => Argument::in_place(&mut tensors[0]),
                Form::One | Form::Row => Argument::one(&tensors[0]),
            });
        }
        let outputs = match buffers {
            Some(mut buffers) => {
                op.call_into(arguments, &self.axes, self.attributes, &mut buffers).map(|()| buffers)
            }
            None => op.call(arguments, &self.axes, self.attributes),
        }?;
        let updated =
            inputs.into_iter().zip(self.params(op)).filter(|(_, param)| param.form == Form::InPlace);
        Ok(updated.map(|(tensor, _)| tensor).chain(outputs).collect())
    }

    /// Each argument on a line of its own.
    pub(super) fn describe(&self, op: &OpDef) -> String {
        let mut text = String::new();
        for (input, Param { name, .. }) in self.inputs.iter().zip(self.params(op)) {
            let elements = input.to_string().replace('\n', &format!("\n     {}", " ".repeat(name.len())));
            let strides = if input.is_contiguous() {
                String::new()
            } else {
                format!(", strides {:?}", input.strides())
            };
            _ = write!(text, "\n  {name} = {elements}{strides}");
        }
        if op.signature().kind == Kind::Reduce {
            _ = write!(text, "\n  axes = {:?}", self.axes);
        }
        for (value, spec) in self.attributes.iter().zip(op.signature().attributes) {
            _ = match value {
                Attribute::Scalar(scalar) => write!(text, "\n  {} = {scalar}", spec.name),
                other => write!(text, "\n  {} = {other:?}", spec.name),
            };
        }
        text
    }
}
