//! Rows against a large `b` whose columns are slices, as the weight of a linear layer is.
//!
//! Packing such a `b` would cost more than the product. So this computes `bᵀ aᵀ`: the rows of `a`
//! lie across the lanes, and `b` is read once, in order and in place, while what follows is fetched.

use std::ops::Range;

use super::matrix::{Base, Matrix, MatrixMut, runs};
use super::product::{DEPTH_BLOCK, Product};
use super::routines::{Routines, Term};
use super::tile::Ahead;
use crate::prelude::*;
use crate::simd::prefetch;

/// How many columns are computed before they are transposed into the output. Every tile's height
/// and every lane count divides it.
pub(crate) const COLUMNS: usize = 48;

/// With several panels, this many columns pass over one before the next, so that it stays in the first-level cache.
const GROUP: usize = 24;

/// The most rows in one pass over `b`. Their panels stay in the second-level cache, or come from the third.
const ROWS: usize = 192;

/// The base is not the output.
pub(super) fn run<E: Term>(product: Product<'_, E>, cpu: &Cpu, mut output: MatrixMut<'_, E>) -> Result<()> {
    let rows = product.a.shape()[0];
    let step = rows.div_ceil(rows.div_ceil(ROWS)).next_multiple_of(product.routines.wide.width);
    runs(rows, step).try_for_each(|block| pass(product.rows(block.clone()), cpu, output.rows(block)))
}

fn pass<E: Term>(product: Product<'_, E>, cpu: &Cpu, output: MatrixMut<'_, E>) -> Result<()> {
    let Product { routines, a, b, base, finish } = product;
    let ([rows, depth], width) = (a.shape(), routines.wide.width);
    let mut packed = cpu.scratch::<E>(rows.next_multiple_of(width) * depth)?;
    cpu.for_each_chunk(&mut packed, width * depth, width * depth, |index, panel| {
        let lanes = index * width..rows.min((index + 1) * width);
        MatrixMut::pack(cpu, a.rows(lanes.clone()).transposed(), panel, routines.tile_for(lanes.len()).width)
    })?;
    let panels = Panels::new(routines, &packed, rows);

    output.split(cpu, 1, COLUMNS, routines.cost(depth), |share, mut output| {
        let mut scratch = cpu.scratch::<E>(COLUMNS * panels.lanes)?;
        for block in runs(share.len(), COLUMNS) {
            let columns = share.start + block.start..share.start + block.end;
            let bias = if let Base::Bias(bias) = base { Some(&bias[columns.clone()]) } else { None };
            let sums = &mut scratch[..block.len() * panels.lanes];
            panels.multiply(
                b.columns(columns).transposed(),
                bias,
                MatrixMut::new(sums, [block.len(), panels.lanes]),
            );
            finish.apply(sums);
            let sums = Matrix::dense(sums, [block.len(), panels.lanes]).columns(0..rows);
            output.columns(block).copy_from(cpu, sums.transposed())?;
        }
        Ok(())
    })
}

/// A right factor, as one dense panel for each tile's width of its columns.
pub(crate) struct Panels<'a, E> {
    routines: &'a Routines<E>,
    packed: &'a [E],
    /// The widths of all panels.
    lanes: usize,
}

impl<'a, E: Term> Panels<'a, E> {
    /// The panel for the columns from `first` on starts at `first * depth`, and is as wide as the tile for them.
    pub fn new(routines: &'a Routines<E>, packed: &'a [E], columns: usize) -> Self {
        Self { routines, packed, lanes: routines.lanes_for(columns) }
    }

    /// `sums = bias + weights self`.
    pub fn multiply(&self, weights: Matrix<'_, E>, bias: Option<&[E]>, mut sums: MatrixMut<'_, E>) {
        let ([count, depth], width) = (weights.shape(), self.routines.wide.width);
        let (height, columns) = (self.routines.tile_for(self.lanes).height, sums.shape()[1]);
        // How many weights' rows a call of a tile takes, and how many are fetched ahead of it.
        let (step, lead) = match (self.lanes <= width, depth <= DEPTH_BLOCK) {
            (true, true) => (COLUMNS, height),
            (true, false) => (height, height),
            (false, _) => (GROUP, GROUP),
        };
        // At this pace they have all come when the last panel is done.
        let pace = (height * size_of::<E>()).div_ceil(self.lanes.div_ceil(width)) as isize;
        for group in runs(count, step) {
            let mut ahead = Ahead::new(weights.address(group.start + lead, 0), pace);
            let (weights, mut sums) = (weights.rows(group.clone()), sums.rows(group.clone()));
            let mut base = bias.map_or(Base::Zero, |bias| Base::RowBias(&bias[group.clone()]));
            // The weights have long since pushed the next of the bias out of the caches.
            bias.inspect(|bias| prefetch(bias.as_ptr().wrapping_add(group.end + COLUMNS)));
            for span in runs(depth, DEPTH_BLOCK) {
                for lanes in runs(self.lanes, width) {
                    let (tile, panel) =
                        (self.routines.tile_for(lanes.len()), self.panel(&lanes, &span, depth));
                    (tile.run)(
                        &weights.columns(span.clone()),
                        &panel,
                        base,
                        &mut sums.columns(lanes.start..lanes.end.min(columns)),
                        ahead,
                    );
                    ahead = ahead.skip(span.len() * (group.len() as u32).div_ceil(height as u32) as usize);
                }
                base = Base::Output;
            }
        }
    }

    #[inline]
    fn panel(&self, lanes: &Range<usize>, span: &Range<usize>, depth: usize) -> Matrix<'_, E> {
        Matrix::dense(
            &self.packed[lanes.start * depth + span.start * lanes.len()..],
            [span.len(), lanes.len()],
        )
    }
}
