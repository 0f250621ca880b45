//! How a call becomes launches: the choice of entry, the grid and the packed arguments, all as plain data.
//!
//! Nothing here touches a GPU. It tells a [`Queue`] what to do.

mod arguments;
mod elementwise;
mod general;
mod kernel;
mod matmul;
mod reduce;
mod rowwise;
mod walk;

pub use elementwise::copy;
pub(crate) use elementwise::copy_module;
pub use kernel::Kernel;
pub use matmul::{Gemm, Matrices};
use opsmith_core::{Error, Result};

pub use crate::source::Member;
use crate::source::Module;

/// One launch of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// The source that has the kernel.
    pub module: &'a Module,
    /// The index of the kernel among the module's [entries](Module::entries).
    pub entry: usize,
    /// The blocks along each axis. None is 0.
    pub grid: [u32; 3],
    /// The threads of a block along each axis.
    pub block: [u32; 3],
    /// The size of the block's dynamic shared memory, up to 48 KiB.
    pub shared_bytes: u32,
    /// The arguments, each at the next multiple of its alignment, as in a C struct without its final padding.
    pub arguments: &'a [u8],
    /// Where each argument starts.
    pub offsets: &'a [u16],
}

/// A stream of work on one GPU, for one call of an op. The work runs in order.
pub trait Queue {
    /// How many multiprocessors the GPU has.
    fn multiprocessors(&self) -> usize;

    /// Launches a kernel.
    fn launch(&mut self, launch: &Launch<'_>) -> Result<()>;

    /// The address of `bytes`, which is not 0, of working memory. It is a multiple of 256, and valid until
    /// the call's work has run.
    fn scratch(&mut self, bytes: usize) -> Result<u64>;

    /// Multiplies matrices.
    fn gemm(&mut self, gemm: &Gemm) -> Result<()>;

    /// The address of four `i64` that hold zeros. If the first does not once the call's work has run, the call
    /// has failed with `describe` of the others.
    fn fault(&mut self, describe: fn([i64; 3]) -> Error) -> Result<u64>;
}
