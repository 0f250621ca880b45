//! Hands a node to the fallback runtime as the file has it.

use std::cell::OnceCell;
use std::sync::Arc;

use opsmith::fallback::{self, Setting};
use opsmith::{Context, Result, Tensor};
use opsmith_onnx_format::{PREFIX, Verbatim, attribute, renamed};
use prost::bytes::Bytes;
use rustc_hash::FxHashSet;

use super::Node;
use super::importer::Scope;
use super::value::{Content, Value};
use crate::file::{self, Attribute, File, Unheld};

/// The nodes that go to the fallback even if an op is bound to them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Forced {
    /// By their full types.
    pub types: Vec<String>,
    /// By their addresses: those that would need to know a value which is computed from data.
    pub nodes: FxHashSet<usize>,
}

impl Forced {
    /// Why the node is among them, if it is.
    pub(super) fn reason(&self, node: &file::Node) -> Option<&'static str> {
        if !self.types.is_empty() && self.types.contains(&node.full_type()) {
            return Some("it is forced to the fallback");
        }
        self.nodes.contains(&node.address()).then_some("an attribute or a rank depends on data")
    }
}

/// The runtime, which is not loaded before a node needs it.
#[derive(Default)]
pub(super) struct Fallback(OnceCell<Option<String>>);

impl Fallback {
    /// Why it cannot be used, if it cannot.
    pub fn obstacle(&self) -> Option<&str> {
        self.0.get_or_init(obstacle).as_deref()
    }
}

/// Why this thread's context cannot run nodes on the fallback, if it cannot.
pub(crate) fn obstacle() -> Option<String> {
    let context = Context::current();
    if !context.allows_fallback() {
        return Some("it is turned off".to_owned());
    }
    context.fallback_runtime(PREFIX).and_then(|runtime| runtime.load()).err().map(|cause| cause.to_string())
}

pub(super) fn import(file: &File, node: &Node<'_>, scope: &Scope<'_, '_>) -> Result<Vec<Content>> {
    let (source, mut opsets) = (node.source, Vec::from_iter(scope.opsets.clone()));
    opsets.sort_unstable();
    let plain = Verbatim { shared: file.shared.clone(), opsets, ..Verbatim::default() };
    let tensor = |value: &Value| match &value.content {
        Content::Unusable(unheld) => constant(unheld, plain.clone()),
        _ => value.to_tensor(),
    };
    let mut inputs = node.values().iter().flatten().map(tensor).collect::<Result<Vec<_>>>()?;
    let attributes =
        node.attributes.iter().map(|(name, value)| encoded(name, value)).collect::<Result<_>>()?;
    let mut verbatim =
        Verbatim { attributes, has_subgraphs: source.subgraphs().next().is_some(), ..plain.clone() };
    for name in source.subgraphs().flat_map(|graph| &graph.free_names) {
        if let Some(value) = scope.get(name).filter(|_| !verbatim.captures.contains(name)) {
            inputs.push(tensor(value)?);
            verbatim.captures.push(name.clone());
        }
    }
    for (name, value) in scope.attributes.iter().filter(|_| verbatim.has_subgraphs) {
        verbatim.outer_attributes.push(((*name).to_owned(), encoded(name, value)?));
    }

    let [domain, op_type, _] = &source.kind;
    let name = format!("{PREFIX}.{domain}{}{op_type}", if domain.is_empty() { "" } else { "::" });
    let absent_inputs = (0..node.input_count()).filter(|&position| node.values()[position].is_none());
    let (present, absent): (Vec<_>, Vec<_>) =
        (0..node.output_count()).partition(|&position| node.has_output(position));
    let op = absent_inputs.fold(fallback::op(name), |op, position| op.without_input(position));
    let op = absent.into_iter().fold(op, |op, position| op.without_result(position));
    let results = op.defined_by(Arc::new(verbatim)).call_all(&inputs, present.len())?;
    let mut outputs = vec![Content::Missing; node.output_count()];
    present
        .into_iter()
        .zip(results)
        .for_each(|(position, result)| outputs[position] = Content::Tensor(result));
    Ok(outputs)
}

/// A tensor that opsmith cannot hold, as a value of the fallback runtime.
pub(crate) fn constant(unheld: &Unheld, plain: Verbatim) -> Result<Tensor> {
    let verbatim = Verbatim { attributes: vec![unheld.attribute.clone()], ..plain };
    fallback::op("onnx.Constant").defined_by(Arc::new(verbatim)).call([]).map(|[value]| value)
}

fn encoded(name: &str, value: &Attribute) -> Result<Bytes> {
    let setting: Setting = match value {
        &Attribute::Int(value) => value.into(),
        &Attribute::Float(value) => value.into(),
        Attribute::Text(text) => text.as_str().into(),
        Attribute::Ints(list) => list[..].into(),
        Attribute::Floats(list) => list[..].into(),
        Attribute::Texts(list) => list.clone().into(),
        Attribute::Tensor(Ok(tensor)) => tensor.into(),
        Attribute::Tensor(Err(unheld)) => return Ok(renamed(&unheld.attribute, name)),
        Attribute::Graph(_, bytes) | Attribute::Other(bytes) => return Ok(renamed(bytes, name)),
        Attribute::Reference(outer) => {
            return Err(crate::error!(
                File,
                "it refers to an attribute {outer:?} that is only a reference itself"
            ));
        }
    };
    attribute(name, &setting)
}
