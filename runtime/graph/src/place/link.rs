//! Joins the pieces of a partition into one graph again.

use std::collections::VecDeque;

use opsmith_core::placement::{Placement, Rule};
use opsmith_core::{Device, Error, Result};
use rustc_hash::FxHashMap;

use super::kernels::Kernels;
use super::{Piece, insert_copies, refusal};
use crate::error;
use crate::ir::{ControlReturn, Graph, NodeId, NodeKind, ValueId};

/// A node of one of the pieces.
type Spot = (usize, NodeId);

#[derive(Clone, Debug)]
enum State {
    Unseen,
    /// What it needs is being linked.
    Open,
    Node(NodeId),
    /// An end of a channel, which leaves no node: its value, and what must have run before that is read.
    Channel(Option<ValueId>, Vec<NodeId>),
}

struct Linker<'a> {
    pieces: &'a [Piece],
    sends: FxHashMap<usize, Spot>,
    /// By piece and node.
    states: Vec<Vec<State>>,
    graph: Graph,
}

/// One graph with explicit copies, from the pieces of `original`, which passes may have edited.
pub(crate) fn link(original: &Graph, pieces: Vec<Piece>) -> Result<Graph> {
    let (arguments, results) = signature(original, &pieces)?;
    let states = pieces.iter().map(|piece| vec![State::Unseen; piece.graph.id_bound()]).collect();
    let mut linker = Linker { pieces: &pieces, sends: sends(&pieces)?, states, graph: Graph::default() };
    let mut roots = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        let turn = |id: NodeId| piece.turns.get(id.index()).copied().unwrap_or(usize::MAX);
        roots.extend(piece.graph.nodes().map(|(id, _)| (turn(id), (index, id))));
    }
    // Each piece is nearly in order already, which the stable sort makes use of.
    roots.sort_by_key(|&(turn, _)| turn);
    arguments
        .into_iter()
        .chain(roots.into_iter().map(|(_, spot)| spot))
        .try_for_each(|spot| linker.visit(spot))?;
    let results = results.into_iter().map(|(piece, value)| linker.value(piece, value, &mut Vec::new()));
    let results = results.collect::<Result<Vec<_>>>()?;
    linker.graph.set_results(&results);
    let controls = linker.control_returns(original)?;
    linker.graph.set_control_returns(controls);
    insert_copies(&mut linker.graph).map(|()| linker.graph)
}

fn in_piece(piece: &Piece, cause: impl std::fmt::Display) -> Error {
    error!(Graph, "in the piece for {:#}: {cause}", piece.device)
}

type Signature = (Vec<Spot>, Vec<(usize, ValueId)>);

/// Where each argument and each result of `original` now is.
fn signature(original: &Graph, pieces: &[Piece]) -> Result<Signature> {
    let (mut arguments, mut results) =
        (vec![None; original.arguments().len()], vec![None; original.results().len()]);
    let values = |graph: &Graph| graph.arguments().iter().map(|id| id.output(0)).collect::<Vec<_>>();
    let declared = values(original);
    for (index, piece) in pieces.iter().enumerate() {
        let graph = &piece.graph;
        for (what, own, positions, declared, found) in [
            ("argument", &values(graph)[..], &piece.arguments, &declared[..], &mut arguments),
            ("result", graph.results(), &piece.results, original.results(), &mut results),
        ] {
            if own.len() != positions.len() {
                let counts = format!("it has {} {what}s, but had {}", own.len(), positions.len());
                return Err(in_piece(piece, format_args!("{counts}; keep its signature")));
            }
            for (&value, &position) in own.iter().zip(positions) {
                let is = graph.get(value.node).and_then(|node| node.output_types().nth(value.index()));
                let was = declared.get(position).map(|&value| original.type_of(value));
                if !is.zip(was).is_some_and(|(is, was)| is.may_equal(was)) {
                    let cause = format!("{what} {position} of the function is gone or has another type");
                    return Err(in_piece(piece, format_args!("{cause}; keep its signature")));
                }
                found[position] = Some((index, value));
            }
        }
    }
    let arguments: Option<_> =
        arguments.into_iter().map(|found| found.map(|(piece, value)| (piece, value.node))).collect();
    arguments
        .zip(results.into_iter().collect())
        .ok_or_else(|| error!(Graph, "a piece that held arguments or results is missing; keep every piece"))
}

