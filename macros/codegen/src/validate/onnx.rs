//! The rules for an op's ONNX bindings.

use opsmith_types::DType;
use opsmith_types::onnx::{Binding, Literal};
use syn::ext::IdentExt;

use crate::model::{AttributeType, Signature};
use crate::report::{Report, unknown};

pub(super) fn check(signature: &Signature, report: &mut Report) {
    for (text, span) in &signature.traits.onnx {
        if let Err(message) = text.parse().and_then(|binding| fits(signature, &binding)) {
            report.at(*span, message);
        }
    }
}

fn fits(signature: &Signature, binding: &Binding) -> Result<(), String> {
    if signature.inputs().any(|(_, port)| port.is_resource())
        || signature.outputs.iter().any(|port| port.is_resource())
    {
        return Err(
            "an ONNX node has no resources; remove `onnx`, and write an adapter that holds the resource"
                .to_owned(),
        );
    }
    let names: Vec<_> = signature.attributes().map(|(name, _)| name.unraw().to_string()).collect();
    for source in &binding.sources {
        let name = &source.attribute;
        let Some((_, declared)) = signature.attributes().find(|(own, _)| own.unraw() == name) else {
            return Err(match &names.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                [] => format!(
                    "the op has no attribute `{name}`; to demand a value of the node's, write `{name} == ..`"
                ),
                names => unknown("attribute of the op", name, names),
            });
        };
        let is_of_its_type = |value: &&Literal| match (value, declared.ty) {
            (Literal::Int(_), ty) => {
                !matches!(ty, AttributeType::Integers | AttributeType::Floats | AttributeType::Text)
            }
            (Literal::Float(_), ty) => matches!(ty, AttributeType::Scalar(DType::F32 | DType::F64)),
            (Literal::Text(_), ty) => ty == AttributeType::Text,
            (Literal::Ints(_), ty) => matches!(ty, AttributeType::Integers | AttributeType::Floats),
        };
        if let Some(value) = source.otherwise.as_ref().filter(|value| !is_of_its_type(value)) {
            return Err(format!("`{name}` is a `{}`, so it cannot be {value}", declared.ty.name()));
        }
    }
    Ok(())
}
