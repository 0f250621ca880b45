use opsmith_core::Result;
use opsmith_macros::pass;
use rustc_hash::FxHashMap;

use crate::ir::{Extent, Graph, Library, NodeId, NodeKind, ValueId};
use crate::pass::{Changed, PassContext};

/// Puts the nodes of each called function in place of its call.
///
/// Nested calls can double a graph at each level, so none is inlined past `max-nodes`.
#[pass(name = "inline", stage = pre_placement, phase = 10)]
fn inline_calls(cx: &mut PassContext, #[option(default = 200000)] max_nodes: usize) -> Result<Changed> {
    let (mut pending, mut has_changed) = (cx.graph.order()?, false);
    while let Some(id) = pending.pop() {
        if let &NodeKind::Call(function) = cx.graph[id].kind()
            && cx.graph.len() + cx.library[function].len() <= max_nodes
            && let Some(added) = inline(cx.graph, cx.library, id, &cx.library[function], 0)?
        {
            pending.extend(added);
            has_changed = true;
        }
    }
    Ok(has_changed.into())
}

/// Replaces node `id` by `callee`, whose arguments are the node's inputs from `first_input` on. Gives the
/// new nodes in an order that can run, or `None` if it is better left alone.
pub(super) fn inline(
    graph: &mut Graph,
    library: &Library,
    id: NodeId,
    callee: &Graph,
    first_input: usize,
) -> Result<Option<Vec<NodeId>>> {
    let (call, first) = (graph[id].clone(), graph.id_bound());
    let inputs = &call.inputs()[first_input..];
    // A call checks its arguments when it runs, which inlined nodes would not.
    let keeps_checks = first_input > 0 || always_fit(graph, inputs, callee);
    if !keeps_checks || call.placement().is_some() {
        return Ok(None);
    }
    let mut values: FxHashMap<_, _> =
        callee.arguments().iter().map(|argument| argument.output(0)).zip(inputs.iter().copied()).collect();
    let (mut nodes, mut added) = (FxHashMap::default(), Vec::new());
    for inner in
        callee.order()?.into_iter().filter(|&inner| !matches!(callee[inner].kind(), NodeKind::Argument))
    {
        let node = &callee[inner];
        // With the caller's extents a node may turn out to be wrong. It then fails if it runs.
        let Ok(new) = graph.add(
            node.kind().clone(),
            &node.inputs().iter().map(|input| values[input]).collect::<Vec<_>>(),
            library,
        ) else {
            graph.remove_from(first);
            return Ok(None);
        };
        values.extend(callee.outputs(inner).zip(graph.outputs(new)));
        let inherits =
            !matches!(node.kind(), NodeKind::Constant(_) | NodeKind::View(_) | NodeKind::Transfer { .. });
        graph.set_request(
            new,
            if inherits { call.request().overlaid(node.request()) } else { node.request().clone() },
        );
        // A function's labels are its own, in each of its calls.
        let labels = node.labels().chain(node.name()).map(|label| format!("{label} in {id}"));
        let outer = call.labels().chain(call.name()).filter(|_| inherits).map(str::to_owned);
        labels.chain(outer).for_each(|label| graph.add_label(new, label));
        node.placement().into_iter().for_each(|placement| graph.set_placement(new, placement));
        let outer = call.control_inputs().iter().filter(|_| node.is_stateful());
        for &before in node.control_inputs().iter().filter_map(|before| nodes.get(before)).chain(outer) {
            graph.add_control_edge(before, new);
        }
        nodes.insert(inner, new);
        added.push(new);
    }
    let results: Vec<_> =
        graph.outputs(id).zip(callee.results().iter().map(|result| values[result])).collect();
    if !results.iter().all(|&(old, new)| graph.type_of(old).may_equal(graph.type_of(new))) {
        graph.remove_from(first);
        return Ok(None);
    }
    results.into_iter().try_for_each(|(old, new)| graph.replace_uses(old, new))?;

    // Whatever waited for the call now waits, through it, for the callee's effects.
    let effects = callee.nodes().filter(|(_, node)| node.is_stateful()).map(|(inner, _)| inner);
    let effects = effects.chain(callee.control_returns().iter().map(|control| control.node));
    let effects: Vec<_> = effects.filter_map(|inner| nodes.get(&inner).copied()).collect();
    graph.hollow(id);
    effects.into_iter().for_each(|effect| graph.add_control_edge(effect, id));
    if !graph.is_anchored(id) && callee.control_returns().is_empty() {
        graph.remove(id);
    }
    Ok(Some(added))
}

/// Whether the inputs have the callee's declared types in every call.
fn always_fit(graph: &Graph, inputs: &[ValueId], callee: &Graph) -> bool {
    let mut meanings = FxHashMap::<&Extent, &Extent>::default();
    callee.arguments().iter().zip(inputs).all(|(argument, &input)| {
        let mut axes = callee.type_of(argument.output(0)).shape().iter().zip(graph.type_of(input).shape());
        axes.all(|(declared, given)| match declared {
            Extent::Fixed(_) => declared == given,
            symbol => *meanings.entry(symbol).or_insert(given) == given,
        })
    })
}
