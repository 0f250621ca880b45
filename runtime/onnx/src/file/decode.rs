use opsmith::{ErrorKind, Result, Tensor};
use prost::Message;
use prost::bytes::Bytes;
use rustc_hash::FxHashSet;

use super::{
    Attribute, File, Folder, Function, Graph, MAX_NESTING, Node, Opsets, Port, Size, dtype_of, order, proto,
    tensor,
};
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

pub(super) fn parse<M: Message + Default>(bytes: Bytes) -> Result<M> {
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
    let decoder = Decoder { folder };
    let graph = decoder.graph(graph, 0)?;
    if let Some(name) = graph.free_names.first() {
        return Err(error!(
            File,
            "the model reads {name:?}, which no input, initializer or node gives; export it again"
        ));
    }
    let functions =
        model.functions.into_iter().map(|function| decoder.function(function)).collect::<Result<_>>()?;
    Ok(File { graph, opsets: opsets(model.opsets), functions })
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
    let ty = info.ty.and_then(|ty| ty.tensor).unwrap_or_default();
    // Some exporters write -1 for a dynamic extent.
    let size = |dim: proto::Dimension| {
        dim.value.and_then(|value| usize::try_from(value).ok()).map_or(Size::Dynamic(dim.name), Size::Fixed)
    };
    let (dtype, shape) = (
        dtype_of(ty.data_type.into()).ok(),
        ty.shape.map(|shape| shape.dims.into_iter().map(size).collect()),
    );
    Ok(Port {
        name: named(info.name, "the name of an input or an output")?,
        dtype,
        shape,
        has_default: false,
    })
}

struct Decoder<'a> {
    folder: Option<&'a Folder>,
}

impl Decoder<'_> {
    /// The outer error is the file's fault, and the inner one a dtype that opsmith lacks.
    fn tensor(&self, bytes: Bytes) -> Result<(String, Result<Tensor>)> {
        let mut proto: proto::Tensor = parse(bytes)?;
        let name = std::mem::take(&mut proto.name);
        match tensor::convert(proto, self.folder) {
            Err(cause) if cause.kind() != ErrorKind::Unsupported => {
                Err(opsmith::Error::new(cause.kind(), format!("the tensor {name:?}: {cause}")))
            }
            result => Ok((name, result)),
        }
    }

    fn graph(&self, bytes: Bytes, depth: usize) -> Result<Graph> {
        if depth > MAX_NESTING {
            return Err(error!(File, "subgraphs nest more than {MAX_NESTING} deep; flatten the model"));
        }
        let proto: proto::Graph = parse(bytes)?;
        let sparse = proto.sparse_initializers.into_iter().map(|bytes| {
            let name = parse::<proto::SparseTensor>(bytes)?.values.unwrap_or_default().name;
            Ok((name, Err(error!(Unsupported, "it reads a sparse tensor; export that as a dense one"))))
        });
        let initializers = proto.initializers.into_iter().map(|bytes| self.tensor(bytes)).chain(sparse);
        let initializers: Vec<_> = initializers
            .map(|read| {
                read.and_then(|(name, value)| Ok((named(name, "the name of an initializer")?, value)))
            })
            .collect::<Result<_>>()?;
        let mut inputs: Vec<_> = proto.inputs.into_iter().map(port).collect::<Result<_>>()?;
        let defaults: FxHashSet<_> = initializers.iter().map(|(name, _)| name).collect();
        inputs.iter_mut().for_each(|input| input.has_default = defaults.contains(&input.name));
        let outputs = proto.outputs.into_iter().map(port).collect::<Result<_>>()?;
        order::arrange(Graph {
            inputs,
            outputs,
            initializers,
            nodes: self.nodes(proto.nodes, depth)?,
            free_names: Vec::new(),
        })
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
        let proto: proto::Attribute = parse(bytes)?;
        let text = |bytes: &Bytes| String::from_utf8_lossy(bytes).into_owned();
        let value = match proto.kind {
            _ if !proto.reference.is_empty() => Attribute::Reference(proto.reference),
            1 => Attribute::Float(proto.float),
            2 => Attribute::Int(proto.int),
            3 => Attribute::Text(text(&proto.text)),
            4 => Attribute::Tensor(self.tensor(proto.tensor)?.1),
            5 => Attribute::Graph(self.graph(proto.graph, depth + 1)?),
            6 => Attribute::Floats(proto.floats),
            7 => Attribute::Ints(proto.ints),
            8 => Attribute::Texts(proto.texts.iter().map(text).collect()),
            _ => Attribute::Other,
        };
        Ok((named(proto.name, "the name of an attribute")?, value))
    }
}
