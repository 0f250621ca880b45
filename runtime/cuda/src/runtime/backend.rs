//! The runtime's [`Accelerator`], which linking this crate registers.
#![expect(unsafe_code)]

use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use opsmith_core::__private::linkme;
use opsmith_core::accelerator::{Accelerator, Allocation, Job, Kept, Link, OPSMITH_0_1_ACCELERATORS, Sink};
use opsmith_core::op::OpDef;
use opsmith_core::{DType, Device, Result};

use super::controls::gpu_of;
use super::kernels;
use super::replay::Replay;
use super::session::{Session, check_faults};
use crate::driver::{Block, Driver};

struct Cuda;

#[linkme::distributed_slice(OPSMITH_0_1_ACCELERATORS)]
#[linkme(crate = linkme)]
static CUDA: &dyn Accelerator = &Cuda;

impl Accelerator for Cuda {
    fn count(&self) -> Result<usize> {
        Ok(Driver::get()?.infos.len())
    }

    fn allocate(&self, device: Device, bytes: usize) -> Result<Allocation> {
        let block = ManuallyDrop::new(gpu_of(device)?.allocate(bytes)?);
        Ok(Allocation { address: block.address, bytes: block.bytes })
    }

    unsafe fn release(&self, device: Device, Allocation { address, bytes }: Allocation) {
        // SAFETY: `allocate` forgot this block.
        drop(gpu_of(device).map(|gpu| unsafe { Block::from_parts(gpu, address, bytes) }));
    }

    fn trim(&self) {
        // A GPU that fails here has been lost, which its next call reports.
        Driver::opened().for_each(|gpu| _ = gpu.trim().and_then(|()| gpu.release_staging()));
    }

    unsafe fn upload(&self, bytes: &[u8], (device, address): (Device, u64)) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { gpu_of(device)?.upload(bytes, address) }
    }

    unsafe fn download(&self, (device, address): (Device, u64), bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { gpu_of(device)?.download(address, bytes) }
    }

    unsafe fn copy(&self, from: (Device, u64), to: (Device, u64), bytes: usize) -> Result<()> {
        let gpu = gpu_of(from.0)?;
        // SAFETY: the caller's promise.
        unsafe {
            match bytes {
                0 => Ok(()),
                _ if from.0 == to.0 => gpu.enter().and_then(|_current| gpu.lane.copy(from.1, to.1, bytes)),
                _ => gpu.send(from.1, gpu_of(to.0)?, to.1, bytes),
            }
        }
    }

    fn synchronize(&self, device: Device) -> Result<()> {
        gpu_of(device)?.synchronize()
    }

    fn kernel(&self, op: &'static OpDef, key: DType) -> Result<Option<Kept>> {
        kernels::of_op(op, key)
    }

    fn chain(&self, links: &[Link], inputs: &[DType], outputs: &[usize]) -> Option<Kept> {
        kernels::of_chain(links, inputs, outputs)
    }

    unsafe fn run(&self, device: Device, name: &'static str, job: &Job<'_>) -> Result<()> {
        let (gpu, mut supplies) = (gpu_of(device)?, Default::default());
        let _current = gpu.enter()?;
        // SAFETY: the context is current, the supplies outlive the check, and the caller's promise.
        unsafe {
            let mut session = Session::new(gpu, &gpu.lane, &mut supplies);
            session.run(name, job)?;
            check_faults(gpu, &session.faults)
        }
    }

    unsafe fn replay(
        &self,
        device: Device,
        memo: &OnceLock<Kept>,
        addresses: &[u64],
        jobs: &dyn Fn(&mut Sink<'_>) -> Result<()>,
    ) -> Result<()> {
        let replay: &Replay =
            memo.get_or_init(|| Box::new(Replay::default())).downcast_ref().expect("this backend made it");
        // SAFETY: the caller's promise.
        unsafe { replay.run(gpu_of(device)?, addresses, jobs) }
    }
}
