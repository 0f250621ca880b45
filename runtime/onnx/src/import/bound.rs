//! Calls an op for a node, as the binding in its declaration says.

use opsmith::op::{Attribute, AttributeSpec, Backend, Form, Kind, OpDef, TypeSpec};
use opsmith::staging::{OpCall, OwnedAttribute};
use opsmith::{Axes, AxisList, DType, Keep, Result, Scalar, Tensor};
use opsmith_types::onnx::{Binding, Literal, Origin};

use super::Node;
use crate::file::{self, dtype_of};

pub(super) fn check_requirements(binding: &Binding, node: &Node<'_>) -> Result<()> {
    for requirement in &binding.requirements {
        let found = node.attribute(&requirement.attribute).map(read);
        let wanted = owned(&requirement.value);
        // A float in a file has only 32 bits.
        let is_wanted = |found: &Option<OwnedAttribute>| match (found, &requirement.value) {
            (Some(OwnedAttribute::Scalar(Scalar::Float(found))), &Literal::Float(wanted)) => {
                *found as f32 == wanted as f32
            }
            (found, _) => found.as_ref() == Some(&wanted),
        };
        if !found.as_ref().map_or(requirement.may_be_absent, is_wanted) {
            return Err(node.unsupported(format_args!(
                "its attribute `{}` is not {}",
                requirement.attribute, requirement.value
            )));
        }
    }
    Ok(())
}

pub(super) fn call(op: &'static OpDef, binding: &Binding, node: &Node<'_>) -> Result<Vec<Tensor>> {
    let signature = op.signature();
    let attributes =
        signature.attributes.iter().map(|spec| attribute(spec, binding, node)).collect::<Result<Vec<_>>>()?;
    let attributes: Vec<_> = attributes.iter().map(OwnedAttribute::get).collect();
    let is_attribute = |position: &usize| {
        binding.sources.iter().any(|source| source.origin == Some(Origin::Input(*position)))
    };
    let mut positions = (0..).filter(|position| !is_attribute(position));
    let (mut inputs, mut arities) = (Vec::new(), Vec::new());
    for param in signature.inputs {
        let (before, mut next) = (inputs.len(), || positions.next().expect("the positions have no end"));
        match param.form {
            Form::Optional => inputs.extend(node.optional(next())?),
            Form::Variadic => {
                for position in
                    std::iter::repeat_with(next).take_while(|&position| position < node.input_count())
                {
                    inputs.push(node.input(position)?);
                }
            }
            _ => inputs.push(node.input(next())?),
        }
        arities.push(inputs.len() - before);
    }
    let axes = if signature.kind == Kind::Reduce { node.reduced_axes()? } else { (..).into_axes() };
    run_widened(&OpCall::with_arities(op, &arities, &axes, &attributes)?, inputs)
}

impl Node<'_> {
    /// The axes of a reduction, by the convention of `ReduceSum` and its kin: the attribute `axes` or
    /// else the second input, `keepdims` and `noop_with_empty_axes`.
    pub fn reduced_axes(&self) -> Result<AxisList> {
        let listed = self
            .ints("axes")?
            .map(<[i64]>::to_vec)
            .map_or_else(|| self.constant_ints(1), |axes| Ok(Some(axes)))?;
        let (listed, takes_none) =
            (listed.unwrap_or_default(), self.flag("noop_with_empty_axes")?.unwrap_or(false));
        let axes = if listed.is_empty() && !takes_none { (..).into_axes() } else { listed.into_axes() };
        Ok(if self.flag("keepdims")?.unwrap_or(true) { Keep(&axes).into_axes() } else { axes })
    }
}

