use std::cell::RefCell;
use std::sync::Arc;

use opsmith::fallback::ValueType;
use opsmith::memory::Slab;
use opsmith::staging::quietly;
use opsmith::{DType, Result, Tensor};
use opsmith_onnx_format::Shared;
use opsmith_onnx_format::proto::kind;
use prost::Message;
use prost::bytes::Bytes;
use rustc_hash::FxHashSet;

use super::tensor::{read_held, read_sparse, read_weight};
use super::{Attribute, File, Folder, Function, Graph, MAX_NESTING, Node, Opsets, Port, Size, order, proto};
use crate::error;

const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// The error for a stand-in that Git left where a large file should be.
pub(super) fn refuse_lfs_pointer(start: &[u8]) -> Result<()> {
    if start.starts_with(LFS_POINTER) {
        return Err(error!(
            File,
            "this is a Git LFS pointer, not the file that it stands for; run `git lfs pull`, or download the file itself"
        ));
    }
    Ok(())
}

pub(crate) fn parse<M: Message + Default>(bytes: Bytes) -> Result<M> {
    M::decode(bytes)
        .map_err(|cause| error!(File, "this is not a whole ONNX file ({cause}); download or export it again"))
}

/// `folder` is where external data is looked for.
pub(crate) fn decode(bytes: Vec<u8>, folder: Option<&Folder>) -> Result<File> {
    refuse_lfs_pointer(&bytes)?;
    let model: proto::Model = parse(bytes.into())?;
    let Some(graph) = model.graph.filter(|_| !model.opsets.is_empty()) else {
        return Err(error!(
            File,
            "this is not a whole ONNX model: it lacks a graph or its opsets; download or export it again"
        ));
    };
    let decoder = Decoder { folder, weights: RefCell::default() };
    let graph = decoder.graph(graph, 0)?;
    if let Some(name) = graph.free_names.first() {
        return Err(error!(
            File,
            "the model reads {name:?}, which no input, initializer or node gives; export it again"
        ));
    }
    let shared = Shared {
        functions: model.functions.iter().map(detached).collect(),
        folder: folder.map(|folder| folder.opened.clone()),
    };
    let functions =
        model.functions.into_iter().map(|function| decoder.function(function)).collect::<Result<_>>()?;
    Ok(File { graph, opsets: opsets(model.opsets), functions, shared: Arc::new(shared) })
}

/// A copy, since a part of the file's bytes would keep all of them in memory.
fn detached(bytes: &Bytes) -> Bytes {
    Bytes::copy_from_slice(bytes)
}

fn domain(name: String) -> String {
    if name == "ai.onnx" { String::new() } else { name }
}

fn opsets(listed: Vec<proto::Opset>) -> Opsets {
    listed.into_iter().map(|opset| (domain(opset.domain), opset.version)).collect()
}

fn named(name: String, what: &str) -> Result<String> {
    if name.is_empty() { Err(error!(File, "{what} is empty; export the model again")) } else { Ok(name) }
}

fn port(bytes: Bytes) -> Result<Port> {
    let info: proto::ValueInfo = parse(bytes)?;
    let port = Port { name: named(info.name, "the name of an input or an output")?, ..Port::default() };
    // Some exporters write -1 for a dynamic extent.
    let size = |dim: proto::Dimension| {
        let fixed = dim.value.and_then(|value| usize::try_from(value).ok());
        fixed.map_or(Size::Dynamic(dim.name.unwrap_or_default()), Size::Fixed)
    };
    let Some(ty) = info.ty.filter(|ty| ty.encoded_len() > 0) else { return Ok(port) };
    let shape = ty.tensor.clone().and_then(|tensor| Some(tensor.shape?.dims.into_iter().map(size).collect()));
    Ok(match ty.to_value_type() {
        _ if ty.tensor.is_some_and(|tensor| tensor.data_type == 0) => Port { shape, ..port },
        ValueType::Tensor { dtype, .. } => Port { dtype: Some(dtype), shape, ..port },
        ValueType::Opaque(opaque) => Port { dtype: Some(DType::Opaque), opaque: Some(opaque), ..port },
    })
}

/// The values that are only ever the right factor of a product.
fn right_factors(nodes: &[Node]) -> FxHashSet<&String> {
    let is_factor = |node: &Node, position: usize| {
        let transposes =
            |(name, value): &(String, _)| name == "transB" && !matches!(value, Attribute::Int(0));
        position == 1
            && matches!(&node.kind[1][..], "MatMul" | "Gemm")
            && !node.attributes.iter().any(transposes)
    };
    let reads = nodes
        .iter()
        .flat_map(|node| node.reads().enumerate().map(move |(at, name)| (is_factor(node, at), name)));
    let (factors, others): (Vec<_>, Vec<_>) = reads.partition(|read| read.0);
    let others: FxHashSet<_> = others.into_iter().map(|read| read.1).collect();
    factors.into_iter().map(|read| read.1).filter(|name| !others.contains(name)).collect()
}

struct Decoder<'a> {
    folder: Option<&'a Folder>,
    weights: RefCell<Slab>,
}

