//! Stands in for an operand that a kernel cannot use where it is: one that is strided, or of a half type.
#![expect(unsafe_code)]

use super::Cpu;
use super::copy::{self, Block};
use crate::Result;
use crate::memory::Scratch;

/// A dense tile in the operand's compute dtype.
pub(super) struct Stage {
    buffer: Scratch<u8>,
    /// The tile that was last read, which a broadcast operand asks for again and again.
    holds: (*mut u8, usize, usize),
}

impl Stage {
    /// Room for `len` elements of `operand`.
    pub fn new(operand: Block, len: usize) -> Result<Self> {
        let buffer = Scratch::new(len.saturating_mul(operand.dtype.compute().size()))?;
        Ok(Self { buffer, holds: (std::ptr::null_mut(), 0, 0) })
    }

    /// Where the kernel finds or puts a tile of `operand`.
    #[inline]
    pub fn block(&self, operand: Block, columns: usize) -> Block {
        Block::dense(self.buffer.data(), operand.dtype.compute(), columns)
    }

    /// # Safety
    /// The tile of `operand` is readable, and fits the stage. Its strides are those of the last call.
    #[inline]
    pub unsafe fn read(&mut self, cpu: &Cpu, operand: Block, rows: usize, columns: usize) -> Result<Block> {
        let staged = self.block(operand, columns);
        if self.holds != (operand.data, rows, columns) {
            // SAFETY: the caller's promise.
            unsafe { copy::block(cpu, operand, staged, rows, columns) }?;
            self.holds = (operand.data, rows, columns);
        }
        Ok(staged)
    }

    /// # Safety
    /// The tile of `operand` is writable, and a kernel has filled that much of the stage.
    #[inline]
    pub unsafe fn write(&self, cpu: &Cpu, operand: Block, rows: usize, columns: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { copy::block(cpu, self.block(operand, columns), operand, rows, columns) }
    }
}
