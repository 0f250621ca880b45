//! Few rows against a large `b` of a half type. That is widened a block at a time, in a cache, and never as a whole.

use super::dot;
use super::matrix::{Base, Matrix, MatrixMut, runs};
use super::product::{Finish, Product};
use super::streamed;
use crate::prelude::*;

/// With more rows, the product takes long enough to pay for widening all of `b`.
pub(super) const MOST_ROWS: usize = 32;

/// The elements of a block: for one row of `a` it stays in the first-level cache, and for more in the second.
const BLOCK: [usize; 2] = [4 << 10, 32 << 10];

pub(super) fn run<B: Element>(
    product: Product<'_, f32, B>,
    cpu: &Cpu,
    output: MatrixMut<'_, f32>,
) -> Result<()> {
    let Product { routines, a, b, base, finish } = product;
    let [rows, depth] = a.shape();
    let (block, by_rows) = (BLOCK[usize::from(rows > 1)], b.has_adjacent_rows());
    // A block is a few long runs of memory.
    let [height, width] = match by_rows {
        true => [block / 512, 512],
        false => [
            depth,
            (block / depth).max(1).next_multiple_of(if rows > 1 { streamed::COLUMNS } else { dot::GROUP }),
        ],
    };
    output.split(cpu, 1, width, depth.max(routines.cost(depth) * rows) / rows, |share, mut output| {
        let (cpu, mut wide) = (&cpu.serial(), cpu.scratch::<f32>(height * width)?);
        for span in runs(depth, height) {
            for part in runs(share.len(), width) {
                let columns = share.start + part.start..share.start + part.end;
                let narrow = b.rows(span.clone()).columns(columns.clone());
                let narrow = if by_rows { narrow } else { narrow.transposed() };
                MatrixMut::new(&mut wide, narrow.shape()).copy_from(cpu, narrow)?;
                let b = Matrix::dense(&wide, narrow.shape());
                let b = if by_rows { b } else { b.transposed() };
                let base = if span.start == 0 { base.columns(columns) } else { Base::Output };
                let (a, finish) =
                    (a.columns(span.clone()), if span.end == depth { finish } else { Finish::NONE });
                Product { routines, a, b, base, finish }.run(cpu, output.columns(part))?;
            }
        }
        Ok(())
    })
}
