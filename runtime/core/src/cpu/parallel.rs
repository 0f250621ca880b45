//! Divides work among threads.
#![expect(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;

use super::{Cpu, Simd, workers};
use crate::simd::Isa;
use crate::{Error, Result};

/// Work of fewer elements than this stays on the caller's thread.
pub(crate) const GRAIN: usize = 1 << 16;

/// A thread's share is cut into this many parts, so that the others can take over from a slow one.
const PARTS_PER_THREAD: usize = 8;

/// The next part of one thread's share.
#[repr(align(128))]
struct Cursor(AtomicUsize);

/// A pointer to memory of which each thread touches its own part.
#[derive(Debug)]
pub(super) struct Disjoint<T>(pub *mut T);

// SAFETY: dereferencing is unsafe, and whoever does so argues that the parts do not overlap.
unsafe impl<T: Send> Sync for Disjoint<T> {}

impl<T> Disjoint<T> {
    pub fn get(&self) -> *mut T {
        self.0
    }
}

impl Cpu {
    /// Calls `work` on ranges that cover `0..units` once, on several threads if that pays.
    ///
    /// `cost` is the work in one unit, counted in elements of an addition. If ranges fail, the
    /// error is that of the first.
    #[inline]
    pub fn split(
        &self,
        units: usize,
        cost: usize,
        work: impl Fn(Range<usize>) -> Result<()> + Sync,
    ) -> Result<()> {
        let total = units.saturating_mul(cost);
        match units {
            0 => Ok(()),
            2.. if self.threads > 1 && total >= GRAIN => self.split_among_threads(units, total, &work),
            _ => work(0..units),
        }
    }

    fn split_among_threads(
        &self,
        units: usize,
        total: usize,
        work: &(dyn Fn(Range<usize>) -> Result<()> + Sync),
    ) -> Result<()> {
        let threads = self.threads.min(units).min(total / (GRAIN / 2));
        let share = (units / threads).min(total / threads / (GRAIN / 4)).clamp(1, PARTS_PER_THREAD);
        let bound = |part: usize| (units as u128 * part as u128 / (threads * share) as u128) as usize;
        let cursors: SmallVec<[Cursor; 8]> = (0..threads).map(|_| Cursor(AtomicUsize::new(0))).collect();
        let failure = Mutex::new(None::<(usize, Error)>);
        // Each thread starts on the same share in every call, which is then still in its cache.
        workers::share(threads, &|participant| {
            for owner in (participant..threads).chain(0..participant) {
                while let next = cursors[owner].0.fetch_add(1, Relaxed)
                    && next < share
                {
                    let part = owner * share + next;
                    if let Err(error) = work(bound(part)..bound(part + 1)) {
                        let mut failure = failure.lock().unwrap_or_else(PoisonError::into_inner);
                        if failure.as_ref().is_none_or(|(first, _)| part < *first) {
                            *failure = Some((part, error));
                        }
                    }
                }
            }
        });
        failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Calls `work` with the index and the elements of each chunk of `chunk_len`, as
    /// [`split`](Self::split) does. `cost` is that of one chunk. The last chunk may be shorter.
    #[inline]
    pub fn for_each_chunk<E: Send>(
        &self,
        elements: &mut [E],
        chunk_len: usize,
        cost: usize,
        work: impl Fn(usize, &mut [E]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (start, len, chunk_len) = (Disjoint(elements.as_mut_ptr()), elements.len(), chunk_len.max(1));
        self.split(len.div_ceil(chunk_len), cost, |mut range| {
            range.try_for_each(|index| {
                let offset = index * chunk_len;
                // SAFETY: the chunk is inside `elements`, and no other call gets this index.
                let chunk = unsafe {
                    std::slice::from_raw_parts_mut(start.get().add(offset), chunk_len.min(len - offset))
                };
                work(index, chunk)
            })
        })
    }
}

impl<L: Isa> Simd<L> {
    /// [`Cpu::split`], with `L`'s instructions enabled. Mark `work` `#[inline(always)]`.
    #[inline]
    pub fn split(
        &self,
        units: usize,
        cost: usize,
        work: impl Fn(Range<usize>) -> Result<()> + Sync,
    ) -> Result<()> {
        self.cpu().split(units, cost, |range| {
            self.vectorize(
                #[inline(always)]
                || work(range),
            )
        })
    }

    /// [`Cpu::for_each_chunk`], with `L`'s instructions enabled. Mark `work` `#[inline(always)]`.
    #[inline]
    pub fn for_each_chunk<E: Send>(
        &self,
        elements: &mut [E],
        chunk_len: usize,
        cost: usize,
        work: impl Fn(usize, &mut [E]) -> Result<()> + Sync,
    ) -> Result<()> {
        self.cpu().for_each_chunk(elements, chunk_len, cost, |index, chunk| {
            self.vectorize(
                #[inline(always)]
                || work(index, chunk),
            )
        })
    }
}
