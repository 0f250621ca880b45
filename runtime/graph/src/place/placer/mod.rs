//! Visits the nodes of one graph in order, and chooses the device of each.

mod choice;
mod control;
mod generators;
mod prepare;

use opsmith_core::op::Form;
use opsmith_core::placement::{Placement, Rule, Strictness};
use opsmith_core::{Context, Device, DeviceSpec, Result};

use self::prepare::{assign_inputs, check, may_be_labelled};
use super::calls::{Functions, Site};
use super::groups::{Groups, Member};
use super::handles::Origins;
use super::refusal;
use crate::ir::{Graph, NodeId, NodeKind, ValueId};

struct Placer<'a> {
    graph: &'a mut Graph,
    context: &'a Context,
    default: &'a DeviceSpec,
    origins: Origins,
    groups: Groups,
}

pub(super) fn place_graph(graph: &mut Graph, site: &Site, functions: &mut Functions<'_>) -> Result<()> {
    let (context, order) = (functions.context, graph.order()?);
    order.iter().try_for_each(|&id| check(graph, id, context))?;
    assign_inputs(graph, &order, &site.argument_devices)?;
    let (origins, mut groups) = (functions.returned.origins(graph, &order), Groups::default());
    groups.join_resources(graph, &origins, &functions.returned, context)?;
    groups.join_labels(graph, context, |id| may_be_labelled(graph, id, context))?;

    let mut placer = Placer { graph, context, default: &site.default, origins, groups };
    let mut generators = Vec::new();
    for id in order {
        let node = &placer.graph[id];
        match node.kind() {
            kind if !kind.callees().is_empty() => placer.place_call(id, functions)?,
            _ if node.placement().is_some() => {}
            _ if placer.is_postponed(id) => generators.push(id),
            _ => placer.place_node(id)?,
        }
    }
    placer.place_generators(&generators)?;
    placer.locate_handles()
}

/// Visiting.
impl Placer<'_> {
    fn place_node(&mut self, id: NodeId) -> Result<()> {
        let placement = match self.graph[id].kind() {
            NodeKind::View(_) => {
                Placement { device: self.settle(self.graph[id].inputs()[0])?, rule: Rule::FollowsInputs }
            }
            NodeKind::Transfer { .. } => self.destination(id)?,
            NodeKind::Join if self.groups.get(Member::Node(id)).is_none() => {
                let before =
                    self.graph[id].control_inputs().iter().find_map(|&id| self.graph[id].placement());
                Placement { device: before.map_or(Device::HOST, |before| before.device), rule: Rule::Default }
            }
            _ => self.decide(id, None)?,
        };
        self.graph.set_placement(id, placement);
        self.return_updates(id, placement.device);
        Ok(())
    }

    /// As in an eager call, a tensor that an op updates stays on its own device.
    fn return_updates(&mut self, id: NodeId, device: Device) {
        let NodeKind::Op(call) = self.graph[id].kind() else { return };
        let signature = call.op().signature();
        let inputs = call.positions().zip(self.graph[id].inputs());
        let updated = inputs.filter(|&(position, _)| signature.inputs[position].form == Form::InPlace);
        let home = |(position, &input)| {
            let own = self.whereabouts(input).filter(|_| !self.context.prefers_gpu());
            own.unwrap_or(signature.traits.input_device(position, device))
        };
        for (index, home) in updated.map(home).collect::<Vec<_>>().into_iter().enumerate() {
            if home != device {
                self.graph.set_device_of(id.output(index), home);
            }
        }
    }

    /// As `Tensor::to_device` chooses.
    fn destination(&mut self, id: NodeId) -> Result<Placement> {
        let from = self.settle(self.graph[id].inputs()[0])?;
        let (request, devices) = (self.graph[id].request(), self.context.devices());
        let matched = Some(from).filter(|from| from.is_matched_by(request));
        if let Some(device) = matched.or_else(|| devices.matching(request).next()) {
            return Ok(Placement { device, rule: Rule::Requested });
        }
        if self.context.strictness() != Strictness::Soft {
            return Err(refusal::no_device(self.graph, id, self.context).in_op("to_device"));
        }
        let alike =
            devices.iter().find(|device| Some(&device.backend().device_type()) == request.device_type());
        Ok(Placement { device: alike.copied().unwrap_or(Device::HOST), rule: Rule::MissingDevice })
    }

    /// A handle is where its resource lives, whichever node passes it on.
    fn locate_handles(&mut self) -> Result<()> {
        for handle in self.origins.keys().copied().collect::<Vec<_>>() {
            let device = self.settle(handle)?;
            self.graph.set_device_of(handle, device);
        }
        Ok(())
    }
}

/// Where values are.
impl Placer<'_> {
    /// Where a value is, if that has been decided.
    fn chosen(&self, value: ValueId) -> Option<Device> {
        let value = self.origins.get(&value).copied().unwrap_or(value);
        let by_group = || Some(self.groups.get(Member::Node(value.node))?.chosen?.device);
        match Member::owning(self.graph, value) {
            // A host-memory output is no reason for a resource to be on the host.
            Member::Node(id) if self.graph.type_of(value).is_resource() => {
                self.graph[id].placement().map(|placement| placement.device).or_else(by_group)
            }
            _ => self.graph.device_of(value).or_else(by_group),
        }
    }

    /// As [`chosen`](Self::chosen), but a constant that waits for its users counts as on its own device.
    fn whereabouts(&self, value: ValueId) -> Option<Device> {
        self.chosen(value).or_else(|| Some(self.graph.constant(value)?.device()))
    }

    /// Where a value is. If its node was waiting for its users, it waits no longer.
    fn settle(&mut self, value: ValueId) -> Result<Device> {
        if let Some(device) = self.chosen(value) {
            return Ok(device);
        }
        let origin = self.origins.get(&value).copied().unwrap_or(value);
        let hint = self.whereabouts(origin).map(|device| Placement { device, rule: Rule::Default });
        let placement = self.decide(origin.node, hint)?;
        self.graph.set_placement(origin.node, placement);
        Ok(self.chosen(value).unwrap_or(placement.device))
    }
}
