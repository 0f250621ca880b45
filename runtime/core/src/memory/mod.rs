//! The memory behind tensors.
//!
//! A dropped tensor's buffer is kept for the next one of its size: up to 4 KiB by the thread that
//! dropped it (127 KiB in all), and otherwise in one pool for the process.

mod buffer;
mod pool;
mod scratch;

pub(crate) use buffer::Buffer;
pub use pool::{DEFAULT_POOL_LIMIT, pooled_bytes, set_pool_limit};
pub use scratch::Scratch;

pub use crate::tensor::slab::Slab;

/// Frees what the pool holds, what this thread keeps, and the idle memory of real GPUs.
pub fn trim() {
    crate::tensor::clear_shelves();
    scratch::clear();
    pool::clear();
    crate::accelerator::OPSMITH_0_1_ACCELERATORS.iter().for_each(|backend| backend.trim());
}
