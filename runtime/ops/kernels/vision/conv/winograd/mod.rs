//! Winograd's F(2×2, 3×3), for a 3×3 convolution with many channels: 16 products for each 2×2 tile, in place of 36.
//!
//! The input of a block of tiles and a few filters at a time are transformed to 16 points. Each point is then a
//! matrix product over the channels. The factors are only ±1 and ½. An image for which that would
//! lose accuracy is computed directly.

mod transforms;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) use self::transforms::Transforms;
use self::transforms::{POINTS, Places};
use super::geometry::Geometry;
use super::layout::{Layout, Run};
use super::{Layer, direct, for_each_image, shares_images};
use crate::kernels::matmul::matrix::{Matrix, MatrixMut, runs};
use crate::kernels::matmul::routines::Term;
use crate::kernels::matmul::streamed::Panels;
use crate::kernels::vision::window::Axis;
use crate::prelude::*;

/// With fewer channels on either side, or fewer tiles, the transforms cost more than they save.
const LEAST_CHANNELS: usize = 24;
const LEAST_TILES: usize = 12;

/// By how many powers of two an image's largest element may exceed the geometric mean.
const MOST_SPREAD: u64 = 11;

/// The tiles of a block, for each of which the weights are transformed again.
const MOST_TILES: usize = 208;

/// How many filters are transformed at a time.
const FILTERS: usize = 24;

/// The elements in a cache line. Rows are an odd number of lines apart, so that they do not evict each other.
const LINE: usize = 16;

fn odd_lines(len: usize) -> usize {
    (len.div_ceil(LINE) | 1) * LINE
}

/// Whether it has written the output. It declines where it would be slower.
pub(super) fn run<E: Term + Float>(
    layer: Layer<'_, E>,
    cpu: &Cpu,
    x: &[E],
    output: &mut [E],
) -> Result<bool> {
    let Layer { geometry, loops, .. } = layer;
    let [deep, down, across] = geometry.axes;
    let tiled = |axis: Axis| Axis { kernel: 4, stride: 2, output: axis.output.div_ceil(2), ..axis };
    let tiles = &Geometry { axes: [deep, tiled(down), tiled(across)], inputs: 1, ..*geometry };
    let suits = geometry.groups == 1
        && (deep.input, deep.kernel, deep.output) == (1, 1, 1)
        && [down, across].iter().all(|axis| (axis.kernel, axis.stride, axis.dilation) == (3, 1, 1))
        && geometry.inputs.min(geometry.outputs) >= LEAST_CHANNELS
        && tiles.positions() >= LEAST_TILES;
    let Some(transforms) = loops.winograd.filter(|_| suits) else { return Ok(false) };

    let threads = if shares_images(cpu, geometry.batch) { 1 } else { cpu.threads() };
    let evenly = |len: usize, most: usize| len.div_ceil(len.div_ceil(most.max(1)));
    let columns = evenly(tiles.axes[2].output, MOST_TILES);
    let rows = evenly(tiles.axes[1].output, MOST_TILES / columns);
    let layout = &Layout::new(tiles, [1, rows, columns], false);
    let (axis, step) = match tiles.axes[1].output.div_ceil(rows) {
        bands if bands.is_multiple_of(threads) || bands >= 4 * threads => (1, 2 * rows * across.output),
        // Each thread transforms all of the input, so it gets a single share.
        _ => (0, geometry.outputs.div_ceil(threads).next_multiple_of(loops.products.wide.height)),
    };
    let (cost, shape) = (loops.products.cost(4 * geometry.inputs), [geometry.outputs, geometry.positions()]);
    for_each_image(cpu, geometry.batch, cost, (x, output), |cpu, _, x, output| {
        let directly = |output| {
            direct::run(Layer { geometry: &Geometry { batch: 1, ..*geometry }, ..layer }, cpu, x, output)
        };
        if has_outlier(cpu, x) {
            return directly(output);
        }
        let all_finite = AtomicBool::new(true);
        MatrixMut::new(output, shape).split(cpu, axis, step, cost, |share, mut output| {
            let (filters, positions) = if axis == 0 { (share, 0..shape[1]) } else { (0..shape[0], share) };
            let top = positions.start / across.output / 2;
            for band in runs((positions.len() / across.output).div_ceil(2), rows) {
                for columns in runs(tiles.axes[2].output, columns) {
                    let block =
                        Block { layer, transforms, layout, rows: top + band.start..top + band.end, columns };
                    if !all_finite.load(Relaxed)
                        || !block.run(cpu, x, filters.clone(), positions.start, &mut output)?
                    {
                        all_finite.store(false, Relaxed);
                    }
                }
            }
            Ok(())
        })?;
        // The differences turn an infinity into NaN.
        if all_finite.into_inner() { Ok(()) } else { directly(output) }
    })?;
    Ok(true)
}

/// Whether an element is so much larger than the typical one that its rounding would swamp its neighbours, even where
/// its own weight is 0. Zeros do not count.
fn has_outlier<E: Element>(cpu: &Cpu, x: &[E]) -> bool {
    let (mut greatest, mut sum, mut count) = (0, 0u64, 0u64);
    for part in x.chunks(1 << 20) {
        let exponents = part.iter().map(|element| element.cast::<f32>().to_bits() >> 23 & 0xff);
        let own = cpu.autovectorize(
            #[inline(always)]
            || exponents.fold((0, 0, 0), |own, next| (next.max(own.0), own.1 + next, own.2 + next.min(1))),
        );
        (greatest, sum, count) = (own.0.max(greatest), sum + u64::from(own.1), count + u64::from(own.2));
    }
    u64::from(greatest) * count > sum + MOST_SPREAD * count
}

