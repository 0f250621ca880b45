//! The one check that every match must pass, whatever its rule says.

use std::fmt;

use opsmith_core::op::{Backend, TypeSpec};
use opsmith_core::{DType, Device, DeviceSet};
use rustc_hash::FxHashSet;

use super::matcher::Match;
use super::pattern::Term;
use super::plan::{Plan, plan};
use crate::ir::{Graph, Node, NodeId, NodeKind};
use crate::place::asks_for_gpu;

/// Why a match was left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Anchored,
    Shared,
    Devices,
    Shape,
    DType,
    NoKernel(&'static str, DType),
    /// The inputs do not fit this op of the replacement.
    Unfit(&'static str),
    NotANumber,
    Inexact,
    Absent,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Anchored => "a node is stateful or has a control edge",
            Self::Shared => "it would drop a value that others use",
            Self::Devices => "it would cross devices",
            Self::Shape => "it would change the shape",
            Self::DType => "it would change the dtype",
            Self::NoKernel(op, dtype) => return write!(f, "`{op}` lacks a kernel for {dtype}"),
            Self::Unfit(op) => return write!(f, "the arguments do not fit `{op}`"),
            Self::NotANumber => "an attribute would come from what is no constant of one element",
            Self::Inexact => "a number does not fit its new type exactly",
            Self::Absent => "an optional input that it needs is absent",
        })
    }
}

/// What the check needs beside the graph.
pub(super) struct Judge<'a> {
    devices: &'a DeviceSet,
    may_use_gpu: bool,
    /// A node's name is a label too, if it is among these.
    labels: FxHashSet<String>,
}

impl<'a> Judge<'a> {
    pub fn new(graph: &Graph, devices: &'a DeviceSet, invites_gpu: bool) -> Self {
        let is_on_gpu =
            |id: NodeId| graph.constant(id.output(0)).is_some_and(|tensor| tensor.device().is_real_gpu());
        let may_use_gpu =
            invites_gpu || graph.nodes().any(|(id, node)| asks_for_gpu(node.request()) || is_on_gpu(id));
        let labels: FxHashSet<_> = graph.nodes().flat_map(|(_, node)| node.labels()).collect();
        Self { devices, may_use_gpu, labels: labels.into_iter().map(str::to_owned).collect() }
    }

    /// Gives what would replace the match, if it may.
    pub fn admit(&self, graph: &Graph, found: &Match<'_>, replacement: &Term) -> Result<Plan, Refusal> {
        let (root, mut nodes) = (found.nodes[0], found.nodes.clone());
        nodes.sort_unstable();
        nodes.dedup();
        let reads = |id: NodeId| {
            nodes.iter().flat_map(|&own| graph[own].inputs()).filter(|input| input.node == id).count()
        };
        require(nodes.iter().all(|&id| graph.is_pure(id)), Refusal::Anchored)?;
        require(nodes.iter().all(|&id| self.are_together(&graph[id], &graph[root])), Refusal::Devices)?;
        require(
            nodes.iter().all(|&id| id == root || graph.use_count(id.output(0)) == reads(id)),
            Refusal::Shared,
        )?;

        let plan = plan(graph, found, replacement)?;
        let (old, new) = (graph.type_of(root.output(0)), plan.graph.type_of(plan.result));
        require((old.dtype(), old.is_resource()) == (new.dtype(), new.is_resource()), Refusal::DType)?;
        require(old.shape() == new.shape(), Refusal::Shape)?;
        require(!plan.graph.has_effects(), Refusal::Anchored)?;
        require(self.keeps_device(graph, root, &plan), Refusal::Devices)?;
        self.backends(graph, &nodes).try_for_each(|backend| has_kernels(&plan.graph, backend))?;
        Ok(plan)
    }

    fn labels<'n>(&self, node: &'n Node) -> Vec<&'n str> {
        let name = node.name().filter(|name| self.labels.contains(*name));
        let mut labels: Vec<_> = node.labels().chain(name).collect();
        labels.sort_unstable();
        labels.dedup();
        labels
    }

    fn are_together(&self, a: &Node, b: &Node) -> bool {
        device(a) == device(b) && a.request() == b.request() && self.labels(a) == self.labels(b)
    }

    /// Whether the new value would be where the old one is.
    fn keeps_device(&self, graph: &Graph, root: NodeId, plan: &Plan) -> bool {
        let (node, was) = (&graph[root], graph.device_of(root.output(0)));
        match plan.graph[plan.result.node].kind() {
            NodeKind::Argument => {
                let value = plan.inputs[0];
                let is_free = node.request().is_empty() && self.labels(node).is_empty();
                was == graph.device_of(value) && (is_free || self.are_together(node, &graph[value.node]))
            }
            NodeKind::Op(call) => {
                was == device(node).map(|own| call.op().signature().traits.output_device(0, own))
            }
            _ => was == device(node),
        }
    }

    /// Those on which the matched nodes could all run. A replacement that could not would move the work.
    fn backends(&self, graph: &Graph, nodes: &[NodeId]) -> impl Iterator<Item = Backend> {
        let node = &graph[nodes[0]];
        Backend::ALL.into_iter().filter(move |&backend| match device(node) {
            Some(device) => device.backend() == backend,
            None => {
                (backend == Backend::Cpu || self.may_use_gpu)
                    && self.devices.matching_in(node.request(), backend).next().is_some()
                    && nodes.iter().all(|&id| has_kernel(graph, id, backend).is_ok())
            }
        })
    }
}

fn require(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn device(node: &Node) -> Option<Device> {
    node.placement().map(|placement| placement.device)
}

fn has_kernels(graph: &Graph, backend: Backend) -> Result<(), Refusal> {
    graph.nodes().try_for_each(|(id, _)| has_kernel(graph, id, backend))
}

fn has_kernel(graph: &Graph, id: NodeId, backend: Backend) -> Result<(), Refusal> {
    let NodeKind::Op(call) = graph[id].kind() else { return Ok(()) };
    let (op, inputs) = (call.op(), graph[id].inputs());
    let is_generic = |position: usize| op.signature().inputs[position].dtype == TypeSpec::Generic;
    let keyed = inputs.get(call.positions().position(is_generic).unwrap_or(0)).copied();
    let key = graph.type_of(keyed.unwrap_or(id.output(0))).dtype();
    require(op.has_kernel(backend, key), Refusal::NoKernel(op.name(), key))
}
