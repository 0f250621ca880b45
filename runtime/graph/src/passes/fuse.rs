use std::sync::Arc;

use opsmith_core::Result;
use opsmith_core::op::{Backend, Kind};
use opsmith_core::placement::{Handler, Placement};
use opsmith_core::staging::TapeBuilder;
use opsmith_macros::pass;
use rustc_hash::FxHashMap;

use crate::ir::{Fusion, Graph, NodeId, NodeKind, OpCall, Type, ValueId};
use crate::pass::{Changed, PassContext};

/// Joins elementwise and rowwise ops of one shape, on one device. A CPU runs them a tile at a time, and a
/// real GPU as one kernel.
///
/// A chain has at most `max-ops` ops.
#[pass(name = "fuse", stage = post_rewrite)]
fn fuse(cx: &mut PassContext, #[option(default = 32)] max_ops: usize) -> Result<Changed> {
    let graph = &mut *cx.graph;
    let chains = chains(graph, max_ops)?;
    chains.iter().try_for_each(|chain| join(graph, chain))?;
    Ok((!chains.is_empty()).into())
}

/// Each chain in an order that can run.
///
/// A chain runs where its last op stood. An op joins the chain of its first user if all its other
/// users come later than that, so no cycle can form.
fn chains(graph: &Graph, max_ops: usize) -> Result<Vec<Vec<NodeId>>> {
    let order = graph.order()?;
    // By node: the position at which it will run, and its chain, which lists its last op first.
    let (mut places, mut chains) = (vec![(0, None::<usize>); graph.id_bound()], Vec::<Vec<NodeId>>::new());
    for (position, &id) in order.iter().enumerate().rev() {
        places[id.index()] = (position, None);
        let Some(own) = fusable(graph, id) else { continue };
        let users = graph.outputs(id).flat_map(|output| graph.users(output));
        let first_user = users.map(|(user, _)| places[user.index()]).min();
        let accepts = |chain: &[NodeId]| {
            chain.len() < max_ops && fusable(graph, chain[0]).is_some_and(|last| go_together(own, last))
        };
        match first_user {
            Some(place @ (_, Some(chain))) if accepts(&chains[chain]) => {
                chains[chain].push(id);
                places[id.index()] = place;
            }
            _ => {
                places[id.index()].1 = Some(chains.len());
                chains.push(vec![id]);
            }
        }
    }
    let chains = chains.into_iter().rev().filter(|chain| chain.len() > 1);
    Ok(chains.map(|chain| chain.into_iter().rev().collect()).collect())
}

/// The type and the placement of an op that can be in a chain.
fn fusable(graph: &Graph, id: NodeId) -> Option<(&Type, Placement)> {
    let (node, placement) = (&graph[id], graph[id].placement()?);
    let (NodeKind::Op(call), Some(ty)) = (node.kind(), node.output_types().next()) else { return None };
    let is_fusable = matches!(call.op().signature().kind, Kind::Elementwise | Kind::Rowwise)
        && TapeBuilder::supports(call)
        && (placement.handler() == Handler::Cpu || placement.device.is_real_gpu() && fits_one_kernel(call))
        && graph.is_pure(id)
        && node.output_types().all(|other| other.shape() == ty.shape())
        && !ty.is_small_integer();
    is_fusable.then_some((ty, placement))
}

/// Halves and pairs would make each thread compute the ops before them again, at every position that it reads.
fn fits_one_kernel(call: &OpCall) -> bool {
    let (op, signature) = (call.op(), call.op().signature());
    let shifts = || {
        op.dtypes(Backend::Gpu).into_iter().find_map(|key| op.trace(key)).is_some_and(|body| body.shifts())
    };
    signature.traits.host_inputs | signature.traits.host_outputs == 0
        && !(signature.kind == Kind::Rowwise && shifts())
}

/// Two symbols are usually equal when the function runs. If they are not, the ops then run apart.
fn go_together((own, here): (&Type, Placement), (last, there): (&Type, Placement)) -> bool {
    let axes = || own.shape().iter().zip(last.shape());
    (here.device, here.rule.is_relaxed(), own.rank()) == (there.device, there.rule.is_relaxed(), last.rank())
        && axes().all(|(own, last)| own.fixed() == last.fixed())
}

fn join(graph: &mut Graph, chain: &[NodeId]) -> Result<()> {
    let reads = || chain.iter().flat_map(|&id| graph[id].inputs()).copied();
    let (mut numbers, mut inputs) = (FxHashMap::<ValueId, usize>::default(), Vec::new());
    for value in reads().filter(|value| !chain.contains(&value.node)) {
        numbers.entry(value).or_insert_with(|| (inputs.push(value), inputs.len() - 1).1);
    }
    let made: Vec<_> = chain.iter().flat_map(|&id| graph.outputs(id)).collect();
    numbers.extend(made.iter().copied().zip(inputs.len()..));
    let is_read_outside =
        |value: &ValueId| graph.use_count(*value) > reads().filter(|read| read == value).count();
    let leaving: Vec<_> = made.into_iter().filter(is_read_outside).collect();
    let step = |&id: &NodeId| match graph[id].kind() {
        NodeKind::Op(call) => (call.clone(), graph[id].inputs().iter().map(|input| numbers[input]).collect()),
        _ => unreachable!("only ops are in chains"),
    };
    let fusion = Fusion {
        steps: chain.iter().map(step).collect(),
        outputs: leaving.iter().map(|value| numbers[value]).collect(),
    };
    let (types, last): (Vec<_>, _) = (
        leaving.iter().map(|&value| graph.type_of(value).clone()).collect(),
        graph[chain[chain.len() - 1]].clone(),
    );
    let fused = graph.add_typed(NodeKind::Fused(Arc::new(fusion)), &inputs, types);
    graph.place_like(fused, &last);
    leaving.into_iter().zip(graph.outputs(fused)).try_for_each(|(old, new)| graph.replace_uses(old, new))?;
    chain.iter().for_each(|&id| graph.remove(id));
    Ok(())
}