/// ONNX gives most ops every integer dtype. One that has no kernel is computed in a wider one.
pub(crate) fn run_widened(call: &OpCall, mut inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
    let (op, signature) = (call.op(), call.op().signature());
    let is_generic: Vec<_> =
        call.positions().map(|position| signature.inputs[position].dtype == TypeSpec::Generic).collect();
    let generic = || {
        inputs.iter().zip(&is_generic).filter(|(_, is_generic)| **is_generic).map(|(input, _)| input.dtype())
    };
    let own = generic()
        .next()
        .filter(|&own| generic().all(|other| other == own) && !op.has_kernel(Backend::Cpu, own));
    let holds = |own: DType, wider: DType| match own {
        DType::Bool => matches!(wider, DType::U8 | DType::U32 | DType::U64),
        DType::U8 | DType::U16 | DType::U32 => wider.is_integer() && wider.size() > own.size(),
        DType::I8 | DType::I16 | DType::I32 => {
            matches!(wider, DType::I32 | DType::I64) && wider.size() > own.size()
        }
        _ => false,
    };
    let Some((own, wider)) = own
        .and_then(|own| Some((own, op.dtypes(Backend::Cpu).into_iter().find(|&wider| holds(own, wider))?)))
    else {
        return Ok(call.run(inputs, None)?.into_vec());
    };
    for (input, _) in inputs.iter_mut().zip(is_generic).filter(|(_, is_generic)| *is_generic) {
        *input = input.cast(wider)?;
    }
    let params =
        signature.inputs.iter().filter(|param| param.form == Form::InPlace).chain(signature.results());
    let results = call.run(inputs, None)?.into_iter().zip(params);
    results
        .map(|(result, param)| if param.dtype == TypeSpec::Generic { result.cast(own) } else { Ok(result) })
        .collect()
}

fn owned(literal: &Literal) -> OwnedAttribute {
    match literal {
        &Literal::Int(value) => Attribute::from(value),
        &Literal::Float(value) => Attribute::from(value),
        Literal::Text(text) => Attribute::Text(text),
        Literal::Ints(list) => Attribute::Ints(list),
    }
    .into()
}

/// `None` for a kind that no op takes.
fn read(attribute: &file::Attribute) -> Option<OwnedAttribute> {
    Some(match attribute {
        &file::Attribute::Int(value) => Attribute::from(value).into(),
        &file::Attribute::Float(value) => Attribute::from(value).into(),
        file::Attribute::Text(text) => Attribute::Text(text).into(),
        file::Attribute::Ints(list) => Attribute::Ints(list).into(),
        file::Attribute::Floats(list) => {
            OwnedAttribute::Floats(list.iter().map(|&value| value.into()).collect())
        }
        _ => return None,
    })
}

fn from_input(spec: &AttributeSpec, node: &Node<'_>, position: usize) -> Result<Option<OwnedAttribute>> {
    let Some(tensor) = node.constant(position)? else { return Ok(None) };
    let (floats, ints) = (
        node.constant_floats(position)?.unwrap_or_default(),
        node.constant_ints(position)?.unwrap_or_default(),
    );
    Ok(Some(
        match (spec.type_name, tensor.dtype().is_float(), tensor.len()) {
            ("&[f64]", ..) => Attribute::Floats(&floats),
            ("&[i64]", false, _) => Attribute::Ints(&ints),
            (_, true, 1) => floats[0].into(),
            (_, false, 1) => ints[0].into(),
            _ => {
                return Err(node.unsupported(format_args!("its input {position} is no `{}`", spec.type_name)));
            }
        }
        .into(),
    ))
}

fn attribute(spec: &AttributeSpec, binding: &Binding, node: &Node<'_>) -> Result<OwnedAttribute> {
    let source = binding.sources.iter().rfind(|source| source.attribute == spec.name);
    let same_name = Some(Origin::Attribute(spec.name.to_owned()));
    let origin = source.map_or(&same_name, |source| &source.origin);
    let name = if let Some(Origin::Attribute(name)) = origin { name } else { spec.name };
    let unfit = || node.unsupported(format_args!("its attribute `{name}` is no `{}`", spec.type_name));
    let found = match origin {
        Some(Origin::Attribute(name)) => {
            node.attribute(name).map(|found| read(found).ok_or_else(unfit)).transpose()?
        }
        &Some(Origin::Input(position)) => from_input(spec, node, position)?,
        None => None,
    };
    let otherwise = || {
        source
            .and_then(|source| source.otherwise.as_ref())
            .map(owned)
            .or_else(|| Some(spec.default_value?().into()))
    };
    let value = match found.or_else(otherwise) {
        Some(OwnedAttribute::Scalar(Scalar::Int(code))) if spec.type_name == "DType" => {
            OwnedAttribute::DType(dtype_of(code)?)
        }
        Some(OwnedAttribute::Ints(list)) if spec.type_name == "&[f64]" => {
            OwnedAttribute::Floats(list.iter().map(|&value| value as f64).collect())
        }
        Some(value) => value,
        None => return Err(node.unsupported(format_args!("it lacks `{name}`, which has no default"))),
    };
    if spec.admits(&value.get()) { Ok(value) } else { Err(unfit()) }
}
