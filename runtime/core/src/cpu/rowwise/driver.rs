//! Feeds a rowwise kernel from operands of any layout.

use super::kernel::{Entry, Rows, Task};
use crate::Result;
use crate::cpu::Cpu;
use crate::cpu::copy::Block;
use crate::cpu::stage::Stage;
use crate::cpu::tiling::{Grid, PerOperand, TILE, Tile};
use crate::memory::Scratch;
use crate::op::Attribute;
use crate::view::AnyView;

/// What the loops and folds of a row cost before its first element, in elements.
const ROW_COST: usize = 64;

/// Strided rows up to this long are staged 16 at a time, which uses whole cache lines if they are columns.
const GROUPED: usize = 8192;

/// The least distance of a prefetch, in bytes.
const LOOKAHEAD: usize = 2048;

/// The most bytes in a row that is prefetched while an earlier one is computed.
const PREFETCHED_ROW: usize = 64 << 10;

/// Runs a kernel on `operands`, each with the length of its row: first `inputs` inputs, then the outputs.
///
/// # Safety
/// As for an elementwise op, with the leading axes as the shape. An operand's last extent is its
/// length, or, in an input, 1.
pub(crate) unsafe fn run(
    cpu: &Cpu,
    entry: Entry,
    operands: &[(AnyView<'_>, usize)],
    inputs: usize,
    scratch_bytes: usize,
    attributes: &[Attribute<'_>],
) -> Result<()> {
    // SAFETY: the caller's promise, and each operand of a task has its rows in the compute dtype.
    unsafe {
        drive(
            cpu,
            operands,
            inputs,
            1,
            |_| scratch_bytes,
            |task| {
                entry(&Task { attributes, ..*task });
                Ok(())
            },
        )
    }
}

/// Calls `kernel` with tasks that have no attributes. It costs as much as `weight` ops.
/// `scratch_bytes` takes the most rows that a task has.
///
/// # Safety
/// As for [`run`].
pub(crate) unsafe fn drive(
    cpu: &Cpu,
    operands: &[(AnyView<'_>, usize)],
    inputs: usize,
    weight: usize,
    scratch_bytes: impl Fn(usize) -> usize,
    kernel: impl Fn(&Task<'_>) -> Result<()> + Sync,
) -> Result<()> {
    if operands[inputs..].iter().all(|(view, _)| view.is_empty()) {
        return Ok(());
    }
    let shape = operands[inputs].0.shape();
    let rank = shape.len().max(1);
    let stride = |operand: usize, axis| operands[operand].0.broadcast_stride(axis, rank);
    let longest = operands.iter().map(|&(_, len)| len).max().unwrap_or(0);
    let is_strided = (0..inputs).any(|input| stride(input, rank - 1).abs() > 1);
    let group = (2 * TILE / (longest + 1) + 1).max(if is_strided && longest <= GROUPED { 16 } else { 1 });
    // A run of the grid is a group of rows.
    let tiling = Grid::new(&shape[..rank - 1], operands.len(), stride).into_runs(group);
    let blocks: PerOperand<Block> = (operands.iter().enumerate())
        .map(|(index, (view, _))| {
            let run = tiling.block(index, view.data(), view.dtype());
            Block { row_stride: run.column_stride, column_stride: stride(index, rank - 1), ..run }
        })
        .collect();

    let scratch_bytes = scratch_bytes(tiling.columns);
    cpu.split(tiling.count(), tiling.columns * (2 * longest + ROW_COST) * weight, |range| {
        let scratch = Scratch::<u8>::new(scratch_bytes)?;
        let (mut stages, mut all_rows) = (PerOperand::new(), PerOperand::new());
        for (block, &(_, len)) in blocks.iter().zip(operands) {
            let bytes = len * block.dtype.size();
            let ahead = match bytes {
                1..=PREFETCHED_ROW => block.row_bytes() * LOOKAHEAD.div_ceil(bytes) as isize,
                _ => LOOKAHEAD as isize,
            };
            let is_direct = len == 0 || block.is_direct(len);
            stages.push(if is_direct { None } else { Some(Stage::new(*block, tiling.columns * len)?) });
            all_rows.push(Rows { data: block.data, step: 0, len, ahead });
        }
        let (blocks, stages, all_rows) = (&blocks[..], &mut stages[..], &mut all_rows[..]);

        tiling.walk(range, |Tile { offsets, columns: count, .. }| {
            for (index, (stage, rows)) in stages.iter_mut().zip(&mut *all_rows).enumerate() {
                let block = blocks[index].offset(offsets[index]);
                let block = match stage {
                    // SAFETY: the rows are inside the operand, and no more than the stage holds.
                    Some(stage) if index < inputs => unsafe { stage.read(cpu, block, count, rows.len) }?,
                    Some(stage) => stage.block(block, rows.len),
                    None => block,
                };
                (rows.data, rows.step) = (block.data, block.row_bytes());
            }
            kernel(&Task {
                count,
                operands: all_rows,
                scratch: scratch.data(),
                scratch_bytes,
                attributes: &[],
            })?;
            for (index, stage) in stages.iter().enumerate().skip(inputs) {
                if let Some(stage) = stage {
                    // SAFETY: as for the read, and no other thread has these rows.
                    unsafe {
                        stage.write(cpu, blocks[index].offset(offsets[index]), count, all_rows[index].len)
                    }?;
                }
            }
            Ok(())
        })
    })
}
