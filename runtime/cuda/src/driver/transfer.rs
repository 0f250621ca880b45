//! Copies to, from and between GPUs. Host memory passes through pinned chunks, so the processor
//! fills or empties one while the GPU moves the other.
#![expect(unsafe_code)]

use std::sync::{Mutex, PoisonError};
use std::{ptr, slice};

use opsmith_core::Result;

use super::status::Failure;
use super::stream::Event;
use super::{Gpu, api};

/// Large enough for the bus's full speed, and small enough to stay in the processor's cache.
const CHUNK: usize = 2 << 20;

/// How many pairs of chunks wait for the next downloads.
const IDLE_DOWNLOADS: usize = 4;

#[derive(Debug)]
struct Chunk {
    data: *mut u8,
    /// Follows the last copy that touches the chunk.
    done: Event,
}

// SAFETY: a chunk owns its bytes.
unsafe impl Send for Chunk {}

impl Chunk {
    fn pair() -> Result<[Self; 2], Failure> {
        let new = || {
            let (mut data, done) = (ptr::null_mut(), Event::new()?);
            // SAFETY: the call only writes the pointer.
            unsafe { api::cuMemAllocHost_v2(&mut data, CHUNK) }.map(|()| Self { data: data.cast(), done })
        };
        Ok([new()?, new()?])
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // If the wait fails, a copy may still be under way, so the memory is left alone.
        if self.done.synchronize().is_ok() {
            // SAFETY: the driver gave the memory out, and no copy uses it any more.
            _ = unsafe { api::cuMemFreeHost(self.data.cast()) };
        }
    }
}

/// Small uploads follow one another in a chunk, so none waits for the GPU until both are full.
#[derive(Debug)]
struct Uploads {
    /// The first is being filled.
    chunks: [Chunk; 2],
    used: usize,
}

/// The pinned memory of one GPU, made when it is first needed.
#[derive(Debug, Default)]
pub(super) struct Staging {
    uploads: Mutex<Option<Uploads>>,
    /// A download takes a pair for itself, so that no thread is held up while another waits for its result.
    downloads: Mutex<Vec<[Chunk; 2]>>,
}

impl Gpu {
    /// Queues a copy of `bytes`, which are free again when this returns.
    ///
    /// # Safety
    /// As many bytes at `address` are this GPU's, and may be written.
    pub unsafe fn upload(&self, bytes: &[u8], address: u64) -> Result<()> {
        let (_current, stream) = (self.enter()?, &self.lane.stream);
        for (part, address) in bytes.chunks(CHUNK).zip((address..).step_by(CHUNK)) {
            let mut uploads = self.staging.uploads.lock().unwrap_or_else(PoisonError::into_inner);
            let Uploads { chunks, used } = match &mut *uploads {
                Some(uploads) => uploads,
                none => none.insert(Uploads { chunks: Chunk::pair()?, used: 0 }),
            };
            if *used + part.len() > CHUNK {
                chunks[0].done.record(stream)?;
                chunks[1].done.synchronize()?;
                chunks.reverse();
                *used = 0;
            }
            // SAFETY: no queued copy reads the chunk past `used`, the part fits there, and the caller's promise.
            unsafe {
                let staged = chunks[0].data.add(*used);
                staged.copy_from_nonoverlapping(part.as_ptr(), part.len());
                *used += part.len().next_multiple_of(64);
                api::cuMemcpyHtoDAsync_v2(address, staged.cast(), part.len(), stream.0)?;
            }
        }
        Ok(())
    }

    /// Waits for the work that is queued, and fills `bytes`.
    ///
    /// # Safety
    /// As many bytes at `address` are this GPU's.
    pub unsafe fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let (_current, stream, len) = (self.enter()?, &self.lane.stream, bytes.len());
        let idle = || self.staging.downloads.lock().unwrap_or_else(PoisonError::into_inner);
        let pair = idle().pop();
        let pair = pair.map_or_else(Chunk::pair, Ok)?;
        let fetch = |index: usize| {
            let (chunk, start) = (&pair[index % 2], index * CHUNK);
            if start >= len {
                return Ok(());
            }
            let (from, len) = (address + start as u64, CHUNK.min(len - start));
            // SAFETY: the chunk has been emptied, the part fits in it, and the caller's promise.
            unsafe { api::cuMemcpyDtoHAsync_v2(chunk.data.cast(), from, len, stream.0) }?;
            // Unless the event follows the copy, nothing else would keep the chunk alive for it.
            chunk.done.record(stream).inspect_err(|_| _ = stream.synchronize())
        };
        fetch(0)?;
        for (index, part) in bytes.chunks_mut(CHUNK).enumerate() {
            fetch(index + 1)?;
            pair[index % 2].done.synchronize()?;
            // SAFETY: the copy that wrote these bytes has finished.
            part.copy_from_slice(unsafe { slice::from_raw_parts(pair[index % 2].data, part.len()) });
        }
        let mut idle = idle();
        if idle.len() < IDLE_DOWNLOADS {
            idle.push(pair);
        }
        Ok(())
    }

    /// Queues a copy from this GPU to another, in order with the work of both.
    ///
    /// # Safety
    /// The bytes at `from` are this GPU's, and those at `to` are `other`'s and may be written.
    pub unsafe fn send(&self, from: u64, other: &Self, to: u64, bytes: usize) -> Result<()> {
        let (_current, stream) = (self.enter()?, &self.lane.stream);
        // Earlier work on the other GPU may still use the memory that has been handed out for the copy.
        stream.wait_for(&other.mark()?)?;
        // SAFETY: the caller's promise.
        unsafe { api::cuMemcpyPeerAsync(to, other.context.raw, from, self.context.raw, bytes, stream.0) }?;
        let arrival = self.mark().and_then(|sent| {
            let _current = other.enter()?;
            Ok(other.lane.stream.wait_for(&sent)?)
        });
        arrival.inspect_err(|_| _ = stream.synchronize())
    }

    /// An event that follows all that is queued.
    fn mark(&self) -> Result<Event> {
        let (_current, event) = (self.enter()?, Event::new()?);
        event.record(&self.lane.stream)?;
        Ok(event)
    }

    /// Frees the pinned memory. Work is finished first, so that no copy still reads it.
    pub fn release_staging(&self) -> Result<()> {
        let _current = self.enter()?;
        let mut uploads = self.staging.uploads.lock().unwrap_or_else(PoisonError::into_inner);
        self.synchronize()?;
        *uploads = None;
        self.staging.downloads.lock().unwrap_or_else(PoisonError::into_inner).clear();
        Ok(())
    }
}
