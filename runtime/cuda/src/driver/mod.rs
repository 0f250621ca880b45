//! The CUDA driver: devices, streams, memory, modules and graphs. Nothing here knows of tensors or ops.
//!
//! All work for a GPU goes to one stream, from every thread. So whatever was queued before a call
//! happens before it, and memory that has been given back can be handed out at once.

mod api;
mod blas;
mod context;
#[cfg(feature = "forwarders")]
mod forwarders;
mod gpu;
mod graph;
mod module;
mod pool;
mod status;
mod stream;
mod transfer;

pub use gpu::GpuInfo;
pub(crate) use gpu::{Driver, Gpu};
pub(crate) use graph::Graph;
pub(crate) use module::LoadedModule;
pub(crate) use pool::Block;
pub use pool::MemoryUse;
pub(crate) use stream::Lane;
