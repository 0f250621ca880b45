//! Which types of device can run a node.

use opsmith_core::op::{Attribute, Backend, TypeSpec};
use opsmith_core::{DType, Device};

use crate::ir::{Fusion, Graph, NodeId, NodeKind, OpCall};

/// The backends that can run a node, or every node of a group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernels {
    backends: [bool; Backend::COUNT],
    pub prefers: Option<Backend>,
}

impl Kernels {
    /// For a node that needs no kernel.
    pub const ANY: Self = Self { backends: [true; Backend::COUNT], prefers: None };

    pub fn of(graph: &Graph, id: NodeId) -> Self {
        match graph[id].kind() {
            NodeKind::Op(call) => Self::of_call(call, key_of(graph, id, call)),
            NodeKind::Fused(fusion) => Self::of_fusion(fusion, input_dtypes(graph, id).collect()),
            NodeKind::Foreign(_) => Self { backends: [false; Backend::COUNT], prefers: None },
            _ => Self::ANY,
        }
    }

    fn of_call(call: &OpCall, key: DType) -> Self {
        let op = call.op();
        let backends = Backend::ALL.map(|backend| op.has_kernel(backend, key));
        Self { backends, prefers: op.signature().traits.prefers }
    }

    fn of_fusion(fusion: &Fusion, mut dtypes: Vec<DType>) -> Self {
        fusion.steps.iter().fold(Self::ANY, |kernels, (call, numbers)| {
            let key = key(call, numbers.iter().map(|&number| dtypes[number]));
            dtypes.extend(call.op().signature().results().iter().map(|result| match result.dtype {
                TypeSpec::Attribute(index) => match call.attributes()[index] {
                    Attribute::DType(dtype) => dtype,
                    _ => key,
                },
                spec => spec.given(key).unwrap_or(key),
            }));
            kernels.and(Self::of_call(call, key))
        })
    }

    /// What both have. Two preferences that disagree cancel.
    pub fn and(self, other: Self) -> Self {
        let prefers =
            if self.prefers == other.prefers { self.prefers } else { self.prefers.xor(other.prefers) };
        Self { backends: Backend::ALL.map(|backend| self.has(backend) && other.has(backend)), prefers }
    }

    pub fn has(self, backend: Backend) -> bool {
        self.backends[backend as usize]
    }

    pub fn run_on(self, device: Device) -> bool {
        self.has(device.backend())
    }

    pub fn is_empty(self) -> bool {
        !self.backends.contains(&true)
    }
}

fn input_dtypes(graph: &Graph, id: NodeId) -> impl Iterator<Item = DType> {
    graph[id].inputs().iter().map(|&input| graph.type_of(input).dtype())
}

/// The dtype by which an op node's kernel is chosen.
pub(crate) fn key_of(graph: &Graph, id: NodeId, call: &OpCall) -> DType {
    key(call, input_dtypes(graph, id))
}

fn key(call: &OpCall, dtypes: impl Iterator<Item = DType>) -> DType {
    let (op, mut first_tensor) = (call.op(), None);
    for (position, dtype) in call.positions().zip(dtypes) {
        match op.signature().inputs[position].dtype {
            TypeSpec::Generic => return dtype,
            TypeSpec::Resource(_) => {}
            _ => first_tensor = first_tensor.or(Some(dtype)),
        }
    }
    let is_served = |dtype: &DType| Backend::ALL.iter().any(|&backend| op.has_kernel(backend, *dtype));
    let first_own = || DType::ELEMENTS.into_iter().find(is_served);
    first_tensor.or_else(first_own).unwrap_or(DType::F32)
}
