//! Where the nodes of a function run, and what is copied for them.

extern crate self as opsmith;

mod assignment;
mod control;
mod copies;
mod eager_parity;
mod following;
mod groups;
mod preferring;
mod support;
mod test_ops;

pub use opsmith_core::*;
pub use opsmith_graph as graph;
