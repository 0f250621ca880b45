//! Too few windows in an image to fill a vector: each becomes a row of a matrix product, which then
//! runs along the weights.

use super::Layer;
use super::geometry::Geometry;
use super::layout::for_each_index;
use crate::kernels::matmul::matrix::{Base, Matrix, MatrixMut, runs};
use crate::kernels::matmul::product::Product;
use crate::kernels::matmul::routines::Term;
use crate::prelude::*;

/// The most windows in one product, from several images.
const ROWS: usize = 32;

pub(super) fn suits<E>(Layer { geometry, loops, .. }: Layer<'_, E>) -> bool {
    geometry.positions() <= loops.tall.width / 2
        && geometry.outputs >= geometry.groups.min(loops.short.height)
}

pub(super) fn run<E: Term>(layer: Layer<'_, E>, cpu: &Cpu, x: &[E], output: &mut [E]) -> Result<()> {
    let Layer { geometry, loops, weight, bias, finish } = layer;
    let &Geometry { batch, groups, inputs, outputs, .. } = geometry;
    let (positions, depth, group_len) = (geometry.positions(), geometry.depth(), inputs * geometry.plane());
    let step = (ROWS / positions).min(batch);
    let mut patches = cpu.scratch::<E>(step * positions * depth)?;
    let mut sums = cpu.scratch::<E>(step * positions * outputs)?;
    for group in 0..groups {
        let b = Matrix::new(weight, group * outputs * depth, [depth, outputs], [1, depth as isize]);
        let base = bias.map_or(Base::Zero, |bias| Base::Bias(&bias[group * outputs..][..outputs]));
        for images in runs(batch, step) {
            let rows = images.len() * positions;
            for (image, patches) in images.clone().zip(patches.chunks_exact_mut(positions * depth)) {
                unfold(geometry, &x[(image * groups + group) * group_len..][..group_len], patches);
            }
            let a = Matrix::dense(&patches, [rows, depth]);
            Product { routines: &loops.products, a, b, base, finish }
                .run(cpu, MatrixMut::new(&mut sums, [rows, outputs]))?;
            for (image, sums) in images.zip(sums.chunks_exact(positions * outputs)) {
                let target = &mut output[(image * groups + group) * sums.len()..][..sums.len()];
                for (position, sums) in sums.chunks_exact(outputs).enumerate() {
                    target
                        .chunks_exact_mut(positions)
                        .zip(sums)
                        .for_each(|(plane, &sum)| plane[position] = sum);
                }
            }
        }
    }
    Ok(())
}

/// Writes each window of one group of an image as a row, in the order of a filter's weights.
fn unfold<E: Number>(geometry: &Geometry, x: &[E], patches: &mut [E]) {
    let ([deep, down, across], plane, taps) = (geometry.axes, geometry.plane(), geometry.taps());
    let mut patches = patches.chunks_exact_mut(geometry.depth());
    for_each_index(geometry.axes.map(|axis| axis.output), |[layer, row, column]| {
        let patch = patches.next().expect("there is a row for each window");
        let (layers, rows, columns) =
            (deep.taps_inside(layer), down.taps_inside(row), across.taps_inside(column));
        if layers.len() * rows.len() * columns.len() < taps {
            patch.fill(E::default());
        }
        for z in layers {
            for y in rows.clone() {
                let line = deep.position(layer, z) as usize * down.input + down.position(row, y) as usize;
                for tap in columns.clone() {
                    let from = line * across.input + across.position(column, tap) as usize;
                    let to = (z * down.kernel + y) * across.kernel + tap;
                    (0..geometry.inputs)
                        .for_each(|channel| patch[channel * taps + to] = x[channel * plane + from]);
                }
            }
        }
    });
}
