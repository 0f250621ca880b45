//! Cuts a graph into stages, and gives registers to the values that pass between them.

use opsmith_core::placement::Rule;
use opsmith_core::staging::TapeBuilder;
use opsmith_core::{Device, Result, Tensor};
use rustc_hash::FxHashMap;

use super::claims::{Claims, Parameters};
use super::routine::{Destination, Routine, Source, Stage, Work};
use super::segment::{Member, Origin, Segment};
use super::single::{Single, bring};
use crate::error;
use crate::ir::{Graph, NodeId, NodeKind, OpCall, Type, ValueId};
use crate::place::key_of;

enum Part {
    Segment(Device, Vec<NodeId>),
    Single(NodeId),
}

struct Scheduler<'a> {
    graph: &'a Graph,
    constants: FxHashMap<NodeId, Tensor>,
    /// By node: whether it is a small host computation on shapes and constants alone.
    is_early: Vec<bool>,
    /// By node: the part that it is in.
    part_of: Vec<Option<usize>>,
    parts: Vec<Part>,
}

pub(super) fn schedule(graph: &Graph) -> Result<Routine> {
    let (is_early, part_of) = (vec![false; graph.id_bound()], vec![None; graph.id_bound()]);
    let mut this = Scheduler { graph, constants: FxHashMap::default(), is_early, part_of, parts: Vec::new() };
    effects_last(graph)?.into_iter().try_for_each(|id| this.add(id))?;
    let stages = this.parts.iter().enumerate().map(|(index, part)| match *part {
        Part::Segment(device, ref nodes) => Ok(this.segment(index, device, nodes)),
        Part::Single(id) => Ok((
            graph[id].inputs().to_vec(),
            Work::Single(Single::new(graph, id)?),
            graph.outputs(id).collect(),
        )),
    });
    Ok(this.routine(stages.collect::<Result<_>>()?))
}

/// An order in which an effect waits for every node that does not depend on it. So a call that fails
/// leaves few effects behind, wherever the passes have put their nodes.
///
/// Within that, the host's work and the uploads come before the ops of a real GPU, and so do not cut its segment.
fn effects_last(graph: &Graph) -> Result<Vec<NodeId>> {
    let (mut order, mut effects_needed) = (graph.order()?, vec![0; graph.id_bound()]);
    let mut needs_gpu = vec![false; graph.id_bound()];
    for &id in &order {
        let node = &graph[id];
        let before = node.inputs().iter().map(|input| &input.node).chain(node.control_inputs());
        let is_on_gpu = node.placement().is_some_and(|placement| placement.device.is_real_gpu())
            && !matches!(node.kind(), NodeKind::Argument | NodeKind::Constant(_) | NodeKind::Transfer { .. });
        needs_gpu[id.index()] = is_on_gpu || before.clone().any(|before| needs_gpu[before.index()]);
        let most = before.map(|before| effects_needed[before.index()]).max().unwrap_or(0);
        effects_needed[id.index()] = most + usize::from(node.is_stateful());
    }
    order.sort_by_key(|id| (effects_needed[id.index()], needs_gpu[id.index()]));
    Ok(order)
}

/// A stage with the values that it reads and makes.
type Draft = (Vec<ValueId>, Work, Vec<ValueId>);

