//! Feeds an elementwise kernel from operands of any layout.

use super::Entry;
use crate::Result;
use crate::cpu::Cpu;
use crate::cpu::copy::Block;
use crate::cpu::stage::Stage;
use crate::cpu::tiling::{Grid, PerOperand, TILE, Tile};
use crate::memory::Scratch;
use crate::op::Attribute;
use crate::view::AnyView;

/// A row shorter than this is not worth a call of its own.
const SHORT_ROW: usize = 256;

/// The rows that are transposed into a stage together. The processor fetches cache lines in pairs.
const BAND: usize = 32;

/// Where nothing is copied, no tile has to fit a cache.
const LONG_RUN: usize = 4 * TILE;

/// Runs a kernel on `operands`: first `inputs` inputs, then the outputs.
///
/// # Safety
/// The operands have the kernel's dtypes, and broadcast to the outputs' one shape. The outputs are
/// writable, and each is either the very same elements as an input, or apart from all operands.
pub(crate) unsafe fn run(
    cpu: &Cpu,
    entry: Entry,
    operands: &[AnyView<'_>],
    inputs: usize,
    attributes: &[Attribute<'_>],
) -> Result<()> {
    // SAFETY: the caller's promise, and each pointer starts a run of `len` elements of the compute dtype.
    unsafe {
        drive(cpu, operands, inputs, 1, 0, |pointers, len, _| {
            entry(pointers.as_ptr(), pointers[inputs..].as_ptr(), len, attributes);
            Ok(())
        })
    }
}

/// Calls `kernel` with a pointer for each operand, the length of their run, and its thread's scratch.
/// It costs `weight` additions for an element.
///
/// # Safety
/// As for [`run`].
pub(crate) unsafe fn drive(
    cpu: &Cpu,
    operands: &[AnyView<'_>],
    inputs: usize,
    weight: usize,
    scratch_bytes: usize,
    kernel: impl Fn(&[*mut u8], usize, *mut u8) -> Result<()> + Sync,
) -> Result<()> {
    if operands[inputs].is_empty() {
        return Ok(());
    }
    let shape = operands[inputs].shape();
    let stride = |operand: usize, axis| operands[operand].broadcast_stride(axis, shape.len());
    let grid = Grid::new(shape, operands.len(), stride);
    let is_direct = |view: &AnyView<'_>| view.dtype() == view.dtype().compute();
    let is_unstaged = grid.is_adjacent() && grid.columns() >= TILE && operands.iter().all(is_direct);
    let tiling = if is_unstaged { grid.into_runs(LONG_RUN) } else { grid.into_tiles(BAND) };
    let blocks: PerOperand<Block> = operands
        .iter()
        .enumerate()
        .map(|(index, view)| tiling.block(index, view.data(), view.dtype()))
        .collect();

    // The kernel sees short rows as one long run, which an operand with gaps is copied to become.
    let columns = tiling.columns;
    let is_gapless =
        |block: &Block| tiling.rows == 1 || tiling.has_whole_rows() && block.rows_follow(columns);
    let as_one_run =
        columns < SHORT_ROW || blocks.iter().all(|block| is_gapless(block) || !block.is_direct(columns));
    let is_staged = |block: &Block| !block.is_direct(columns) || as_one_run && !is_gapless(block);

    cpu.split(tiling.count(), tiling.area() * weight, |range| {
        let scratch = Scratch::<u8>::new(scratch_bytes)?;
        let mut stages = PerOperand::new();
        for block in &blocks {
            stages.push(if is_staged(block) { Some(Stage::new(*block, tiling.area())?) } else { None });
        }
        let mut pointers = PerOperand::from_elem(std::ptr::null_mut(), blocks.len());
        let mut steps = PerOperand::from_elem(0, blocks.len());
        let (blocks, stages, pointers, steps) =
            (&blocks[..], &mut stages[..], &mut pointers[..], &mut steps[..]);

        tiling.walk(range, |Tile { offsets, rows, columns }| {
            for (index, stage) in stages.iter_mut().enumerate() {
                let block = blocks[index].offset(offsets[index]);
                let block = match stage {
                    // SAFETY: the tile is inside the operand, and no larger than the stage.
                    Some(stage) if index < inputs => unsafe { stage.read(cpu, block, rows, columns) }?,
                    Some(stage) => stage.block(block, columns),
                    None => block,
                };
                (pointers[index], steps[index]) = (block.data, block.row_bytes());
            }
            let (runs, len) = if as_one_run { (1, rows * columns) } else { (rows, columns) };
            for _ in 0..runs {
                kernel(pointers, len, scratch.data())?;
                pointers
                    .iter_mut()
                    .zip(&*steps)
                    .for_each(|(pointer, &step)| *pointer = pointer.wrapping_offset(step));
            }
            for (index, stage) in stages.iter().enumerate().skip(inputs) {
                if let Some(stage) = stage {
                    // SAFETY: as for the read, and no other thread has this tile.
                    unsafe { stage.write(cpu, blocks[index].offset(offsets[index]), rows, columns) }?;
                }
            }
            Ok(())
        })
    })
}
