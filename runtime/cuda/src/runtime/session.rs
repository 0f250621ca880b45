//! Queues the launches of jobs, with the working memory and the fault records that they ask for.
#![expect(unsafe_code)]

use opsmith_core::accelerator::Job;
use opsmith_core::{Error, Result};
use smallvec::SmallVec;

use super::controls::allows_tf32;
use super::kernels::{kernel_in, loaded};
use crate::driver::{Block, Gpu, Lane};
use crate::launch::{self, Gemm, Launch, Queue};

/// A kernel's verdict on its data: whether it is bad, and three numbers that say how.
type Record = [i64; 4];

/// Where a kernel will leave a [`Record`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Fault {
    address: u64,
    op: &'static str,
    describe: fn([i64; 3]) -> Error,
}

/// Waits for the queued work if there is a fault to look for, and gives the first that was raised.
///
/// # Safety
/// The records are still in the GPU's memory.
pub(super) unsafe fn check_faults(gpu: &Gpu, faults: &[Fault]) -> Result<()> {
    for adjacent in
        faults.chunk_by(|a, b| a.address + size_of::<Record>() as u64 == b.address && b.address % 256 != 0)
    {
        let mut records = SmallVec::<[Record; 2]>::from_elem([0; 4], adjacent.len());
        // SAFETY: the caller's promise. A block starts at a multiple of 256, so these are in one.
        unsafe { gpu.download(adjacent[0].address, bytemuck::cast_slice_mut(&mut records)) }?;
        if let Some((fault, &[_, values @ ..])) =
            adjacent.iter().zip(&records).find(|(_, record)| record[0] != 0)
        {
            return Err((fault.describe)(values).in_op(fault.op));
        }
    }
    Ok(())
}

/// Hands out the parts of a block that was set aside, and takes from the pool what does not fit.
#[derive(Debug, Default)]
pub(super) struct Supply {
    block: Option<Block>,
    used: usize,
    /// The size of a block that would have sufficed.
    pub needed: usize,
    extra: SmallVec<[Block; 2]>,
}

impl Supply {
    pub fn new(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        Ok(Self { block: (bytes > 0).then(|| gpu.allocate(bytes)).transpose()?, ..Self::default() })
    }

    pub fn address(&self) -> u64 {
        self.block.as_ref().map_or(0, |block| block.address)
    }

    /// Whether everything so far came from the block that was set aside.
    pub fn has_sufficed(&self) -> bool {
        self.needed <= self.block.as_ref().map_or(0, |block| block.bytes)
    }

    fn take(&mut self, gpu: &'static Gpu, bytes: usize, alignment: usize) -> Result<u64> {
        let start = self.used.next_multiple_of(alignment);
        let address = match &self.block {
            Some(block) if bytes <= block.bytes.saturating_sub(start) => block.address + start as u64,
            _ => gpu.allocate(bytes).map(|block| (block.address, self.extra.push(block)).0)?,
        };
        self.used = start + bytes;
        self.needed = self.needed.max(self.used);
        Ok(address)
    }
}

/// Jobs on one lane. The GPU's context is current for as long as it lives.
#[derive(Debug)]
pub(super) struct Session<'a> {
    gpu: &'static Gpu,
    lane: &'a Lane,
    op: &'static str,
    /// It is free again after each job.
    scratch: &'a mut Supply,
    records: &'a mut Supply,
    pub faults: SmallVec<[Fault; 2]>,
    pub launches: usize,
}

impl<'a> Session<'a> {
    /// # Safety
    /// The lane is the GPU's, whose context stays current.
    #[inline]
    pub unsafe fn new(gpu: &'static Gpu, lane: &'a Lane, [scratch, records]: &'a mut [Supply; 2]) -> Self {
        records.used = 0;
        Self { gpu, lane, op: "", scratch, records, faults: SmallVec::new(), launches: 0 }
    }

    /// # Safety
    /// As for [`Accelerator::run`](opsmith_core::accelerator::Accelerator::run).
    pub unsafe fn run(&mut self, op: &'static str, job: &Job<'_>) -> Result<()> {
        (self.op, self.scratch.used) = (op, 0);
        self.scratch.extra.clear();
        match *job {
            Job::Copy { from, to } => launch::copy(self, from, to),
            Job::Elementwise { kernel, operands, attributes } => {
                kernel_in(kernel).elementwise(self, operands, attributes)
            }
            Job::Rowwise { kernel, operands, attributes } => {
                kernel_in(kernel).rowwise(self, operands, attributes)
            }
            Job::Reduce { kernel, input, axes, output, attributes } => {
                kernel_in(kernel).reduce(self, input, axes, output, attributes)
            }
            Job::General { kernel, call, starts_from_zeros } => {
                for output in call.outputs.iter().filter(|output| starts_from_zeros && !output.is_empty()) {
                    // SAFETY: the caller's promise; an output is contiguous.
                    unsafe { self.lane.zero(output.address(), output.len() * output.dtype().size()) }?;
                }
                kernel_in(kernel).general(self, call)
            }
        }
    }
}

// Only `run` lets a kernel at the session, so what is queued here keeps to the operands of a job.
impl Queue for Session<'_> {
    fn multiprocessors(&self) -> usize {
        self.gpu.info.multiprocessors as usize
    }

    fn launch(&mut self, launch: &Launch<'_>) -> Result<()> {
        self.launches += 1;
        // SAFETY: the promises of `new` and `run`, and the kernel has packed its own arguments.
        Ok(unsafe { loaded(launch.module, self.gpu)?.launch(self.lane, launch) }?)
    }

    fn scratch(&mut self, bytes: usize) -> Result<u64> {
        self.scratch.take(self.gpu, bytes, 256)
    }

    fn gemm(&mut self, gemm: &Gemm) -> Result<()> {
        self.launches += 1;
        // SAFETY: the promises of `new` and `run`.
        unsafe { self.lane.gemm(self.gpu, gemm, allows_tf32()) }
    }

    fn fault(&mut self, describe: fn([i64; 3]) -> Error) -> Result<u64> {
        let address = self.records.take(self.gpu, size_of::<Record>(), size_of::<Record>())?;
        self.faults.push(Fault { address, op: self.op, describe });
        // SAFETY: the record has just been set aside.
        unsafe { self.lane.zero(address, size_of::<Record>()) }.map(|()| address)
    }
}
