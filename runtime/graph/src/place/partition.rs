//! Splits a placed graph into one piece for each device.

use opsmith_core::placement::{Placement, Rule};
use opsmith_core::{Device, Result};
use rustc_hash::FxHashMap;

use super::copies::{Need, can_duplicate, needs};
use crate::error;
use crate::ir::{ControlReturn, Graph, NodeId, NodeKind, ValueId};

/// The part of a function that runs on one device.
///
/// An edge between two pieces is a [`Send`](NodeKind::Send) in one and a [`Receive`](NodeKind::Receive)
/// in the other. A pass may edit the graph, but keeps its arguments, its results, its control returns
/// and the `Send` of each `Receive`. A node that it adds runs on the piece's device.
#[derive(Clone, Debug)]
pub struct Piece {
    /// Where its nodes run.
    pub device: Device,
    /// Its nodes, with those of the function's arguments, results and control returns that are among them.
    pub graph: Graph,
    /// The position in the whole function of each of its arguments.
    pub(super) arguments: Vec<usize>,
    /// Likewise for its results.
    pub(super) results: Vec<usize>,
    /// By node: its turn in the whole function, so that linking restores the order.
    pub(super) turns: Vec<usize>,
}

struct Splitter<'a> {
    graph: &'a Graph,
    pieces: Vec<Piece>,
    /// By node of the whole graph: its piece, and its id there.
    homes: Vec<Option<(usize, NodeId)>>,
    /// What stands for a value in a piece, by the device on which it is needed, if that matters.
    received: FxHashMap<(ValueId, usize, Option<Device>), ValueId>,
    /// What stands in a piece for another piece's node having run.
    signals: FxHashMap<(NodeId, usize), NodeId>,
    channels: usize,
}

/// The pieces of a placed graph, in the order of their devices.
pub(crate) fn partition(graph: &Graph) -> Result<Vec<Piece>> {
    let (order, mut devices) = (graph.order()?, Vec::new());
    let device = |id: NodeId| match graph[id].kind() {
        NodeKind::Send { .. } | NodeKind::Receive { .. } => {
            Err(error!(Graph, "{} is of use only in a piece of a partition; remove it", graph.describe(id)))
        }
        _ => graph[id].placement().map(|placement| placement.device).ok_or_else(|| {
            error!(
                Graph,
                "{} has no device; give it the placement of the node that it replaces",
                graph.describe(id)
            )
        }),
    };
    for &id in &order {
        let device = device(id)?;
        if let Err(position) = devices.binary_search(&device) {
            devices.insert(position, device);
        }
    }
    let piece = |&device| Piece {
        device,
        graph: Graph::default(),
        arguments: Vec::new(),
        results: Vec::new(),
        turns: Vec::new(),
    };
    let mut splitter = Splitter {
        graph,
        pieces: devices.iter().map(piece).collect(),
        homes: vec![None; graph.id_bound()],
        received: FxHashMap::default(),
        signals: FxHashMap::default(),
        channels: 0,
    };
    for (turn, &id) in order.iter().enumerate() {
        let device = device(id)?;
        splitter.add(id, devices.partition_point(|&other| other < device), turn);
    }
    splitter.finish()
}

