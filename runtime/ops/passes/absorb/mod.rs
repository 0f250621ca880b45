//! Folds the ops that follow a convolution or a matrix product into it.

mod follower;
mod layer;

use std::collections::HashSet;

use self::follower::Follower;
use self::layer::{Layer, Packed};
use crate::graph::ir::{Graph, Node, NodeId};
use crate::graph::pass::{Changed, PassContext};
use crate::{Result, pass};

/// Folds constant scales, shifts and batch norms, and then an activation, into the convolution or the matrix
/// product before them.
///
/// A product with a constant matrix becomes `linear`, with its weight transposed once. This runs after
/// `rewrite`, which recovers activations from their parts.
#[pass(name = "absorb", stage = pre_placement, phase = 45)]
fn absorb(cx: &mut PassContext) -> Result<Changed> {
    let (before, graph) = (cx.graph.edits(), &mut *cx.graph);
    let labels: HashSet<String> =
        graph.nodes().flat_map(|(_, node)| node.labels()).map(str::to_owned).collect();
    let is_free = |graph: &Graph, id: NodeId| {
        let node = &graph[id];
        let is_labelled = node.labels().chain(node.name()).any(|label| labels.contains(label));
        graph.is_pure(id) && node.placement().is_none() && !is_labelled
    };
    let mut packed = Packed::new();
    for id in graph.order()? {
        let Some(node) = graph.get(id).filter(|_| is_free(graph, id)) else { continue };
        let (Some(mut layer), mut last) = (Layer::of(graph, node)?, id) else { continue };
        while let Some(user) =
            only_user(graph, last).filter(|&user| is_free(graph, user) && matches(node, &graph[user]))
            && let Some(follower) = Follower::of(graph, &graph[user], last.output(0), layer.channel_axis)?
            && layer.absorb(follower)
        {
            last = user;
        }
        if last != id || layer.needs_packing() {
            let (model, new) = (graph[last].clone(), layer.add_to(graph, &mut packed)?);
            graph.place_like(new, &model);
            model.name().iter().for_each(|name| graph.set_name(new, name));
            graph.replace_uses(last.output(0), new.output(0))?;
            graph.prune(last);
        }
    }
    Ok((graph.edits() != before).into())
}

fn only_user(graph: &Graph, id: NodeId) -> Option<NodeId> {
    graph.users(id.output(0)).next().filter(|_| graph.use_count(id.output(0)) == 1).map(|(user, _)| user)
}

/// Whether one node could stand for both: they ask for one device, and give one dtype and rank.
fn matches(layer: &Node, user: &Node) -> bool {
    let types = |node: &Node| node.output_types().map(|ty| (ty.dtype(), ty.rank())).collect::<Vec<_>>();
    layer.request() == user.request() && types(layer) == types(user)
}
