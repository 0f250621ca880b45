use std::path::PathBuf;
use std::sync::Arc;

use prost::bytes::Bytes;

/// The [definition](opsmith_core::fallback::ForeignOp::defined_by) of an op that is a node of a model file.
#[derive(Clone, Debug, Default)]
pub struct Verbatim {
    /// What all nodes of the file have.
    pub shared: Arc<Shared>,
    /// The version of each domain, sorted.
    pub opsets: Vec<(String, i64)>,
    /// Its attributes, each an `AttributeProto`.
    pub attributes: Vec<Bytes>,
    /// Whether one of them is a graph.
    pub has_subgraphs: bool,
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
