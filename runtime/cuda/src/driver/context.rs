//! A GPU's primary context, which cuBLAS and other libraries in the process share.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;

use cust::sys::{CUcontext, CUdevice};

use super::api;
use super::status::Failure;

#[derive(Debug)]
pub(super) struct Context {
    pub raw: CUcontext,
    device: CUdevice,
}

// SAFETY: any number of threads may use a context at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn retain(device: CUdevice) -> Result<Self, Failure> {
        let mut raw = ptr::null_mut();
        // SAFETY: the call only writes the handle.
        unsafe { api::cuDevicePrimaryCtxRetain(&mut raw, device) }.map(|()| Self { raw, device })
    }

    /// Makes it the thread's context. Another library's comes back when the guard is dropped.
    #[inline]
    pub fn enter(&self) -> Result<Current, Failure> {
        let mut before = ptr::null_mut();
        // SAFETY: the first call only writes the handle, and this context is alive.
        unsafe {
            api::cuCtxGetCurrent(&mut before)?;
            if before == self.raw {
                return Ok(Current { before: ptr::null_mut(), on_this_thread: PhantomData });
            }
            api::cuCtxSetCurrent(self.raw)?;
        }
        Ok(Current { before, on_this_thread: PhantomData })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this holds one of the context's references.
        _ = unsafe { api::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

/// Keeps a context current.
#[derive(Debug)]
pub(crate) struct Current {
    /// Null if there is nothing to put back.
    before: CUcontext,
    on_this_thread: PhantomData<*mut ()>,
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if !self.before.is_null() {
            // SAFETY: it was this thread's context a moment ago.
            _ = unsafe { api::cuCtxSetCurrent(self.before) };
        }
    }
}
