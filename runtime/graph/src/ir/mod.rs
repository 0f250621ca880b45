//! The graph of a function, which passes read and edit.

mod dot;
mod graph;
mod infer;
mod library;
mod node;
mod order;
mod print;
mod types;
mod verify;

pub use graph::{ControlReturn, Graph};
pub(crate) use infer::cover;
pub use library::{FunctionId, Library, MAX_CALL_DEPTH, Module};
pub use node::{Fusion, Node, NodeId, NodeKind, ValueId};
pub use opsmith_core::staging::{OpCall, ViewOp};
pub use types::{Extent, Symbol, Type};
