use std::collections::BTreeMap;
use std::sync::Arc;

use opsmith_core::fallback::{Region, Step};
use opsmith_core::placement::{Placement, Rule};
use opsmith_core::{Context, Result};
use opsmith_macros::pass;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Graph, NodeId, NodeKind, ValueId};
use crate::pass::{Changed, PassContext};
use crate::place::key_of;

/// Joins the nodes that a fallback runtime runs into as few regions as leave the graph without a cycle.
#[pass(name = "gather-fallbacks", stage = post_placement)]
fn gather_fallbacks(cx: &mut PassContext) -> Result<Changed> {
    let (before, graph) = (cx.graph.edits(), &mut *cx.graph);
    let is_fallback =
        |id: NodeId| graph[id].placement().is_some_and(|placement| placement.rule == Rule::Fallback);
    let fallbacks: Vec<_> = graph.nodes().map(|(id, _)| id).filter(|&id| is_fallback(id)).collect();
    // Where they are forbidden, the error should name the ops as their author did.
    if fallbacks.is_empty() || !cx.context.allows_fallback() {
        return Ok(Changed::No);
    }
    fallbacks.into_iter().try_for_each(|id| translate(graph, id, cx.context))?;
    regions(graph)?
        .iter()
        .filter(|members| members.len() > 1)
        .try_for_each(|members| join(graph, members))?;
    Ok((graph.edits() != before).into())
}

/// Puts the runtime's own op for a declared one. If it has none, the node stays, and says so when it runs.
fn translate(graph: &mut Graph, id: NodeId, context: &Context) -> Result<()> {
    let NodeKind::Op(call) = graph[id].kind() else { return Ok(()) };
    let mut inputs = graph[id].inputs().to_vec();
    let ranks: Vec<_> = inputs.iter().map(|&input| graph.type_of(input).rank()).collect();
    let key = key_of(graph, id, call);
    let reason = format!("`{}` has no kernel for {key}", call.op().name());
    let runtime = context.stand_in_for(call.op(), key).filter(|_| graph.is_pure(id));
    let Some(equivalent) = runtime.and_then(|runtime| runtime.equivalent(call, key, &ranks).ok()) else {
        return Ok(());
    };
    equivalent.complete(&mut inputs, |tensor| {
        let constant = graph.add_constant(tensor);
        graph.set_placement(constant.node, Placement { rule: Rule::FollowsUsers, ..Placement::FALLBACK });
        constant
    });
    let outputs: Vec<_> = graph.outputs(id).collect();
    replace(
        graph,
        &[id],
        Region::of(equivalent.op.because(reason), inputs.len(), outputs.len()),
        &inputs,
        &outputs,
    )
}

/// The runtime and its group.
type Group = (&'static str, u64);

/// Each region's nodes, in an order that can run.
///
/// A node's level is the most times that a path to it leaves a group. No path leaves a group and comes back at
/// one level, and between any two levels there is one that does.
fn regions(graph: &Graph) -> Result<Vec<Vec<NodeId>>> {
    let mut places = vec![(0, None::<Group>); graph.id_bound()];
    let mut regions = BTreeMap::<_, Vec<_>>::new();
    let order = graph.order()?;
    for &id in &order {
        let (node, group) = (&graph[id], group_of(graph, id));
        let before = node.inputs().iter().map(|input| &input.node).chain(node.control_inputs());
        let levels = before
            .map(|before| places[before.index()])
            .map(|(level, theirs)| level + usize::from(theirs.is_some() && theirs != group));
        places[id.index()] = (levels.max().unwrap_or(0), group);
    }
    for id in order.into_iter().filter(|id| places[id.index()].1.is_some()) {
        // A node with no input, such as a constant of a foreign type, goes with its first users.
        let users =
            graph.outputs(id).flat_map(|output| graph.users(output)).map(|(user, _)| places[user.index()]);
        let first =
            users.min().filter(|first| graph[id].inputs().is_empty() && first.1 == places[id.index()].1);
        regions.entry(first.unwrap_or(places[id.index()])).or_default().push(id);
    }
    Ok(regions.into_values().collect())
}

fn group_of(graph: &Graph, id: NodeId) -> Option<Group> {
    let NodeKind::Foreign(region) = graph[id].kind() else { return None };
    let runtime = region.runtime().ok().filter(|_| graph.is_pure(id))?;
    Some((runtime.prefix(), runtime.group(&region.steps[0].op)?))
}

fn join(graph: &mut Graph, members: &[NodeId]) -> Result<()> {
    let is_member: FxHashSet<_> = members.iter().copied().collect();
    let (mut numbers, mut inputs, mut inner_uses) =
        (FxHashMap::<ValueId, usize>::default(), Vec::new(), FxHashMap::<ValueId, usize>::default());
    for &value in members.iter().flat_map(|&id| graph[id].inputs()) {
        if is_member.contains(&value.node) {
            *inner_uses.entry(value).or_default() += 1;
        } else {
            numbers.entry(value).or_insert_with(|| (inputs.push(value), inputs.len() - 1).1);
        }
    }
    let (mut steps, mut count) = (Vec::new(), inputs.len());
    for &id in members {
        let NodeKind::Foreign(part) = graph[id].kind() else { unreachable!("only such nodes have a group") };
        // The numbers in the whole region of the part's own values.
        let mut own: Vec<_> = graph[id].inputs().iter().map(|input| numbers[input]).collect();
        for step in &part.steps {
            steps.push(Step {
                inputs: step.inputs.iter().map(|&number| own[number]).collect(),
                ..step.clone()
            });
            own.extend(count..count + step.results);
            count += step.results;
        }
        numbers.extend(graph.outputs(id).zip(part.outputs.iter().map(|&number| own[number])));
    }
    let leaves = |value: &ValueId| graph.use_count(*value) > inner_uses.get(value).copied().unwrap_or(0);
    let leaving: Vec<_> = members.iter().flat_map(|&id| graph.outputs(id)).filter(leaves).collect();
    let region = Region { steps, outputs: leaving.iter().map(|value| numbers[value]).collect() };
    replace(graph, members, region, &inputs, &leaving)
}

fn replace(
    graph: &mut Graph,
    old: &[NodeId],
    region: Region,
    inputs: &[ValueId],
    outputs: &[ValueId],
) -> Result<()> {
    let types: Vec<_> = outputs.iter().map(|&value| graph.type_of(value).clone()).collect();
    let new = graph.add_typed(NodeKind::Foreign(Arc::new(region)), inputs, types);
    graph.set_placement(new, Placement::FALLBACK);
    outputs.iter().zip(graph.outputs(new)).try_for_each(|(&old, new)| graph.replace_uses(old, new))?;
    old.iter().for_each(|&id| graph.remove(id));
    Ok(())
}
