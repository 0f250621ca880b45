//! Strided copies, with conversion.
#![expect(unsafe_code)]

mod convert;
mod rearrange;
mod transpose;

use super::Cpu;
use super::tiling::Grid;
use crate::memory::Scratch;
use crate::view::AnyView;
use crate::{DType, Element, Result};

/// The rows that a transposition writes side by side. More could crowd one set of the cache.
const BAND: usize = 16;

/// The corner of a two-dimensional run of elements. The strides count elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub data: *mut u8,
    pub dtype: DType,
    pub row_stride: isize,
    pub column_stride: isize,
}

// SAFETY: a block is only an address, and using it is unsafe.
unsafe impl Sync for Block {}

impl Block {
    #[inline]
    pub fn dense(data: *mut u8, dtype: DType, columns: usize) -> Self {
        Self { data, dtype, row_stride: columns as isize, column_stride: 1 }
    }

    #[inline]
    pub fn offset(self, elements: isize) -> Self {
        Self { data: self.data.wrapping_offset(elements * self.dtype.size() as isize), ..self }
    }

    /// The same elements, with rows for columns.
    #[inline]
    pub fn turned(self) -> Self {
        Self { row_stride: self.column_stride, column_stride: self.row_stride, ..self }
    }

    /// The distance between rows, in bytes.
    #[inline]
    pub fn row_bytes(self) -> isize {
        self.row_stride * self.dtype.size() as isize
    }

    /// Whether a kernel can use rows of `columns` where they are.
    #[inline]
    pub fn is_direct(self, columns: usize) -> bool {
        self.dtype == self.dtype.compute() && (self.column_stride == 1 || columns <= 1)
    }

    /// Whether each row starts where the one before it ends.
    #[inline]
    pub fn rows_follow(self, columns: usize) -> bool {
        self.row_stride == self.column_stride * columns as isize
    }
}

impl Cpu {
    /// Copies a matrix of `shape` on this thread, and casts its elements. Each side is its first element and its
    /// strides. If the source's columns and the target's rows are adjacent, it is transposed in registers.
    ///
    /// # Safety
    /// The source's elements are readable, the target's are writable, and no element is in both.
    #[inline]
    pub unsafe fn copy_matrix<S: Element, T: Element>(
        &self,
        source: (*const S, [isize; 2]),
        target: (*mut T, [isize; 2]),
        [rows, columns]: [usize; 2],
    ) -> Result<()> {
        let at = |data, dtype, [row_stride, column_stride]: [isize; 2]| Block {
            data,
            dtype,
            row_stride,
            column_stride,
        };
        let source = at(source.0.cast_mut().cast(), S::DTYPE, source.1);
        // SAFETY: the caller's promise.
        unsafe { block(self, source, at(target.0.cast(), T::DTYPE, target.1), rows, columns) }
    }
}

/// Copies a view to elements of `dtype` that are `strides` apart.
///
/// # Safety
/// Those elements are writable, distinct, and outside the view.
pub(crate) unsafe fn strided(
    cpu: &Cpu,
    source: AnyView<'_>,
    target: *mut u8,
    dtype: DType,
    strides: &[isize],
) -> Result<()> {
    if source.is_empty() {
        return Ok(());
    }
    let tiling = Grid::new(source.shape(), 2, |operand, axis| [source.strides(), strides][operand][axis])
        .into_tiles(BAND);
    let (source, target) = (tiling.block(0, source.data(), source.dtype()), tiling.block(1, target, dtype));
    let (source, target) = (&source, &target);
    cpu.split(tiling.count(), tiling.area(), |range| {
        tiling.walk(range, |tile| {
            let (source, target) = (source.offset(tile.offsets[0]), target.offset(tile.offsets[1]));
            // SAFETY: the caller's promise, and tiles do not overlap.
            unsafe { block(cpu, source, target, tile.rows, tile.columns) }
        })
    })
}

/// Copies one block to another.
///
/// # Safety
/// `source` is readable and `target` writable for `rows` by `columns`, and they do not overlap.
pub(crate) unsafe fn block(
    cpu: &Cpu,
    source: Block,
    target: Block,
    rows: usize,
    columns: usize,
) -> Result<()> {
    let is_one_row = source.rows_follow(columns) && target.rows_follow(columns);
    let (rows, columns) = if is_one_row { (1, rows * columns) } else { (rows, columns) };
    // SAFETY: the caller's promise, and `spare` holds the whole block.
    unsafe {
        if source.dtype == target.dtype {
            rearrange::block(cpu, source, target, rows, columns);
        } else if source.column_stride == 1 && target.column_stride == 1 && (rows == 1 || columns >= 16) {
            convert::rows(cpu, source, target, rows, columns);
        } else if source.column_stride == 0 {
            // Only one element of each row is converted, or one of all.
            let (count, step) = if source.row_stride == 0 || rows == 1 { (1, 0) } else { (rows, 1) };
            let spare = Scratch::<u8>::new(count * target.dtype.size())?;
            let firsts = Block { column_stride: if step == 0 { 1 } else { source.row_stride }, ..source };
            let between = Block::dense(spare.data(), target.dtype, count);
            block(cpu, firsts, between, 1, count)?;
            block(cpu, Block { row_stride: step, column_stride: 0, ..between }, target, rows, columns)?;
        } else {
            let is_dense = source.column_stride == 1 && (rows == 1 || source.rows_follow(columns));
            let dtype = if is_dense { target.dtype } else { source.dtype };
            let spare = Scratch::<u8>::new(rows * columns * dtype.size())?;
            let between = Block::dense(spare.data(), dtype, columns);
            block(cpu, source, between, rows, columns)?;
            block(cpu, between, target, rows, columns)?;
        }
    }
    Ok(())
}
