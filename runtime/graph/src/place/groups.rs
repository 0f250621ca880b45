//! Joins the nodes that must share a device. A node that is joined to none costs nothing here.

use opsmith_core::placement::{Placement, Rule, Strictness};
use opsmith_core::{Context, Device, DeviceSpec, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::handles::{Origins, Returned};
use super::kernels::Kernels;
use super::only;
use super::refusal::{self, Clash};
use crate::ir::{Graph, NodeId, NodeKind, ValueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Member {
    Node(NodeId),
    /// A resource that a callee makes or holds, and returns as this value.
    Returned(ValueId),
}

impl Member {
    /// What stands for the resource of a handle that is its own origin.
    pub fn owning(graph: &Graph, origin: ValueId) -> Self {
        if graph[origin.node].kind().callees().is_empty() {
            Self::Node(origin.node)
        } else {
            Self::Returned(origin)
        }
    }
}

/// What a node, or all the nodes of a group, ask of a device.
#[derive(Clone, Debug)]
pub(super) struct Constraints {
    pub assigned: Option<Device>,
    /// The request of the nodes that create resources.
    pub resource: DeviceSpec,
    /// Always overlaid with the other two.
    pub requested: DeviceSpec,
    pub kernels: Kernels,
}

impl Constraints {
    pub fn of(graph: &Graph, id: NodeId) -> Self {
        let node = &graph[id];
        let assigned = node.placement().map(|placement| placement.device);
        let creates = node.kind().op().is_some_and(|op| op.signature().traits.creates_resource);
        let resource =
            if creates && assigned.is_none() { node.request().clone() } else { DeviceSpec::default() };
        let requested = assigned.map_or_else(|| node.request().clone(), only);
        Self { assigned, resource, requested, kernels: Kernels::of(graph, id) }
    }

    fn asking(&self, requested: &DeviceSpec) -> Self {
        let requested = requested.overlaid(&self.resource);
        let requested =
            self.assigned.map_or_else(|| requested.clone(), |device| requested.overlaid(&only(device)));
        Self { requested, ..self.clone() }
    }

    fn joined(&self, other: &Self, is_soft: bool) -> Result<Self, Clash> {
        if let Some((own, theirs)) = self.assigned.zip(other.assigned).filter(|(own, theirs)| own != theirs) {
            return Err(Clash::Assigned(own, theirs));
        }
        let resource = (self.resource.merge(&other.resource))
            .map_err(|_| Clash::Resources((self.resource.clone(), other.resource.clone()).into()))?;
        let merge = if is_soft { DeviceSpec::merge_softly } else { DeviceSpec::merge };
        let requested = merge(&self.requested, &other.requested)
            .map_err(|_| Clash::Requests((self.requested.clone(), other.requested.clone()).into()))?;
        let (assigned, kernels) = (self.assigned.or(other.assigned), self.kernels.and(other.kernels));
        if kernels.is_empty() || assigned.is_some_and(|device| !kernels.run_on(device)) {
            return Err(Clash::Kernels(assigned));
        }
        Ok(Self { assigned, resource, requested: DeviceSpec::default(), kernels }.asking(&requested))
    }
}

#[derive(Debug)]
pub(super) struct Group {
    pub constraints: Constraints,
    pub members: Vec<Member>,
    pub chosen: Option<Placement>,
}

#[derive(Default)]
pub(super) struct Groups {
    group_of: FxHashMap<Member, usize>,
    groups: Vec<Group>,
    /// The nodes that a missing kernel kept from the others of their label.
    pub parted: FxHashSet<NodeId>,
}

impl Groups {
    /// The group of a member, unless it is alone.
    pub fn get(&self, member: Member) -> Option<&Group> {
        self.group_of.get(&member).map(|&index| &self.groups[index]).filter(|group| group.members.len() > 1)
    }

    /// Fixes the device of the member's group, if it has one.
    pub fn choose(&mut self, member: Member, placement: Placement) {
        if let Some(&index) = self.group_of.get(&member) {
            self.groups[index].chosen = Some(placement);
        }
    }

    /// Joins each node that touches a resource to what holds that resource.
    pub fn join_resources(
        &mut self,
        graph: &Graph,
        origins: &Origins,
        returned: &Returned,
        context: &Context,
    ) -> Result<()> {
        if origins.is_empty() {
            return Ok(());
        }
        for (id, node) in graph.nodes().filter(|&(id, _)| touches_resource(graph, id)) {
            for &origin in node.inputs().iter().filter_map(|input| origins.get(input)) {
                let owner = Member::owning(graph, origin);
                let producer = self.index(owner, || match owner {
                    Member::Node(id) => Constraints::of(graph, id),
                    Member::Returned(_) => {
                        let (resource, kernels) = (returned.request_for(graph, origin), Kernels::ANY);
                        Constraints { assigned: None, requested: resource.clone(), resource, kernels }
                    }
                });
                let consumer = self.index_of_node(graph, id);
                if producer == consumer {
                    continue;
                }
                let (theirs, own) = (&self.groups[producer].constraints, &self.groups[consumer].constraints);
                // An eager call never moves a resource, whatever it asks for.
                let is_heard = context.prefers_gpu() && own.requested.is_compatible(&theirs.requested);
                let own = if is_heard { own.clone() } else { own.asking(&theirs.requested) };
                match theirs.joined(&own, context.strictness() == Strictness::Soft) {
                    Ok(joined) => self.unite(producer, consumer, joined),
                    Err(clash) => {
                        let members = self.members(producer, consumer);
                        return Err(refusal::apart_from_resource(graph, id, &clash, &members, context));
                    }
                }
            }
        }
        Ok(())
    }

    /// Joins the nodes that share a label, and the nodes that it names. `may_join` leaves some out.
    pub fn join_labels(
        &mut self,
        graph: &Graph,
        context: &Context,
        may_join: impl Fn(NodeId) -> bool,
    ) -> Result<()> {
        let mut firsts: FxHashMap<&str, Option<NodeId>> =
            graph.nodes().flat_map(|(_, node)| node.labels()).map(|label| (label, None)).collect();
        if firsts.is_empty() {
            return Ok(());
        }
        let strictness = context.strictness();
        for (id, node) in graph.nodes().filter(|&(id, _)| may_join(id)) {
            for label in node.name().into_iter().chain(node.labels()) {
                let Some(first) = firsts.get_mut(label) else { continue };
                let pair = [*first.get_or_insert(id), id];
                let [theirs, own] = pair.map(|id| self.index_of_node(graph, id));
                if theirs == own {
                    continue;
                }
                let [a, b] = [theirs, own].map(|index| &self.groups[index].constraints);
                match (a.joined(b, strictness == Strictness::Soft), strictness) {
                    (Ok(joined), _) => self.unite(theirs, own, joined),
                    (Err(Clash::Kernels(_)), Strictness::Default | Strictness::Soft) => {
                        self.parted.insert(id);
                    }
                    (Err(_), Strictness::Soft) => {}
                    // Placing again, for the nodes that a pass added, meets those that were parted.
                    (Err(Clash::Assigned(..)), _) if pair.into_iter().any(|id| was_chosen(graph, id)) => {}
                    (Err(clash), _) => {
                        let members = self.members(theirs, own);
                        return Err(refusal::apart_from_label(graph, id, label, &clash, &members, context));
                    }
                }
            }
        }
        Ok(())
    }

    fn index_of_node(&mut self, graph: &Graph, id: NodeId) -> usize {
        self.index(Member::Node(id), || Constraints::of(graph, id))
    }

    fn index(&mut self, member: Member, constraints: impl FnOnce() -> Constraints) -> usize {
        *self.group_of.entry(member).or_insert_with(|| {
            self.groups.push(Group { constraints: constraints(), members: vec![member], chosen: None });
            self.groups.len() - 1
        })
    }

    /// The smaller group moves, so a member does so only a few times.
    fn unite(&mut self, a: usize, b: usize, constraints: Constraints) {
        let (small, large) =
            if self.groups[a].members.len() < self.groups[b].members.len() { (a, b) } else { (b, a) };
        let moved = std::mem::take(&mut self.groups[small].members);
        self.group_of.extend(moved.iter().map(|&member| (member, large)));
        self.groups[large].members.extend(moved);
        self.groups[large].constraints = constraints;
    }

    /// The second group's come first, since they have the node that an error is about.
    fn members(&self, a: usize, b: usize) -> Vec<Member> {
        [&self.groups[b].members[..], &self.groups[a].members].concat()
    }
}

fn was_chosen(graph: &Graph, id: NodeId) -> bool {
    graph[id].placement().is_some_and(|placement| placement.rule != Rule::Assigned)
}

/// Whether a node must run where the resources that it is given live.
pub(super) fn touches_resource(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    matches!(node.kind(), NodeKind::Op(_))
        && node.inputs().iter().any(|&input| graph.type_of(input).is_resource())
        && !node.kind().is_colocation_exempt()
}
