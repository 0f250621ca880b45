//! Nodes with no input, which wait to see where their users go.

use opsmith_core::placement::{Placement, Rule};
use opsmith_core::{Device, Result};
use rustc_hash::FxHashMap;

use super::Placer;
use crate::ir::{Graph, NodeId, NodeKind, ValueId};
use crate::place::copies::needs;
use crate::place::is_open;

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

impl Placer<'_> {
    /// An eager op cannot know its users, so without `prefer_gpu` only constants wait for them.
    pub(super) fn is_postponed(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        match node.kind() {
            NodeKind::Constant(_) => self.context.prefers_gpu() || is_open(node.request()),
            NodeKind::Op(_) => {
                self.context.prefers_gpu() && node.inputs().is_empty() && node.output_types().len() == 1
            }
            _ => false,
        }
    }

    pub(super) fn place_generators(&mut self, generators: &[NodeId]) -> Result<()> {
        let wanted = wanted(self.graph, generators);
        generators.iter().try_for_each(|&id| self.place_generator(id, &wanted))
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
}