fn sends(pieces: &[Piece]) -> Result<FxHashMap<usize, Spot>> {
    let mut sends = FxHashMap::default();
    for (index, piece) in pieces.iter().enumerate() {
        for (id, node) in piece.graph.nodes() {
            if let NodeKind::Send { channel } = *node.kind()
                && sends.insert(channel, (index, id)).is_some()
            {
                return Err(in_piece(
                    piece,
                    format_args!("channel {channel} has a second `Send`; remove one"),
                ));
            }
        }
    }
    Ok(sends)
}

impl Linker<'_> {
    /// Links a node, after all that it needs.
    fn visit(&mut self, root: Spot) -> Result<()> {
        if !matches!(self.states[root.0][root.1.index()], State::Unseen) {
            return Ok(());
        }
        // Each open node, with how many of its edges have been followed.
        let mut path = vec![(root, 0)];
        while let Some((spot, followed)) = path.pop() {
            let (piece, id) = (&self.pieces[spot.0], spot.1);
            self.states[spot.0][id.index()] = State::Open;
            let Some(next) = self.predecessor(spot, followed)? else {
                self.states[spot.0][id.index()] = self.add(spot)?;
                continue;
            };
            path.push((spot, followed + 1));
            let trouble =
                match self.pieces[next.0].graph.get(next.1).map(|_| &self.states[next.0][next.1.index()]) {
                    None => format!("needs {}, which was removed; replace its uses first", next.1),
                    Some(State::Open) => {
                        "depends on itself, perhaps through another piece; break the cycle".to_owned()
                    }
                    Some(state) => {
                        path.extend(matches!(state, State::Unseen).then_some((next, 0)));
                        continue;
                    }
                };
            return Err(in_piece(piece, format_args!("{} {trouble}", piece.graph.describe(id))));
        }
        Ok(())
    }

    /// Counts through a node's inputs, its control inputs, and last the `Send` of a `Receive`.
    fn predecessor(&self, (index, id): Spot, position: usize) -> Result<Option<Spot>> {
        let node = &self.pieces[index].graph[id];
        let (inputs, control) = (node.inputs(), node.control_inputs());
        Ok(match (inputs.get(position), node.kind()) {
            (Some(input), _) => Some((index, input.node)),
            (None, &NodeKind::Receive { channel, .. }) if position == inputs.len() + control.len() => {
                Some(self.send_of(index, channel)?)
            }
            (None, _) => control.get(position - inputs.len()).map(|&before| (index, before)),
        })
    }

    fn send_of(&self, piece: usize, channel: usize) -> Result<Spot> {
        self.sends.get(&channel).copied().ok_or_else(|| {
            let cause = format!("channel {channel} has a `Receive` but no `Send`; keep the `Send`");
            in_piece(&self.pieces[piece], cause)
        })
    }

    fn add(&mut self, (index, id): Spot) -> Result<State> {
        let piece = &self.pieces[index];
        let (node, mut after) = (&piece.graph[id], Vec::new());
        let inputs = node.inputs().iter().map(|&input| self.value(index, input, &mut after));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        node.control_inputs().iter().for_each(|&before| self.wait_for((index, before), &mut after));
        match *node.kind() {
            NodeKind::Send { .. } => return Ok(State::Channel(inputs.first().copied(), after)),
            NodeKind::Receive { channel, .. } => {
                let (from, send) = self.send_of(index, channel)?;
                let State::Channel(value, before) = &self.states[from][send.index()] else {
                    unreachable!("a `Send` is linked before its `Receive`")
                };
                let sent = value.map(|value| self.graph.type_of(value));
                if let Some(wanted) =
                    node.output_types().next().filter(|ty| !sent.is_some_and(|sent| sent.may_equal(ty)))
                {
                    let sent = sent.map_or("nothing".to_owned(), ToString::to_string);
                    let cause =
                        format!("channel {channel} must bring {wanted}, but {sent} is sent; make them agree");
                    return Err(in_piece(piece, cause));
                }
                after.extend(before);
                return Ok(State::Channel(*value, after));
            }
            _ => {}
        }
        let copy = self.graph.add_copy_of(&piece.graph, id, &inputs);
        after.into_iter().for_each(|before| self.graph.add_control_edge(before, copy));
        if node.placement().is_none() {
            let held = piece.graph.outputs(id).next().and_then(|value| piece.graph.constant(value));
            let device =
                held.filter(|tensor| tensor.is_handle()).map_or(piece.device, |handle| handle.device());
            if !Kernels::of(&piece.graph, id).run_on(device) {
                return Err(in_piece(piece, refusal::assigned_without_kernel(&piece.graph, id, device)));
            }
            self.graph.set_placement(copy, Placement { device, rule: Rule::Assigned });
        }
        Ok(State::Node(copy))
    }

    /// The linked form of a value. `after` gets the nodes that its channel waits for.
    fn value(&self, piece: usize, value: ValueId, after: &mut Vec<NodeId>) -> Result<ValueId> {
        let own = &self.pieces[piece];
        let exists = value.index() < own.graph.outputs(value.node).len();
        match &self.states[piece][value.node.index()] {
            State::Node(id) if exists => Ok(id.output(value.index())),
            State::Channel(Some(sent), before) if exists => {
                after.extend(before);
                Ok(*sent)
            }
            _ => Err(in_piece(own, format_args!("{value} is read, but is gone; replace its uses first"))),
        }
    }

    /// Adds to `after` the linked nodes that stand for a node having run.
    fn wait_for(&self, (piece, id): Spot, after: &mut Vec<NodeId>) {
        match &self.states[piece][id.index()] {
            State::Node(id) => after.push(*id),
            State::Channel(value, before) => {
                after.extend(value.iter().map(|value| &value.node).chain(before))
            }
            State::Unseen | State::Open => {}
        }
    }

    /// Those of `original` in their order, and then any that a pass added.
    fn control_returns(&mut self, original: &Graph) -> Result<Vec<ControlReturn>> {
        let (mut found, mut by_name) = (Vec::new(), FxHashMap::<&str, VecDeque<usize>>::default());
        for (index, piece) in self.pieces.iter().enumerate() {
            for control in
                piece.graph.control_returns().iter().filter(|control| piece.graph.get(control.node).is_some())
            {
                by_name.entry(&control.name).or_default().push_back(found.len());
                let node = self.node_for((index, control.node), piece.device);
                found.push(Some(ControlReturn { name: control.name.clone(), node }));
            }
        }
        let mut take = |ControlReturn { name, .. }: &ControlReturn| {
            let position = by_name.get_mut(name.as_str()).and_then(VecDeque::pop_front);
            position.and_then(|position| found[position].take()).ok_or_else(|| {
                error!(Graph, "the control return {name:?} is in no piece any more; keep it, and its node")
            })
        };
        let mut controls = original.control_returns().iter().map(&mut take).collect::<Result<Vec<_>>>()?;
        controls.extend(found.into_iter().flatten());
        Ok(controls)
    }

    /// One linked node that stands for a node having run.
    fn node_for(&mut self, spot: Spot, device: Device) -> NodeId {
        let mut after = Vec::new();
        self.wait_for(spot, &mut after);
        if let [only] = after[..] {
            return only;
        }
        let join = self.graph.add_typed(NodeKind::Join, &[], []);
        self.graph.set_placement(join, Placement { device, rule: Rule::Assigned });
        after.into_iter().for_each(|before| self.graph.add_control_edge(before, join));
        join
    }
}
