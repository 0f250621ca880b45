//! What passes share that match downwards from one node, and then replace it.

use crate::graph::ir::{Extent, Graph, NodeId, ValueId};
use crate::op::OpDef;
use crate::{DType, Result, Tensor};

pub(crate) struct Search<'a> {
    pub graph: &'a Graph,
    pub root: NodeId,
}

impl Search<'_> {
    /// The inputs of the node that makes `value`, if it is of `op` and can go with the root.
    pub fn all_inputs(&self, value: ValueId, op: &'static OpDef) -> Option<&[ValueId]> {
        let (node, root) = (&self.graph[value.node], &self.graph[self.root]);
        let is_free = node.kind().op() == Some(op)
            && self.graph.is_pure(value.node)
            && (value.node == self.root || self.graph.use_count(value) == 1)
            && node.labels().chain(node.name()).next().is_none()
            && node.placement().map(|own| own.device) == root.placement().map(|own| own.device)
            && node.request() == root.request();
        is_free.then(|| node.inputs())
    }

    /// The same, if there are `N`.
    pub fn inputs<const N: usize>(&self, value: ValueId, op: &'static OpDef) -> Option<[ValueId; N]> {
        self.all_inputs(value, op)?.try_into().ok()
    }

    /// The value of a constant of one element.
    pub fn number(&self, value: ValueId) -> Option<f64> {
        let constant = self.graph.constant(value).filter(|constant| constant.len() == 1)?;
        crate::staging::quietly(|| constant.cast(DType::F64)?.item()).ok()
    }

    pub fn shape(&self, value: ValueId) -> &[Extent] {
        self.graph.type_of(value).shape()
    }
}

/// Puts what `build` traces in place of `root`, and says whether it did. It does not if the new ops cannot take
/// the inputs, or give another type.
pub(crate) fn replace<const N: usize>(
    graph: &mut Graph,
    root: NodeId,
    inputs: [ValueId; N],
    build: impl Fn([Tensor; N]) -> Result<Tensor>,
) -> Result<bool> {
    let (model, first) = (graph[root].clone(), graph.id_bound());
    let Ok(results) = graph.build(inputs, build) else { return Ok(false) };
    if graph.type_of(results[0]) != graph.type_of(root.output(0)) {
        graph.remove_from(first);
        return Ok(false);
    }
    let added: Vec<_> = graph.nodes().rev().map(|(id, _)| id).take_while(|id| id.index() >= first).collect();
    added.into_iter().for_each(|id| graph.place_like(id, &model));
    graph.replace_uses(root.output(0), results[0])?;
    graph.prune(root);
    Ok(true)
}
