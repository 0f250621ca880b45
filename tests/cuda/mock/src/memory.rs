//! Device memory and pinned memory, both on the heap between guard bytes.

use std::alloc::{self, Layout};
use std::ptr::with_exposed_provenance_mut as at;

use crate::machine::{INVALID_VALUE, Machine, Status};
use crate::streams::Work;

/// The driver's alignment, and the length of a guard.
const GUARD: usize = 256;

/// Fills guards, and new and freed memory. As a float of any width it is a NaN.
const POISON: u8 = 0xff;

pub struct Allocation {
    bytes: usize,
    /// `None` for pinned memory.
    device: Option<usize>,
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes + 2 * GUARD, GUARD).unwrap()
}

impl Machine {
    pub fn allocated(&self, counts: impl Fn(Option<usize>) -> bool) -> usize {
        self.allocations.values().filter(|block| counts(block.device)).map(|block| block.bytes).sum()
    }

    fn free_bytes(&self, device: usize) -> usize {
        self.setting("memory").saturating_sub(self.allocated(|owner| owner == Some(device)))
    }

    fn allocate(&mut self, bytes: usize, device: Option<usize>) -> Status<usize> {
        if bytes == 0 {
            return Err(INVALID_VALUE);
        } else if device.is_some_and(|device| bytes > self.free_bytes(device)) {
            return Err(2);
        }
        let start = unsafe { alloc::alloc(layout(bytes)) };
        assert!(!start.is_null());
        unsafe { start.write_bytes(POISON, layout(bytes).size()) };
        let address = start.expose_provenance() + GUARD;
        self.allocations.insert(address, Allocation { bytes, device });
        Ok(address)
    }

    pub fn free(&mut self, address: usize, device: Option<usize>) {
        let Allocation { bytes, device: owner } =
            self.allocations.remove(&address).expect("a block is freed once");
        assert_eq!(owner, device, "a block is freed by its owner");
        let whole = unsafe { std::slice::from_raw_parts_mut(at::<u8>(address - GUARD), bytes + 2 * GUARD) };
        let mut guards = whole[..GUARD].iter().chain(&whole[GUARD + bytes..]);
        assert!(guards.all(|&byte| byte == POISON), "something wrote outside a block of {bytes} bytes");
        whole.fill(POISON);
        unsafe { alloc::dealloc(whole.as_mut_ptr(), layout(bytes)) };
    }

    /// The pointer to bytes that must lie in one live block of `device`.
    pub fn span(&self, address: usize, bytes: usize, device: Option<usize>) -> *mut u8 {
        let block = self.allocations.range(..=address).next_back();
        let holds = block
            .is_some_and(|(start, block)| block.device == device && address + bytes <= start + block.bytes);
        assert!(holds, "{bytes} bytes at {address:#x} are in no live block of the device {device:?}");
        at(address)
    }

    /// Each end has its device. Pageable host memory is refused, since such a copy would not overlap with work.
    fn queue_copy(&mut self, [to, from]: [(usize, Option<usize>); 2], bytes: usize, stream: usize) -> Status {
        assert!(to.0.abs_diff(from.0) >= bytes, "the ends of a copy overlap");
        self.queue(
            stream,
            Work::new(move |machine| unsafe {
                machine.span(to.0, bytes, to.1).copy_from(machine.span(from.0, bytes, from.1), bytes)
            }),
        )
    }
}

exports! {
    fn cuMemAlloc_v2(machine, address: *mut usize, bytes: usize) {
        machine.allocate(bytes, Some(machine.device()?)).map(|block| *address = block)
    }

    fn cuMemFree_v2(machine, address: usize) {
        machine.device().map(|device| machine.free(address, Some(device)))
    }

    fn cuMemAllocAsync(machine, address: *mut usize, bytes: usize, stream: usize) {
        let device = machine.pool_of(stream)?;
        machine.allocate(bytes, Some(device)).map(|block| *address = block)
    }

    fn cuMemFreeAsync(machine, address: usize, stream: usize) {
        let device = machine.pool_of(stream)?;
        machine.queue(stream, Work::new(move |machine| machine.free(address, Some(device))))
    }

    fn cuMemGetInfo_v2(machine, free: *mut usize, total: *mut usize) {
        (*free, *total) = (machine.free_bytes(machine.device()?), machine.setting("memory"));
        Ok(())
    }

    fn cuMemAllocHost_v2(machine, address: *mut usize, bytes: usize) {
        machine.device().and_then(|_| machine.allocate(bytes, None)).map(|block| *address = block)
    }

    fn cuMemFreeHost(machine, address: usize) {
        machine.device().map(|_| machine.free(address, None))
    }

    fn cuMemsetD8Async(machine, address: usize, value: u8, bytes: usize, stream: usize) {
        let device = Some(machine.device()?);
        machine.queue(stream, Work::new(move |machine| machine.span(address, bytes, device).write_bytes(value, bytes)))
    }

    fn cuMemcpyHtoDAsync_v2(machine, to: usize, from: usize, bytes: usize, stream: usize) {
        machine.queue_copy([(to, Some(machine.device()?)), (from, None)], bytes, stream)
    }

    fn cuMemcpyDtoHAsync_v2(machine, to: usize, from: usize, bytes: usize, stream: usize) {
        machine.queue_copy([(to, None), (from, Some(machine.device()?))], bytes, stream)
    }

    fn cuMemcpyDtoDAsync_v2(machine, to: usize, from: usize, bytes: usize, stream: usize) {
        let device = Some(machine.device()?);
        machine.queue_copy([(to, device), (from, device)], bytes, stream)
    }

    fn cuMemcpyPeerAsync(machine, to: usize, to_context: usize, from: usize, from_context: usize, bytes: usize, stream: usize) {
        machine.queue_copy([(to, Some(to_context - 1)), (from, Some(from_context - 1))], bytes, stream)
    }
}
