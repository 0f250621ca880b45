//! What a program can ask of the backend, and tell it.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use opsmith_core::placement::NotAFuture;
use opsmith_core::{Device, Result};

use crate::driver::{Driver, Gpu, GpuInfo, MemoryUse};
use crate::error;

/// The GPUs, by id. This starts the driver, but takes no memory on any.
///
/// # Errors
/// With the reason why there is none.
pub fn gpus() -> Result<&'static [GpuInfo]> {
    Ok(&Driver::get()?.infos)
}

#[inline]
pub(super) fn gpu_of(device: Device) -> Result<&'static Gpu> {
    if !device.is_real_gpu() {
        return Err(error!(Device, "{device:#} is no CUDA device; pass that of a tensor on a real GPU"));
    }
    Gpu::get(device.id() as usize)
}

/// What opsmith holds of a GPU's memory.
///
/// # Errors
/// If the device is no real GPU.
pub fn memory_use(device: Device) -> Result<MemoryUse> {
    gpu_of(device).map(Gpu::memory_use)
}

/// Sets how many bytes of a GPU are kept for later tensors, and frees what is beyond that. The default is a
/// quarter of its memory. With 0, each tensor is an allocation of its exact size, as a sanitizer needs.
///
/// # Errors
/// If the device is no real GPU.
pub fn set_pool_limit(device: Device, bytes: usize) -> Result<()> {
    gpu_of(device).map(|gpu| gpu.set_pool_limit(bytes))
}

static USES_GRAPHS: AtomicBool = AtomicBool::new(true);

/// Whether functions replay as CUDA graphs, in the whole process. By default they do.
pub fn set_graphs(uses_graphs: bool) {
    USES_GRAPHS.store(uses_graphs, Relaxed);
}

pub(super) fn uses_graphs() -> bool {
    USES_GRAPHS.load(Relaxed)
}

thread_local! {
    static ALLOWS_TF32: Cell<bool> = const { Cell::new(false) };
}

/// Lets the `f32` matrix products that `work` calls on this thread round their inputs to TF32, which has
/// 10 bits of fraction and runs on tensor cores.
pub fn with_tf32<R: NotAFuture<M>, M>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            ALLOWS_TF32.set(self.0);
        }
    }

    let _restore = Restore(ALLOWS_TF32.replace(true));
    work()
}

pub(super) fn allows_tf32() -> bool {
    ALLOWS_TF32.get()
}

/// What the backend has done, on all threads and GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Modules that NVRTC has compiled.
    pub compiled: u64,
    /// Modules that came from the cache on disk.
    pub cached: u64,
    /// Graphs that have been recorded.
    pub recorded: u64,
    /// Launches of graphs.
    pub replayed: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Event {
    Compiled,
    Cached,
    Recorded,
    Replayed,
}

static COUNTS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

pub(super) fn count(event: Event) {
    COUNTS[event as usize].fetch_add(1, Relaxed);
}

/// What the backend has done so far.
pub fn counters() -> Counters {
    let [compiled, cached, recorded, replayed] = COUNTS.each_ref().map(|count| count.load(Relaxed));
    Counters { compiled, cached, recorded, replayed }
}
