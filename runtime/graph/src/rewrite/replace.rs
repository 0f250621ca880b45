//! Puts an admitted replacement into the graph.

use opsmith_core::Result;

use super::plan::Plan;
use crate::ir::{Graph, Library, NodeId, NodeKind, ValueId};

/// Gives the new nodes. They take the request, labels and placement of `root`, and the last its name.
pub(super) fn replace(graph: &mut Graph, root: NodeId, plan: &Plan) -> Result<Vec<NodeId>> {
    let (model, mut inputs) = (graph[root].clone(), plan.inputs.iter());
    let (mut values, mut added) = (Vec::<ValueId>::new(), Vec::new());
    for (_, node) in plan.graph.nodes() {
        if matches!(node.kind(), NodeKind::Argument) {
            values.extend(inputs.next());
            continue;
        }
        let inputs: Vec<_> = node.inputs().iter().map(|input| values[input.node.index()]).collect();
        let id = graph.add(node.kind().clone(), &inputs, &Library::default())?;
        graph.place_like(id, &model);
        values.push(id.output(0));
        added.push(id);
    }
    if let Some((&last, name)) = added.last().zip(model.name()) {
        graph.set_name(last, name);
    }
    graph.replace_uses(root.output(0), values[plan.result.node.index()])?;
    graph.prune(root);
    Ok(added)
}
