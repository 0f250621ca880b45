//! The process's pool of idle buffers.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::buffer::Block;

/// The bytes that the pool may hold until [`set_pool_limit`] is called: 256 MiB.
pub const DEFAULT_POOL_LIMIT: usize = 256 << 20;

/// Keeps the search short.
const MAX_BLOCKS: usize = 256;

const LARGE: usize = 1 << 20;

struct Pool {
    /// The last one was returned last, and is the likeliest to be in cache.
    blocks: VecDeque<Block>,
    bytes: usize,
    limit: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { blocks: VecDeque::new(), bytes: 0, limit: DEFAULT_POOL_LIMIT });

fn lock() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    fn shrink_to(&mut self, limit: usize) {
        while (self.bytes > limit || self.blocks.len() > MAX_BLOCKS)
            && let Some(oldest) = self.blocks.pop_front()
        {
            self.bytes -= oldest.capacity();
        }
    }
}

/// Rounds up by at most a quarter, so that near sizes share buffers.
pub(super) fn size_class(bytes: usize) -> usize {
    let bytes = bytes.max(64);
    bytes.checked_next_multiple_of(1 << (bytes.ilog2() - 2)).unwrap_or(bytes)
}

/// Whether a block can stand in for one of the `wanted` capacity. Large ones may be up to twice that, or inputs
/// of many sizes would leave a block of each.
fn serves(capacity: usize, wanted: usize) -> bool {
    capacity == wanted || wanted >= LARGE && (wanted..=wanted.saturating_mul(2)).contains(&capacity)
}

/// If there is no such block, those that the new one will stand in for are freed.
pub(super) fn take(wanted: usize) -> Option<Block> {
    let mut pool = lock();
    let Pool { blocks, bytes, .. } = &mut *pool;
    let exact = blocks.iter().rposition(|block| block.capacity() == wanted);
    let roomy = || {
        let fitting = blocks.iter().map(Block::capacity).enumerate().filter(|&(_, own)| serves(own, wanted));
        fitting.min_by_key(|&(_, own)| own).map(|(index, _)| index)
    };
    let Some(index) = exact.or_else(roomy) else {
        blocks.retain(|block| !serves(wanted, block.capacity()));
        *bytes = blocks.iter().map(Block::capacity).sum();
        return None;
    };
    *bytes -= blocks[index].capacity();
    blocks.remove(index)
}

pub(super) fn give(block: Block) {
    let mut pool = lock();
    let limit = pool.limit;
    if block.capacity() <= limit {
        pool.bytes += block.capacity();
        pool.blocks.push_back(block);
        pool.shrink_to(limit);
    }
}

pub(super) fn clear() {
    lock().shrink_to(0);
}

/// The bytes of the idle buffers in the pool.
pub fn pooled_bytes() -> usize {
    lock().bytes
}

/// Sets how many bytes the pool may hold, and frees the oldest buffers beyond that.
pub fn set_pool_limit(bytes: usize) {
    let mut pool = lock();
    pool.limit = bytes;
    pool.shrink_to(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Buffer;

    #[test]
    fn large_buffers_of_many_sizes_leave_few_behind() {
        for step in (8..=64).chain((8..=64).rev()).cycle().take(500) {
            assert!(Buffer::pooled(step * LARGE / 8).unwrap().data().addr().is_multiple_of(64));
        }
        // One of each size would be 46 times `LARGE`.
        assert!(pooled_bytes() < 20 * LARGE, "{}", pooled_bytes());
    }
}
