//! Turns a closure of ordinary op calls into a graph.

mod arg;
mod control;
mod tracer;
mod values;

pub use arg::{Arg, ExtentSpec};
pub(crate) use control::{call, is_true};
pub use control::{colocate, cond, while_loop};
pub(crate) use tracer::trace;
pub use values::Values;
