//! The SSA form of an op's body, recorded by running it on tracing values.

mod primitive;
mod program;
mod recorder;
mod trace;

pub use primitive::Primitive;
pub use program::{Fold, Id, Node, Program, Step};
#[doc(hidden)]
pub use trace::{trace_elementwise, trace_reduce, trace_rowwise};
