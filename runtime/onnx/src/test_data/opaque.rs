//! The values of test data that are not tensors of opsmith's dtypes. The fallback runtime's own ops make and open them.

use std::sync::Arc;

use opsmith::fallback::op;
use opsmith::{DType, Result, Tensor};
use opsmith_onnx_format::Verbatim;
use opsmith_onnx_format::proto::{self, Type, kind};
use prost::Message;
use prost::bytes::Bytes;

use crate::file::{parse, read_held};
use crate::{error, import};

/// The name and the value in a `TensorProto`, a `SequenceProto` or an `OptionalProto`, as `ty` says.
pub(super) fn read(bytes: Bytes, ty: &Type) -> Result<(String, Tensor)> {
    let Some(container) = ty.sequence.as_ref().or(ty.optional.as_ref()) else {
        if ty.map.is_some() {
            return Err(error!(
                Unsupported,
                "a map cannot be read from test data; run the model from a program"
            ));
        }
        let (name, held) = read_held(bytes, None)?;
        return Ok((name, held.or_else(|unheld| import::constant(&unheld, Verbatim::default()))?));
    };
    let (proto::Items { name, tensors, sequences }, element) =
        (parse(bytes)?, container.element.as_deref().cloned().unwrap_or_default());
    let items = tensors.into_iter().chain(sequences).map(|item| Ok(read(item, &element)?.1));
    let items = items.collect::<Result<Vec<_>>>()?;
    let maker = match (ty.sequence.is_some(), items.is_empty()) {
        (true, false) => op("onnx.SequenceConstruct"),
        (true, true) => {
            op("onnx.SequenceEmpty").with("dtype", element.tensor.map_or(0, |tensor| tensor.data_type))
        }
        (false, false) => op("onnx.Optional"),
        (false, true) => {
            let attribute = proto::Attribute {
                name: "type".to_owned(),
                kind: kind::TYPE,
                ty: Some(element),
                ..Default::default()
            };
            let attributes = vec![attribute.encode_to_vec().into()];
            op("onnx.Optional").defined_by(Arc::new(Verbatim { attributes, ..Verbatim::default() }))
        }
    };
    Ok((name, maker.call_all(&items, 1)?.remove(0)))
}

/// The tensors in a value, in order. Numbers of a type that opsmith lacks become `f32`, which holds them exactly.
pub(super) fn open(value: &Tensor) -> Result<Vec<Tensor>> {
    let ask = |name: &str, inputs: &[&Tensor]| op(name).call(inputs).map(|[answer]| answer);
    match value.opaque_type().and_then(|ty| ty.name.split('(').next()) {
        None => Ok(vec![value.clone()]),
        Some("optional") if !ask("onnx.OptionalHasElement", &[value])?.item::<bool>()? => Ok(Vec::new()),
        Some("optional") => open(&ask("onnx.OptionalGetElement", &[value])?),
        Some("seq") => (0..ask("onnx.SequenceLength", &[value])?.item::<i64>()?)
            .map(|index| ask("onnx.SequenceAt", &[value, &Tensor::scalar(index)]))
            .collect(),
        Some(_) => op("onnx.Cast").with("to", DType::F32).call_all(&[value], 1),
    }
}