impl Splitter<'_> {
    fn home(&self, id: NodeId) -> (usize, NodeId) {
        self.homes[id.index()].expect("a node is added before those that need it")
    }

    fn add(&mut self, id: NodeId, piece: usize, turn: usize) {
        let (graph, node) = (self.graph, &self.graph[id]);
        let inputs = node.inputs().iter().zip(needs(graph, id));
        let inputs: Vec<_> = inputs.map(|(&value, need)| self.value_in(piece, value, need)).collect();
        let control: Vec<_> =
            node.control_inputs().iter().map(|&before| self.signal_in(piece, before)).collect();
        let Piece { graph: own, turns, .. } = &mut self.pieces[piece];
        let copy = own.add_copy_of(graph, id, &inputs);
        control.into_iter().for_each(|before| own.add_control_edge(before, copy));
        // What was added for it has no turn of its own, and runs when it is needed.
        turns.resize(copy.index(), usize::MAX);
        turns.push(turn);
        self.homes[id.index()] = Some((piece, copy));
    }

    fn value_in(&mut self, piece: usize, value: ValueId, need: Option<Need>) -> ValueId {
        let (graph, (from, source)) = (self.graph, self.home(value.node));
        if from == piece {
            return source.output(value.index());
        }
        let key = (value, piece, need.map(|need| need.device));
        if let Some(&known) = self.received.get(&key) {
            return known;
        }
        let local = match (graph.constant(value).filter(|_| can_duplicate(graph, value)), need) {
            (Some(tensor), Some(Need { device, .. })) => {
                let own = &mut self.pieces[piece].graph;
                let copy = own.add_constant(tensor.clone());
                own.set_placement(copy.node, Placement { device, rule: Rule::FollowsUsers });
                copy
            }
            _ => {
                let channel = self.send(from, &[source.output(value.index())]).1;
                let kind = NodeKind::Receive { channel, input_of: need.and_then(|need| need.input_of) };
                let id = self.pieces[piece].graph.add_typed(kind, &[], [graph.type_of(value).clone()]);
                let own = self.pieces[piece].assign(id);
                own.set_extent_in(id.output(0), graph.extent_in(value).cloned());
                if let Some(device) = key.2.or(graph.device_of(value)) {
                    own.set_device_of(id.output(0), device);
                }
                id.output(0)
            }
        };
        self.received.insert(key, local);
        local
    }

    fn signal_in(&mut self, piece: usize, before: NodeId) -> NodeId {
        let (from, source) = self.home(before);
        if from == piece {
            return source;
        }
        if let Some(&known) = self.signals.get(&(before, piece)) {
            return known;
        }
        let (send, channel) = self.send(from, &[]);
        self.pieces[from].graph.add_control_edge(source, send);
        let id = self.pieces[piece].graph.add_typed(NodeKind::Receive { channel, input_of: None }, &[], []);
        self.pieces[piece].assign(id);
        self.signals.insert((before, piece), id);
        id
    }

    /// Opens a channel.
    fn send(&mut self, piece: usize, inputs: &[ValueId]) -> (NodeId, usize) {
        let channel = self.channels;
        self.channels += 1;
        let id = self.pieces[piece].graph.add_typed(NodeKind::Send { channel }, inputs, []);
        self.pieces[piece].assign(id);
        (id, channel)
    }

    /// Hands out the arguments, the results and the control returns.
    fn finish(mut self) -> Result<Vec<Piece>> {
        let graph = self.graph;
        let home = |id: NodeId| {
            self.homes.get(id.index()).copied().flatten().ok_or_else(|| {
                error!(Graph, "the function returns {id}, which was removed; replace its uses first")
            })
        };
        let mut arguments = vec![Vec::new(); self.pieces.len()];
        for (position, &id) in graph.arguments().iter().enumerate() {
            let (piece, own) = home(id)?;
            arguments[piece].push((own, position));
        }
        let mut results = vec![Vec::new(); self.pieces.len()];
        for (position, result) in graph.results().iter().enumerate() {
            let (piece, own) = home(result.node)?;
            results[piece].push(own.output(result.index()));
            self.pieces[piece].results.push(position);
        }
        let mut controls = vec![Vec::new(); self.pieces.len()];
        for control in graph.control_returns() {
            let (piece, node) = home(control.node)?;
            controls[piece].push(ControlReturn { name: control.name.clone(), node });
        }
        for (((piece, mut arguments), results), controls) in
            self.pieces.iter_mut().zip(arguments).zip(results).zip(controls)
        {
            arguments.sort_unstable();
            piece.arguments = arguments.into_iter().map(|(_, position)| position).collect();
            piece.graph.set_results(&results);
            piece.graph.set_control_returns(controls);
        }
        Ok(self.pieces)
    }
}

impl Piece {
    fn assign(&mut self, id: NodeId) -> &mut Graph {
        self.graph.set_placement(id, Placement { device: self.device, rule: Rule::Assigned });
        &mut self.graph
    }
}
