//! The fields of TensorFlow's messages that are used.

use prost::Message;

#[derive(Message)]
pub(super) struct Config {
    #[prost(message, repeated, tag = "1")]
    pub device_counts: Vec<DeviceCount>,
    #[prost(int32, tag = "2")]
    pub threads_in_op: i32,
    #[prost(int32, tag = "5")]
    pub threads_among_ops: i32,
}

#[derive(Message)]
pub(super) struct DeviceCount {
    #[prost(string, tag = "1")]
    pub device_type: String,
    #[prost(int32, optional, tag = "2")]
    pub count: Option<i32>,
}

#[derive(Message)]
pub(super) struct OpDef {
    #[prost(message, repeated, tag = "2")]
    pub inputs: Vec<ArgDef>,
    #[prost(message, repeated, tag = "4")]
    pub attributes: Vec<AttrDef>,
    #[prost(bool, tag = "17")]
    pub is_stateful: bool,
}

#[derive(Message)]
pub(super) struct ArgDef {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub type_attribute: String,
    #[prost(string, tag = "5")]
    pub count_attribute: String,
    #[prost(string, tag = "6")]
    pub types_attribute: String,
}

#[derive(Message)]
pub(super) struct AttrDef {
    #[prost(string, tag = "1")]
    pub name: String,
    /// Such as `int` or `list(type)`.
    #[prost(string, tag = "2")]
    pub ty: String,
}

/// Exactly one field is set.
#[derive(Message)]
pub(super) struct AttrValue {
    #[prost(message, optional, tag = "1")]
    pub list: Option<List>,
    #[prost(bytes = "vec", optional, tag = "2")]
    pub text: Option<Vec<u8>>,
    #[prost(int64, optional, tag = "3")]
    pub int: Option<i64>,
    #[prost(float, optional, tag = "4")]
    pub float: Option<f32>,
    #[prost(bool, optional, tag = "5")]
    pub flag: Option<bool>,
    #[prost(int32, optional, tag = "6")]
    pub dtype: Option<i32>,
    #[prost(message, optional, tag = "7")]
    pub shape: Option<Shape>,
    #[prost(message, optional, tag = "8")]
    pub tensor: Option<Tensor>,
}

#[derive(Message)]
pub(super) struct List {
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub texts: Vec<Vec<u8>>,
    #[prost(int64, repeated, tag = "3")]
    pub ints: Vec<i64>,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    #[prost(bool, repeated, tag = "5")]
    pub flags: Vec<bool>,
    #[prost(int32, repeated, tag = "6")]
    pub dtypes: Vec<i32>,
    #[prost(message, repeated, tag = "7")]
    pub shapes: Vec<Shape>,
}

#[derive(Message)]
pub(super) struct Shape {
    #[prost(message, repeated, tag = "2")]
    pub dims: Vec<Dim>,
    #[prost(bool, tag = "3")]
    pub has_unknown_rank: bool,
}

#[derive(Message)]
pub(super) struct Dim {
    #[prost(int64, tag = "1")]
    pub size: i64,
}

#[derive(Message)]
pub(super) struct Tensor {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
    #[prost(bytes = "vec", tag = "4")]
    pub content: Vec<u8>,
    #[prost(bytes = "vec", repeated, tag = "8")]
    pub strings: Vec<Vec<u8>>,
}

impl Shape {
    pub fn of(extents: &[i64]) -> Self {
        Self { dims: extents.iter().map(|&size| Dim { size }).collect(), has_unknown_rank: false }
    }
}
