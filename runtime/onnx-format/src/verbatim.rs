use std::path::PathBuf;
use std::sync::Arc;

use opsmith_core::fallback::{self, ForeignOp};
use prost::bytes::Bytes;

/// The fallback's op for a type of node.
pub fn op(domain: &str, op_type: &str) -> ForeignOp {
    fallback::op(format!("{}.{domain}{}{op_type}", crate::PREFIX, if domain.is_empty() { "" } else { "::" }))
}

/// The [definition](opsmith_core::fallback::ForeignOp::defined_by) of an op that is a node of a model file.
#[derive(Clone, Debug, Default)]
pub struct Verbatim {
    /// What all nodes of the file have.
    pub shared: Arc<Shared>,
    /// The version of each domain, sorted.
    pub opsets: Vec<(String, i64)>,
    /// Its attributes, each an `AttributeProto`.
    pub attributes: Vec<Bytes>,
    /// Which of the file's functions of its name it calls.
    pub overload: String,
    /// Whether it runs other nodes of the file: it has a subgraph, or calls a function.
    pub is_nested: bool,
    /// What those graphs read from outside, under these names. They are the op's last inputs.
    pub captures: Vec<String>,
    /// The attributes of the function that the node is in, which those graphs may refer to, with their names.
    pub outer_attributes: Vec<(String, Bytes)>,
}

/// What the subgraphs of a model may need.
#[derive(Debug, Default)]
pub struct Shared {
    /// Its functions, each a `FunctionProto`.
    pub functions: Vec<Bytes>,
    /// Where its external data is.
    pub folder: Option<PathBuf>,
}
