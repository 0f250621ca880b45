use std::fmt;
use std::num::NonZeroU16;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use super::{CopyPolicy, NotAFuture, Scope};
use crate::Result;
use crate::cpu::settings::checked_threads;
use crate::device::{Device, DeviceSet, IntoDeviceSpec};
use crate::error::error;
use crate::fallback::{Fallbacks, Runtime};
use crate::limits::MAX_DEVICES;

/// What happens when a request cannot be met.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strictness {
    /// It is an error.
    Strict,
    /// An op with no kernel for the device runs elsewhere, and is counted. A missing device is an error.
    #[default]
    Default,
    /// A missing device is also replaced, and counted.
    Soft,
}

/// What placement has cost in a context, on all threads, since it was built.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Tensors that were copied from one device to another.
    pub copies: u64,
    /// The bytes in them.
    pub bytes: u64,
    /// Ops that ran somewhere other than where they were asked to.
    pub relaxed: u64,
    /// Calls of a fallback runtime. [`Context::fallbacks`] has them by op.
    pub fallbacks: u64,
}

/// Devices, and the options by which ops are placed on them. A clone is the same context.
///
/// A thread that has entered none is in a default one, which has the host and any real GPUs.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    options: ContextBuilder,
    devices: DeviceSet,
    threads: Option<NonZeroU16>,
    copies: AtomicU64,
    bytes: AtomicU64,
    relaxed: AtomicU64,
    fallbacks: Fallbacks,
}

/// The options of a [`Context`].
#[derive(Clone)]
#[must_use]
pub struct ContextBuilder {
    cpus: usize,
    gpus: usize,
    simulated_gpus: usize,
    threads: Option<usize>,
    memory_limit: Option<usize>,
    prefers_gpu: bool,
    pins_small_ops: bool,
    strictness: Strictness,
    copy_policy: CopyPolicy,
    runtimes: Vec<Arc<dyn Runtime>>,
    allows_fallback: bool,
}

impl ContextBuilder {
    /// How many CPU devices there are. They share the processor, but a tensor is copied from one to
    /// another. The default is 1.
    pub fn cpus(self, cpus: usize) -> Self {
        Self { cpus, ..self }
    }

    /// The most real GPUs that there are. By default there are all that the feature `cuda` finds.
    pub fn gpus(self, gpus: usize) -> Self {
        Self { gpus, ..self }
    }

    /// How many simulated GPUs there are, in place of any real ones. The default is 0.
    pub fn simulated_gpus(self, simulated_gpus: usize) -> Self {
        Self { simulated_gpus, ..self }
    }

    /// The most threads that one op may use, as [`with_threads`](crate::cpu::with_threads) sets them.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The most bytes of values that one run of a function may hold at once. Its arguments, its
    /// constants and the scratch of its kernels do not count. By default there is no limit.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Whether an op with no request goes to the best device, as in TensorFlow. By default it
    /// follows its inputs.
    pub fn prefer_gpu(self, prefers_gpu: bool) -> Self {
        Self { prefers_gpu, ..self }
    }

    /// Whether an op on small integer host tensors stays on the host. By default it does.
    pub fn pin_small_ops(self, pins_small_ops: bool) -> Self {
        Self { pins_small_ops, ..self }
    }

    /// What happens when a request cannot be met.
    pub fn strictness(self, strictness: Strictness) -> Self {
        Self { strictness, ..self }
    }

    /// What happens when an input is not on its op's device.
    pub fn copy_policy(self, copy_policy: CopyPolicy) -> Self {
        Self { copy_policy, ..self }
    }

    /// Adds a fallback runtime. It comes before those that cargo features add, and replaces one of its prefix.
    pub fn fallback(mut self, runtime: impl Runtime) -> Self {
        self.runtimes.push(Arc::new(runtime));
        self
    }

    /// Whether what has no native kernel may run on a fallback runtime. By default it may. If not, a model or a
    /// function that needs one fails with a list of all such ops.
    pub fn allow_fallback(self, allows_fallback: bool) -> Self {
        Self { allows_fallback, ..self }
    }

