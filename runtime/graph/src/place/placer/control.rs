//! Nodes that run functions: calls, conditions and loops.

use opsmith_core::placement::{Placement, Rule};
use opsmith_core::{Device, Result};

use super::Placer;
use crate::ir::{NodeId, NodeKind, ValueId};
use crate::place::calls::{Functions, Site};
use crate::place::groups::Member;
use crate::place::only;
use crate::place::refusal::{self, Clash};

impl Placer<'_> {
    pub(super) fn place_call(&mut self, id: NodeId, functions: &mut Functions<'_>) -> Result<()> {
        let kind = self.graph[id].kind().clone();
        let skipped = usize::from(matches!(kind, NodeKind::Cond { .. }));
        let inputs = self.graph[id].inputs()[skipped..].to_vec();
        let argument_devices =
            inputs.into_iter().map(|input| self.settle(input)).collect::<Result<Vec<_>>>()?;
        if self.graph[id].placement().is_none() && self.groups.get(Member::Node(id)).is_some() {
            let device = self.decide(id, None)?.device;
            self.graph.set_placement(id, Placement { device, rule: Rule::Colocated });
        }
        let default = match self.graph[id].placement() {
            Some(Placement { device, rule: Rule::Assigned | Rule::Colocated }) => only(device),
            _ => self.default.overlaid(self.graph[id].request()),
        };
        let site = Site { default, argument_devices };
        let instances = kind.callees().into_iter().map(|callee| functions.instance(callee, &site));
        let instances = instances.collect::<Result<Vec<_>>>()?;
        let devices = match kind {
            NodeKind::While { .. } => site.argument_devices,
            _ => functions.result_devices(instances[0])?,
        };
        let mut instances = instances.into_iter();
        self.graph.map_callees(id, |callee| instances.next().unwrap_or(callee));
        if self.graph[id].placement().is_none() {
            let device = devices.first().copied().unwrap_or(Device::HOST);
            self.graph.set_placement(id, Placement { device, rule: Rule::Default });
        }
        for (output, device) in self.graph.outputs(id).zip(devices) {
            self.graph.set_device_of(output, device);
            self.fix_returned(output, device)?;
        }
        Ok(())
    }

    /// Makes the ops that touch a resource of a callee follow it.
    fn fix_returned(&mut self, handle: ValueId, device: Device) -> Result<()> {
        let Some(group) = self.groups.get(Member::Returned(handle)) else { return Ok(()) };
        let clash = match group.chosen.map(|chosen| chosen.device).or(group.constraints.assigned) {
            Some(other) if other != device => Clash::Assigned(other, device),
            _ if !group.constraints.kernels.run_on(device) => Clash::Kernels(Some(device)),
            _ => {
                self.groups.choose(Member::Returned(handle), Placement { device, rule: Rule::Colocated });
                return Ok(());
            }
        };
        Err(refusal::apart_from_resource(self.graph, handle.node, &clash, &group.members, self.context))
    }
}
