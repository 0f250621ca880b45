//! Turns the description of a case into a call of an op, and checks its results.

use std::fs;

use opsmith::op::{Argument, Attribute, AttributeSpec, Form, OpDef};
use opsmith::{Axes, AxisList, DType, Result, Tensor, ops};
use serde_json::Value;

use crate::Outcome;
use crate::peer::{Case, Expected, Input};

pub struct Call {
    op: &'static OpDef,
    arities: Vec<usize>,
    axes: AxisList,
    attributes: Vec<Attribute<'static>>,
}

impl Call {
    pub fn new(op: &'static OpDef, case: &Case) -> Outcome<Self> {
        let attributes = op.signature().attributes.iter().map(|spec| {
            let given = case.attributes.get(spec.name).map(|value| attribute(spec, value));
            let value = given.unwrap_or_else(|| spec.default_value.map(|default| default()));
            value.ok_or_else(|| format!("`{}` needs a {}", spec.name, spec.type_name))
        });
        Ok(Self {
            op,
            arities: op.signature().arities(case.inputs.len()),
            axes: case.axes.as_ref().map_or((..).into_axes(), Axes::into_axes),
            attributes: attributes.collect::<Result<_, _>>()?,
        })
    }

    pub fn is_in_place(&self) -> bool {
        self.op.signature().inputs.iter().any(|param| param.form == Form::InPlace)
    }

    pub fn run(&self, mut inputs: &mut [Tensor]) -> Result<Vec<Tensor>> {
        let arguments = self.op.signature().inputs.iter().zip(&self.arities).map(|(param, &count)| {
            let tensors = inputs.split_off_mut(..count).expect("the arities add up");
            match param.form {
                Form::Variadic => Argument::many(tensors),
                Form::Optional => Argument::optional(tensors.first()),
                Form::InPlace => Argument::in_place(&mut tensors[0]),
                Form::One | Form::Row => Argument::one(&tensors[0]),
            }
        });
        self.op.call(arguments.collect(), &self.axes, &self.attributes)
    }
}

/// Lists and strings are leaked, which comes to some kilobytes in a sweep.
fn attribute(spec: &AttributeSpec, value: &Value) -> Option<Attribute<'static>> {
    fn list<E>(value: &Value, element: fn(&Value) -> Option<E>) -> Option<&'static [E]> {
        Some(value.as_array()?.iter().map(element).collect::<Option<Vec<_>>>()?.leak())
    }
    Some(match spec.type_name {
        "&[i64]" => list(value, Value::as_i64)?.into(),
        "&[f64]" => list(value, Value::as_f64)?.into(),
        "&str" => Attribute::Text(value.as_str()?.to_owned().leak()),
        "DType" => DType::from_name(value.as_str()?)?.into(),
        "bool" => value.as_bool()?.into(),
        "f64" => value.as_f64()?.into(),
        _ => value.as_i64()?.into(),
    })
}

pub fn read(input: &Input) -> Outcome<Tensor> {
    let dtype = DType::from_name(&input.dtype).ok_or("no such dtype")?;
    let stored = Tensor::from_bytes(dtype, &input.shape, &fs::read(&input.file)?)?;
    Ok(match input.layout.as_str() {
        "transposed" => stored.transpose(-1, -2)?,
        "stepped" => stored.slice_step(-1, 0, i64::MAX, 2)?,
        _ => stored,
    })
}

/// It catches a case that computes something else. PyTorch's own errors set the tolerances.
pub fn check(results: &[Tensor], expected: &[Expected]) -> Outcome<()> {
    for (result, Expected { file, shape, step }) in results.iter().zip(expected) {
        if result.shape() != shape {
            return Err(format!("the shape is {:?}, and PyTorch's is {shape:?}", result.shape()).into());
        }
        let Some(file) = file else { continue };
        let bytes = fs::read(file)?;
        let theirs: Vec<_> = bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect();
        let sample = result.reshape([result.len()])?.slice_step(0, 0, i64::MAX, *step as i64)?;
        let ours = ops::cast(&sample, DType::F64)?.to_vec::<f64>()?;
        let tolerance = match result.dtype() {
            DType::F64 => 1e-7,
            DType::F32 => 1e-3,
            DType::F16 => 1e-2,
            DType::BF16 => 8e-2,
            _ => 0.0,
        };
        let typical = theirs.iter().filter(|value| value.is_finite()).map(|value| value.abs()).sum::<f64>()
            / theirs.len() as f64;
        let agree = |(a, b): &(&f64, &f64)| {
            a == b || b.is_finite() && (*a - *b).abs() <= tolerance * (b.abs() + typical)
        };
        if let Some((ours, theirs)) = ours.iter().zip(&theirs).find(|pair| !agree(pair)) {
            return Err(format!("an element is {ours}, and PyTorch's is {theirs}").into());
        }
    }
    Ok(())
}
