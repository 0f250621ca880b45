//! With many filters, it pays to pack a block's windows as the panels of a matrix product. Those are aligned and
//! read in order, so the tile never waits for them.

use std::ops::Range;

use super::Layer;
use super::geometry::Geometry;
use crate::kernels::matmul::matrix::{Matrix, MatrixMut, runs};
use crate::kernels::matmul::routines::Term;
use crate::kernels::matmul::streamed::{COLUMNS, Panels};
use crate::prelude::*;

/// Shallower sums would be mostly the tile's own overhead.
const LEAST_DEPTH: usize = 64;

/// The filters that pay for packing. Twice as many are needed where the input has first been copied with its padding.
const LEAST_FILTERS: usize = 64;

/// A block's panels stay in the second-level cache, unless so few windows would not pay for reading the weights.
const PANEL_BYTES: usize = 256 << 10;
const FEW_WINDOWS: usize = 208;

pub(super) fn suits(geometry: &Geometry) -> bool {
    geometry.depth() >= LEAST_DEPTH
        && geometry.outputs >= LEAST_FILTERS * if geometry.is_pointwise() { 1 } else { 2 }
}

pub(super) fn most_windows<E>(geometry: &Geometry) -> usize {
    (PANEL_BYTES / size_of::<E>() / geometry.depth()).max(FEW_WINDOWS)
}

/// Where a block's windows are.
#[derive(Clone, Copy)]
pub(super) enum Source<'a, E> {
    /// A row for each weight of a filter.
    Planes(Matrix<'a, E>),
    /// For each weight of a filter, from its offset on. There is a tile's width more after the last.
    Copies(&'a [E], &'a [u64]),
}

pub(super) fn convolve<E: Term>(
    Layer { geometry, loops, weight, bias, finish }: Layer<'_, E>,
    cpu: &Cpu,
    source: Source<'_, E>,
    filters: Range<usize>,
    mut output: MatrixMut<'_, E>,
) -> Result<()> {
    let (routines, depth, windows) = (&loops.products, geometry.depth(), output.shape()[1]);
    let mut packed = cpu.scratch::<E>(windows.next_multiple_of(routines.wide.width).saturating_mul(depth))?;
    for lanes in runs(windows, routines.wide.width) {
        let width = routines.tile_for(lanes.len()).width;
        let panel = &mut packed[lanes.start * depth..][..width * depth];
        match source {
            Source::Planes(planes) => MatrixMut::pack(cpu, planes.columns(lanes), panel, width)?,
            Source::Copies(input, offsets) => (loops.gather)(&input[lanes.start..], offsets, panel),
        }
    }
    let panels = Panels::new(routines, &packed, windows);
    let weights = Matrix::dense(&weight[filters.start * depth..], [filters.len(), depth]);
    for rows in runs(filters.len(), COLUMNS) {
        let bias = bias.map(|bias| &bias[filters.start + rows.start..][..rows.len()]);
        panels.multiply(weights.rows(rows.clone()), bias, output.rows(rows.clone()));
        finish.apply_to_rows(&mut output.rows(rows));
    }
    Ok(())
}
