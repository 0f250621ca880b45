use std::ops::Index;
use std::sync::Arc;

use opsmith_core::placement::Placement;
use opsmith_core::{Device, DeviceSpec, Result, Tensor};

use super::node::{Output, Reader};
use super::{Extent, FunctionId, Library, Node, NodeId, NodeKind, OpCall, Type, ValueId, infer};
use crate::error;

/// A node that must run although no result needs it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ControlReturn {
    /// Its public name.
    pub name: String,
    /// The node.
    pub node: NodeId,
}

/// The nodes of one function, with its arguments, results and control returns.
///
/// `graph[id]` is a node. As with a slice, an id of a node that was removed, or of another graph, is a
/// panic; [`get`](Self::get) asks first. An edit takes time only for the edges that it moves.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Option<Node>>,
    len: usize,
    arguments: Vec<NodeId>,
    results: Vec<ValueId>,
    control_returns: Vec<ControlReturn>,
    edits: usize,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        self.get(id).unwrap_or_else(|| panic!("the graph has no node {id}"))
    }
}

/// Reading.
impl Graph {
    /// The node, unless it has been removed.
    #[inline]
    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id.index())?.as_ref()
    }

    /// The nodes in the order of their creation. [`order`](Self::order) gives one to run them in.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().filter_map(|(index, node)| Some((NodeId(index as u32), node.as_ref()?)))
    }

    /// How many nodes there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// More than the [`index`](NodeId::index) of any node so far.
    pub fn id_bound(&self) -> usize {
        self.nodes.len()
    }

    /// How many edits have been made, counting the nodes added.
    pub fn edits(&self) -> usize {
        self.edits
    }

    /// The argument nodes, in order.
    pub fn arguments(&self) -> &[NodeId] {
        &self.arguments
    }

    /// What the function gives.
    pub fn results(&self) -> &[ValueId] {
        &self.results
    }

    /// What must run beside.
    pub fn control_returns(&self) -> &[ControlReturn] {
        &self.control_returns
    }

    /// The values of a node.
    pub fn outputs(&self, id: NodeId) -> impl ExactSizeIterator<Item = ValueId> + use<> {
        (0..self[id].outputs.len()).map(move |index| id.output(index))
    }

    pub(super) fn find_output(&self, value: ValueId) -> Option<&Output> {
        self.get(value.node)?.outputs.get(value.index())
    }

    fn output(&self, value: ValueId) -> &Output {
        &self[value.node].outputs[value.index()]
    }

    /// The type of a value.
    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.output(value).ty
    }

    /// The extent that an `i64` of rank 0 is known to equal.
    pub fn extent_in(&self, value: ValueId) -> Option<&Extent> {
        self.output(value).holds.as_ref()
    }

    /// The tensor, if the value is a constant.
    pub fn constant(&self, value: ValueId) -> Option<&Tensor> {
        if let NodeKind::Constant(tensor) = &self[value.node].kind { Some(tensor) } else { None }
    }

    /// Where a value is, once its node is placed. For a handle, that is where its resource lives.
    pub fn device_of(&self, value: ValueId) -> Option<Device> {
        let node = &self[value.node];
        self.output(value).device.or_else(|| {
            let device = node.placement?.device;
            let NodeKind::Op(call) = &node.kind else { return Some(device) };
            let result = value.index().checked_sub(call.updates());
            Some(result.map_or(device, |index| call.op().signature().traits.output_device(index, device)))
        })
    }

    /// How many inputs and results are this value.
    pub fn use_count(&self, value: ValueId) -> usize {
        self.output(value).use_count
    }

    /// Each node that reads the value, with the position of that input, in rising order.
    pub fn users(&self, value: ValueId) -> impl Iterator<Item = (NodeId, usize)> + use<> {
        self.readers(value).into_iter().filter_map(|reader| match reader {
            Reader::Input(node, index) => Some((node, index as usize)),
            Reader::Result(_) => None,
        })
    }

    fn readers(&self, value: ValueId) -> smallvec::SmallVec<[Reader; 2]> {
        let mut readers = self.output(value).readers.clone();
        readers.retain(|reader| match *reader {
            Reader::Input(node, index) => {
                self.get(node).is_some_and(|node| node.inputs.get(index as usize) == Some(&value))
            }
            Reader::Result(index) => self.results.get(index as usize) == Some(&value),
        });
        readers.sort_unstable();
        readers.dedup();
        readers
    }

    /// Whether something other than its values depends on the node: it is stateful, an argument or a
    /// control return, or a control edge leaves it. Such a node cannot simply be dropped.
    pub fn is_anchored(&self, id: NodeId) -> bool {
        let node = &self[id];
        node.is_stateful
            || node.followers > 0
            || matches!(node.kind, NodeKind::Argument | NodeKind::Send { .. })
    }

    /// Whether the node is only a formula: it is not [anchored](Self::is_anchored), and waits for no
    /// control edge. Then it can be merged, moved or replaced.
    pub fn is_pure(&self, id: NodeId) -> bool {
        !self.is_anchored(id) && self[id].control.is_empty()
    }

    /// Whether a call of this function must happen even if its results are not used.
    pub fn has_effects(&self) -> bool {
        !self.control_returns.is_empty() || self.nodes().any(|(_, node)| node.is_stateful)
    }
}

