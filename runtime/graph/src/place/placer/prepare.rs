//! What is checked and fixed before any device is chosen.

use opsmith_core::placement::{Placement, Rule};
use opsmith_core::{Context, Device, Result};

use crate::error;
use crate::ir::{Graph, NodeId, NodeKind};
use crate::place::kernels::Kernels;
use crate::place::refusal;

/// Refuses a request for another process, and an assignment that cannot be kept.
pub(super) fn check(graph: &Graph, id: NodeId, context: &Context) -> Result<()> {
    let node = &graph[id];
    match node.placement() {
        None if !node.request().is_local() => Err(refusal::no_device(graph, id, context)),
        // As an eager op may, a function may be given a tensor of another context.
        Some(_) if matches!(node.kind(), NodeKind::Argument | NodeKind::Constant(_)) => Ok(()),
        Some(Placement { device, .. }) if !context.devices().contains(&device) => Err(error!(
            Graph,
            "{} is assigned to {device:#}, which the context lacks; assign it to one of {}",
            graph.describe(id),
            context.devices()
        )),
        Some(Placement { device, rule })
            if rule != Rule::Fallback && !Kernels::of(graph, id).run_on(device) =>
        {
            Err(refusal::assigned_without_kernel(graph, id, device))
        }
        _ => Ok(()),
    }
}

/// Fixes the arguments, and the handles that the graph holds.
pub(super) fn assign_inputs(graph: &mut Graph, order: &[NodeId], devices: &[Device]) -> Result<()> {
    if graph.arguments().len() != devices.len() {
        return Err(error!(
            Graph,
            "the function has {} arguments, but is given {}; keep its signature",
            graph.arguments().len(),
            devices.len()
        ));
    }
    let held = order.iter().filter_map(|&id| match graph[id].kind() {
        NodeKind::Constant(handle) if handle.is_handle() => Some((id, handle.device())),
        _ => None,
    });
    let fixed: Vec<_> = graph.arguments().iter().copied().zip(devices.iter().copied()).chain(held).collect();
    for (id, device) in fixed {
        match graph[id].placement() {
            None => graph.set_placement(id, Placement { device, rule: Rule::Assigned }),
            // A tensor is copied on entry, but a resource cannot be.
            Some(own) if own.device != device && graph.type_of(id.output(0)).is_resource() => {
                return Err(error!(
                    Device,
                    "{} is assigned to {:#}, but its resource lives on {device:#}; leave it to the placer",
                    graph.describe(id),
                    own.device
                ));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// A view, a copy and an op that only the fallback can run have no choice of device.
pub(super) fn may_be_labelled(graph: &Graph, id: NodeId, context: &Context) -> bool {
    let kernels = Kernels::of(graph, id);
    !matches!(graph[id].kind(), NodeKind::View(_) | NodeKind::Transfer { .. })
        && (kernels.run_on(Device::HOST) || context.devices().iter().any(|&device| kernels.run_on(device)))
}
