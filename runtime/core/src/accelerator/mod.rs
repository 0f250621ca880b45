//! What a backend for real GPUs implements. `opsmith-cuda` is one.
//!
//! The runtime makes every check, owns every tensor and lays out every plan. A backend moves bytes,
//! and queues [`Job`]s. Each GPU does what is queued for it in order, whichever thread queued it.
#![expect(unsafe_code)]

mod job;
mod memory;

use std::any::Any;
use std::sync::OnceLock;

pub use job::{Job, Link};
pub(crate) use job::{Operands, Recipe};
pub(crate) use memory::Accelerated;

use crate::op::OpDef;
use crate::{DType, Device, Result};

/// Something of the backend's that the runtime keeps for it.
pub type Kept = Box<dyn Any + Send + Sync>;

/// Takes a job, and the name of its op.
pub type Sink<'s> = dyn FnMut(&'static str, &Job<'_>) -> Result<()> + 's;

/// A block of one GPU's memory.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    /// Its start, which is aligned for any access.
    pub address: u64,
    /// Its size.
    pub bytes: usize,
}

/// The memory and the kernels of real GPUs.
///
/// The caller of an `unsafe` method promises that each range of memory is inside a live allocation
/// of the device that is named, and that nothing else can see what is written.
pub trait Accelerator: Sync {
    /// How many GPUs there are, or why there is none. Nothing asks until a GPU is wanted.
    fn count(&self) -> Result<usize>;

    /// At least `bytes` bytes, with any contents.
    fn allocate(&self, device: Device, bytes: usize) -> Result<Allocation>;

    /// Takes back a block, which queued work may still use.
    ///
    /// # Safety
    /// [`allocate`](Self::allocate) gave it, and nothing more is queued for it.
    unsafe fn release(&self, device: Device, allocation: Allocation);

    /// Frees the memory that it keeps for later. This must start no driver.
    fn trim(&self);

    /// Queues a copy of `bytes`, and is done with them when it returns.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn upload(&self, bytes: &[u8], to: (Device, u64)) -> Result<()>;

    /// Waits for what is queued, and fills `bytes`.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn download(&self, from: (Device, u64), bytes: &mut [u8]) -> Result<()>;

    /// Queues a copy within one GPU or between two.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn copy(&self, from: (Device, u64), to: (Device, u64), bytes: usize) -> Result<()>;

    /// Waits for what is queued.
    fn synchronize(&self, device: Device) -> Result<()>;

    /// The op's kernel for `key`, which goes into its table. `None` if it has only a Rust kernel.
    fn kernel(&self, op: &'static OpDef, key: DType) -> Result<Option<Kept>>;

    /// One kernel for several ops, if the backend can make it. Values are numbered: the inputs, and
    /// then the outputs of each link. The kernel takes the attributes of all links, in order.
    fn chain(&self, links: &[Link], inputs: &[DType], outputs: &[usize]) -> Option<Kept>;

    /// Queues a job. If its kernel can refuse its data, this waits for the verdict.
    ///
    /// # Safety
    /// See the trait. The operands have the dtypes and shapes that the kernel was chosen for.
    unsafe fn run(&self, device: Device, name: &'static str, job: &Job<'_>) -> Result<()>;

    /// Queues the jobs that `jobs` gives, or repeats a recording of them that it keeps in `memo`.
    ///
    /// # Safety
    /// As for [`run`](Self::run). With one `memo`, the same `addresses` always mean the same jobs, and
    /// `memo` is dropped before their kernels are.
    unsafe fn replay(
        &self,
        device: Device,
        memo: &OnceLock<Kept>,
        addresses: &[u64],
        jobs: &dyn Fn(&mut Sink<'_>) -> Result<()>,
    ) -> Result<()>;
}

/// The backend that is linked into the program, if one is.
#[doc(hidden)]
#[linkme::distributed_slice]
pub static OPSMITH_0_1_ACCELERATORS: [&'static dyn Accelerator];

/// How many real GPUs there are, or why there is none.
pub(crate) fn count() -> Result<usize, String> {
    let fix =
        "build it with the feature `cuda`, ask for \"cpu\", or enter `Context::builder().simulated_gpus(1)`";
    let backend =
        OPSMITH_0_1_ACCELERATORS.first().ok_or_else(|| format!("this build drives no real GPU, so {fix}"))?;
    backend.count().map_err(|error| error.to_string())
}

/// Only a real GPU leads here, and there is none without a backend.
#[inline]
pub(crate) fn get() -> &'static dyn Accelerator {
    static LINKED: OnceLock<&'static dyn Accelerator> = OnceLock::new();
    *LINKED.get_or_init(|| OPSMITH_0_1_ACCELERATORS[0])
}

/// An op's kernels on real GPUs, by dtype. Until one is needed, it holds no more than a pointer.
#[derive(Debug)]
pub(crate) struct Slots(OnceLock<Box<[OnceLock<Option<Kept>>; DType::COUNT]>>);

impl Slots {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }
}

impl OpDef {
    /// The kernel for `key` on real GPUs. `None` if the op has only a Rust kernel.
    #[inline]
    pub(crate) fn accelerated(&'static self, key: DType) -> Result<Option<&'static Kept>> {
        let slot =
            &self.accelerator_slots.0.get_or_init(|| Box::new([const { OnceLock::new() }; _]))[key as usize];
        match slot.get() {
            Some(known) => Ok(known.as_ref()),
            None => get().kernel(self, key).map(|made| slot.get_or_init(|| made).as_ref()),
        }
    }
}
