//! TensorFlow's numbers for dtypes.

use opsmith_core::fallback::{OpaqueType, ValueType};
use opsmith_core::{DType, Result};

use super::PREFIX;
use crate::error;

const KNOWN: [(i32, DType); 14] = {
    use DType::*;
    [
        (1, F32),
        (2, F64),
        (3, I32),
        (4, U8),
        (5, I16),
        (6, I8),
        (7, String),
        (9, I64),
        (10, Bool),
        (14, BF16),
        (17, U16),
        (19, F16),
        (22, U32),
        (23, U64),
    ]
};

const OTHERS: [(i32, &str); 9] = [
    (8, "complex64"),
    (11, "qint8"),
    (12, "quint8"),
    (13, "qint32"),
    (15, "qint16"),
    (16, "quint16"),
    (18, "complex128"),
    (20, "resource"),
    (21, "variant"),
];

/// That of an opaque value is 0, which stands for none.
pub(super) fn code_of(dtype: DType) -> i32 {
    KNOWN.iter().find(|known| known.1 == dtype).map_or(0, |known| known.0)
}

/// The number of a type that opsmith lacks, by TensorFlow's name.
pub(super) fn code_named(name: &[u8]) -> Option<i32> {
    OTHERS.iter().find(|other| other.1.as_bytes() == name).map(|other| other.0)
}

/// The dtype, or else the opaque type.
pub(super) fn dtype_of(code: i32) -> Result<DType, OpaqueType> {
    KNOWN.iter().find(|known| known.0 == code).map(|known| known.1).ok_or_else(|| {
        let name = OTHERS
            .iter()
            .find(|other| other.0 == code)
            .map_or(format!("type {code}"), |other| other.1.into());
        OpaqueType { runtime: PREFIX, name: name.into(), encoded: code.to_le_bytes().into() }
    })
}

pub(super) fn code_of_type(ty: &ValueType) -> Result<i32> {
    match ty {
        ValueType::Tensor { dtype, .. } => Ok(code_of(*dtype)),
        ValueType::Opaque(OpaqueType { runtime: PREFIX, encoded, .. })
            if let Ok(code) = encoded[..].try_into() =>
        {
            Ok(i32::from_le_bytes(code))
        }
        ValueType::Opaque(OpaqueType { runtime, name, .. }) => {
            Err(error!(DType, "an input is a {name} of {runtime:?}; turn it into a tensor there"))
        }
    }
}
