//! Gives out offsets in one block of memory, and takes them back.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::error::error;

/// Every offset is a multiple of a cache line.
const ALIGNMENT: usize = 64;

#[derive(Default)]
pub(super) struct Arena {
    /// The size of each gap, by its offset. No two touch.
    gaps: BTreeMap<usize, usize>,
    /// The same gaps as size and offset, for the best fit.
    by_size: BTreeSet<(usize, usize)>,
    pub bytes: usize,
}

fn rounded(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(ALIGNMENT)
}

impl Arena {
    /// The offset of `bytes` that nothing else has, which are at most `isize::MAX`.
    pub fn take(&mut self, bytes: usize) -> Result<usize> {
        let bytes = rounded(bytes);
        if let Some(&(size, offset)) = self.by_size.range((bytes, 0)..).next() {
            self.close(offset, size);
            self.open(offset + bytes, size - bytes);
            return Ok(offset);
        }
        // A gap at the end grows with the arena.
        let last = self.gaps.last_key_value().map(|(&offset, &size)| (offset, size));
        let (offset, size) =
            last.filter(|(offset, size)| offset + size == self.bytes).unwrap_or((self.bytes, 0));
        self.close(offset, size);
        let end = offset.checked_add(bytes).filter(|&end| isize::try_from(end).is_ok());
        self.bytes =
            end.ok_or_else(|| error!(Memory, "the function's values exceed all memory; use smaller inputs"))?;
        Ok(offset)
    }

    pub fn give(&mut self, mut offset: usize, bytes: usize) {
        let mut end = offset + rounded(bytes);
        if let Some(&size) = self.gaps.get(&end) {
            self.close(end, size);
            end += size;
        }
        if let Some((&before, &size)) = self.gaps.range(..offset).next_back()
            && before + size == offset
        {
            self.close(before, size);
            offset = before;
        }
        self.open(offset, end - offset);
    }

    fn open(&mut self, offset: usize, size: usize) {
        if size > 0 {
            self.gaps.insert(offset, size);
            self.by_size.insert((size, offset));
        }
    }

    fn close(&mut self, offset: usize, size: usize) {
        self.gaps.remove(&offset);
        self.by_size.remove(&(size, offset));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_blocks_never_overlap_and_all_space_comes_back() {
        let (mut arena, mut live, mut seed) = (Arena::default(), Vec::<(usize, usize)>::new(), 1u64);
        for _ in 0..5000 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let (choice, bytes) = ((seed >> 60) as usize, (seed >> 40) as usize % 5000);
            if choice < 8 && !live.is_empty() {
                let (offset, bytes) = live.swap_remove(bytes % live.len());
                arena.give(offset, bytes);
            } else {
                let offset = arena.take(bytes).unwrap();
                assert!(offset.is_multiple_of(ALIGNMENT) && offset + bytes <= arena.bytes);
                assert!(live.iter().all(|&(other, size)| offset + bytes <= other || other + size <= offset));
                live.push((offset, bytes));
            }
        }
        live.into_iter().for_each(|(offset, bytes)| arena.give(offset, bytes));
        assert_eq!(arena.gaps, BTreeMap::from([(0, arena.bytes)]));
    }
}
