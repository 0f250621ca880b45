//! Packs arguments as the structs in `source/include` lay them out.

use opsmith_core::gpu::{GpuView, Grid};
use opsmith_core::op::Attribute;
use opsmith_core::{DType, Error, ErrorKind, Result, Scalar};
use smallvec::SmallVec;

use super::{Launch, Queue};
use crate::source::{Body, Module};

/// The most bytes of arguments that every GPU takes.
pub(super) const MAX_BYTES: usize = 4096;

/// The axes that `Layout` and `Elements` hold.
pub(super) const MAX_RANK: usize = 8;

const MAX_THREADS: u32 = 1024;
const MAX_SHARED_BYTES: u32 = 48 << 10;

#[derive(Default)]
pub(super) struct Arguments {
    bytes: SmallVec<[u8; 1024]>,
    offsets: SmallVec<[u16; 16]>,
}

impl Arguments {
    /// Starts an argument.
    pub fn start(&mut self, alignment: usize) -> &mut Self {
        self.align(alignment);
        self.offsets.push(self.bytes.len() as u16);
        self
    }

    pub fn align(&mut self, alignment: usize) -> &mut Self {
        self.zeros(self.bytes.len().next_multiple_of(alignment) - self.bytes.len())
    }

    pub fn zeros(&mut self, len: usize) -> &mut Self {
        self.bytes.resize(self.bytes.len() + len, 0);
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    /// A field of 8 bytes.
    pub fn word(&mut self, word: u64) -> &mut Self {
        self.bytes(&word.to_ne_bytes())
    }

    /// An `Extent`: the extent, and the factor that divides by it.
    pub fn extent(&mut self, extent: usize) -> &mut Self {
        let (divisor, power) = (extent.max(1) as u128, (extent as u128).next_power_of_two());
        let excess = if power == divisor { 0 } else { ((power - divisor) << u64::BITS) / divisor };
        self.word(extent as u64).word(excess as u64 + 1)
    }

    /// An argument of 8 bytes.
    pub fn pointer(&mut self, address: u64) -> &mut Self {
        self.start(8).word(address)
    }

    /// An argument that is one number.
    pub fn number(&mut self, value: Scalar, dtype: DType) -> &mut Self {
        self.start(dtype.size()).bytes(GpuView::number(value, dtype).number_bytes().unwrap_or_default())
    }

    /// An `Operand`, whose first element is `offset` elements into `view`.
    pub fn operand(&mut self, view: &GpuView, offset: isize) -> &mut Self {
        let bytes = (offset * view.dtype().size() as isize) as i64;
        match view.number_bytes() {
            Some(number) => self.pointer(0).bytes(number).align(8),
            None => self.pointer(view.address().wrapping_add_signed(bytes)).word(0),
        }
    }

    /// The attributes that a body reads.
    pub fn uniforms(&mut self, body: &Body, attributes: &[Attribute<'_>]) -> Result<&mut Self> {
        for uniform in &body.uniforms {
            let Some(&Attribute::Scalar(value)) = attributes.get(uniform.attribute) else {
                return Err(refusal(format!("attribute {} is not a number; pass one", uniform.attribute)));
            };
            self.number(value, uniform.dtype);
        }
        Ok(self)
    }

    /// Launches an entry with these arguments, unless the grid is empty.
    pub fn launch(&self, queue: &mut dyn Queue, module: &Module, entry: usize, grid: Grid) -> Result<()> {
        if grid.blocks.contains(&0) {
            return Ok(());
        }
        let Grid { blocks, threads, shared_bytes } = grid;
        let in_block = threads.iter().fold(1u32, |product, &along| product.saturating_mul(along));
        let problem = if blocks[0] > Grid::MAX_BLOCKS || blocks[1].max(blocks[2]) > u16::MAX.into() {
            format!("has {blocks:?} blocks; use at most 2^31 - 1 along x, and 65535 along y and z")
        } else if !(1..=MAX_THREADS).contains(&in_block) || threads[2] > 64 {
            format!(
                "has blocks of {threads:?} threads; use 1 to {MAX_THREADS} in all, and at most 64 along z"
            )
        } else if shared_bytes > MAX_SHARED_BYTES {
            format!("asks for {shared_bytes} bytes of shared memory; use at most {MAX_SHARED_BYTES}")
        } else if self.bytes.len() > MAX_BYTES {
            format!("has {} bytes of arguments; pass at most {MAX_BYTES}", self.bytes.len())
        } else {
            let (grid, arguments, offsets) = (blocks.map(|along| along as u32), &self.bytes, &self.offsets);
            return queue.launch(&Launch {
                module,
                entry,
                grid,
                block: threads,
                shared_bytes,
                arguments,
                offsets,
            });
        };
        Err(refusal(format!("the launch of `{}` {problem}", module.entries()[entry])))
    }
}

pub(super) fn refusal(message: String) -> Error {
    Error::new(ErrorKind::Argument, message)
}

/// Refuses operands that the body's kernel was not made for.
pub(super) fn check_dtypes<'a>(
    body: &Body,
    operands: impl ExactSizeIterator<Item = &'a GpuView>,
) -> Result<()> {
    let count = operands.len();
    let fits = |(index, (view, own)): (usize, (&GpuView, DType))| {
        view.dtype() == own && (index < body.inputs() || view.number_bytes().is_none())
    };
    let dtypes = body.operands.iter().map(|operand| operand.dtype);
    if count == body.operands.len() && operands.zip(dtypes.clone()).enumerate().all(fits) {
        return Ok(());
    }
    let message = format!("the kernel takes tensors of {:?}; pass those", dtypes.collect::<Vec<_>>());
    Err(Error::new(ErrorKind::DType, message))
}
