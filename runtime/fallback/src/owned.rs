//! An object of a C library.
#![expect(unsafe_code)]

use std::ffi::c_void;

/// A C function that releases an object. The two libraries have different calling conventions.
pub(crate) trait Release: Copy {
    /// # Safety
    /// As for the function.
    unsafe fn call(self, raw: *mut c_void);
}

macro_rules! conventions {
    ($($convention:literal)*) => {$(
        impl Release for unsafe extern $convention fn(*mut c_void) {
            unsafe fn call(self, raw: *mut c_void) {
                // SAFETY: the caller's promise.
                unsafe { self(raw) }
            }
        }
    )*};
}

conventions!("C" "system");

/// It is released when this is dropped.
pub(crate) struct Owned<R: Release> {
    pub raw: *mut c_void,
    release: R,
}

impl<R: Release> Owned<R> {
    /// # Safety
    /// `raw` is null, or an object that nothing else owns and that `release` is for. It belongs to no thread, and
    /// while it is shared only thread-safe functions are called on it.
    pub unsafe fn new(raw: *mut c_void, release: R) -> Self {
        Self { raw, release }
    }
}

// SAFETY: see `new`.
unsafe impl<R: Release> Send for Owned<R> {}
// SAFETY: see `new`.
unsafe impl<R: Release> Sync for Owned<R> {}

impl<R: Release> Drop for Owned<R> {
    fn drop(&mut self) {
        if !self.raw.is_null() {
            // SAFETY: see `new`.
            unsafe { self.release.call(self.raw) }
        }
    }
}
