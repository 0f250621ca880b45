//! Passes, their registries, and the manager that runs them.

mod audit;
mod check;
mod compare;
mod config;
mod context;
mod manager;
pub(crate) mod option;
mod pipeline;
pub(crate) mod registry;
mod report;
mod text;

pub use self::compare::Tolerance;
pub use self::config::Config;
pub use self::context::{Changed, PartitionContext, PassContext};
pub(crate) use self::manager::optimize;
pub use self::option::PassOption;
pub use self::registry::{Pass, Stage, all};
pub use self::report::{PassReport, PassRow};
pub use crate::place::Piece;
pub use crate::rewrite::{Bound, Rewrite, rewrites};
