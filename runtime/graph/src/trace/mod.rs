//! Turns a closure of ordinary op calls into a graph.

mod arg;
mod control;
mod tracer;
mod values;

pub use arg::{Arg, ExtentSpec};
pub use control::{always_equal, colocate, cond, folding, while_loop};
pub(crate) use control::{call, is_true};
pub(crate) use tracer::trace;
pub use values::Values;
