//! Turns a file into a function, by tracing the ops that fill its nodes.

mod bound;
mod control;
mod extents;
mod foreign;
mod importer;
mod inputs;
mod node;
mod precision;
mod refusals;
mod registry;
mod value;

pub(crate) use bound::run_widened;
pub(crate) use foreign::{Fallback, Forced, constant};
pub(crate) use importer::{Outcome, import};
pub(crate) use inputs::{Given, Use, keeps_names, learn};
pub use node::Node;
pub use registry::{ADAPTERS, Adapter, LATEST_OPSET, Support, supported};
pub use value::Int;