    /// Makes the context.
    ///
    /// # Errors
    /// If a count of devices or threads is out of range.
    pub fn build(self) -> Result<Context> {
        for (name, count, least) in [("cpus", self.cpus, 1), ("simulated_gpus", self.simulated_gpus, 0)] {
            if !(least..=MAX_DEVICES).contains(&count) {
                return Err(error!(Argument, "`{name}` is {count}; use {least} to {MAX_DEVICES}"));
            }
        }
        let [copies, bytes, relaxed] = [0; 3].map(AtomicU64::new);
        let (devices, threads) = (
            DeviceSet::new(self.cpus, self.simulated_gpus, self.gpus.min(MAX_DEVICES)),
            self.threads.map(checked_threads).transpose()?,
        );
        let fallbacks = Fallbacks::new(&self.runtimes);
        Ok(Context(Arc::new(Shared { options: self, devices, threads, copies, bytes, relaxed, fallbacks })))
    }
}

impl Context {
    /// The default options, to change.
    pub fn builder() -> ContextBuilder {
        ContextBuilder {
            cpus: 1,
            gpus: MAX_DEVICES,
            simulated_gpus: 0,
            threads: None,
            memory_limit: None,
            prefers_gpu: false,
            pins_small_ops: true,
            strictness: Strictness::Default,
            copy_policy: CopyPolicy::Silent,
            runtimes: Vec::new(),
            allows_fallback: true,
        }
    }

    /// The context that this thread is in.
    pub fn current() -> Self {
        Scope::with_current(|scope| scope.context().clone())
    }

    /// Runs `work` with this thread in the context. Other threads enter it themselves.
    pub fn enter<R: NotAFuture<M>, M>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        Scope::current().in_context(self).enter(work)
    }

    /// Its devices.
    pub fn devices(&self) -> &DeviceSet {
        &self.0.devices
    }

    /// The best of its devices that `wanted` matches.
    ///
    /// # Errors
    /// With the reason, if there is none.
    pub fn device(&self, wanted: impl IntoDeviceSpec) -> Result<Device> {
        let (spec, devices) = (wanted.into_device_spec()?, self.devices());
        let best = devices.matching(&spec).next();
        best.ok_or_else(|| {
            error!(Device, "no device matches {spec}; {}\n  devices: {devices}", devices.advice(&spec))
        })
    }

    /// See [`ContextBuilder::memory_limit`].
    pub fn memory_limit(&self) -> Option<usize> {
        self.0.options.memory_limit
    }

    /// See [`ContextBuilder::prefer_gpu`].
    pub fn prefers_gpu(&self) -> bool {
        self.0.options.prefers_gpu
    }

    /// See [`ContextBuilder::pin_small_ops`].
    pub fn pins_small_ops(&self) -> bool {
        self.0.options.pins_small_ops
    }

    /// See [`ContextBuilder::strictness`].
    pub fn strictness(&self) -> Strictness {
        self.0.options.strictness
    }

    /// See [`ContextBuilder::copy_policy`].
    pub fn copy_policy(&self) -> CopyPolicy {
        self.0.options.copy_policy
    }

    /// See [`ContextBuilder::allow_fallback`].
    pub fn allows_fallback(&self) -> bool {
        self.0.options.allows_fallback
    }

    pub(crate) fn fallback_state(&self) -> &Fallbacks {
        &self.0.fallbacks
    }

    /// What placement has cost so far.
    pub fn counters(&self) -> Counters {
        let Shared { copies, bytes, relaxed, .. } = &*self.0;
        let [copies, bytes, relaxed] = [copies, bytes, relaxed].map(|counter| counter.load(Relaxed));
        Counters { copies, bytes, relaxed, fallbacks: self.fallbacks().iter().map(|usage| usage.calls).sum() }
    }

    pub(super) fn threads(&self) -> Option<NonZeroU16> {
        self.0.threads
    }

    pub(super) fn count_copy(&self, bytes: usize) {
        self.0.copies.fetch_add(1, Relaxed);
        self.0.bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn count_relaxed(&self) {
        self.0.relaxed.fetch_add(1, Relaxed);
    }
}

/// The context of a thread that has entered none.
impl Default for Context {
    fn default() -> Self {
        static DEFAULT: LazyLock<Context> =
            LazyLock::new(|| Context::builder().build().expect("the default options are in range"));
        DEFAULT.clone()
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("options", &self.0.options)
            .field("counters", &self.counters())
            .finish()
    }
}

impl fmt::Debug for ContextBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContextBuilder")
            .field("cpus", &self.cpus)
            .field("gpus", &self.gpus)
            .field("simulated_gpus", &self.simulated_gpus)
            .field("prefer_gpu", &self.prefers_gpu)
            .field("strictness", &self.strictness)
            .field("copy_policy", &self.copy_policy)
            .finish_non_exhaustive()
    }
}