/// A rectangle of tiles.
struct Block<'a, E> {
    layer: Layer<'a, E>,
    transforms: Transforms<E>,
    /// That of a convolution whose windows are the tiles' inputs.
    layout: &'a Layout<'a>,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl<E: Term> Block<'_, E> {
    /// `output` has a row for each of `filters`, from the position `first` on. Says whether all sums were finite.
    fn run(
        &self,
        cpu: &Cpu,
        x: &[E],
        filters: Range<usize>,
        first: usize,
        output: &mut MatrixMut<'_, E>,
    ) -> Result<bool> {
        let Layer { geometry, loops, bias, finish, .. } = self.layer;
        let (routines, channels) = (&loops.products, geometry.inputs);
        let count = self.layout.lanes([1, self.rows.len(), self.columns.len()]);
        let (lanes, row_len) = (routines.lanes_for(count), odd_lines(channels));
        let [input_pitch, weight_pitch, sum_pitch] =
            [channels * lanes, FILTERS * row_len, FILTERS * lanes].map(odd_lines);
        let mut scratch =
            cpu.scratch::<E>(POINTS * (input_pitch + weight_pitch + sum_pitch) + 9 * row_len + 4 * lanes)?;
        let (inputs, rest) = scratch.split_at_mut(POINTS * input_pitch);
        let (weights, rest) = rest.split_at_mut(POINTS * weight_pitch);
        let (points, rest) = rest.split_at_mut(POINTS * sum_pitch);
        let (taps, sums) = rest.split_at_mut(9 * row_len);
        self.transform_input(cpu, x, lanes, inputs, input_pitch)?;
        taps.fill(E::default());

        let mut list = cpu.scratch::<u64>(3 * 2 * self.rows.len())?;
        let output_runs = self.output_runs(lanes, first, list.as_chunks_mut().0);
        for some in runs(filters.len(), FILTERS) {
            for (index, filter) in some.clone().enumerate() {
                self.gather_taps(cpu, filters.start + filter, taps)?;
                (self.transforms.weights)(taps, &mut weights[index * row_len..], weight_pitch);
            }
            for point in 0..POINTS {
                let weights = Matrix::dense(&weights[point * weight_pitch..], [some.len(), row_len])
                    .columns(0..channels);
                let sums = MatrixMut::new(&mut points[point * sum_pitch..], [some.len(), lanes]);
                Panels::new(routines, &inputs[point * input_pitch..], count).multiply(weights, None, sums);
            }
            for (index, filter) in some.enumerate() {
                let bias = bias.map_or(E::default(), |bias| bias[filters.start + filter]);
                if !(self.transforms.output)(&points[index * lanes..], sum_pitch, bias, sums) {
                    return Ok(false);
                }
                finish.apply(sums);
                (loops.copy)(sums, 1, output_runs, output.row(filter));
            }
        }
        Ok(true)
    }

    /// Writes the panels of each point.
    fn transform_input(
        &self,
        cpu: &Cpu,
        x: &[E],
        lanes: usize,
        points: &mut [E],
        pitch: usize,
    ) -> Result<()> {
        let (Layer { geometry, loops, .. }, layout) = (self.layer, self.layout);
        let (mut offsets, width) = ([0; POINTS], loops.products.wide.width);
        layout.write_offsets(&mut offsets);
        let mut list = cpu.scratch::<u64>(3 * layout.input_rows())?;
        let (corner, shape) =
            ([0, self.rows.start, self.columns.start], [1, self.rows.len(), self.columns.len()]);
        let input_runs = layout.input_runs(corner, shape, list.as_chunks_mut().0);
        let mut copies = cpu.scratch::<E>(layout.channel_len() + width)?;
        // The padding is the same in each channel.
        copies.fill(E::default());
        for (channel, plane) in x.chunks_exact(geometry.plane()).enumerate() {
            (loops.copy)(plane, 2, input_runs, &mut copies);
            (self.transforms.input)(
                &copies,
                &offsets,
                Places { channel, channels: geometry.inputs, lanes, width },
                points,
                pitch,
            );
        }
        Ok(())
    }

    /// Makes a row of each of a filter's nine taps.
    fn gather_taps(&self, cpu: &Cpu, filter: usize, taps: &mut [E]) -> Result<()> {
        let (channels, row_len) = (self.layer.geometry.inputs, taps.len() / 9);
        let source = Matrix::dense(&self.layer.weight[filter * channels * 9..], [channels, 9]).transposed();
        let mut taps = MatrixMut::new(taps, [9, row_len]);
        // Eight rows are whole squares of registers.
        [0..8, 8..9].into_iter().try_for_each(|rows| {
            taps.rows(rows.clone()).columns(0..channels).copy_from(cpu, source.rows(rows))
        })
    }

    /// The runs that copy the upper and the lower rows of the tiles to an output that starts at the position `first`.
    fn output_runs<'r>(&self, lanes: usize, first: usize, runs: &'r mut [Run]) -> &'r [Run] {
        let [_, height, width] = self.layer.geometry.axes.map(|axis| axis.output);
        let (rows, left) = (2 * self.rows.start..height.min(2 * self.rows.end), 2 * self.columns.start);
        for (run, row) in runs.iter_mut().zip(rows.clone()) {
            let source = 2 * (row % 2 * lanes + (row / 2 - self.rows.start) * self.layout.block[2]);
            *run = [source, row * width + left - first, width.min(2 * self.columns.end) - left]
                .map(|number| number as u64);
        }
        &runs[..rows.len()]
    }
}
