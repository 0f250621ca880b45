//! Few rows against a large `b` whose columns are slices, as the weight of a linear layer is.
//!
//! Packing such a `b` would cost more than the product. So this computes `bᵀ aᵀ`: the rows of `a`
//! lie across the lanes, and `b` is read once, in order and in place, while what follows is fetched.

use super::matrix::{Base, Matrix, MatrixMut, runs};
use super::product::{DEPTH_BLOCK, Product};
use super::routines::Term;
use super::tile::Ahead;
use crate::prelude::*;

/// How many columns are computed before they are transposed into the output. Every tile's height
/// and every lane count divides it.
const COLUMNS: usize = 48;

/// How many columns are finished at once: enough to pay for a call for each row.
const FINISHED_COLUMNS: usize = 4 * COLUMNS;

pub(super) fn run<E: Term>(product: Product<'_, E>, cpu: &Cpu, output: MatrixMut<'_, E>) -> Result<()> {
    let Product { routines, a, b, base, finish } = product;
    let ([rows, depth], width) = (a.shape(), routines.wide.width);
    let mut packed = cpu.scratch::<E>(rows.next_multiple_of(width) * depth)?;
    cpu.for_each_chunk(&mut packed, width * depth, width * depth, |index, panel| {
        let lanes = index * width..rows.min((index + 1) * width);
        routines.pack(a.rows(lanes.clone()).transposed(), panel, routines.tile_for(lanes.len()).width);
        Ok(())
    })?;

    let (weights, height, panels) = (b.transposed(), routines.tile_for(rows).height, rows.div_ceil(width));
    // At this pace the next weights have all been fetched when the last panel is done.
    let pace = (height * size_of::<E>()).div_ceil(panels) as isize;
    output.split(cpu, 1, COLUMNS, routines.cost(depth), |share, mut output| {
        let (weights, base) = (weights.rows(share.clone()), base.columns(share.clone()));
        let mut sums = cpu.scratch::<E>(COLUMNS * rows)?;
        for block in runs(share.len(), COLUMNS) {
            let (weights, mut sums) =
                (weights.rows(block.clone()), MatrixMut::new(&mut sums, [block.len(), rows]));
            for group in runs(block.len(), height) {
                let mut ahead = Ahead::new(weights.address(group.end, 0), pace);
                let (weights, mut sums) = (weights.rows(group.clone()), sums.rows(group));
                for lanes in runs(rows, width) {
                    let tile = routines.tile_for(lanes.len());
                    let strides = [tile.width as isize, 1];
                    let panel = Matrix::new(&packed, lanes.start * depth, [depth, tile.width], strides);
                    let mut sums = sums.columns(lanes);
                    for span in runs(depth, DEPTH_BLOCK) {
                        let base = if span.start == 0 { Base::Zero } else { Base::Output };
                        (tile.run)(
                            &weights.columns(span.clone()),
                            &panel.rows(span.clone()),
                            base,
                            &mut sums,
                            ahead,
                        );
                        ahead = ahead.skip(span.len());
                    }
                }
            }
            (routines.copy)(
                &sums.as_matrix().transposed(),
                base.columns(block.clone()),
                &mut output.columns(block.clone()),
            );
            if block.end.is_multiple_of(FINISHED_COLUMNS) || block.end == share.len() {
                let first = block.start - block.start % FINISHED_COLUMNS;
                finish.apply_to_rows(&mut output.columns(first..block.end));
            }
        }
        Ok(())
    })
}
