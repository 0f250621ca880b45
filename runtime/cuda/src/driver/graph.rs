//! CUDA graphs: many launches, recorded once and queued as one.
#![expect(unsafe_code)]

use std::ptr;
use std::sync::PoisonError;

use cust::sys::{CUgraph, CUgraphExec, CUstreamCaptureMode};
use opsmith_core::Result;

use super::{Gpu, Lane, api};

#[derive(Debug)]
pub(crate) struct Graph {
    gpu: &'static Gpu,
    executable: CUgraphExec,
}

// SAFETY: a graph may pass between threads. Only one may use it at a time, so it is not `Sync`.
unsafe impl Send for Graph {}

/// Leaves the lane usable, however the recording ends.
struct Recording<'a> {
    lane: Option<&'a Lane>,
    graph: CUgraph,
}

impl Recording<'_> {
    fn end(&mut self) -> Result<()> {
        let Some(lane) = self.lane.take() else { return Ok(()) };
        // SAFETY: the stream is capturing, and the call only writes the handle.
        Ok(unsafe { api::cuStreamEndCapture(lane.stream.0, &mut self.graph) }?)
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        _ = self.end();
        if !self.graph.is_null() {
            // SAFETY: the graph is not used again, and an executable does not need it.
            _ = unsafe { api::cuGraphDestroy(self.graph) };
        }
    }
}

impl Graph {
    /// The graph of what `work` queues on the lane that it is given. None of that runs now.
    pub fn record(gpu: &'static Gpu, work: impl FnOnce(&Lane) -> Result<()>) -> Result<Self> {
        let (_current, lane) = (gpu.enter()?, gpu.recorder.lock().unwrap_or_else(PoisonError::into_inner));
        // Making a handle may wait for the whole GPU, which no capture survives.
        lane.blas.open_like(&gpu.lane.blas, gpu, &lane.stream)?;
        // The other modes forbid allocating and waiting meanwhile: one in this thread, and one in all.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the lock keeps other threads off the stream.
        unsafe { api::cuStreamBeginCapture_v2(lane.stream.0, mode) }?;
        let mut recording = Recording { lane: Some(&lane), graph: ptr::null_mut() };
        work(&lane)?;
        recording.end()?;
        let mut executable = ptr::null_mut();
        // SAFETY: the graph is alive, and the call only writes the handle.
        unsafe { api::cuGraphInstantiateWithFlags(&mut executable, recording.graph, 0) }?;
        Ok(Self { gpu, executable })
    }

    /// # Safety
    /// The GPU's context is current, and every address and module that was recorded is as valid as it was then.
    pub unsafe fn launch(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { api::cuGraphLaunch(self.executable, self.gpu.lane.stream.0) }?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(_current) = self.gpu.enter() {
            // SAFETY: it is not used again, and the driver lets a launch that is under way finish.
            _ = unsafe { api::cuGraphExecDestroy(self.executable) };
        }
    }
}
