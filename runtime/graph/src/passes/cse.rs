use std::collections::hash_map::Entry;

use opsmith_core::shape::Dims;
use opsmith_core::staging::address_of;
use opsmith_core::{Device, DeviceSpec, Result, Tensor};
use opsmith_macros::pass;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{FunctionId, Graph, NodeId, NodeKind, OpCall, Type, ValueId, ViewOp};
use crate::pass::{Changed, PassContext};

/// Constants up to this size are compared by their bytes, and larger ones by their memory.
const COMPARED_BYTES: usize = 512;

#[derive(PartialEq, Eq, Hash)]
enum Work {
    Bytes(Type, Device, Vec<u8>),
    Memory(Type, usize, Dims<isize>),
    Op(OpCall),
    View(ViewOp),
    Transfer,
    Call(FunctionId),
}

/// Two nodes with the same key give the same values, on the same device.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    work: Work,
    inputs: SmallVec<[ValueId; 3]>,
    request: DeviceSpec,
    labels: Vec<String>,
    device: Option<Device>,
}

/// Merges the nodes that compute the same values from the same inputs.
#[pass(name = "cse", stage = pre_placement, phase = 50)]
fn merge_equal_nodes(cx: &mut PassContext) -> Result<Changed> {
    let (graph, mut seen) = (&mut *cx.graph, FxHashMap::default());
    let before = graph.len();
    for id in graph.order()? {
        match key(graph, id).map(|key| seen.entry(key)) {
            Some(Entry::Vacant(first)) => _ = first.insert(id),
            Some(Entry::Occupied(first)) => {
                graph
                    .outputs(id)
                    .zip(graph.outputs(*first.get()))
                    .try_for_each(|(old, new)| graph.replace_uses(old, new))?;
                graph.remove(id);
            }
            None => {}
        }
    }
    Ok((graph.len() != before).into())
}

fn key(graph: &Graph, id: NodeId) -> Option<Key> {
    // A name is a label that other nodes may refer to.
    let node = Some(&graph[id]).filter(|node| graph.is_pure(id) && node.name().is_none())?;
    let mut inputs = SmallVec::from_slice(node.inputs());
    let work = match node.kind() {
        NodeKind::Constant(tensor) if tensor.dtype().is_element() => constant(tensor),
        NodeKind::Op(call) => {
            if call.op().signature().traits.commutative {
                inputs[..2].sort_unstable();
            }
            Work::Op(call.clone())
        }
        NodeKind::View(view) => Work::View(view.clone()),
        NodeKind::Transfer { input_of: None } => Work::Transfer,
        &NodeKind::Call(function) => Work::Call(function),
        _ => return None,
    };
    let (labels, device) =
        (node.labels().map(str::to_owned).collect(), node.placement().map(|placement| placement.device));
    Some(Key { work, inputs, request: node.request().clone(), labels, device })
}

fn constant(tensor: &Tensor) -> Work {
    match tensor.view().ok().and_then(|view| view.as_bytes()) {
        Some(bytes) if bytes.len() <= COMPARED_BYTES => {
            Work::Bytes(Type::of(tensor), tensor.device(), bytes.to_vec())
        }
        _ => Work::Memory(Type::of(tensor), address_of(tensor), tensor.strides().into()),
    }
}
