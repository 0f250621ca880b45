//! The node that a declared op would fill, from its binding read backwards.

use opsmith_core::fallback::{Equivalent, Setting};
use opsmith_core::op::{Attribute, AttributeSpec, Kind};
use opsmith_core::staging::OpCall;
use opsmith_core::{DType, Element, Result, Scalar, Tensor};
use opsmith_types::onnx::{Binding, Literal, Origin};

use super::model::DEFAULT_OPSET;
use crate::error;

/// The first of the op's bindings that can say the call. One for the default opset comes before the others.
pub(super) fn equivalent(call: &OpCall, dtype: DType, ranks: &[usize]) -> Result<Equivalent> {
    let mut bindings: Vec<Binding> =
        call.op().signature().onnx.iter().filter_map(|text| text.parse().ok()).collect();
    bindings.sort_by_key(|binding| !binding.opsets.contains(&DEFAULT_OPSET));
    let mut refusal = error!(Unsupported, "it is bound to no ONNX node");
    for binding in &bindings {
        match node(call, dtype, ranks, binding) {
            Err(cause) => refusal = cause,
            found => return found,
        }
    }
    Err(refusal)
}

fn node(call: &OpCall, dtype: DType, ranks: &[usize], binding: &Binding) -> Result<Equivalent> {
    let (signature, Binding { domain, op_type, opsets, .. }) = (call.op().signature(), binding);
    let mut op = opsmith_onnx_format::op(domain, op_type);
    let version = match domain.is_empty() {
        true => Some(DEFAULT_OPSET.clamp(*opsets.start(), *opsets.end()))
            .filter(|&version| version != DEFAULT_OPSET),
        false => Some(*opsets.end()).filter(|&last| last != i64::MAX),
    };
    op = version.into_iter().fold(op, |op, version| op.at_version(version));
    for requirement in binding.requirements.iter().filter(|requirement| !requirement.may_be_absent) {
        op = op.with(&requirement.attribute, setting(literal(&requirement.value)));
    }
    let (mut constants, mut taken) = (Vec::new(), Vec::new());
    for (spec, value) in signature.attributes.iter().zip(call.attributes()) {
        let source = binding.sources.iter().rfind(|source| source.attribute == spec.name);
        let otherwise = source.and_then(|source| source.otherwise.as_ref()).map(literal);
        // The op's default need not be ONNX's, so the node is told every value. An empty list stands for none.
        let is_unsaid = matches!(value, Attribute::Ints([]) | Attribute::Floats([]));
        match source.map_or(Some(Origin::Attribute(spec.name.to_owned())), |source| source.origin.clone()) {
            Some(Origin::Input(position)) => {
                taken.push(position);
                constants.extend(
                    (!is_unsaid)
                        .then(|| tensor(spec, value, dtype))
                        .transpose()?
                        .map(|tensor| (position, tensor)),
                );
            }
            Some(Origin::Attribute(_)) if is_unsaid => {}
            Some(Origin::Attribute(name)) => {
                let required = binding.requirements.iter().find(|requirement| requirement.attribute == name);
                if required.is_some_and(|required| !same(literal(&required.value), value)) {
                    return Err(error!(Unsupported, "{op_type} is bound only for another `{}`", spec.name));
                }
                op = op.with(name, setting(value));
            }
            None if otherwise.is_some_and(|fixed| same(fixed, value)) => {}
            None => return Err(error!(Unsupported, "{op_type} cannot say that `{}` is {value}", spec.name)),
        }
    }
    if signature.kind == Kind::Reduce {
        let axes: Vec<_> = call.axes().of_rank(ranks[0])?.iter().map(|&axis| axis as i64).collect();
        op = op.with("keepdims", call.axes().keeps()).with("noop_with_empty_axes", true);
        constants.push((1, Tensor::from_slice(&axes)));
    }
    // Up to the last constant, a position that nothing fills is absent, as is that of an input which is left out.
    let mut arities = call.arities();
    let (mut absent, mut present, mut filled) = (Vec::new(), 0, Vec::new());
    for position in 0.. {
        let constant = constants.extract_if(.., |constant| constant.0 == position).next();
        let count = match constant {
            Some(_) => 1,
            None if taken.contains(&position) => 0,
            None if let Some(count) = arities.next() => count,
            None if constants.is_empty() => break,
            None => 0,
        };
        filled.extend(constant.map(|(_, tensor)| (present, tensor)));
        absent.extend((count == 0).then_some(present + absent.len()));
        present += count;
    }
    Ok(Equivalent {
        op: absent.into_iter().fold(op, |op, position| op.without_input(position)),
        constants: filled,
    })
}

fn literal(literal: &Literal) -> Attribute<'_> {
    match literal {
        &Literal::Int(value) => value.into(),
        &Literal::Float(value) => value.into(),
        Literal::Text(text) => Attribute::Text(text),
        Literal::Ints(list) => Attribute::Ints(list),
    }
}

/// Numbers of any sort are compared as a node would hold them.
fn same(a: Attribute<'_>, b: Attribute<'_>) -> bool {
    match (a, b) {
        (Attribute::Scalar(a), Attribute::Scalar(b))
            if [a, b].iter().any(|number| matches!(number, Scalar::Float(_))) =>
        {
            f32::from_scalar(a) == f32::from_scalar(b)
        }
        (Attribute::Scalar(a), Attribute::Scalar(b)) => i64::from_scalar(a) == i64::from_scalar(b),
        _ => a == b,
    }
}

fn setting(value: Attribute<'_>) -> Setting {
    match value {
        Attribute::Scalar(Scalar::Float(value)) => value.into(),
        Attribute::Scalar(value) => i64::from_scalar(value).into(),
        Attribute::DType(dtype) => dtype.into(),
        Attribute::Ints(list) => list.into(),
        Attribute::Floats(list) => list.into(),
        Attribute::Text(text) => text.into(),
    }
}

/// An attribute as an input. ONNX wants a float in the dtype of the data, and most integers in a list.
fn tensor(spec: &AttributeSpec, value: Attribute<'_>, dtype: DType) -> Result<Tensor> {
    Ok(match (value, setting(value)) {
        (Attribute::Scalar(Scalar::Float(value)), _) => {
            Tensor::scalar(value).cast(if dtype.is_float() { dtype } else { DType::F32 })?
        }
        (Attribute::Text(text), _) => Tensor::from_strings([text], [])?,
        (_, Setting::Int(value)) if spec.type_name == "bool" => Tensor::scalar(value != 0),
        (_, Setting::Int(value)) => Tensor::from_slice(&[value]),
        (_, Setting::Ints(list)) => Tensor::from_slice(&list),
        (_, Setting::Floats(list)) => Tensor::from_slice(&list),
        _ => return Err(error!(Unsupported, "`{}` cannot be an input", spec.name)),
    })
}
