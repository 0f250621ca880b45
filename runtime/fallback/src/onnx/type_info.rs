//! Reads an `OrtTypeInfo`.
#![expect(unsafe_code)]

use std::ffi::CStr;
use std::ptr;

use opsmith_core::Result;
use opsmith_onnx_format::proto::{Dimension, Type};

use super::api::{Api, Owned, Raw, Status, kind};
use crate::error;

/// ONNX's number for one of the C interface, which has three of the newer types in another order.
fn in_files(code: i32) -> i32 {
    match code {
        24 | 25 => code + 1,
        26 => 24,
        _ => code,
    }
}

/// The type that `ask` gives.
///
/// # Safety
/// If it succeeds, it gives an `OrtTypeInfo` that the caller owns.
pub(super) unsafe fn read(api: &Api, ask: &dyn Fn(*mut Raw) -> Status) -> Result<Type> {
    // SAFETY: the caller's promise.
    let info = unsafe { Owned::new(api.get(ask)?, api.ReleaseTypeInfo) };
    // SAFETY: each cast is that for the kind, and gives a part of `info`. What the parts give is owned.
    unsafe {
        let cast =
            |cast: unsafe extern "system" fn(Raw, *mut Raw) -> Status| api.get(|out| cast(info.raw, out));
        Ok(match api.get(|out| (api.GetOnnxTypeFromTypeInfo)(info.raw, out))? {
            kind::TENSOR => tensor(api, cast(api.CastTypeInfoToTensorInfo)?)?,
            kind::SEQUENCE => {
                let sequence = cast(api.CastTypeInfoToSequenceTypeInfo)?;
                read(api, &|out| (api.GetSequenceElementType)(sequence, out))?.in_sequence()
            }
            kind::OPTIONAL => {
                let optional = cast(api.CastTypeInfoToOptionalTypeInfo)?;
                read(api, &|out| (api.GetOptionalContainedTypeInfo)(optional, out))?.in_optional()
            }
            kind::MAP => {
                let map = cast(api.CastTypeInfoToMapTypeInfo)?;
                read(api, &|out| (api.GetMapValueType)(map, out))?
                    .in_map(api.get(|out| (api.GetMapKeyType)(map, out))?)
            }
            _ => {
                return Err(error!(
                    Unsupported,
                    "a value is sparse or of an unknown type; use a dense tensor"
                ));
            }
        })
    }
}

/// # Safety
/// `info` is an `OrtTensorTypeAndShapeInfo`.
unsafe fn tensor(api: &Api, info: Raw) -> Result<Type> {
    // SAFETY: the caller's promise. Both lists have room for the rank, and the names live as long as `info`.
    unsafe {
        let rank = api.get(|out| (api.GetDimensionsCount)(info, out))?;
        let (mut extents, mut names) = (vec![0; rank], vec![ptr::null(); rank]);
        api.check((api.GetDimensions)(info, extents.as_mut_ptr(), rank))?;
        api.check((api.GetSymbolicDimensions)(info, names.as_mut_ptr(), rank))?;
        let dims = extents.into_iter().zip(names).map(|(extent, name)| {
            let name =
                (extent < 0 && !name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned());
            Dimension { value: (extent >= 0).then_some(extent), name: name.filter(|name| !name.is_empty()) }
        });
        let code = in_files(api.get(|out| (api.GetTensorElementType)(info, out))?);
        Ok(Type::tensor(code, (api.TensorTypeAndShape_HasShape)(info).then(|| dims.collect())))
    }
}
