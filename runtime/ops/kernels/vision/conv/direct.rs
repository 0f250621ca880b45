//! Convolves one block of windows at a time, from a copy of its input that stays in a cache.
//!
//! With many filters in a group this is a matrix product, and with one it is a depthwise kernel. Each
//! sum is added in the order of its weights, so neither the blocks nor the threads change a result.

use std::ops::Range;

use super::geometry::RANK;
use super::layout::{Layout, Run};
use super::loops::Filters;
use super::packed::Source;
use super::{Layer, for_each_image, packed, shares_images};
use crate::kernels::matmul::matrix::{Matrix, MatrixMut, runs};
use crate::kernels::matmul::product::DEPTH_BLOCK;
use crate::kernels::matmul::routines::Term;
use crate::prelude::*;

/// The copy of a block's input stays in the second-level cache, or in the first if few filters read it.
const INPUT_BYTES: usize = 160 << 10;
const FEW_FILTERS_INPUT_BYTES: usize = 16 << 10;

/// The sums of one tile's filters stay in the first-level cache until they are finished.
const SUMS_BYTES: usize = 16 << 10;

/// A block with no more tiles than this is not cut, since each block reads all of the weights.
const FEW_TILES: usize = 6;

pub(super) fn run<E: Term + Float>(layer: Layer<'_, E>, cpu: &Cpu, x: &[E], output: &mut [E]) -> Result<()> {
    let Layer { geometry, loops, .. } = layer;
    let (channels, positions) = (geometry.groups * geometry.outputs, geometry.positions());
    let threads = if shares_images(cpu, geometry.batch) { 1 } else { cpu.threads() };
    let layout = &choose_layout(layer, if geometry.groups < threads { threads } else { 1 });
    let mut offsets = cpu.scratch::<u64>(geometry.depth())?;
    layout.write_offsets(&mut offsets);

    let step = whole_blocks(layer, layout);
    let (axis, step) = if geometry.groups >= threads {
        (0, geometry.outputs * geometry.groups.div_ceil(4 * threads))
    } else if positions.div_ceil(step) >= threads {
        (1, step)
    } else {
        // Each thread copies all of the input, so it gets a single share.
        (0, channels.div_ceil(threads).next_multiple_of(loops.tall.height))
    };
    let cost = loops.products.cost(geometry.depth());
    for_each_image(cpu, geometry.batch, cost, (x, output), |cpu, _, x, output| {
        MatrixMut::new(output, [channels, positions]).split(cpu, axis, step, cost, |share, output| {
            let (channels, positions) = if axis == 0 { (share, 0..positions) } else { (0..channels, share) };
            Share { layer, layout, offsets: &offsets, x, channels }.run(cpu, positions, output)
        })
    })
}

/// Halves the block until it fits the caches, and there are `least` blocks.
fn choose_layout<'a, E: Term + Float>(
    Layer { geometry, loops, .. }: Layer<'a, E>,
    least: usize,
) -> Layout<'a> {
    let (tile, is_packed) = (loops.tile_for(geometry.outputs), packed::suits(geometry));
    let budget = if geometry.outputs > tile.height { INPUT_BYTES } else { FEW_FILTERS_INPUT_BYTES };
    let mut block = geometry.axes.map(|axis| axis.output);
    loop {
        let (layout, windows) = (Layout::new(geometry, block, !is_packed), block.iter().product::<usize>());
        let is_cached = match is_packed {
            true => windows <= packed::most_windows::<E>(geometry),
            false => {
                layout.channel_len().saturating_mul(geometry.inputs) <= budget / size_of::<E>()
                    && windows <= SUMS_BYTES / size_of::<E>() / tile.height
            }
        };
        let fits = is_cached && geometry.positions().div_ceil(windows) >= least;
        let Some(axis) = block.iter().position(|&extent| extent > 1) else { return layout };
        if fits || windows <= FEW_TILES * tile.width {
            return layout;
        }
        block[axis] = block[axis].div_ceil(2).next_multiple_of(if axis == RANK - 1 { tile.width } else { 1 });
    }
}

/// A number of positions at each multiple of which a block starts.
fn whole_blocks<E>(Layer { geometry, .. }: Layer<'_, E>, layout: &Layout<'_>) -> usize {
    let mut block = layout.block;
    if let Some(outermost) = geometry.axes.iter().position(|axis| axis.output > 1) {
        (outermost + 1..RANK).for_each(|axis| block[axis] = geometry.axes[axis].output);
    }
    block.iter().product()
}

/// Some output channels of one image.
struct Share<'a, E> {
    layer: Layer<'a, E>,
    layout: &'a Layout<'a>,
    offsets: &'a [u64],
    x: &'a [E],
    channels: Range<usize>,
}

/// One block of windows, and where its sums go if they have lanes to drop.
struct Block<'a, E> {
    lanes: usize,
    output_runs: Option<&'a [Run]>,
    sums: &'a mut [E],
}

