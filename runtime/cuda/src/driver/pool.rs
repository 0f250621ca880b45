//! A GPU's memory: the driver's stream-ordered allocator, behind lists of idle blocks.
//!
//! A warm call takes a block from a list, and does not enter the driver. A block can be listed while
//! queued kernels still use it, since whatever uses it next is queued behind them.
#![expect(unsafe_code)]

use std::env;
use std::sync::{MutexGuard, PoisonError};

use opsmith_core::Result;

use super::status::{Failure, OUT_OF_MEMORY};
use super::{Gpu, api};
use crate::error;

/// The driver aligns every block to this.
const SMALLEST: usize = 256;

/// Sizes are rounded up to a quarter of a power of two.
const CLASSES: usize = 4 * usize::BITS as usize;

/// What a GPU's memory holds, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// Tensors, and the working memory of kernels and libraries.
    pub live: usize,
    /// Blocks that are kept for the next tensor of their size.
    pub idle: usize,
    /// The most that `idle` may be.
    pub limit: usize,
}

#[derive(Debug)]
pub(super) struct Pool {
    /// The addresses of the idle blocks of each class. The last came back last.
    idle: Vec<Vec<u64>>,
    usage: MemoryUse,
}

/// The class of a request, and the size of that class.
fn class_of(bytes: usize) -> (usize, usize) {
    let bytes = bytes.max(SMALLEST);
    let size = bytes.next_multiple_of(1 << (bytes.ilog2() - 2));
    (4 * size.ilog2() as usize + (size >> (size.ilog2() - 2)) % 4, size)
}

fn size_of_class(class: usize) -> usize {
    (4 + class % 4) << (class / 4 - 2)
}

impl Pool {
    pub fn new(memory: usize) -> Result<Self> {
        let limit = match env::var_os("OPSMITH_CUDA_POOL_LIMIT").filter(|text| !text.is_empty()) {
            None => memory / 4,
            Some(text) => text.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| {
                error!(Argument, "OPSMITH_CUDA_POOL_LIMIT is {text:?}; give a number of bytes, or unset it")
            })?,
        };
        Ok(Self { idle: vec![Vec::new(); CLASSES], usage: MemoryUse { live: 0, idle: 0, limit } })
    }

    /// Takes out idle blocks, the largest first, until at most `bytes` are left.
    fn shrink_to(&mut self, bytes: usize) -> Vec<u64> {
        let mut surplus = Vec::new();
        for (class, blocks) in self.idle.iter_mut().enumerate().rev() {
            while self.usage.idle > bytes
                && let Some(address) = blocks.pop()
            {
                self.usage.idle -= size_of_class(class);
                surplus.push(address);
            }
        }
        surplus
    }
}

/// Memory of one GPU, which goes back to its pool.
#[derive(Debug)]
pub(crate) struct Block {
    gpu: &'static Gpu,
    pub address: u64,
    pub bytes: usize,
}

impl Block {
    /// # Safety
    /// These are the fields of a block that was forgotten.
    pub unsafe fn from_parts(gpu: &'static Gpu, address: u64, bytes: usize) -> Self {
        Self { gpu, address, bytes }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let ((class, size), mut pool) = (class_of(self.bytes), self.gpu.pool());
        pool.usage.live -= self.bytes;
        if size != self.bytes || size > pool.usage.limit {
            drop(pool);
            return self.gpu.free(&[self.address]);
        }
        let room = pool.usage.limit - size;
        let surplus = if pool.usage.idle > room { pool.shrink_to(room) } else { Vec::new() };
        pool.usage.idle += size;
        pool.idle[class].push(self.address);
        drop(pool);
        self.gpu.free(&surplus);
    }
}

