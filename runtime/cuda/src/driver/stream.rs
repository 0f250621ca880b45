//! Streams and events. Each is made while its GPU's context is current.
#![expect(unsafe_code)]

use std::ptr;

use cust::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};
use opsmith_core::Result;

use super::Gpu;
use super::api;
use super::blas::Blas;
use super::status::Failure;
use crate::launch::Gemm;

#[derive(Debug)]
pub(super) struct Stream(pub CUstream);

// SAFETY: any number of threads may use a stream at once.
unsafe impl Send for Stream {}
// SAFETY: as above.
unsafe impl Sync for Stream {}

impl Stream {
    /// A stream that does not wait for the default one, which other libraries may use. cust's own always does.
    pub fn new() -> Result<Self, Failure> {
        let mut raw = ptr::null_mut();
        // SAFETY: the call only writes the handle.
        unsafe { api::cuStreamCreate(&mut raw, CUstream_flags::CU_STREAM_NON_BLOCKING as _) }
            .map(|()| Self(raw))
    }

    pub fn synchronize(&self) -> Result<(), Failure> {
        // SAFETY: the stream is alive.
        unsafe { api::cuStreamSynchronize(self.0) }
    }

    /// Holds later work back until `event`, which may be another GPU's.
    pub fn wait_for(&self, event: &Event) -> Result<(), Failure> {
        // SAFETY: both are alive.
        unsafe { api::cuStreamWaitEvent(self.0, event.0, 0) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again, and the driver lets queued work finish.
        _ = unsafe { api::cuStreamDestroy_v2(self.0) };
    }
}

/// A point in a stream. One that was never recorded has passed.
#[derive(Debug)]
pub(super) struct Event(CUevent);

// SAFETY: any number of threads may use an event at once.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    pub fn new() -> Result<Self, Failure> {
        let mut raw = ptr::null_mut();
        // SAFETY: the call only writes the handle.
        unsafe { api::cuEventCreate(&mut raw, CUevent_flags::CU_EVENT_DISABLE_TIMING as _) }
            .map(|()| Self(raw))
    }

    pub fn record(&self, stream: &Stream) -> Result<(), Failure> {
        // SAFETY: both are alive.
        unsafe { api::cuEventRecord(self.0, stream.0) }
    }

    pub fn synchronize(&self) -> Result<(), Failure> {
        // SAFETY: the event is alive.
        unsafe { api::cuEventSynchronize(self.0) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is not used again, and the driver keeps it for whatever waits on it.
        _ = unsafe { api::cuEventDestroy_v2(self.0) };
    }
}

/// A stream that takes kernels, with the cuBLAS handle that is bound to it.
///
/// Its methods need the GPU's context to be current.
#[derive(Debug)]
pub(crate) struct Lane {
    pub(super) stream: Stream,
    pub(super) blas: Blas,
}

impl Lane {
    pub(super) fn new() -> Result<Self, Failure> {
        Ok(Self { stream: Stream::new()?, blas: Blas::default() })
    }

    /// # Safety
    /// The bytes are the GPU's, and may be written.
    pub unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { api::cuMemsetD8Async(address, 0, bytes, self.stream.0) }?)
    }

    /// # Safety
    /// Both ranges are the GPU's and apart, and the second may be written.
    pub unsafe fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { api::cuMemcpyDtoDAsync_v2(to, from, bytes, self.stream.0) }?)
    }

    /// # Safety
    /// The lane is `gpu`'s, and so are the matrices, of which the product may be written.
    pub unsafe fn gemm(&self, gpu: &'static Gpu, gemm: &Gemm, allows_tf32: bool) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.blas.gemm(gpu, &self.stream, gemm, allows_tf32) }
    }
}
