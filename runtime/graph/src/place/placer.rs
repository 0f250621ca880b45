//! Visits the nodes of one graph in order, and chooses the device of each.

use opsmith_core::op::Form;
use opsmith_core::placement::{MAX_PINNED_ELEMENTS, Placement, Rule, Strictness};
use opsmith_core::{Context, DType, Device, DeviceSpec, Result};
use rustc_hash::FxHashMap;

use super::calls::{Functions, Site};
use super::candidates::{Candidates, Unmet};
use super::copies::needs;
use super::groups::{Constraints, Groups, Member, touches_resource};
use super::handles::Origins;
use super::kernels::{Kernels, key_of};
use super::refusal::{self, Clash};
use super::{is_open, only};
use crate::error;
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
    let wanted = wanted(placer.graph, &generators);
    generators.into_iter().try_for_each(|id| placer.place_generator(id, &wanted))?;
    placer.locate_handles()
}

/// Refuses a request for another process, and an assignment that cannot be kept.
fn check(graph: &Graph, id: NodeId, context: &Context) -> Result<()> {
    let node = &graph[id];
    match node.placement() {
        None if !node.request().is_local() => Err(refusal::no_device(graph, id, context)),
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
fn assign_inputs(graph: &mut Graph, order: &[NodeId], devices: &[Device]) -> Result<()> {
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
fn may_be_labelled(graph: &Graph, id: NodeId, context: &Context) -> bool {
    let kernels = Kernels::of(graph, id);
    !matches!(graph[id].kind(), NodeKind::View(_) | NodeKind::Transfer { .. })
        && context.devices().iter().any(|&device| kernels.run_on(device))
}

/// For each generator that is read: the device on which its users need it, if they agree.
type Wanted = FxHashMap<ValueId, Option<Device>>;

fn wanted(graph: &Graph, generators: &[NodeId]) -> Wanted {
    let mut wanted = Wanted::default();
    if generators.is_empty() {
        return wanted;
    }
    let is_waiting = |value: &ValueId| graph[value.node].placement().is_none();
    for (id, node) in graph.nodes().filter(|(_, node)| node.inputs().iter().any(is_waiting)) {
        for (&input, need) in node.inputs().iter().zip(needs(graph, id)) {
            if let Some(need) = need.filter(|_| is_waiting(&input)) {
                let shared = wanted.entry(input).or_insert(Some(need.device));
                *shared = shared.filter(|&device| device == need.device);
            }
        }
    }
    wanted
}

fn is_returned(graph: &Graph, value: ValueId) -> bool {
    graph.use_count(value) > graph.users(value).count()
}

/// Visiting.
impl Placer<'_> {
    /// An eager op cannot know its users, so without `prefer_gpu` only constants wait for them.
    fn is_postponed(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        match node.kind() {
            NodeKind::Constant(_) => self.context.prefers_gpu() || is_open(node.request()),
            NodeKind::Op(_) => {
                self.context.prefers_gpu() && node.inputs().is_empty() && node.output_types().len() == 1
            }
            _ => false,
        }
    }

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

    fn place_generator(&mut self, id: NodeId, wanted: &Wanted) -> Result<()> {
        if self.graph[id].placement().is_some() {
            return Ok(());
        }
        let (graph, value) = (&*self.graph, id.output(0));
        let home =
            graph.constant(value).map(|tensor| tensor.device()).filter(|_| !self.context.prefers_gpu());
        let shared = match wanted.get(&value) {
            // The caller gets a constant back from where it was.
            Some(&Some(device)) if home.is_some_and(|home| home != device) && is_returned(graph, value) => {
                None
            }
            shared => shared.copied().flatten(),
        };
        let hint = match shared {
            Some(device) => Some(Placement { device, rule: Rule::FollowsUsers }),
            None => home.map(|device| Placement { device, rule: Rule::Default }),
        };
        let placement = self.decide(id, hint)?;
        self.graph.set_placement(id, placement);
        Ok(())
    }

    fn place_call(&mut self, id: NodeId, functions: &mut Functions<'_>) -> Result<()> {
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

/// Choosing.
impl Placer<'_> {
    /// The placement of a node, which fixes its whole group. `hint` wins if it is a candidate.
    fn decide(&mut self, id: NodeId, hint: Option<Placement>) -> Result<Placement> {
        let Some(group) = self.groups.get(Member::Node(id)) else {
            let placement = self.choose(id, &Constraints::of(self.graph, id), &[], hint)?;
            return Ok(self.counted(id, placement));
        };
        let assigned = group.constraints.assigned.map(|device| Placement { device, rule: Rule::Colocated });
        let (mut placement, is_first) = match group.chosen.or(assigned) {
            Some(chosen) => (chosen, false),
            None => (self.choose(id, &group.constraints, &group.members, hint)?, true),
        };
        self.groups.choose(Member::Node(id), placement);
        let own = self.graph[id].request();
        placement.rule = match placement.rule {
            _ if touches_resource(self.graph, id) => Rule::Resource,
            _ if !is_open(own) && placement.device.is_matched_by(own) => Rule::Requested,
            rule if is_first || rule.is_relaxed() => rule,
            _ => Rule::Colocated,
        };
        Ok(self.counted(id, placement))
    }

    /// A node that could not stay with its label has been relaxed.
    fn counted(&self, id: NodeId, placement: Placement) -> Placement {
        if self.groups.parted.contains(&id) {
            Placement { rule: Rule::MissingKernel, ..placement }
        } else {
            placement
        }
    }

    fn choose(
        &self,
        id: NodeId,
        constraints: &Constraints,
        members: &[Member],
        hint: Option<Placement>,
    ) -> Result<Placement> {
        let request = self.default.overlaid(&constraints.requested);
        let candidates = Candidates { context: self.context, constraints, request };
        // The caller's request is for ops: it moves no tensor that exists already.
        let is_constant = members.is_empty() && matches!(self.graph[id].kind(), NodeKind::Constant(_));
        let fits = |hint: &Placement| {
            candidates.contains(hint.device)
                || is_constant && hint.device.is_matched_by(&constraints.requested)
        };
        let found = hint.filter(fits).or_else(|| {
            if candidates.follow_inputs() {
                return self.best_input(id, constraints.kernels);
            }
            if members.is_empty() && constraints.kernels.run_on(Device::HOST) && self.is_small(id) {
                return Some(Placement { device: Device::HOST, rule: Rule::SmallIntegers });
            }
            let device = self.passed_device(id).filter(|&device| candidates.contains(device))?;
            Some(Placement { device, rule: Rule::FollowsInputs })
        });
        match found.map_or_else(|| candidates.first(), Ok) {
            Ok(placement) => Ok(placement),
            Err(Unmet::Anywhere) if candidates.allow_fallback() && self.can_fall_back(id) => {
                Ok(Placement { device: Device::HOST, rule: Rule::Fallback })
            }
            Err(unmet) => Err(refusal::no_candidate(self.graph, id, unmet, &candidates, members)),
        }
    }

    /// The best device that holds an input and has a kernel.
    fn best_input(&self, id: NodeId, kernels: Kernels) -> Option<Placement> {
        let node = &self.graph[id];
        let device = |input: &ValueId| {
            let is_tensor = !self.graph.type_of(*input).is_resource();
            is_tensor.then(|| self.whereabouts(*input))?.filter(|&device| kernels.run_on(device))
        };
        let best = match node.kind() {
            NodeKind::Op(call) => {
                let (traits, inputs) = (&call.op().signature().traits, call.positions().zip(node.inputs()));
                let inputs = inputs.filter(|&(position, _)| !traits.is_host_input(position));
                inputs.filter_map(|(_, input)| device(input)).min()
            }
            _ => node.inputs().iter().filter_map(device).min(),
        };
        best.map(|device| Placement { device, rule: Rule::FollowsInputs })
    }

    /// Whether it is an op that its small integer inputs keep on the host.
    fn is_small(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        let is_small = |&input: &ValueId| {
            let ty = self.graph.type_of(input);
            matches!(ty.dtype(), DType::I32 | DType::I64)
                && ty.fixed_len().is_some_and(|len| len <= MAX_PINNED_ELEMENTS)
                && self.whereabouts(input) == Some(Device::HOST)
        };
        self.context.pins_small_ops()
            && node.kind().op().is_some_and(|op| op.signature().traits.pinnable && !op.is_colocation_exempt())
            && !node.inputs().is_empty()
            && node.inputs().iter().all(is_small)
    }

    /// With `prefer_gpu`: the device of the input, for an op that has no reason to move it.
    fn passed_device(&self, id: NodeId) -> Option<Device> {
        let (graph, node) = (&*self.graph, &self.graph[id]);
        let traits = node.kind().op().filter(|_| self.context.prefers_gpu())?.signature().traits;
        let input = *node.inputs().first()?;
        let is_between_equals = || {
            let (output, before) = (id.output(0), graph[input.node].request());
            let after = graph.users(output).next().map(|(user, _)| graph[user].request());
            graph.use_count(output) == 1 && after.map_or(before.is_empty(), |after| after == before)
        };
        let is_identity =
            traits.forwards && node.inputs().len() == 1 && node.request().is_empty() && graph.is_pure(id);
        (traits.metadata_only || is_identity && is_between_equals()).then(|| self.chosen(input))?
    }

    fn can_fall_back(&self, id: NodeId) -> bool {
        let NodeKind::Op(call) = self.graph[id].kind() else { return false };
        let (op, key) = (call.op(), key_of(self.graph, id, call));
        !op.signature().traits.stateful
            && call.updates() == 0
            && self.context.fallback().is_some_and(|handler| handler.supports(op, key))
    }
}