/// Adding nodes. Each gets the types that its inputs imply.
impl Graph {
    /// Adds the next argument.
    pub fn add_argument(&mut self, name: &str, ty: Type) -> ValueId {
        let id = self.insert(NodeKind::Argument, &[], [Output::new(ty, None)], false);
        self.set_name(id, name);
        self.arguments.push(id);
        id.output(0)
    }

    /// Adds a tensor or a handle. It must be a real one, not a traced one.
    pub fn add_constant(&mut self, tensor: Tensor) -> ValueId {
        let output = infer::constant(&tensor);
        self.insert(NodeKind::Constant(tensor), &[], [output], false).output(0)
    }

    /// Adds a call of an op.
    ///
    /// # Errors
    /// If the inputs' dtypes or shapes do not fit it.
    pub fn add_op(&mut self, call: OpCall, inputs: &[ValueId]) -> Result<NodeId> {
        self.add(NodeKind::Op(call), inputs, &Library::default())
    }

    /// Adds a node of any kind but `Argument` and `Receive`. `library` has the functions that it runs.
    ///
    /// # Errors
    /// If the inputs do not fit it.
    pub fn add(&mut self, kind: NodeKind, inputs: &[ValueId], library: &Library) -> Result<NodeId> {
        if let Some(missing) = inputs.iter().find(|&&input| self.find_output(input).is_none()) {
            return Err(error!(Graph, "the graph has no value {missing}; use one of its own"));
        }
        if let NodeKind::Foreign(region) = &kind {
            let (outputs, is_stateful) = infer::foreign::outputs(self, region, inputs)?;
            return Ok(self.insert(kind, inputs, outputs, is_stateful));
        }
        if matches!(kind, NodeKind::View(_)) {
            // An extent that comes from data gets one symbol for all the views that use it.
            for &extent in inputs.iter().skip(1) {
                self.output_mut(extent).holds.get_or_insert_with(Extent::unknown);
            }
        }
        let outputs = infer::outputs(
            &kind,
            &inputs.iter().map(|&input| self.output(input)).collect::<Vec<_>>(),
            library,
        )?;
        let is_stateful = kind.op().is_some_and(|op| op.signature().traits.stateful)
            || kind.callees().into_iter().any(|callee| library[callee].has_effects());
        Ok(self.insert(kind, inputs, outputs, is_stateful))
    }

    /// Adds a node whose output types the caller knows.
    pub(crate) fn add_typed(
        &mut self,
        kind: NodeKind,
        inputs: &[ValueId],
        types: impl IntoIterator<Item = Type>,
    ) -> NodeId {
        self.insert(kind, inputs, types.into_iter().map(|ty| Output::new(ty, None)), false)
    }

    /// Adds a node that is `id` of `source` in all but its edges. It keeps its types.
    pub(crate) fn add_copy_of(&mut self, source: &Self, id: NodeId, inputs: &[ValueId]) -> NodeId {
        let model = &source[id];
        let outputs = model.outputs.iter().map(|output| Output {
            device: output.device,
            ..Output::new(output.ty.clone(), output.holds.clone())
        });
        let copy = self.insert(model.kind.clone(), inputs, outputs, model.is_stateful);
        self.place_like(copy, model);
        self.node_mut(copy).name.clone_from(&model.name);
        self.arguments.extend(matches!(model.kind, NodeKind::Argument).then_some(copy));
        copy
    }