impl Decoder<'_> {
    /// A product's factor is stored with adjacent columns, as `linear` reads it. A plan then needs no second copy.
    fn keep(&self, weight: &Tensor, is_factor: bool) -> Result<Tensor> {
        let mut slab = self.weights.borrow_mut();
        quietly(|| match is_factor && weight.rank() == 2 && weight.dtype().is_float() {
            true => slab.keep(&weight.transpose(0, 1)?)?.transpose(0, 1),
            false => slab.keep(weight),
        })
    }

    fn graph(&self, bytes: Bytes, depth: usize) -> Result<Graph> {
        if depth > MAX_NESTING {
            return Err(error!(File, "subgraphs nest more than {MAX_NESTING} deep; flatten the model"));
        }
        let proto: proto::Graph = parse(bytes)?;
        let nodes = self.nodes(proto.nodes, depth)?;
        let factors = right_factors(&nodes);
        let sparse = proto.sparse_initializers.into_iter().map(read_sparse);
        let initializers = proto
            .initializers
            .into_iter()
            .map(|bytes| read_weight(bytes, self.folder, |name| factors.contains(name)))
            .chain(sparse);
        let initializers: Vec<_> = initializers
            .map(|read| {
                let (name, value) = read?;
                let value = match value {
                    Ok(weight) => Ok(self.keep(&weight, factors.contains(&name))?),
                    unheld => unheld,
                };
                Ok((named(name, "the name of an initializer")?, value))
            })
            .collect::<Result<_>>()?;
        let mut inputs: Vec<_> = proto.inputs.into_iter().map(port).collect::<Result<_>>()?;
        let defaults: FxHashSet<_> = initializers.iter().map(|(name, _)| name).collect();
        inputs.iter_mut().for_each(|input| input.has_default = defaults.contains(&input.name));
        let outputs = proto.outputs.into_iter().map(port).collect::<Result<_>>()?;
        order::arrange(Graph { inputs, outputs, initializers, nodes, free_names: Vec::new() })
    }

    fn function(&self, bytes: Bytes) -> Result<([String; 3], Function)> {
        let proto: proto::Function = parse(bytes)?;
        let name = named(proto.name, "the name of a function")?;
        let [inputs, outputs] = [proto.inputs, proto.outputs]
            .map(|names| names.into_iter().map(|name| Port { name, ..Port::default() }).collect());
        let body = order::arrange(Graph {
            inputs,
            outputs,
            nodes: self.nodes(proto.nodes, 0)?,
            ..Graph::default()
        })?;
        if let Some(free) = body.free_names.first() {
            return Err(error!(
                File,
                "the function {name:?} reads {free:?}, which nothing in it gives; export the model again"
            ));
        }
        let defaults = proto
            .attribute_defaults
            .into_iter()
            .map(|bytes| self.attribute(bytes, 0).map(|(name, value)| (name, Some(value))));
        let attributes = defaults
            .chain(proto.attribute_names.into_iter().map(|name| Ok((name, None))))
            .collect::<Result<_>>()?;
        Ok((
            [domain(proto.domain), name, proto.overload],
            Function { body, opsets: opsets(proto.opsets), attributes },
        ))
    }

    fn nodes(&self, nodes: Vec<Bytes>, depth: usize) -> Result<Vec<Node>> {
        let node = |bytes| {
            let proto::Node { inputs, outputs, name, op_type, attributes, domain: own, overload } =
                parse(bytes)?;
            let attributes =
                attributes.into_iter().map(|bytes| self.attribute(bytes, depth)).collect::<Result<_>>()?;
            Ok(Node {
                name,
                kind: [domain(own), named(op_type, "the type of a node")?, overload],
                inputs,
                outputs,
                attributes,
            })
        };
        nodes.into_iter().map(node).collect()
    }

    fn attribute(&self, bytes: Bytes, depth: usize) -> Result<(String, Attribute)> {
        let proto: proto::Attribute = parse(bytes.clone())?;
        let text = |bytes: &Bytes| String::from_utf8(bytes.to_vec()).ok();
        let value = match proto.kind {
            _ if !proto.reference.is_empty() => Attribute::Reference(proto.reference),
            kind::FLOAT => Attribute::Float(proto.float.unwrap_or_default()),
            kind::INT => Attribute::Int(proto.int.unwrap_or_default()),
            kind::TEXT if let Some(text) = text(&proto.text.unwrap_or_default()) => Attribute::Text(text),
            kind::TENSOR => Attribute::Tensor(read_held(proto.tensor, self.folder)?.1),
            kind::GRAPH => {
                // The graphs inside this one share its copy.
                let bytes = if depth == 0 { detached(&bytes) } else { bytes };
                Attribute::Graph(
                    self.graph(parse::<proto::Attribute>(bytes.clone())?.graph, depth + 1)?,
                    bytes,
                )
            }
            kind::FLOATS => Attribute::Floats(proto.floats),
            kind::INTS => Attribute::Ints(proto.ints),
            kind::TEXTS if let Some(texts) = proto.texts.iter().map(text).collect() => {
                Attribute::Texts(texts)
            }
            _ => Attribute::Other(detached(&bytes)),
        };
        Ok((named(proto.name, "the name of an attribute")?, value))
    }
}
