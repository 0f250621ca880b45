//! Sequences, maps and optional values, which are opaque tensors.
#![expect(unsafe_code)]

use opsmith_core::fallback::{FallbackTensor, op};
use opsmith_core::{DType, Result, Tensor};
use opsmith_onnx_format::proto::Type;
use opsmith_onnx_format::{PREFIX, code_of};

use super::api::kind;
use super::value::OrtValue;
use crate::error;

/// A sequence of tensors that all have this dtype.
pub fn sequence(dtype: DType, items: &[Tensor]) -> Result<Tensor> {
    if let Some(other) = items.iter().find(|item| item.dtype() != dtype) {
        return Err(error!(DType, "a sequence of {dtype} cannot hold {}; cast that tensor", other.dtype()));
    }
    if items.is_empty() {
        return op("onnx.SequenceEmpty").with("dtype", dtype).call([]).map(|[empty]| empty);
    }
    contain(kind::SEQUENCE, items)
}

/// A map from each of `keys`, which are `i64` or strings, to the one of `values` at its position.
pub fn map(keys: &Tensor, values: &Tensor) -> Result<Tensor> {
    contain(kind::MAP, &[keys.clone(), values.clone()])
}

/// The empty value, for an optional input of a model, whatever its type. To an op it is one of `f32`.
pub fn none() -> Result<Tensor> {
    let engine = own(&FallbackTensor::adopt(PREFIX, Tensor::scalar(false))?.into())?.engine;
    // SAFETY: it may be null.
    unsafe {
        OrtValue::new(
            engine,
            std::ptr::null_mut(),
            Some(Type::tensor(code_of(DType::F32), None).in_optional().to_opaque()),
        )
    }
    .into_tensor()
}

/// The items of a sequence, the keys and then the values of a map, or what an optional value holds.
pub fn items(container: &Tensor) -> Result<Vec<Tensor>> {
    let value = own(container)?;
    let (engine, name) = (value.engine, container.opaque_type().map_or("tensor", |ty| &ty.name));
    match name.split('(').next() {
        Some("optional") if !value.is_present()? => Ok(Vec::new()),
        Some("optional") => op("onnx.OptionalGetElement").call_all(&[container], 1),
        Some("seq" | "map") => {
            let (api, raw) = (&engine.api, value.as_ptr());
            // SAFETY: it is a container, and each index is under its count. An item is a new value.
            unsafe {
                let item = |index| {
                    let item = api.get(|out| (api.GetValue)(raw, index as i32, engine.allocator, out))?;
                    OrtValue::of_own_type(engine, item)?.into_tensor()
                };
                (0..api.get(|out| (api.GetValueCount)(raw, out))?).map(item).collect()
            }
        }
        _ => Err(not_a_container()),
    }
}

fn own(tensor: &Tensor) -> Result<&OrtValue> {
    tensor.foreign_handle().ok_or_else(not_a_container)
}

fn not_a_container() -> opsmith_core::Error {
    error!(DType, "this is no sequence, map or optional value of ONNX Runtime; read it as a tensor")
}

/// There is at least one part.
fn contain(kind: i32, parts: &[Tensor]) -> Result<Tensor> {
    let parts = parts.iter().map(|part| FallbackTensor::share(PREFIX, part)).collect::<Result<Vec<_>>>()?;
    let values = parts.iter().map(|part| own(part)).collect::<Result<Vec<_>>>()?;
    if values.iter().any(|value| value.as_ptr().is_null()) {
        return Err(error!(Argument, "a container cannot hold the empty value; leave it out"));
    }
    let (engine, raws): (_, Vec<_>) = (values[0].engine, values.iter().map(|value| value.as_ptr()).collect());
    // SAFETY: the parts are values of this engine, which checks their types. The result is new.
    unsafe {
        let raw = engine.api.get(|out| (engine.api.CreateValue)(raws.as_ptr(), raws.len(), kind, out))?;
        OrtValue::of_own_type(engine, raw)?.into_tensor()
    }
}
