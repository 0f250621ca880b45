use std::fmt;
use std::sync::Arc;

use opsmith_core::fallback::Region;
use opsmith_core::op::OpDef;
use opsmith_core::placement::Placement;
use opsmith_core::{Device, DeviceSpec, Tensor};
use smallvec::SmallVec;

use super::{Extent, FunctionId, OpCall, Type, ViewOp};

/// A node of one graph. Ids rise in the order of creation, and are never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    /// A number under [`Graph::id_bound`](super::Graph::id_bound), for tables by node.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// One of the node's values.
    pub fn output(self, index: usize) -> ValueId {
        ValueId { node: self, index: index as u32 }
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// One output of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId {
    /// The node that makes it.
    pub node: NodeId,
    index: u32,
}

impl ValueId {
    /// Its position among the node's outputs.
    pub fn index(self) -> usize {
        self.index as usize
    }
}

/// Prints `%3` for a node's first output, and `%3.1` for its second.
impl fmt::Display for ValueId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.index == 0 { self.node.fmt(f) } else { write!(f, "{}.{}", self.node, self.index) }
    }
}

/// What a node does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum NodeKind {
    /// An argument of the function.
    Argument,
    /// A tensor or a handle that the function holds.
    Constant(Tensor),
    /// An op. Its outputs are the new values of the inputs that it updates, and then its results.
    Op(OpCall),
    /// A view of its first input. The others are the extents that the view lacks, on the host.
    View(ViewOp),
    /// Its input, on a device that its request matches.
    Transfer {
        /// The op and the input that it is for, if the copy policy applies to it.
        input_of: Option<(&'static OpDef, usize)>,
    },
    /// Runs a function of the library on its inputs.
    Call(FunctionId),
    /// Runs one of two functions on all its inputs but the first, which is the `bool` that chooses.
    Cond {
        /// For `true`.
        then: FunctionId,
        /// For `false`.
        otherwise: FunctionId,
    },
    /// Both functions take all its inputs. The body's results replace the first of them, for as long
    /// as the condition gives `true`, and are its outputs.
    While {
        /// Gives one `bool`.
        condition: FunctionId,
        /// Gives the next values.
        body: FunctionId,
    },
    /// Elementwise and rowwise ops that run together, a tile at a time.
    Fused(Arc<Fusion>),
    /// Ops of a fallback runtime, which it runs as one.
    Foreign(Arc<Region>),
    /// Nothing. It has only control edges.
    Join,
    /// In a piece of a partition: hands its input, or only the word that it has run, to another piece.
    Send {
        /// What pairs it with its `Receive`.
        channel: usize,
    },
    /// In a piece of a partition: gives what was sent.
    Receive {
        /// What pairs it with its `Send`.
        channel: usize,
        /// As for [`Transfer`](Self::Transfer).
        input_of: Option<(&'static OpDef, usize)>,
    },
}

impl NodeKind {
    /// The op, if it is one.
    pub fn op(&self) -> Option<&'static OpDef> {
        if let Self::Op(call) = self { Some(call.op()) } else { None }
    }

    /// The functions that it runs.
    pub fn callees(&self) -> SmallVec<[FunctionId; 2]> {
        match *self {
            Self::Call(function) => [function].into_iter().collect(),
            Self::Cond { then: first, otherwise: second }
            | Self::While { condition: first, body: second } => [first, second].into(),
            _ => SmallVec::new(),
        }
    }

    pub(crate) fn callees_mut(&mut self) -> SmallVec<[&mut FunctionId; 2]> {
        match self {
            Self::Call(function) => [function].into_iter().collect(),
            Self::Cond { then: first, otherwise: second }
            | Self::While { condition: first, body: second } => [first, second].into(),
            _ => SmallVec::new(),
        }
    }

    /// Whether it may run apart from the resources that it is given.
    pub fn is_colocation_exempt(&self) -> bool {
        self.op().map_or_else(|| !self.callees().is_empty(), OpDef::is_colocation_exempt)
    }
}

/// The ops of a [`NodeKind::Fused`]. Its values are numbered: the node's inputs, then each op's results in turn.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fusion {
    /// Each op, with the numbers of its inputs.
    pub steps: Vec<(OpCall, Vec<usize>)>,
    /// The numbers of the node's outputs.
    pub outputs: Vec<usize>,
}

/// One node. It is changed only through its [`Graph`](super::Graph).
#[derive(Clone, Debug)]
pub struct Node {
    pub(super) kind: NodeKind,
    pub(super) inputs: SmallVec<[ValueId; 3]>,
    pub(super) outputs: SmallVec<[Output; 1]>,
    pub(super) control: Vec<NodeId>,
    /// How many control edges leave it.
    pub(super) followers: usize,
    pub(super) is_stateful: bool,
    pub(super) name: Option<Arc<str>>,
    pub(super) request: DeviceSpec,
    pub(super) labels: Vec<Arc<str>>,
    pub(super) placement: Option<Placement>,
}

#[derive(Clone, Debug)]
pub(super) struct Output {
    pub ty: Type,
    /// For an `i64` of rank 0: the extent that it equals, if that is known.
    pub holds: Option<Extent>,
    /// Where it is, if that is not where its node puts its outputs.
    pub device: Option<Device>,
    /// Every place that has read it. Some may no longer.
    pub readers: SmallVec<[Reader; 2]>,
    pub use_count: usize,
}

impl Output {
    pub fn new(ty: Type, holds: Option<Extent>) -> Self {
        Self { ty, holds, device: None, readers: SmallVec::new(), use_count: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reader {
    Input(NodeId, u32),
    Result(u32),
}

impl Node {
    /// What it does.
    pub fn kind(&self) -> &NodeKind {
        &self.kind
    }

    /// The values that it reads.
    pub fn inputs(&self) -> &[ValueId] {
        &self.inputs
    }

    /// The type of each value that it gives.
    pub fn output_types(&self) -> impl ExactSizeIterator<Item = &Type> {
        self.outputs.iter().map(|output| &output.ty)
    }

    /// The nodes that must have run before it, though it reads nothing of theirs.
    pub fn control_inputs(&self) -> &[NodeId] {
        &self.control
    }

    /// Whether it has an effect, or gives another result each time.
    pub fn is_stateful(&self) -> bool {
        self.is_stateful
    }

    /// The name that it was given. It is also a colocation label.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The device that it asks for, which may be empty.
    pub fn request(&self) -> &DeviceSpec {
        &self.request
    }

    /// Nodes that share a label are placed together.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|label| &**label)
    }

    /// Where it runs and why, once that has been decided.
    pub fn placement(&self) -> Option<Placement> {
        self.placement
    }
}
