//! Runs code that only moves elements, compiled once for each size and not for each dtype.
#![expect(unsafe_code)]

use std::slice;

use crate::{Element, Result};

/// A way to copy elements of `N` sources into a target.
pub(super) trait Movement<const N: usize> {
    /// Copies them. These bounds give it no way to make up a value of its own.
    fn run<B: Copy + Send + Sync>(&self, sources: [&[B]; N], target: &mut [B]) -> Result<()>;

    /// Copies elements of any dtype, as the unsigned integers of their size.
    #[inline]
    fn apply<T: Element>(&self, sources: [&[T]; N], target: &mut [T]) -> Result<()> {
        match size_of::<T>() {
            1 => run_as::<u8, T, N>(self, sources, target),
            2 => run_as::<u16, T, N>(self, sources, target),
            4 => run_as::<u32, T, N>(self, sources, target),
            _ => run_as::<u64, T, N>(self, sources, target),
        }
    }
}

/// `copy_from_slice`, without a call for a short slice: that is two moves, which may overlap.
#[cfg(feature = "indexing")]
#[inline(always)]
pub(super) fn copy_run<B: Copy>(source: &[B], target: &mut [B]) {
    #[inline(always)]
    fn ends<B: Copy, const N: usize>(source: &[B], target: &mut [B]) {
        target[..N].copy_from_slice(&source[..N]);
        target[source.len() - N..].copy_from_slice(&source[source.len() - N..]);
    }
    let source = &source[..target.len()];
    match source.len() {
        0 => {}
        1 => target[0] = source[0],
        2..4 => ends::<B, 2>(source, target),
        4..=8 => ends::<B, 4>(source, target),
        _ => target.copy_from_slice(source),
    }
}

/// `B` is an unsigned integer.
#[inline(always)]
fn run_as<B: Element, T: Element, const N: usize>(
    movement: &(impl Movement<N> + ?Sized),
    sources: [&[T]; N],
    target: &mut [T],
) -> Result<()> {
    assert!(size_of::<B>() == size_of::<T>() && align_of::<B>() <= align_of::<T>());
    let mut cast = [&[][..]; N];
    for (slot, source) in cast.iter_mut().zip(sources) {
        // SAFETY: the layouts agree, an element has no padding, and any bits are an integer.
        *slot = unsafe { slice::from_raw_parts(source.as_ptr().cast::<B>(), source.len()) };
    }
    // SAFETY: as above. `run` can store only what it read from a `T`, so even a `bool` stays valid.
    movement.run(cast, unsafe { slice::from_raw_parts_mut(target.as_mut_ptr().cast::<B>(), target.len()) })
}
