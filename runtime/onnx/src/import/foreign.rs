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
pub(crate) struct Fallback(OnceCell<Option<String>>);

impl Fallback {
    /// Why the runtime does not load, if it does not.
    pub fn fault(&self) -> Option<&str> {
        let load = || Context::current().fallback_runtime(PREFIX)?.load();
        self.0.get_or_init(|| load().err().map(|cause| cause.to_string())).as_deref()
    }

    /// Why this thread's context cannot run nodes on it, if it cannot.
    pub fn obstacle(&self) -> Option<&str> {
        if Context::current().allows_fallback() { self.fault() } else { Some("it is turned off") }
    }
}

/// `reason` is why no op fills the node.
pub(super) fn import(
    file: &File,
    node: &Node<'_>,
    scope: &Scope<'_, '_>,
    reason: &str,
) -> Result<Vec<Content>> {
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
    let [domain, op_type, overload] = &source.kind;
    let is_nested = source.subgraphs().next().is_some() || file.functions.contains_key(&source.kind);
    let mut verbatim = Verbatim { attributes, overload: overload.clone(), is_nested, ..plain.clone() };
    for name in source.subgraphs().flat_map(|graph| &graph.free_names) {
        if let Some(value) = scope.get(name).filter(|_| !verbatim.captures.contains(name)) {
            inputs.push(tensor(value)?);
            verbatim.captures.push(name.clone());
        }
    }
    for (name, value) in scope.attributes.iter().filter(|_| verbatim.is_nested) {
        verbatim.outer_attributes.push(((*name).to_owned(), encoded(name, value)?));
    }

    let absent_inputs = (0..node.input_count()).filter(|&position| node.values()[position].is_none());
    let (present, absent): (Vec<_>, Vec<_>) =
        (0..node.output_count()).partition(|&position| node.has_output(position));
    let op = absent_inputs.fold(opsmith_onnx_format::op(domain, op_type).because(reason), |op, position| {
        op.without_input(position)
    });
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
    fallback::op("onnx.Constant")
        .because(unheld.cause.to_string())
        .defined_by(Arc::new(verbatim))
        .call([])
        .map(|[value]| value)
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
