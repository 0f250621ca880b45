//! Passes, their registries, and the manager that runs them.

mod audit;
mod config;
mod context;
mod manager;
pub(crate) mod option;
pub(crate) mod registry;
mod report;
mod text;

pub use config::Config;
pub use context::{Changed, PartitionContext, PassContext};
pub(crate) use manager::optimize;
pub use option::PassOption;
pub use registry::{Pass, Stage, all};
pub use report::{PassReport, PassRow};
