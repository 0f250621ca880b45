//! A depthwise convolution that keeps the width of its planes, as most do.
//!
//! A plane is then one flat run, in which a tap is one offset. A lane whose tap wraps into another row is masked, so
//! rows need no padding between them, and the sums are the output as it lies.

use super::Layer;
use super::geometry::Geometry;
use crate::prelude::*;

/// A larger plane leaves the caches between its copy and its sums.
const MOST_BYTES: usize = 128 << 10;

const LEAST_GROUPS: usize = 8;

/// About how many sums are finished at once.
const RUN: usize = 2048;

/// One filter and its plane.
pub(super) struct Plane<'a, E> {
    geometry: &'a Geometry,
    /// The input, in which the first tap of the first window is the first element.
    padded: &'a [E],
    /// For each column of taps, and each position of a row and a value more: 1 where it falls inside the row.
    inside: &'a [E],
    weights: &'a [E],
    bias: E,
}

pub(super) fn suits<E: Float>(layer: Layer<'_, E>) -> bool {
    let geometry = layer.geometry;
    let [deep, down, across] = geometry.axes;
    (geometry.inputs, geometry.outputs, deep.input, deep.kernel, deep.output) == (1, 1, 1, 1, 1)
        && (down.stride, across.stride, across.output) == (1, 1, across.input)
        // The masks must cost little beside the sums.
        && across.kernel <= down.output
        && geometry.groups >= LEAST_GROUPS
        && padded_len(geometry) <= MOST_BYTES / size_of::<E>()
        && layer.has_finite_weights()
}

fn padded_len(geometry: &Geometry) -> usize {
    let [_, down, across] = geometry.axes.map(|axis| (axis.kernel - 1).saturating_mul(axis.dilation));
    down.saturating_mul(geometry.axes[2].input).saturating_add(across).saturating_add(geometry.positions())
}

pub(super) fn run<E: Float>(layer: Layer<'_, E>, cpu: &Cpu, x: &[E], output: &mut [E]) -> Result<()> {
    let Layer { geometry, loops, weight, bias, finish } = layer;
    let ([_, down, across], lanes) = (geometry.axes, loops.flat.width);
    let (plane, positions, taps) = (geometry.plane(), geometry.positions(), geometry.taps());
    let mut inside = cpu.scratch::<E>(across.kernel * (across.input + lanes))?;
    for (tap, row) in inside.chunks_exact_mut(across.input + lanes).enumerate() {
        for (slot, column) in row.iter_mut().zip((0..across.input).cycle()) {
            *slot = (0..across.input as isize).contains(&across.position(column, tap)).cast();
        }
    }
    let start = down.before as usize * across.input + across.before as usize;
    let (step, inside) = (RUN.div_ceil(positions), &inside[..]);
    let planes = output.len() / positions;
    let share = planes.div_ceil(4 * cpu.threads()).next_multiple_of(step);
    cpu.for_each_chunk(output, share * positions, share * positions * (taps / 2 + 1), |index, output| {
        let mut padded = cpu.scratch::<E>(padded_len(geometry) + lanes)?;
        padded.fill(E::default());
        let mut planes = x[index * share * plane..]
            .chunks_exact(plane)
            .zip((0..geometry.groups).cycle().skip(index * share % geometry.groups));
        for sums in output.chunks_mut(step * positions) {
            for (first, (x, channel)) in (0..sums.len()).step_by(positions).zip(&mut planes) {
                padded[start..][..plane].copy_from_slice(x);
                let (weights, bias) =
                    (&weight[channel * taps..][..taps], bias.map_or(E::default(), |bias| bias[channel]));
                (loops.depthwise)(
                    &Plane { geometry, padded: &padded, inside, weights, bias },
                    &mut sums[first..],
                );
            }
            finish.apply(sums);
        }
        Ok(())
    })
}

/// Writes a plane of sums, and may write a value's worth past it.
pub(super) fn slide<D: Lanes, E: Float>(plane: &Plane<'_, E>, sums: &mut [E]) {
    D::vectorize(
        #[inline(always)]
        move || {
            let &Plane { geometry, padded, inside, weights, bias } = plane;
            let ([_, down, across], zero) = (geometry.axes, Value::<D, E>::splat(E::default()));
            let (width, row_step) = (across.input, across.input * down.dilation);
            let (mut column, advance) = (0, D::LEN % width);
            for first in (0..geometry.positions()).step_by(D::LEN) {
                let mut total = Value::splat(bias);
                for tap in 0..across.kernel {
                    let (mut sum, mut at, mut index) = (zero, first + tap * across.dilation, tap);
                    while index < weights.len() {
                        sum =
                            Value::splat(weights[index]).mul_add(Value::load(&padded[at..at + D::LEN]), sum);
                        (at, index) = (at + row_step, index + across.kernel);
                    }
                    let at = tap * (width + D::LEN) + column;
                    total = total + Value::load(&inside[at..at + D::LEN]).equal(zero).select(zero, sum);
                }
                total.store(&mut sums[first..]);
                column += advance;
                column -= if column >= width { width } else { 0 };
            }
        },
    );
}