impl Gpu {
    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// At least `bytes` bytes, for work that is queued from now on.
    pub fn allocate(&'static self, bytes: usize) -> Result<Block> {
        let ((class, size), mut pool) = (class_of(bytes.min(isize::MAX as usize)), self.pool());
        if let Some(address) = pool.idle[class].pop() {
            pool.usage.idle -= size;
            pool.usage.live += size;
            return Ok(Block { gpu: self, address, bytes: size });
        }
        // A block that will not be kept is not rounded up, which also lets a sanitizer see its true end.
        let exact = bytes.max(1);
        let size = if size > pool.usage.limit { exact } else { size };
        drop(pool);
        let _current = self.enter()?;
        let attempt = match self.take_from_driver(size) {
            Err(failure) if failure.is_out_of_memory() => {
                self.trim().map(|()| self.take_from_driver(exact))?
            }
            first => first,
        };
        let block = attempt.map_err(|failure| self.refusal(bytes, failure))?;
        self.pool().usage.live += block.bytes;
        Ok(block)
    }

    fn take_from_driver(&'static self, bytes: usize) -> Result<Block, Failure> {
        if bytes > self.info.memory {
            return Err(Failure { function: "cuMemAlloc", code: OUT_OF_MEMORY });
        }
        let mut address = 0;
        // SAFETY: the calls only write the address, and the context is current.
        unsafe {
            match self.info.has_ordered_allocator {
                true => api::cuMemAllocAsync(&mut address, bytes, self.lane.stream.0),
                false => api::cuMemAlloc_v2(&mut address, bytes),
            }
        }?;
        Ok(Block { gpu: self, address, bytes })
    }

    #[cold]
    fn refusal(&self, bytes: usize, failure: Failure) -> opsmith_core::Error {
        let (mut free, mut total, live) = (0, 0, self.memory_use().live);
        // SAFETY: the call only writes the numbers, and the context is current.
        if !failure.is_out_of_memory() || unsafe { api::cuMemGetInfo_v2(&mut free, &mut total) }.is_err() {
            return failure.into();
        }
        error!(
            Memory,
            "GPU:{} cannot give {bytes} bytes: {free} of its {total} are free, and opsmith holds {live}; drop \
             tensors, or work on smaller ones",
            self.id
        )
    }

    /// A failure means that the context is lost, which the next call reports.
    fn free(&self, addresses: &[u64]) {
        let Some(Ok(_current)) = (!addresses.is_empty()).then(|| self.enter()) else { return };
        let (is_ordered, stream) = (self.info.has_ordered_allocator, &self.lane.stream);
        if !is_ordered && stream.synchronize().is_err() {
            return;
        }
        for &address in addresses {
            // SAFETY: the driver gave the block out, and all that uses it is queued before this, or has run.
            _ = unsafe {
                if is_ordered { api::cuMemFreeAsync(address, stream.0) } else { api::cuMemFree_v2(address) }
            };
        }
    }

    /// Gives every idle block back to the system, which the driver does at a synchronisation.
    pub fn trim(&self) -> Result<()> {
        let idle = self.pool().shrink_to(0);
        self.free(&idle);
        self.synchronize()
    }

    pub fn set_pool_limit(&self, bytes: usize) {
        let mut pool = self.pool();
        pool.usage.limit = bytes;
        let surplus = pool.shrink_to(bytes);
        drop(pool);
        self.free(&surplus);
    }

    pub fn memory_use(&self) -> MemoryUse {
        self.pool().usage
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_has_one_size_that_wastes_at_most_a_quarter() {
        let near_powers =
            (0..63).flat_map(|shift| [(1 << shift) - 1, 1 << shift, (1 << shift) + 1, 5 << shift >> 2]);
        for bytes in (0..5000).chain(near_powers).chain([isize::MAX as usize]) {
            let (class, size) = class_of(bytes);
            assert!(class < CLASSES && size >= bytes && size - bytes <= (bytes / 4).max(SMALLEST), "{bytes}");
            assert_eq!((size_of_class(class), class_of(size)), (size, (class, size)));
        }
    }
}
