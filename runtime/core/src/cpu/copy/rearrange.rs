//! Moves elements between layouts. Only their size matters.

use super::Block;
use crate::cpu::Cpu;
use crate::element::Lane;

/// From this many elements on, a loop that the optimiser vectorises runs in whole registers.
const LONG: usize = 32;

/// # Safety
/// As for [`super::block`], and the dtypes are equal.
pub(super) unsafe fn block(cpu: &Cpu, source: Block, target: Block, rows: usize, columns: usize) {
    let mover = match source.dtype.size() {
        1 => at_level::<u8>,
        2 => at_level::<u16>,
        4 => at_level::<u32>,
        _ => at_level::<u64>,
    };
    // SAFETY: the caller's promise.
    unsafe { mover(cpu, &Move { source, target, rows, columns }) }
}

/// A copy whose blocks are valid, as [`super::block`] asks. Every method relies on that.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub source: Block,
    pub target: Block,
    pub rows: usize,
    pub columns: usize,
}

unsafe fn at_level<B: Lane>(cpu: &Cpu, task: &Move) {
    // SAFETY: the caller's promise.
    cpu.autovectorize(
        #[inline(always)]
        || unsafe { task.run::<B>(cpu) },
    );
}

#[inline(always)]
pub(super) fn element<B>(block: Block, row: usize, column: usize) -> *mut B {
    block
        .data
        .cast::<B>()
        .wrapping_offset(row as isize * block.row_stride + column as isize * block.column_stride)
}

impl Move {
    #[inline(always)]
    unsafe fn run<B: Lane>(self, cpu: &Cpu) {
        let Self { source, target, rows, columns } = self;
        let has_planes = source.row_stride == 1 && target.rows_follow(columns) && rows >= LONG;
        // SAFETY: each loop stays inside `rows` by `columns`.
        unsafe {
            match (source.column_stride, target.column_stride) {
                (1, 1) => self.each_run::<B, false>(),
                (0, 1) => self.each_run::<B, true>(),
                (2, 1) if columns >= LONG => self.gather::<B, 2>(),
                (3, 1) if columns >= LONG => self.gather::<B, 3>(),
                (4, 1) if columns >= LONG => self.gather::<B, 4>(),
                (_, 1) if has_planes && columns == 2 => self.weave::<B, 2>(),
                (_, 1) if has_planes && columns == 3 => self.weave::<B, 3>(),
                (_, 1) if has_planes && columns == 4 => self.weave::<B, 4>(),
                (_, 1) if source.row_stride == 1 && self.transpose::<B>(cpu) => {}
                _ => self.each_element::<B>(),
            }
        }
    }

    /// Copies rows of adjacent elements, or with `FILLS` repeats the first of each, in the widest moves that fit.
    #[inline(always)]
    unsafe fn each_run<B: Lane, const FILLS: bool>(self) {
        // SAFETY: the caller's promise, and each width is a whole number of elements that a row has.
        unsafe {
            match self.columns * size_of::<B>() {
                0 => {}
                1 => self.in_moves::<B, FILLS, 1>(),
                2..4 => self.in_moves::<B, FILLS, 2>(),
                4..8 => self.in_moves::<B, FILLS, 4>(),
                8..16 => self.in_moves::<B, FILLS, 8>(),
                16..32 => self.in_moves::<B, FILLS, 16>(),
                32..128 => self.in_moves::<B, FILLS, 32>(),
                _ => self.in_moves::<B, FILLS, 128>(),
            }
        }
    }

    /// The last move of a row overlaps the one before it.
    #[inline(always)]
    unsafe fn in_moves<B: Lane, const FILLS: bool, const BYTES: usize>(self) {
        let last = self.columns * size_of::<B>() - BYTES;
        for row in 0..self.rows {
            let (source, target) = (element::<B>(self.source, row, 0), element::<B>(self.target, row, 0));
            let mut done = 0;
            loop {
                let at = done.min(last);
                // SAFETY: the move ends within the row, and starts at an element.
                unsafe {
                    if FILLS {
                        std::slice::from_raw_parts_mut(target.byte_add(at), BYTES / size_of::<B>())
                            .fill(*source);
                    } else {
                        target
                            .byte_add(at)
                            .cast::<u8>()
                            .copy_from_nonoverlapping(source.byte_add(at).cast(), BYTES);
                    }
                }
                if done >= last {
                    break;
                }
                done += BYTES;
            }
        }
    }

    /// Picks channels out of pixels, or the like. With a constant stride, the optimiser uses shuffles.
    #[inline(always)]
    unsafe fn gather<B: Lane, const STRIDE: usize>(self) {
        for row in 0..self.rows {
            let (source, target) = (element::<B>(self.source, row, 0), element::<B>(self.target, row, 0));
            for column in 0..self.columns {
                // SAFETY: both are inside the blocks, whose column strides are `STRIDE` and 1.
                unsafe { *target.add(column) = *source.add(column * STRIDE) };
            }
        }
    }

    /// The inverse: makes pixels of planes.
    #[inline(always)]
    unsafe fn weave<B: Lane, const COLUMNS: usize>(self) {
        let planes: [*mut B; COLUMNS] = std::array::from_fn(|column| element(self.source, 0, column));
        let pixels = self.target.data.cast::<B>();
        for row in 0..self.rows {
            // SAFETY: the source's rows are adjacent, and the target is dense.
            unsafe {
                let pixel = planes.map(|plane| *plane.add(row));
                (0..COLUMNS).for_each(|column| *pixels.add(row * COLUMNS + column) = pixel[column]);
            }
        }
    }

    #[inline(always)]
    unsafe fn each_element<B: Lane>(mut self) {
        if self.columns < self.rows.min(8) {
            let (source, target) = (self.source.turned(), self.target.turned());
            self = Self { source, target, rows: self.columns, columns: self.rows };
        }
        for row in 0..self.rows {
            for column in 0..self.columns {
                // SAFETY: both are inside the blocks.
                unsafe { *element::<B>(self.target, row, column) = *element::<B>(self.source, row, column) };
            }
        }
    }
}