impl Scheduler<'_> {
    fn add(&mut self, id: NodeId) -> Result<()> {
        let (graph, node) = (self.graph, &self.graph[id]);
        match node.kind() {
            NodeKind::Argument | NodeKind::Join => return Ok(()),
            NodeKind::Constant(tensor) => {
                self.constants
                    .insert(id, bring(tensor, graph.device_of(id.output(0)).unwrap_or(tensor.device()))?);
                return Ok(());
            }
            NodeKind::Send { .. } | NodeKind::Receive { .. } => {
                return Err(error!(
                    Graph,
                    "{} is of use only in a piece of a partition; remove it",
                    graph.describe(id)
                ));
            }
            _ => {}
        }
        self.is_early[id.index()] = self.can_be_early(id);
        let last = self.parts.len().checked_sub(1);
        // A tape is bound before it runs, so it cannot wait for an extent that it computes itself.
        let needs_data = matches!(node.kind(), NodeKind::View(_))
            && node.inputs()[1..].iter().any(|extent| {
                self.part_of[extent.node.index()] == last && !self.is_early[extent.node.index()]
            });
        match (self.tape_device(id), self.parts.last_mut()) {
            (Some(device), Some(Part::Segment(own, nodes))) if *own == device && !needs_data => {
                nodes.push(id)
            }
            (Some(device), _) => self.parts.push(Part::Segment(device, vec![id])),
            (None, _) => self.parts.push(Part::Single(id)),
        }
        self.part_of[id.index()] = Some(self.parts.len() - 1);
        Ok(())
    }

    fn can_be_early(&self, id: NodeId) -> bool {
        let (graph, node) = (self.graph, &self.graph[id]);
        let is_on_host = |value: &ValueId| graph.device_of(*value) == Some(Device::HOST);
        let reads_little = match node.kind() {
            NodeKind::Op(call) if call.op().signature().traits.metadata_only => true,
            NodeKind::Op(_) | NodeKind::View(_) => {
                node.inputs().iter().all(|&input| self.is_known(input))
                    && node.inputs().iter().any(|input| self.is_early[input.node.index()])
            }
            _ => false,
        };
        reads_little
            && self.has_only_elements(id)
            && !node.is_stateful()
            && node.placement().is_some_and(|placement| placement.rule != Rule::Fallback)
            && !node.inputs().iter().any(|&input| graph.type_of(input).is_resource())
            && match self.measured_gpu(id) {
                Some(_) => graph.outputs(id).all(|output| is_on_host(&output)),
                None => {
                    node.placement().is_some_and(|own| own.device == Device::HOST)
                        && node.inputs().iter().all(is_on_host)
                }
            }
            && node.output_types().all(Type::is_small_integer)
    }

    /// The real GPU that holds every input of an op that reads only their shapes.
    fn measured_gpu(&self, id: NodeId) -> Option<Device> {
        let (graph, node) = (self.graph, &self.graph[id]);
        node.kind().op().filter(|op| op.signature().traits.metadata_only)?;
        let device = graph.device_of(*node.inputs().first()?).filter(|device| device.is_real_gpu())?;
        node.inputs().iter().all(|&input| graph.device_of(input) == Some(device)).then_some(device)
    }

    fn is_known(&self, value: ValueId) -> bool {
        self.is_early[value.node.index()] || self.graph.constant(value).is_some()
    }

    /// The real GPU in whose segment an early node is computed, so that it does not cut that in two.
    fn gpu_of_early(&self, id: NodeId) -> Option<Device> {
        let needs_no_tensor = self.graph[id].inputs().iter().all(|&input| self.is_known(input));
        self.measured_gpu(id).or(match self.parts.last() {
            Some(&Part::Segment(device, _)) if device.is_real_gpu() && needs_no_tensor => Some(device),
            _ => None,
        })
    }

    /// Whether a tape on `device`, which is a real GPU, can hold an op.
    fn fits_on_gpu(&self, id: NodeId, call: &OpCall, device: Device) -> bool {
        let (graph, traits) = (self.graph, &call.op().signature().traits);
        let is_in_place = |(position, &input)| {
            graph.device_of(input) == Some(traits.input_device(position, device))
                && (!traits.is_host_input(position) || self.is_known(input))
        };
        TapeBuilder::supports_on_gpu(call, key_of(graph, id, call))
            && call.positions().zip(graph[id].inputs()).all(is_in_place)
    }

    /// Whether no input or output is a string or opaque, which no tape can hold.
    fn has_only_elements(&self, id: NodeId) -> bool {
        let mut values = self.graph[id].inputs().iter().copied().chain(self.graph.outputs(id));
        values.all(|value| self.graph.type_of(value).dtype().is_element())
    }

    /// The device of a node that a segment can hold.
    fn tape_device(&self, id: NodeId) -> Option<Device> {
        let (graph, node) = (self.graph, &self.graph[id]);
        let placement = node
            .placement()
            .filter(|placement| placement.rule != Rule::Fallback && self.has_only_elements(id))?;
        let data = match node.kind() {
            _ if self.is_early[id.index()] => return Some(self.gpu_of_early(id).unwrap_or(Device::HOST)),
            NodeKind::Op(call) if placement.device.is_real_gpu() => {
                self.fits_on_gpu(id, call, placement.device).then_some(&[][..])?
            }
            NodeKind::Op(call) if TapeBuilder::supports(call) => node.inputs(),
            NodeKind::Fused(_) => node.inputs(),
            NodeKind::View(_) => &node.inputs()[..1],
            _ => return None,
        };
        let mut values = data.iter().copied().chain(graph.outputs(id));
        let is_local = values.all(|value| graph.device_of(value) == Some(placement.device));
        (is_local && !placement.device.is_simulated()).then_some(placement.device)
    }

    fn segment(&self, part: usize, device: Device, nodes: &[NodeId]) -> Draft {
        let graph = self.graph;
        let is_inside = |id: NodeId| self.part_of[id.index()] == Some(part);
        // A value can be both: a key for a view, and data for an op.
        let reads = |&id: &NodeId| {
            let is_view = matches!(graph[id].kind(), NodeKind::View(_));
            graph[id].inputs().iter().enumerate().map(move |(index, &value)| {
                let is_key = self.is_early[value.node.index()]
                    && (device == Device::HOST || device.is_real_gpu())
                    || is_view && index > 0;
                (value, is_key && !is_inside(value.node))
            })
        };
        let (mut numbers, mut origins, mut data, mut keys) =
            (FxHashMap::default(), Vec::new(), Vec::new(), Vec::new());
        for (value, is_key) in nodes.iter().flat_map(reads).filter(|(value, _)| !is_inside(value.node)) {
            numbers.entry((value, is_key)).or_insert_with(|| {
                origins.push(match self.constants.get(&value.node) {
                    Some(tensor) => Origin::Constant(tensor.clone()),
                    None if is_key => (keys.push(value), Origin::Key).1,
                    None => (data.push(value), Origin::Data).1,
                });
                origins.len() - 1
            });
        }
        let (mut members, mut placed, mut inner_uses) =
            (Vec::new(), Vec::new(), FxHashMap::<ValueId, usize>::default());
        for id in nodes {
            let (node, is_early) = (&graph[*id], self.is_early[id.index()]);
            let inputs = reads(id).map(|read| numbers[&read]).collect();
            members.push(Member {
                kind: node.kind().clone(),
                inputs,
                is_early,
                claims: Claims::of(graph, *id),
            });
            node.inputs().iter().for_each(|&input| *inner_uses.entry(input).or_default() += 1);
            graph.outputs(*id).for_each(|output| _ = numbers.insert((output, false), numbers.len()));
            let placement = node.placement().expect("a segment's nodes are placed");
            match node.kind() {
                NodeKind::Fused(fusion) => {
                    placed.extend(fusion.steps.iter().map(|(call, _)| (call.op(), placement)))
                }
                kind => placed.extend(kind.op().map(|op| (op, placement))),
            }
        }
        let made = nodes.iter().flat_map(|&id| graph.outputs(id));
        let leaving: Vec<_> = made
            .filter(|value| graph.use_count(*value) > inner_uses.get(value).copied().unwrap_or(0))
            .collect();
        let segment = Segment {
            device,
            origins,
            data_inputs: data.len(),
            members,
            outputs: leaving.iter().map(|&value| numbers[&(value, false)]).collect(),
            has_relaxed: placed.iter().any(|(_, placement)| placement.rule.is_relaxed()),
            placed,
            bindings: Default::default(),
        };
        ([data, keys].concat(), Work::Segment(segment), leaving)
    }

    /// Works backwards, so that the first use that it meets of each value is the last.
    fn routine(&self, drafts: Vec<Draft>) -> Routine {
        let graph = self.graph;
        let mut file = RegisterFile::default();
        let results = file.sources(graph.results(), &self.constants);
        let stages = drafts.into_iter().rev().map(|(inputs, work, outputs)| {
            let outputs = file.destinations(&outputs, graph);
            Stage { inputs: file.sources(&inputs, &self.constants), work, outputs }
        });
        let mut stages: Vec<_> = stages.collect();
        stages.reverse();
        let arguments: Vec<_> = graph.arguments().iter().map(|argument| argument.output(0)).collect();
        let arguments = file.destinations(&arguments, graph);
        Routine { parameters: Parameters::of(graph), arguments, stages, results, registers: file.count }
    }
}

#[derive(Default)]
struct RegisterFile {
    live: FxHashMap<ValueId, usize>,
    idle: Vec<usize>,
    count: usize,
}

impl RegisterFile {
    fn sources(&mut self, values: &[ValueId], constants: &FxHashMap<NodeId, Tensor>) -> Vec<Source> {
        let source = |value: &ValueId| match (constants.get(&value.node), self.live.get(value)) {
            (Some(tensor), _) => Source::Constant(tensor.clone()),
            (None, Some(&register)) => Source::Shared(register),
            (None, None) => {
                let register = self.idle.pop().unwrap_or(self.count);
                self.count = self.count.max(register + 1);
                self.live.insert(*value, register);
                Source::Last(register)
            }
        };
        let mut sources: Vec<_> = values.iter().rev().map(source).collect();
        sources.reverse();
        sources
    }

    fn destinations(&mut self, values: &[ValueId], graph: &Graph) -> Vec<Destination> {
        let destination = |&value: &ValueId| {
            let register = self.live.remove(&value).inspect(|&register| self.idle.push(register));
            Destination {
                register,
                device: graph.device_of(value).filter(|_| !graph.type_of(value).is_resource()),
            }
        };
        values.iter().map(destination).collect()
    }
}
