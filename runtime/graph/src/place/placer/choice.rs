//! The rules that choose among the candidates of an op, or of a group.

use opsmith_core::placement::{MAX_PINNED_ELEMENTS, Placement, Rule};
use opsmith_core::{DType, Device, Result};

use super::Placer;
use crate::ir::{NodeId, NodeKind, ValueId};
use crate::place::candidates::{Candidates, Unmet};
use crate::place::groups::{Constraints, Member, touches_resource};
use crate::place::kernels::{Kernels, key_of};
use crate::place::{is_open, refusal};

impl Placer<'_> {
    /// The placement of a node, which fixes its whole group. `hint` wins if it is a candidate.
    pub(super) fn decide(&mut self, id: NodeId, hint: Option<Placement>) -> Result<Placement> {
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
        let creates = self.graph[id].kind().op().is_some_and(|op| op.signature().traits.creates_resource);
        if creates && placement.rule.is_relaxed() && !placement.device.is_matched_by(own) {
            let (node, device) = (self.graph.describe(id), placement.device);
            tracing::warn!(
                target: "opsmith::placement",
                "the resource of {node} asks for {own}, but is made on {device:#}"
            );
        }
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
                Ok(Placement::FALLBACK)
            }
            Err(unmet) => Err(refusal::no_candidate(self.graph, id, unmet, &candidates, members)),
        }
    }

    /// The best device that holds an input and has a kernel.
    fn best_input(&self, id: NodeId, kernels: Kernels) -> Option<Placement> {
        let node = &self.graph[id];
        let device = |input: &ValueId| {
            // A number in an eager call is on no device, and is traced as a host constant of rank 0.
            let is_number = (self.graph.constant(*input))
                .is_some_and(|tensor| tensor.rank() == 0 && tensor.device() == Device::HOST);
            let is_tensor = !is_number && !self.graph.type_of(*input).is_resource();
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

    /// Where the context forbids it, the plan refuses all such nodes at once.
    fn can_fall_back(&self, id: NodeId) -> bool {
        match self.graph[id].kind() {
            NodeKind::Op(call) => {
                self.context.stand_in_for(call.op(), key_of(self.graph, id, call)).is_some()
            }
            kind => matches!(kind, NodeKind::Foreign(_)),
        }
    }
}