    fn insert(
        &mut self,
        kind: NodeKind,
        inputs: &[ValueId],
        outputs: impl IntoIterator<Item = Output>,
        is_stateful: bool,
    ) -> NodeId {
        let id = NodeId(u32::try_from(self.nodes.len()).expect("memory ends before the ids do"));
        for (index, &input) in inputs.iter().enumerate() {
            self.note_use(input, Reader::Input(id, index as u32));
        }
        self.nodes.push(Some(Node {
            kind,
            inputs: inputs.into(),
            outputs: outputs.into_iter().collect(),
            control: Vec::new(),
            followers: 0,
            is_stateful,
            name: None,
            request: DeviceSpec::default(),
            labels: Vec::new(),
            placement: None,
        }));
        self.len += 1;
        self.edits += 1;
        id
    }
}

/// Editing. The verifier, which runs after each pass, finds what these leave dangling.
impl Graph {
    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes
            .get_mut(id.index())
            .and_then(Option::as_mut)
            .unwrap_or_else(|| panic!("the graph has no node {id}"))
    }

    fn edit(&mut self, id: NodeId) -> &mut Node {
        self.edits += 1;
        self.node_mut(id)
    }

    fn output_mut(&mut self, value: ValueId) -> &mut Output {
        &mut self.node_mut(value.node).outputs[value.index()]
    }

    fn note_use(&mut self, value: ValueId, reader: Reader) {
        let output = self.output_mut(value);
        output.readers.push(reader);
        output.use_count += 1;
    }

    /// The value's node may already be gone.
    fn forget_use(&mut self, value: ValueId) {
        if self.get(value.node).is_some() {
            self.output_mut(value).use_count -= 1;
        }
    }

    fn count_follower(&mut self, id: NodeId, change: isize) {
        if let Some(Some(node)) = self.nodes.get_mut(id.index()) {
            node.followers = node.followers.wrapping_add_signed(change);
        }
    }

    fn check_substitute(&self, old: ValueId, new: ValueId) -> Result<()> {
        match self.find_output(old).map(|output| (&output.ty, self.type_of(new))) {
            Some((was, is)) if !was.may_equal(is) => Err(error!(
                Graph,
                "{new} is {is}, so it cannot stand for {old}, which is {was}; give it that type"
            )),
            _ => Ok(()),
        }
    }

    /// Sets what the function gives.
    pub fn set_results(&mut self, results: &[ValueId]) {
        std::mem::replace(&mut self.results, results.to_vec())
            .into_iter()
            .for_each(|old| self.forget_use(old));
        results
            .iter()
            .enumerate()
            .for_each(|(index, &result)| self.note_use(result, Reader::Result(index as u32)));
        self.edits += 1;
    }

    /// Sets what must run beside.
    pub fn set_control_returns(&mut self, control_returns: Vec<ControlReturn>) {
        control_returns.iter().for_each(|new| self.count_follower(new.node, 1));
        std::mem::replace(&mut self.control_returns, control_returns)
            .iter()
            .for_each(|old| self.count_follower(old.node, -1));
        self.edits += 1;
    }

    /// Makes one input of a node another value.
    ///
    /// # Errors
    /// If that cannot have the type of the old one.
    pub fn set_input(&mut self, id: NodeId, index: usize, value: ValueId) -> Result<()> {
        self.check_substitute(self[id].inputs[index], value)?;
        let old = std::mem::replace(&mut self.edit(id).inputs[index], value);
        self.forget_use(old);
        self.note_use(value, Reader::Input(id, index as u32));
        Ok(())
    }

    /// Makes every input and result that is `old` be `new`, apart from the inputs of `new`'s own node.
    ///
    /// # Errors
    /// If `new` cannot have the type of `old`.
    pub fn replace_uses(&mut self, old: ValueId, new: ValueId) -> Result<()> {
        self.check_substitute(old, new)?;
        let readers = self.readers(old);
        let output = self.output_mut(old);
        (output.use_count, output.readers) = Default::default();
        for reader in readers {
            let value = if matches!(reader, Reader::Input(node, _) if node == new.node) { old } else { new };
            match reader {
                Reader::Input(node, index) => self.node_mut(node).inputs[index as usize] = value,
                Reader::Result(index) => self.results[index as usize] = value,
            }
            self.note_use(value, reader);
        }
        self.edits += 1;
        Ok(())
    }

    /// Removes a node, whatever still refers to it. Removing an argument changes the function's signature.
    pub fn remove(&mut self, id: NodeId) {
        let Some(node) = self.nodes.get_mut(id.index()).and_then(Option::take) else { return };
        node.inputs.iter().for_each(|&input| self.forget_use(input));
        node.control.iter().for_each(|&before| self.count_follower(before, -1));
        if matches!(node.kind, NodeKind::Argument) {
            self.arguments.retain(|&argument| argument != id);
        }
        self.len -= 1;
        self.edits += 1;
    }

    /// Removes the nodes that were added since [`id_bound`](Self::id_bound) was `first`.
    pub fn remove_from(&mut self, first: usize) {
        (first..self.nodes.len()).rev().for_each(|index| self.remove(NodeId(index as u32)));
    }

    /// Removes the node if nothing needs it, and then likewise the nodes that only it needed.
    pub fn prune(&mut self, id: NodeId) {
        let mut candidates = vec![id];
        while let Some(id) = candidates.pop() {
            if let Some(node) = self.get(id)
                && !self.is_anchored(id)
                && node.outputs.iter().all(|output| output.use_count == 0)
            {
                candidates
                    .extend(node.inputs.iter().map(|input| input.node).chain(node.control.iter().copied()));
                self.remove(id);
            }
        }
    }

    /// Turns a node whose values are no longer used into a [`Join`](NodeKind::Join), which keeps its
    /// id and its control edges.
    pub fn hollow(&mut self, id: NodeId) {
        let node = self.edit(id);
        (node.kind, node.is_stateful) = (NodeKind::Join, false);
        node.outputs.clear();
        std::mem::take(&mut node.inputs).into_iter().for_each(|input| self.forget_use(input));
    }

    /// Makes `after` wait for `before`.
    pub fn add_control_edge(&mut self, before: NodeId, after: NodeId) {
        self.edit(after).control.push(before);
        self.count_follower(before, 1);
    }

    /// Removes the control edges into a node, and gives the nodes that they came from.
    pub fn take_control_inputs(&mut self, id: NodeId) -> Vec<NodeId> {
        let control = std::mem::take(&mut self.edit(id).control);
        control.iter().for_each(|&before| self.count_follower(before, -1));
        control
    }

    /// Names a node.
    pub fn set_name(&mut self, id: NodeId, name: &str) {
        self.edit(id).name = Some(name.into());
    }

    /// Sets the device that a node asks for.
    pub fn set_request(&mut self, id: NodeId, request: DeviceSpec) {
        self.edit(id).request = request;
    }

    /// Gives a node a colocation label.
    pub fn add_label(&mut self, id: NodeId, label: impl Into<Arc<str>>) {
        self.edit(id).labels.push(label.into());
    }

    /// Fixes where a node runs. The placer leaves such a node where it is.
    pub fn set_placement(&mut self, id: NodeId, placement: Placement) {
        self.edit(id).placement = Some(placement);
    }

    /// Gives a node the request, the labels and the placement of `model`.
    pub fn place_like(&mut self, id: NodeId, model: &Node) {
        let node = self.edit(id);
        (node.request, node.labels, node.placement) =
            (model.request.clone(), model.labels.clone(), model.placement);
    }

    /// Says where a value is that is not on its node's device, as a callee's result or a forwarded handle may be.
    pub(crate) fn set_device_of(&mut self, value: ValueId, device: Device) {
        self.output_mut(value).device = Some(device);
    }

    pub(crate) fn set_extent_in(&mut self, value: ValueId, extent: Option<Extent>) {
        self.output_mut(value).holds = extent;
    }

    /// Changes which functions a node runs, for ones of the same signatures.
    pub(crate) fn map_callees(&mut self, id: NodeId, mut change: impl FnMut(FunctionId) -> FunctionId) {
        self.edit(id).kind.callees_mut().into_iter().for_each(|callee| *callee = change(*callee));
    }

    /// Puts `extent` for `symbol` in every type.
    pub(crate) fn substitute(&mut self, symbol: &Extent, extent: &Extent) {
        let new = |old: &Extent| if old == symbol { extent } else { old }.clone();
        for output in self.nodes.iter_mut().flatten().flat_map(|node| &mut node.outputs) {
            output.ty = output.ty.with_shape(output.ty.shape().iter().map(new));
            output.holds = output.holds.as_ref().map(new);
        }
    }

    /// Turns an argument into a constant of its type.
    pub(crate) fn bind_argument(&mut self, id: NodeId, tensor: Tensor) -> Result<()> {
        let constant = self.add_constant(tensor);
        self.replace_uses(id.output(0), constant).map(|()| self.remove(id))
    }
}
