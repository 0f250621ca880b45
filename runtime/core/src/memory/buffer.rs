//! An owned block of initialised bytes.
#![expect(unsafe_code)]

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;

use super::pool;
use crate::accelerator::{self, Allocation};
use crate::error::error;
use crate::{Device, Element, Result};

/// A cache line, and the widest register.
const ALIGNMENT: usize = 64;

/// A block of at least this size starts on a huge page. Those are first touched three times as fast.
const HUGE_PAGE: usize = 2 << 20;

const fn alignment_for(capacity: usize) -> usize {
    if cfg!(target_os = "linux") && capacity >= HUGE_PAGE { HUGE_PAGE } else { ALIGNMENT }
}

/// A block from the global allocator. One on a GPU is never dropped as a block.
#[derive(Debug)]
pub(super) struct Block {
    start: *mut u8,
    layout: Layout,
}

// SAFETY: a block owns its bytes, as a `Vec<u8>` does.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// Bytes that can be used after aligning the start.
    pub(super) fn capacity(&self) -> usize {
        self.layout.size() - alignment_for(self.layout.size() - ALIGNMENT)
    }

    /// The distance from the start to the aligned data.
    fn padding(&self) -> usize {
        self.start.addr().wrapping_neg() & (alignment_for(self.capacity()) - 1)
    }

    fn zeroed(capacity: usize) -> Option<Self> {
        // Aligned by hand, since an over-aligned request makes the allocator write every zero.
        let layout = Layout::from_size_align(capacity.checked_add(alignment_for(capacity))?, 1).ok()?;
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        let block = (!start.is_null()).then(|| Self { start, layout })?;
        #[cfg(target_os = "linux")]
        if capacity >= HUGE_PAGE {
            let (data, whole_pages) = (start.wrapping_add(block.padding()), capacity - capacity % HUGE_PAGE);
            // SAFETY: the range is inside the block, and the advice changes none of its bytes.
            unsafe { libc::madvise(data.cast(), whole_pages, libc::MADV_HUGEPAGE) };
        }
        Some(block)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: the global allocator gave out `start` with this layout.
            unsafe { alloc::dealloc(self.start, self.layout) }
        }
    }
}

/// Memory that is aligned for its elements and holds whatever was last written to it.
#[derive(Debug)]
pub(crate) struct Buffer {
    block: Option<Block>,
    /// The distance from the block's start to the data.
    padding: usize,
    origin: Origin,
}

/// Where a block goes when its buffer is dropped.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    Allocator,
    Pool,
    Gpu(Device),
}

impl Buffer {
    /// A buffer of no bytes.
    pub(crate) const NONE: Self = Self { block: None, padding: 0, origin: Origin::Allocator };

    /// At least `bytes` bytes, which return to the pool.
    pub(crate) fn pooled(bytes: usize) -> Result<Self> {
        let capacity = pool::size_class(bytes);
        let block = pool::take(capacity).or_else(|| Block::zeroed(capacity)).or_else(|| {
            pool::clear();
            Block::zeroed(capacity)
        });
        let block =
            block.ok_or_else(|| error!(Memory, "cannot allocate {bytes} bytes; work on smaller tensors"))?;
        Ok(Self { padding: block.padding(), block: Some(block), origin: Origin::Pool })
    }

    /// At least `bytes` bytes of a real GPU. Its [`data`](Self::data) is an address that only the GPU can follow.
    pub(crate) fn on_gpu(device: Device, bytes: usize) -> Result<Self> {
        let Allocation { address, bytes } = accelerator::get().allocate(device, bytes)?;
        let layout = Layout::array::<u8>(bytes).expect("the memory exists");
        let block = Block { start: std::ptr::without_provenance_mut(address as usize), layout };
        Ok(Self { block: Some(block), padding: 0, origin: Origin::Gpu(device) })
    }

    /// Takes over a vector's allocation.
    pub(crate) fn adopt<E: Element>(vector: Vec<E>) -> Self {
        let mut vector = ManuallyDrop::new(vector);
        let layout = Layout::array::<E>(vector.capacity()).expect("a vector's capacity has a layout");
        Self {
            block: Some(Block { start: vector.as_mut_ptr().cast(), layout }),
            padding: 0,
            origin: Origin::Allocator,
        }
    }

    #[inline]
    pub(crate) fn data(&self) -> *mut u8 {
        self.block
            .as_ref()
            .map_or(std::ptr::dangling_mut::<u64>().cast(), |block| block.start.wrapping_add(self.padding))
    }

    /// Whether it is [`NONE`](Self::NONE).
    pub(crate) fn is_none(&self) -> bool {
        self.block.is_none()
    }

    /// The size of a pooled buffer.
    pub(super) fn capacity(&self) -> usize {
        self.block.as_ref().filter(|_| self.origin == Origin::Pool).map_or(0, Block::capacity)
    }

    /// Frees host memory without offering it to the pool.
    pub(crate) fn free(&mut self) {
        if self.origin == Origin::Pool {
            self.origin = Origin::Allocator;
        }
        *self = Self::NONE;
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(block) = self.block.take() else { return };
        match self.origin {
            Origin::Allocator => {}
            Origin::Pool => pool::give(block),
            Origin::Gpu(device) => {
                let block = ManuallyDrop::new(block);
                let allocation =
                    Allocation { address: block.start.addr() as u64, bytes: block.layout.size() };
                // SAFETY: the backend gave it out, and no tensor is left that could queue work for it.
                unsafe { accelerator::get().release(device, allocation) }
            }
        }
    }
}
