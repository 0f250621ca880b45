//! The transposed convolution: a matrix product gives each tap of a block of windows, and those are
//! added to the places that they cover.
//!
//! The geometry is that of the convolution which this transposes, so an axis's `input` is the result's
//! extent, and its `output` is that of `x`.

use std::ops::Range;

use super::geometry::Geometry;
use super::layout::for_each_index;
use super::{Layer, fill_with_bias, for_each_image};
use crate::kernels::matmul::matrix::{Base, Matrix, MatrixMut, runs};
use crate::kernels::matmul::product::Product;
use crate::kernels::matmul::routines::Term;
use crate::kernels::vision::window::Axis;
use crate::prelude::*;

/// About how many rows a product has: the taps of a few output channels.
const ROWS: usize = 24;

/// The elements of `x` and of the taps that one product has, unless it would be narrower than a tile.
const BLOCK: usize = 24 << 10;

/// The plain convolution that gives the same result with [`turn`]ed weights, if there is one.
pub(super) fn as_plain<E: Float>(layer: Layer<'_, E>) -> Option<Geometry> {
    let geometry = layer.geometry;
    let axes = geometry.axes.map(|axis| {
        let reach = ((axis.kernel - 1) * axis.dilation) as isize;
        Axis {
            input: axis.output,
            output: axis.input,
            before: reach - axis.before,
            after: reach - axis.after,
            ..axis
        }
    });
    (axes.iter().all(|axis| axis.stride == 1 && axis.before.min(axis.after) >= 0)
        && layer.has_finite_weights())
    .then_some(Geometry { axes, ..*geometry })
}

/// Swaps the input and output channels of each group, and reverses each window.
pub(super) fn turn<E: Copy>(geometry: &Geometry, weight: &[E], turned: &mut [E]) {
    let (&Geometry { inputs, outputs, .. }, taps) = (geometry, geometry.taps());
    for (filter, windows) in turned.chunks_exact_mut(inputs * taps).enumerate() {
        let first = filter / outputs * inputs * outputs + filter % outputs;
        for (window, source) in
            windows.chunks_exact_mut(taps).zip(weight[first * taps..].chunks(outputs * taps))
        {
            window.iter_mut().zip(source[..taps].iter().rev()).for_each(|(slot, &tap)| *slot = tap);
        }
    }
}

pub(super) fn run<E: Term>(layer: Layer<'_, E>, cpu: &Cpu, x: &[E], output: &mut [E]) -> Result<()> {
    let Layer { geometry, loops, weight, bias, finish } = layer;
    let &Geometry { batch, groups, inputs, outputs, .. } = geometry;
    let (plane, positions, taps) = (geometry.plane(), geometry.positions(), geometry.taps());
    let channels = ROWS.div_ceil(taps).min(outputs);
    let width = (BLOCK / (inputs + channels * taps)).max(1).next_multiple_of(loops.tall.width).min(positions);
    let cost =
        (loops.products.cost(inputs) + 1).saturating_mul(taps).saturating_mul(positions).div_ceil(plane);

    // The threads do not change the products, and so not the result.
    let some_channels = |cpu: &Cpu, x: &[E], group: usize, first: usize, output: &mut [E]| {
        fill_with_bias(output, plane, bias.map(|bias| &bias[group * outputs + first..]));
        let rows = output.len() / plane * taps;
        let start = (group * inputs * outputs + first) * taps;
        let a = Matrix::new(weight, start, [rows, inputs], [1, (outputs * taps) as isize]);
        let b = Matrix::dense(x, [inputs, positions]);
        let mut values = cpu.scratch::<E>(rows * width)?;
        for block in runs(positions, width) {
            Product { routines: &loops.products, a, b: b.columns(block.clone()), base: Base::Zero, finish }
                .run(&cpu.serial(), MatrixMut::new(&mut values, [rows, block.len()]))?;
            for (output, values) in output.chunks_exact_mut(plane).zip(values.chunks(taps * block.len())) {
                add_taps(layer, block.clone(), values, output);
            }
        }
        Ok(())
    };
    for_each_image(cpu, batch * groups, cost, (x, output), |cpu, index, x, output| {
        cpu.for_each_chunk(
            output,
            channels * plane,
            cost.saturating_mul(channels * plane),
            |chunk, output| some_channels(cpu, x, index % groups, chunk * channels, output),
        )
    })
}

/// Adds `values`, which has a row for each tap and a column for each of `windows`, to one channel.
fn add_taps<E: Number>(
    Layer { geometry, loops, .. }: Layer<'_, E>,
    windows: Range<usize>,
    values: &[E],
    output: &mut [E],
) {
    let ([deep, down, across], mut first) = (geometry.axes, windows.start);
    while first < windows.end {
        let [layer, row, column] = geometry.window_at(first);
        let line = column..across.output.min(column + windows.end - first);
        let (layers, rows) = (deep.taps_inside(layer), down.taps_inside(row));
        for_each_index([layers.len(), rows.len(), across.kernel], |[z, y, tap]| {
            let (z, y, inside) = (layers.start + z, rows.start + y, across.windows_inside(tap, line.clone()));
            if inside.is_empty() {
                return;
            }
            let from = ((z * down.kernel + y) * across.kernel + tap) * windows.len() + first - windows.start;
            let values = &values[from + inside.start - column..][..inside.len()];
            let to = deep.position(layer, z) as usize * down.input + down.position(row, y) as usize;
            let sums = &mut output[to * across.input + across.position(inside.start, tap) as usize..];
            (loops.add)(values, across.stride, sums);
        });
        first += line.len();
    }
}
