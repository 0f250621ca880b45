//! CUDA C: generated from the SSA form of a body, or put together around a hand-written kernel.
//!
//! What all kernels share is in the headers under `include`. The generators write only what depends on the op.

mod body;
mod chain;
mod code;
mod elementwise;
mod expression;
mod handwritten;
mod module;
mod reduce;
mod rowwise;

pub(crate) use body::Body;
pub use chain::Member;
pub(crate) use handwritten::upload;
pub use module::Module;
use opsmith_core::op::{Backend, OpDef};
use opsmith_core::{DType, Result};

use crate::launch::{Kernel, copy_module};

/// What every source needs of the compiler, apart from the architecture.
///
/// Only `mul_add` is fused, as on the CPU, so that fusing ops never changes their results.
pub const OPTIONS: &[&str] = &["--std=c++17", "--fmad=false"];

/// The bytes that a thread reads or writes at a time.
pub(crate) const PACK_BYTES: usize = 16;

/// The threads of a block, unless a row needs more.
pub(crate) const THREADS: usize = 256;

/// The most threads that share a row.
pub(crate) const ROW_THREADS: usize = 512;

/// The elements of a row that a thread keeps in registers.
pub(crate) const ROW_ELEMENTS: usize = 16;

/// Calls `visit` with the source of `op` for each of its dtypes that has any.
pub fn for_each_module(op: &'static OpDef, mut visit: impl FnMut(&Module) -> Result<()>) -> Result<()> {
    // An op with no input always has its first dtype as the key.
    let keys = if op.signature().inputs.is_empty() { 1 } else { usize::MAX };
    for dtype in op.dtypes(Backend::Gpu).into_iter().take(keys) {
        if op.trace(dtype).is_some() || op.cuda_kernel(dtype)?.is_some() {
            Kernel::new(op, dtype)?.module().map(&mut visit).transpose()?;
        }
    }
    Ok(())
}

/// The sources that belong to no op: the copies, the conversions, and what writes a table.
pub fn copies() -> impl Iterator<Item = &'static Module> {
    let pairs = DType::ELEMENTS.into_iter().flat_map(|from| DType::ELEMENTS.map(|to| (from, to)));
    pairs.filter_map(|(from, to)| copy_module(from, to)).chain([upload()])
}
