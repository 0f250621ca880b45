//! Working memory for kernels.
#![expect(unsafe_code)]

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::{mem, slice};

use smallvec::SmallVec;

use super::Buffer;
use crate::error::error;
use crate::{Number, Result};

/// A thread keeps this many buffers of up to `KEPT_BYTES`, so that a warm kernel takes no lock.
const KEPT: usize = 4;
const KEPT_BYTES: usize = 512 << 10;

thread_local! {
    static IDLE: RefCell<SmallVec<[Buffer; KEPT]>> = const { RefCell::new(SmallVec::new_const()) };
}

pub(super) fn clear() {
    _ = IDLE.try_with(RefCell::take);
}

/// A slice of working memory, aligned to 64 bytes. It starts with whatever its last user left.
#[derive(Debug)]
pub struct Scratch<E> {
    buffer: Buffer,
    len: usize,
    element: PhantomData<E>,
}

impl<E: Number> Scratch<E> {
    #[inline]
    pub(crate) fn new(len: usize) -> Result<Self> {
        let buffer = match len.checked_mul(size_of::<E>()) {
            Some(0) => Buffer::NONE,
            Some(bytes) => take(bytes)?,
            None => return Err(error!(Memory, "cannot allocate scratch for {len} elements")),
        };
        Ok(Self { buffer, len, element: PhantomData })
    }

    /// The start, for drivers that keep several dtypes in one buffer.
    #[inline]
    pub(crate) fn data(&self) -> *mut u8 {
        self.buffer.data()
    }
}

fn take(bytes: usize) -> Result<Buffer> {
    let kept = IDLE.try_with(|idle| {
        let mut idle = idle.borrow_mut();
        idle.iter().rposition(|buffer| buffer.capacity() >= bytes).map(|index| idle.remove(index))
    });
    kept.ok().flatten().map_or_else(|| Buffer::pooled(bytes), Ok)
}

fn give(buffer: Buffer) {
    if buffer.capacity() <= KEPT_BYTES {
        _ = IDLE.try_with(|idle| {
            let mut idle = idle.borrow_mut();
            if idle.len() == KEPT {
                idle.remove(0);
            }
            idle.push(buffer);
        });
    }
}

impl<E> Drop for Scratch<E> {
    #[inline]
    fn drop(&mut self) {
        if self.len > 0 {
            give(mem::replace(&mut self.buffer, Buffer::NONE));
        }
    }
}

impl<E: Number> Deref for Scratch<E> {
    type Target = [E];

    #[inline]
    fn deref(&self) -> &[E] {
        // SAFETY: the buffer is aligned, initialised and long enough, and any bits are a number.
        unsafe { slice::from_raw_parts(self.buffer.data().cast(), self.len) }
    }
}

impl<E: Number> DerefMut for Scratch<E> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [E] {
        // SAFETY: as above, and the buffer has no other user.
        unsafe { slice::from_raw_parts_mut(self.buffer.data().cast(), self.len) }
    }
}