impl<E: Term + Float> Share<'_, E> {
    fn run(&self, cpu: &Cpu, positions: Range<usize>, mut output: MatrixMut<'_, E>) -> Result<()> {
        let (Layer { geometry, loops, .. }, layout) = (self.layer, self.layout);
        let (pitch, plane, width) = (layout.pitch(), geometry.plane(), loops.flat.width);
        let is_packed = packed::suits(geometry);
        // The panels of a pointwise convolution are packed straight from `x`.
        let copies = if is_packed && geometry.is_pointwise() { 0 } else { geometry.inputs };
        let mut input = cpu.scratch::<E>(copies.saturating_mul(pitch).saturating_add(2 * width))?;
        let height = loops.tall.height.min(geometry.outputs);
        let mut sums = cpu.scratch::<E>(height * layout.lanes(layout.block).next_multiple_of(width))?;
        let mut lists = cpu.scratch::<u64>(3 * (layout.input_rows() + layout.block[0] * layout.block[1]))?;
        let (input_runs, output_runs) = lists.as_chunks_mut().0.split_at_mut(layout.input_rows());

        let mut first = positions.start;
        while first < positions.end {
            let corner = geometry.window_at(first);
            let shape: [usize; RANK] =
                std::array::from_fn(|axis| layout.block[axis].min(geometry.axes[axis].output - corner[axis]));
            let (windows, lanes) = (shape.iter().product::<usize>(), layout.lanes(shape));
            let input_runs = layout.input_runs(corner, shape, input_runs);
            let output_runs = (lanes > windows).then(|| layout.output_runs(shape, output_runs));
            // Padding is zeroed once for all groups. So are dropped lanes: stale subnormals would be slow.
            let copied: u64 = input_runs.iter().map(|run| run[2]).sum();
            if copied < layout.channel_len() as u64 || !lanes.is_multiple_of(loops.tall.width) {
                input.fill(E::default());
            }

            let mut block = Block { lanes, output_runs, sums: &mut sums };
            let mut output = output.columns(first - positions.start..first - positions.start + windows);
            for group in self.channels.start / geometry.outputs..self.channels.end.div_ceil(geometry.outputs)
            {
                for channel in 0..copies {
                    let source = &self.x[(group * geometry.inputs + channel) * plane..];
                    let stride = geometry.axes[RANK - 1].stride;
                    (loops.copy)(source, stride, input_runs, &mut input[channel * pitch..]);
                }
                let start = self.channels.start.max(group * geometry.outputs);
                let filters = start..self.channels.end.min((group + 1) * geometry.outputs);
                if !is_packed {
                    self.convolve(filters, &input, &mut block, &mut output);
                    continue;
                }
                let source = match copies {
                    0 => Source::Planes(
                        Matrix::dense(&self.x[group * geometry.inputs * plane..], [geometry.inputs, plane])
                            .columns(first..first + windows),
                    ),
                    _ => Source::Copies(&input, self.offsets),
                };
                let output =
                    output.rows(filters.start - self.channels.start..filters.end - self.channels.start);
                packed::convolve(self.layer, cpu, source, filters, output)?;
            }
            first += windows;
        }
        Ok(())
    }

    /// Computes one block for some filters of one group.
    #[inline]
    fn convolve(
        &self,
        mut filters: Range<usize>,
        input: &[E],
        block: &mut Block<'_, E>,
        output: &mut MatrixMut<'_, E>,
    ) {
        let (Layer { loops, weight, bias, finish, .. }, depth) = (self.layer, self.offsets.len());
        while !filters.is_empty() {
            let tile = loops.tile_for(filters.len());
            let (first, height) = (filters.start, tile.height.min(filters.len()));
            let weights = Matrix::dense(&weight[first * depth..], [height, depth]);
            let sum = |sums: &mut MatrixMut<'_, E>| {
                for span in runs(depth, DEPTH_BLOCK) {
                    let accumulates = span.start > 0;
                    let bias = bias.filter(|_| !accumulates).map(|bias| &bias[first..]);
                    let (weights, offsets) = (weights.columns(span.clone()), &self.offsets[span]);
                    (tile.run)(&Filters { weights, offsets, input, bias, accumulates }, sums);
                }
            };
            let mut output = output.rows(first - self.channels.start..first - self.channels.start + height);
            if let Some(output_runs) = block.output_runs {
                let lanes = block.lanes.next_multiple_of(tile.width);
                let sums = &mut block.sums[..height * lanes];
                sum(&mut MatrixMut::new(sums, [height, lanes]));
                finish.apply(sums);
                (0..height)
                    .for_each(|row| (loops.copy)(&sums[row * lanes..], 1, output_runs, output.row(row)));
            } else {
                sum(&mut output);
                finish.apply_to_rows(&mut output);
            }
            filters.start += height;
        }
    }
}
