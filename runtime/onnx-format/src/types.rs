//! ONNX's types, and what opsmith calls them.

use opsmith_core::fallback::{OpaqueType, Size, ValueType};
use opsmith_core::{DType, Error, ErrorKind, Result};
use prost::Message;

use crate::proto::{Container, Dimension, Map, Shape, TensorType, Type};

/// That of the runtime which runs ONNX's ops.
pub const PREFIX: &str = "onnx";

/// Marks the names of extents that come from opsmith. Those of a file or of ONNX Runtime prove nothing.
const OWN_NAME: &str = "opsmith:";

/// One type of element.
#[derive(Clone, Copy, Debug)]
pub struct ElementType {
    /// What ONNX calls it.
    pub name: &'static str,
    /// How many bits one takes in a file. 0 for a string.
    pub bits: usize,
    /// `None` if opsmith lacks it.
    pub dtype: Option<DType>,
}

/// Each type, by its number less one.
pub const ELEMENT_TYPES: [ElementType; 28] = {
    use DType::*;

    const fn known(name: &'static str, dtype: DType) -> ElementType {
        ElementType { name, bits: if dtype.is_element() { 8 * dtype.size() } else { 0 }, dtype: Some(dtype) }
    }

    const fn other(name: &'static str, bits: usize) -> ElementType {
        ElementType { name, bits, dtype: None }
    }

    [
        known("float", F32),
        known("uint8", U8),
        known("int8", I8),
        known("uint16", U16),
        known("int16", I16),
        known("int32", I32),
        known("int64", I64),
        known("string", String),
        known("bool", Bool),
        known("float16", F16),
        known("double", F64),
        known("uint32", U32),
        known("uint64", U64),
        other("complex64", 64),
        other("complex128", 128),
        known("bfloat16", BF16),
        other("float8e4m3fn", 8),
        other("float8e4m3fnuz", 8),
        other("float8e5m2", 8),
        other("float8e5m2fnuz", 8),
        other("uint4", 4),
        other("int4", 4),
        other("float4e2m1", 4),
        other("float8e8m0", 8),
        other("uint2", 2),
        other("int2", 2),
        other("float6e2m3", 6),
        other("float6e3m2", 6),
    ]
};

impl ElementType {
    /// The type with this number.
    pub fn of(code: i64) -> Option<Self> {
        ELEMENT_TYPES.get(usize::try_from(code).ok()?.checked_sub(1)?).copied()
    }
}

/// The dtype that ONNX gives this number.
pub fn dtype_of(code: i64) -> Result<DType> {
    let known = ElementType::of(code);
    known.and_then(|known| known.dtype).ok_or_else(|| {
        let what = known.map_or("an unknown type", |known| known.name);
        Error::new(ErrorKind::Unsupported, format!("opsmith has no dtype for {what} (ONNX's type {code})"))
    })
}

/// ONNX's number for a dtype. That of an opaque value is 0, which stands for none.
pub fn code_of(dtype: DType) -> i32 {
    ELEMENT_TYPES.iter().position(|known| known.dtype == Some(dtype)).map_or(0, |index| index as i32 + 1)
}

impl Type {
    /// The type of a tensor.
    pub fn tensor(data_type: i32, shape: Option<Vec<Dimension>>) -> Self {
        Self {
            tensor: Some(TensorType { data_type, shape: shape.map(|dims| Shape { dims }) }),
            ..Self::default()
        }
    }

    /// `ty` in ONNX's terms.
    pub fn of(ty: &ValueType) -> Result<Self> {
        let dimension = |size: &Size| match size {
            &Size::Fixed(extent) => Dimension { value: Some(extent as i64), name: None },
            Size::Named(name) => Dimension { value: None, name: Some(format!("{OWN_NAME}{name}")) },
            Size::Unknown => Dimension::default(),
        };
        match ty {
            ValueType::Tensor { dtype, shape } => Ok(Self::tensor(
                code_of(*dtype),
                shape.as_ref().map(|shape| shape.iter().map(dimension).collect()),
            )),
            ValueType::Opaque(OpaqueType { runtime, name, encoded }) => {
                Self::decode(&encoded[..]).ok().filter(|_| *runtime == PREFIX).ok_or_else(|| {
                    let message = format!("an input is a {name} of {runtime:?}; turn it into a tensor there");
                    Error::new(ErrorKind::DType, message)
                })
            }
        }
    }

    /// The type in opsmith's terms.
    pub fn to_value_type(&self) -> ValueType {
        let size = |dim: &Dimension| match (dim.value.map(usize::try_from), &dim.name) {
            (Some(Ok(extent)), _) => Size::Fixed(extent),
            (_, Some(name)) if let Some(own) = name.strip_prefix(OWN_NAME) => Size::Named(own.into()),
            _ => Size::Unknown,
        };
        match &self.tensor {
            Some(TensorType { data_type, shape }) if let Ok(dtype) = dtype_of((*data_type).into()) => {
                ValueType::Tensor {
                    dtype,
                    shape: shape.as_ref().map(|shape| shape.dims.iter().map(size).collect()),
                }
            }
            _ => ValueType::Opaque(self.to_opaque()),
        }
    }

    /// The type as one that only ONNX Runtime knows, whatever it is.
    pub fn to_opaque(&self) -> OpaqueType {
        OpaqueType { runtime: PREFIX, name: self.name().into(), encoded: self.encode_to_vec().into() }
    }

    /// As ONNX writes it: `seq(tensor(float))`.
    fn name(&self) -> String {
        let element = |code: i32| ElementType::of(code.into()).map_or("?", |known| known.name);
        let inner = |ty: &Option<Box<Self>>| ty.as_ref().map_or("?".to_owned(), |ty| ty.name());
        match self {
            Self { tensor: Some(tensor), .. } => format!("tensor({})", element(tensor.data_type)),
            Self { sequence: Some(sequence), .. } => format!("seq({})", inner(&sequence.element)),
            Self { optional: Some(optional), .. } => format!("optional({})", inner(&optional.element)),
            Self { map: Some(map), .. } => format!("map({}, {})", element(map.key), inner(&map.value)),
            _ => "?".to_owned(),
        }
    }

    /// Changes each extent, at any depth.
    pub fn edit_extents(&mut self, edit: &dyn Fn(&mut Dimension)) {
        let shapes = self.tensor.iter_mut().filter_map(|tensor| tensor.shape.as_mut());
        shapes.flat_map(|shape| &mut shape.dims).for_each(edit);
        let containers =
            self.sequence.iter_mut().chain(&mut self.optional).map(|container| &mut container.element);
        containers
            .chain(self.map.iter_mut().map(|map| &mut map.value))
            .flatten()
            .for_each(|ty| ty.edit_extents(edit));
    }

    /// A sequence of `self`.
    pub fn in_sequence(self) -> Self {
        Self { sequence: Some(Box::new(Container { element: Some(Box::new(self)) })), ..Self::default() }
    }

    /// `self`, or nothing.
    pub fn in_optional(self) -> Self {
        Self { optional: Some(Box::new(Container { element: Some(Box::new(self)) })), ..Self::default() }
    }

    /// A map from the element type `key` to `self`.
    pub fn in_map(self, key: i32) -> Self {
        Self { map: Some(Box::new(Map { key, value: Some(Box::new(self)) })), ..Self::default() }
    }
}
