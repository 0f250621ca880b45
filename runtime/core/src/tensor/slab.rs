//! Puts many tensors into a few large blocks.
#![expect(unsafe_code)]

use crate::cpu::Cpu;
use crate::view::AnyOutput;
use crate::{DType, Device, Result, Tensor};

const BLOCK_BYTES: usize = 16 << 20;

/// The first bytes are left apart, since a small model would pay for a huge page and gain nothing.
const LEAST_TOTAL: usize = 1 << 20;

const CACHE_LINE: usize = 64;

/// Keeps tensors that live equally long, such as a model's weights, side by side on huge pages. Streaming them
/// then misses the TLB less.
///
/// A block of 16 MiB is freed with the last of its tensors.
#[derive(Debug, Default)]
pub struct Slab {
    block: Option<Tensor>,
    /// The bytes of the block that have been given out.
    used: usize,
    total: usize,
}

impl Slab {
    /// `tensor` with contiguous elements, which are in the slab if they are numbers on the host, of 4 KiB to 4 MiB.
    pub fn keep(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let (dtype, bytes) = (tensor.dtype(), tensor.byte_len());
        let fits = (dtype.is_float() || dtype.is_integer()) && (4 << 10..=BLOCK_BYTES / 4).contains(&bytes);
        let Some(source) = tensor.view().ok().filter(|_| fits && tensor.device() == Device::HOST) else {
            return if dtype.is_element() { tensor.contiguous() } else { Ok(tensor.clone()) };
        };
        self.total = self.total.saturating_add(bytes);
        if self.total < LEAST_TOTAL {
            return tensor.contiguous();
        }
        let block = match &self.block {
            Some(block) if self.used + bytes <= BLOCK_BYTES => block,
            _ => {
                let block = Tensor::unfilled(DType::U8, &[BLOCK_BYTES])?;
                self.used = 0;
                self.block.insert(block)
            }
        };
        // SAFETY: the bytes are inside the block, start on a cache line, and are no other tensor's. Any bytes are numbers.
        let kept = unsafe { block.part_as(self.used, dtype, tensor.shape(), tensor.len()) };
        self.used += bytes.next_multiple_of(CACHE_LINE);
        // SAFETY: nothing else has `kept` yet, and nothing reads the block itself.
        unsafe { AnyOutput::from_raw(kept.data(), dtype, kept.layout()) }
            .copy_from(&Cpu::current()?, source)?;
        Ok(kept)
    }
}
