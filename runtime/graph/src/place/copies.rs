//! Where each node needs its inputs, and the copies that bring them there.

use opsmith_core::op::OpDef;
use opsmith_core::placement::{Placement, Rule};
use opsmith_core::{Device, Result};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::only;
use crate::ir::{Graph, NodeId, NodeKind, OpCall, ValueId};

/// Where one input must be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub device: Device,
    /// The op and its parameter, if the copy policy applies.
    pub input_of: Option<(&'static OpDef, usize)>,
}

impl Need {
    fn of_op(call: &OpCall, position: usize, device: Device) -> Option<Self> {
        let traits = &call.op().signature().traits;
        let input_of = (!traits.always_copies()).then_some((call.op(), position));
        (!traits.metadata_only).then(|| Self { device: traits.input_device(position, device), input_of })
    }
}

/// For each input of a node. `None` stands for one that it takes from anywhere.
pub(super) fn needs(graph: &Graph, id: NodeId) -> SmallVec<[Option<Need>; 4]> {
    let node = &graph[id];
    let mut needs = smallvec![None; node.inputs().len()];
    let Some(Placement { device, .. }) = node.placement() else { return needs };
    match node.kind() {
        NodeKind::Op(call) => {
            for ((need, position), &input) in needs.iter_mut().zip(call.positions()).zip(node.inputs()) {
                *need = Need::of_op(call, position, device).filter(|_| !graph.type_of(input).is_resource());
            }
        }
        NodeKind::Fused(fusion) => {
            // Backwards, so that the first step to read an input is the one that is named.
            for (call, numbers) in fusion.steps.iter().rev() {
                for (position, &number) in call.positions().zip(numbers) {
                    if let Some(need) = needs.get_mut(number) {
                        *need = Need::of_op(call, position, device);
                    }
                }
            }
        }
        NodeKind::Foreign(_) => needs.fill(Some(Need { device, input_of: None })),
        NodeKind::View(_) => {
            needs.fill(Some(Need { device: Device::HOST, input_of: None }));
            needs[0] = Some(Need { device, input_of: None });
        }
        _ => {}
    }
    needs
}

/// Whether a value is a constant that can simply be held on another device too.
pub(super) fn can_duplicate(graph: &Graph, value: ValueId) -> bool {
    graph.constant(value).is_some_and(|tensor| !tensor.is_handle())
        && graph[value.node].control_inputs().is_empty()
}

/// Adds one copy for each value and each other device that needs it. The graph has been placed.
pub(crate) fn insert_copies(graph: &mut Graph) -> Result<()> {
    let (mut copies, mut numbers, mut readers) =
        (Vec::<(ValueId, Need)>::new(), FxHashMap::default(), Vec::new());
    let mut unused = Vec::new();
    for (id, node) in graph.nodes() {
        unused.extend(
            (matches!(node.kind(), NodeKind::Constant(_)) && graph.use_count(id.output(0)) == 0)
                .then_some(id),
        );
        for (index, (&value, need)) in node.inputs().iter().zip(needs(graph, id)).enumerate() {
            let is_elsewhere = |need: &Need| graph.device_of(value).is_some_and(|from| from != need.device);
            let Some(need) = need.filter(is_elsewhere) else { continue };
            let number = *numbers.entry((value, need.device)).or_insert(copies.len());
            match copies.get_mut(number) {
                Some((_, known)) => known.input_of = known.input_of.or(need.input_of),
                None => copies.push((value, need)),
            }
            readers.push((id, index, number));
        }
    }
    let made: Vec<_> = copies.iter().map(|&(value, need)| add_copy(graph, value, need)).collect();
    readers.into_iter().try_for_each(|(id, index, number)| graph.set_input(id, index, made[number]))?;
    // A plan would still bring a constant that nothing reads to its device.
    unused.extend(copies.iter().map(|(value, _)| value.node));
    unused.into_iter().for_each(|id| graph.prune(id));
    Ok(())
}

fn add_copy(graph: &mut Graph, value: ValueId, Need { device, input_of }: Need) -> ValueId {
    if let Some(tensor) = graph.constant(value).filter(|_| can_duplicate(graph, value)) {
        let copy = graph.add_constant(tensor.clone());
        graph.set_placement(copy.node, Placement { device, rule: Rule::FollowsUsers });
        return copy;
    }
    let id = graph.add_typed(NodeKind::Transfer { input_of }, &[value], [graph.type_of(value).clone()]);
    graph.set_extent_in(id.output(0), graph.extent_in(value).cloned());
    graph.set_request(id, only(device));
    graph.set_placement(id, Placement { device, rule: Rule::Assigned });
    id.output(0)
}
