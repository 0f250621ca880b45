use opsmith_core::placement::Scope;
use opsmith_core::{Result, Tensor};
use opsmith_macros::pass;

use super::inline::inline;
use crate::exec::check_cancelled;
use crate::ir::{Extent, Graph, NodeId, NodeKind, Type, ViewOp};
use crate::pass::{Changed, PassContext};
use crate::trace::is_true;

/// Computes the nodes whose inputs are constants, and keeps only the chosen branch of a constant condition.
///
/// A result is kept only if it is no larger than `max-bytes`, or than the inputs that it replaces.
#[pass(name = "fold", stage = pre_placement, phase = 20)]
fn fold_constants(cx: &mut PassContext, #[option(default = 1048576)] max_bytes: usize) -> Result<Changed> {
    let (before, graph) = (cx.graph.edits(), &mut *cx.graph);
    let mut pending = graph.order()?;
    pending.reverse();
    while let Some(id) = pending.pop() {
        let Some(node) = graph.get(id) else { continue };
        if let &NodeKind::Cond { then, otherwise } = node.kind() {
            let Some(Ok(choice)) = graph.constant(node.inputs()[0]).map(is_true) else { continue };
            let branch = &cx.library[if choice { then } else { otherwise }];
            pending.extend(inline(graph, cx.library, id, branch, 1)?.into_iter().flatten().rev());
        } else if let Some(results) = evaluate(graph, id, max_bytes) {
            check_cancelled()?;
            for (old, result) in graph.outputs(id).zip(results) {
                let constant = graph.add_constant(result);
                graph.replace_uses(old, constant)?;
                graph.prune(constant.node);
            }
            graph.prune(id);
        }
    }
    Ok((graph.edits() != before).into())
}

/// `None` also if the node fails, which it will do again when it runs.
fn evaluate(graph: &Graph, id: NodeId, max_bytes: usize) -> Option<Vec<Tensor>> {
    let node = &graph[id];
    let is_free =
        graph.is_pure(id) && node.labels().chain(node.name()).next().is_none() && node.placement().is_none();
    if !is_free || matches!(node.kind(), NodeKind::Constant(_)) || node.output_types().any(Type::is_resource)
    {
        return None;
    }
    if let Some(&Extent::Fixed(extent)) = graph
        .outputs(id)
        .next()
        .filter(|_| node.output_types().len() == 1)
        .and_then(|only| graph.extent_in(only))
        && node.kind().op().is_some_and(|op| op.signature().traits.metadata_only)
    {
        return Some(vec![Tensor::scalar(i64::try_from(extent).ok()?)]);
    }
    let inputs: Vec<_> =
        node.inputs().iter().map(|&input| graph.constant(input).cloned()).collect::<Option<_>>()?;
    // A broadcast input is larger than its memory.
    let real = inputs.iter().filter(|input| !input.strides().contains(&0) || input.is_contiguous());
    let budget = max_bytes.max(real.map(Tensor::byte_len).fold(0, usize::saturating_add));
    match node.kind() {
        // An updated tensor stays on its own device, which a new constant would not.
        NodeKind::Op(call) if call.updates() == 0 => {
            if call.result_bytes(&inputs).ok()? > budget {
                return None;
            }
            // Where an eager call would have left the result.
            let scope = Scope::current().on_device(node.request()).ok()?;
            scope.enter(|| call.run(inputs, None)).ok().map(|results| results.into_vec())
        }
        NodeKind::View(view) => {
            let may_copy = matches!(view, ViewOp::Reshape(_) | ViewOp::Contiguous);
            let given: Vec<i64> = inputs[1..].iter().map(Tensor::item).collect::<Result<_>>().ok()?;
            (!may_copy || inputs[0].byte_len() <= budget)
                .then(|| Some(vec![view.apply(&inputs[0], &given).ok()?]))?
        }
        NodeKind::Transfer { .. } => Some(vec![inputs[0].to_device(node.request()).ok()?]),
        _ => None,
    }
}
