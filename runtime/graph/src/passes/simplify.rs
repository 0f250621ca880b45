use opsmith_core::{Device, Result, ops, with_device};
use opsmith_macros::pass;
use rustc_hash::FxHashMap;

use crate::ir::{Extent, Graph, Library, NodeId, NodeKind, ValueId, ViewOp};
use crate::pass::{Changed, PassContext};

/// Drops views that change nothing, joins views that follow each other, and reads each symbolic extent once.
#[pass(name = "simplify", stage = pre_placement, phase = 30)]
fn simplify(cx: &mut PassContext) -> Result<Changed> {
    let (devices, before) = (cx.devices, cx.graph.edits());
    let (graph, mut extents, mut replaced) = (&mut *cx.graph, Extents::default(), Vec::new());
    for id in graph.order()? {
        let simpler = match graph[id].kind() {
            _ if !graph.is_pure(id) || graph[id].placement().is_some() => None,
            NodeKind::View(view) => simpler_view(graph, id, &view.clone())?.map(|value| vec![value]),
            NodeKind::Op(call) if call.op().signature().traits.forwards => {
                (graph[id].request().is_empty() && devices.len() == 1).then(|| graph[id].inputs().to_vec())
            }
            NodeKind::Op(_) => extents.earlier_holder(graph, id)?.map(|value| vec![value]),
            _ => None,
        };
        match simpler {
            Some(values) => {
                graph.outputs(id).zip(values).try_for_each(|(old, new)| graph.replace_uses(old, new))?;
                replaced.push(id);
            }
            None => extents.note(graph, id),
        }
    }
    // Only now, since an extent may have been read from any earlier value.
    replaced.into_iter().for_each(|id| graph.prune(id));
    Ok((graph.edits() != before).into())
}

fn simpler_view(graph: &mut Graph, id: NodeId, view: &ViewOp) -> Result<Option<ValueId>> {
    let (mut inputs, result) = (graph[id].inputs().to_vec(), id.output(0));
    let (x, is_sorted) = (inputs[0], matches!(view, ViewOp::Permute(order) if order.is_sorted()));
    let keeps_order = matches!(
        view,
        ViewOp::Reshape(_)
            | ViewOp::Expand(_)
            | ViewOp::Slice { step: 1, .. }
            | ViewOp::Narrow { start: Some(0), .. }
    );
    if is_sorted || keeps_order && graph.type_of(x) == graph.type_of(result) {
        return Ok(Some(x));
    }
    let NodeKind::View(first) = graph[x.node].kind() else { return Ok(None) };
    let joined = match (first, view) {
        (ViewOp::Contiguous, ViewOp::Contiguous) => return Ok(Some(x)),
        (ViewOp::Permute(first), ViewOp::Permute(second)) => {
            ViewOp::Permute(second.iter().map(|&axis| first[axis]).collect())
        }
        // A reshape that could fail stays, since it is the user's check of a shape.
        (ViewOp::Unsqueeze { .. }, ViewOp::Reshape(_)) => view.clone(),
        (ViewOp::Reshape(_) | ViewOp::Squeeze { .. }, ViewOp::Reshape(_))
            if graph.type_of(x).fixed_len().is_some()
                && graph.type_of(graph[x.node].inputs()[0]).fixed_len().is_some() =>
        {
            view.clone()
        }
        _ => return Ok(None),
    };
    inputs[0] = graph[x.node].inputs()[0];
    if matches!(&joined, ViewOp::Permute(order) if order.is_sorted()) {
        return Ok(Some(inputs[0]));
    }
    Ok(Some(graph.add(NodeKind::View(joined), &inputs, &Library::default())?.output(0)))
}

/// Where each symbol was first seen. Reading it there keeps later values free to be fused or dropped.
#[derive(Default)]
struct Extents {
    holders: FxHashMap<Extent, ValueId>,
    axes: FxHashMap<Extent, (ValueId, usize)>,
}

impl Extents {
    fn note(&mut self, graph: &Graph, id: NodeId) {
        for value in graph.outputs(id) {
            for (axis, extent) in graph.type_of(value).shape().iter().enumerate() {
                if extent.fixed().is_none() && !self.axes.contains_key(extent) {
                    self.axes.insert(extent.clone(), (value, axis));
                }
            }
        }
    }

    /// A better source for the extent that the node reads, if it reads one.
    fn earlier_holder(&mut self, graph: &mut Graph, id: NodeId) -> Result<Option<ValueId>> {
        let (node, own) = (&graph[id], id.output(0));
        let reads_extent = node.kind().op().is_some_and(|op| op.signature().traits.metadata_only)
            && node.output_types().len() == 1;
        let Some(extent) = reads_extent.then(|| graph.extent_in(own).cloned()).flatten() else {
            return Ok(None);
        };
        let holder = match (self.holders.get(&extent), self.axes.get(&extent)) {
            (Some(&holder), _) => holder,
            (None, Some(&(source, axis))) if source != node.inputs()[0] => graph
                .build([source], |[source]| {
                    with_device(Device::HOST, || ops::extent(source, axis as isize))
                })?[0],
            _ => own,
        };
        self.holders.insert(extent, holder);
        Ok(Some(holder).filter(|&holder| holder != own))
    }
}
