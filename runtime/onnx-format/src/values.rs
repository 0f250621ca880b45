//! Tensors and attributes as messages.

use opsmith_core::fallback::Setting;
use opsmith_core::{DType, Error, ErrorKind, Result, Tensor};
use prost::Message;
use prost::bytes::Bytes;

use crate::code_of;
use crate::proto::{self, Attribute, kind};

impl proto::Tensor {
    /// A copy of `tensor`.
    pub fn of(name: String, tensor: &Tensor) -> Result<Self> {
        let dims = tensor.shape().iter().map(|&extent| extent as i64).collect();
        let empty = Self { name, dims, data_type: code_of(tensor.dtype()), ..Self::default() };
        Ok(match tensor.dtype() {
            DType::String => {
                Self { strings: tensor.strings()?.into_iter().map(Bytes::copy_from_slice).collect(), ..empty }
            }
            _ => Self { raw: Some(tensor.to_bytes()?.into()), ..empty },
        })
    }
}

/// An `AttributeProto`.
pub fn attribute(name: &str, value: &Setting) -> Result<Bytes> {
    let of = |kind| Attribute { name: name.to_owned(), kind, ..Attribute::default() };
    let ints = |ints| Attribute { ints, ..of(kind::INTS) };
    let proto = match value {
        &Setting::Bool(value) => Attribute { int: Some(value.into()), ..of(kind::INT) },
        &Setting::Int(value) => Attribute { int: Some(value), ..of(kind::INT) },
        &Setting::DType(dtype) => Attribute { int: Some(code_of(dtype).into()), ..of(kind::INT) },
        &Setting::Float(value) => Attribute { float: Some(value), ..of(kind::FLOAT) },
        Setting::Text(text) => Attribute { text: Some(text.clone().into()), ..of(kind::TEXT) },
        Setting::Tensor(tensor) => Attribute {
            tensor: proto::Tensor::of(String::new(), tensor)?.encode_to_vec().into(),
            ..of(kind::TENSOR)
        },
        Setting::Bools(list) => ints(list.iter().map(|&value| value.into()).collect()),
        Setting::Ints(list) => ints(list.clone()),
        Setting::DTypes(list) => ints(list.iter().map(|&dtype| code_of(dtype).into()).collect()),
        Setting::Floats(list) => Attribute { floats: list.clone(), ..of(kind::FLOATS) },
        Setting::Texts(list) => {
            Attribute { texts: list.iter().cloned().map(Bytes::from).collect(), ..of(kind::TEXTS) }
        }
        Setting::Shapes(_) => {
            let message =
                format!("the attribute {name:?} is a list of shapes, which ONNX lacks; give a flat list");
            return Err(Error::new(ErrorKind::Argument, message));
        }
    };
    Ok(proto.encode_to_vec().into())
}

/// An `AttributeProto` under another name. Of a field that comes twice, the last counts.
pub fn renamed(attribute: &[u8], name: &str) -> Bytes {
    [attribute, &Attribute { name: name.to_owned(), ..Attribute::default() }.encode_to_vec()].concat().into()
}
