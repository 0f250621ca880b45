//! Reads a model's bytes into graphs whose tensors are decoded and whose nodes are in an order that can run.

mod decode;
mod external;
mod order;
mod outline;
mod tensor;

use std::sync::Arc;

use opsmith::fallback::OpaqueType;
use opsmith::{DType, Error, Tensor};
use opsmith_onnx_format::{Shared, proto};
use prost::bytes::Bytes;
use rustc_hash::FxHashMap;

pub(crate) use self::decode::{decode, parse};
pub(crate) use self::external::Folder;
pub use self::tensor::read_tensor;
pub(crate) use self::tensor::{dtype_of, read_held};

/// How deeply a model's subgraphs and functions may nest.
pub const MAX_NESTING: usize = 32;

/// The version of each domain. ONNX's own is the empty one.
pub(crate) type Opsets = FxHashMap<String, i64>;

#[derive(Debug)]
pub(crate) struct File {
    pub graph: Graph,
    pub opsets: Opsets,
    /// By domain, name and overload.
    pub functions: FxHashMap<[String; 3], Function>,
    /// What the fallback needs to run a node with subgraphs.
    pub shared: Arc<Shared>,
}

/// A tensor of the file.
pub(crate) type Held = Result<Tensor, Arc<Unheld>>;

/// One that opsmith cannot hold. Only the fallback can run the nodes that read it.
#[derive(Debug)]
pub(crate) struct Unheld {
    pub cause: Error,
    /// The attribute of a `Constant` that gives it.
    pub attribute: Bytes,
}

#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub initializers: Vec<(String, Held)>,
    /// Those that the outputs need, each after those that it reads.
    pub nodes: Vec<Node>,
    /// The names that it reads from the graphs around it.
    pub free_names: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub body: Graph,
    pub opsets: Opsets,
    /// Each attribute, with its default if it has one.
    pub attributes: Vec<(String, Option<Attribute>)>,
}

#[derive(Debug)]
pub(crate) struct Node {
    pub name: String,
    /// The domain, the type and the overload.
    pub kind: [String; 3],
    /// An empty name is an absent value.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: Vec<(String, Attribute)>,
}

#[derive(Debug)]
pub(crate) enum Attribute {
    Int(i64),
    Float(f32),
    Text(String),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Texts(Vec<String>),
    Tensor(Held),
    /// With the bytes of the whole attribute.
    Graph(Graph, Bytes),
    /// In a function: the attribute of the calling node that has this name.
    Reference(String),
    /// Of a kind that no op here takes, or text that is not UTF-8.
    Other(Bytes),
}

/// An input or an output of a model, as the file declares it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// Its name.
    pub name: String,
    /// `None` if it is not declared. A sequence, a map and the like are [`Opaque`](DType::Opaque).
    pub dtype: Option<DType>,
    /// `None` if not even the rank is declared.
    pub shape: Option<Vec<Size>>,
    /// Whether it is an input that the file has a value for, so that it need not be given.
    pub has_default: bool,
    /// What an opaque one is.
    pub opaque: Option<OpaqueType>,
}

/// A declared extent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Size {
    /// Always this.
    Fixed(usize),
    /// Any, with the name that the file gives it. That may be empty.
    Dynamic(String),
}

/// Prints `f32[batch, 384]`, with `?` for what is not declared.
impl std::fmt::Display for Port {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(ty) = &self.opaque {
            return f.write_str(&ty.name);
        }
        let size = |size: &Size| match size {
            Size::Fixed(extent) => extent.to_string(),
            Size::Dynamic(name) if name.is_empty() => "?".to_owned(),
            Size::Dynamic(name) => name.escape_debug().to_string(),
        };
        let shape = self
            .shape
            .as_ref()
            .map_or("..".to_owned(), |shape| shape.iter().map(size).collect::<Vec<_>>().join(", "));
        write!(f, "{}[{shape}]", self.dtype.map_or("?", DType::name))
    }
}

impl File {
    /// Whether a node at any depth has this [full type](Node::full_type).
    pub fn has_node_of(&self, op_type: &str) -> bool {
        fn has(graph: &Graph, op_type: &str) -> bool {
            graph
                .nodes
                .iter()
                .any(|node| node.full_type() == op_type || node.subgraphs().any(|inner| has(inner, op_type)))
        }

        self.functions
            .values()
            .map(|function| &function.body)
            .chain([&self.graph])
            .any(|graph| has(graph, op_type))
    }
}

impl Node {
    /// `Relu`, or `com.example::SwiGlu`.
    pub fn full_type(&self) -> String {
        let [domain, op_type, _] = self.kind.each_ref().map(|part| part.escape_debug());
        if self.kind[0].is_empty() { op_type.to_string() } else { format!("{domain}::{op_type}") }
    }

    /// Its name, or else that of its first output.
    pub fn label(&self) -> &str {
        [&self.name].into_iter().chain(&self.outputs).find(|name| !name.is_empty()).map_or("", |name| name)
    }

    /// What tells it from the other nodes of the file.
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes
            .iter()
            .filter_map(|(_, value)| if let Attribute::Graph(graph, _) = value { Some(graph) } else { None })
    }

    /// Its inputs, and what its subgraphs read from outside themselves.
    pub fn reads(&self) -> impl Iterator<Item = &String> {
        self.inputs
            .iter()
            .filter(|name| !name.is_empty())
            .chain(self.subgraphs().flat_map(|graph| &graph.free_names))
    }
}
