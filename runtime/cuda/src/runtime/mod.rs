//! The backend as the runtime sees it: jobs become launches, and tapes become graphs.

mod backend;
mod controls;
mod kernels;
mod replay;
mod session;

pub use controls::{Counters, counters, gpus, memory_use, set_graphs, set_pool_limit, with_tf32};
