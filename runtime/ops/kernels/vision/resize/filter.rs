//! Resizes by a linear or a cubic filter, one axis at a time.

use std::ops::{Add, Mul};

use super::axes::Axis;
use crate::prelude::*;
use crate::shape::Dims;

/// `f32` or `f64`.
pub(super) trait Real: Float + Add<Output = Self> + Mul<Output = Self> {}

impl<E: Float + Add<Output = E> + Mul<Output = E>> Real for E {}

/// About how many elements one thread takes at a time.
const CHUNK: usize = 4096;

#[derive(Clone, Copy)]
pub(super) enum Kernel {
    Linear,
    /// Keys' cubic, with its coefficient.
    Cubic(f64),
}

impl Kernel {
    /// The distance from which the weight is 0.
    fn radius(self) -> f64 {
        if let Self::Linear = self { 1.0 } else { 2.0 }
    }

    fn weight(self, distance: f64) -> f64 {
        match self {
            Self::Linear => 1.0 - distance,
            Self::Cubic(a) if distance <= 1.0 => {
                (distance - 1.0) * (((a + 2.0) * distance - 1.0) * distance - 1.0)
            }
            Self::Cubic(a) => a * (distance - 1.0) * (distance - 2.0) * (distance - 2.0),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Filter {
    pub kernel: Kernel,
    pub antialias: bool,
    pub exclude_outside: bool,
}

/// The axes that change. Shrinking comes first, so that no step is larger than both ends. The last axis, whose
/// loop is the slowest, is then resized where the tensor is smallest.
pub(super) fn order(axes: &[Axis]) -> Dims {
    let mut order: Dims = (0..axes.len()).filter(|&axis| !axes[axis].is_unchanged()).collect();
    order.sort_unstable_by_key(|&axis| match axes[axis].output > axes[axis].input {
        true => 2 * axes.len() - axis,
        false => axis,
    });
    order
}

impl Filter {
    /// At least one of `axes` changes.
    pub fn run<E: Real>(self, cpu: &Cpu, x: &[E], axes: &[Axis], output: &mut [E]) -> Result<()> {
        let order = order(axes);
        let mut shape: Dims = axes.iter().map(|axis| axis.input).collect();
        let mut before = cpu.scratch::<E>(0)?;
        for (step, &axis) in order.iter().enumerate() {
            shape[axis] = axes[axis].output;
            let is_last = step + 1 == order.len();
            let mut after = cpu.scratch::<E>(if is_last { 0 } else { shape.iter().product() })?;
            let (source, target) =
                (if step == 0 { x } else { &before }, if is_last { &mut *output } else { &mut after });
            self.along(cpu, source, &axes[axis], shape[axis + 1..].iter().product(), target)?;
            before = after;
        }
        Ok(())
    }

    /// Resizes one axis, whose elements are `inner` apart.
    fn along<E: Real>(self, cpu: &Cpu, x: &[E], axis: &Axis, inner: usize, output: &mut [E]) -> Result<()> {
        let width = self.width(axis);
        let mut spans = cpu.scratch::<u64>(2 * axis.output)?;
        let mut weights = cpu.scratch::<E>(axis.output.saturating_mul(width))?;
        let spans = spans.as_chunks_mut::<2>().0;
        self.tabulate(axis, &mut cpu.scratch::<f64>(width)?, spans, &mut weights);
        let taps =
            |index: usize| (spans[index][0] as usize, &weights[index * width..][..spans[index][1] as usize]);

        // A chunk is long enough to pay for finding its place.
        if inner == 1 {
            let rows = CHUNK.div_ceil(axis.output);
            let (len, spans, weights) = (rows * axis.output, &*spans, &weights[..]);
            return cpu.for_each_chunk(output, len, len.saturating_mul(4 * width), move |chunk, output| {
                let rows = x[chunk * rows * axis.input..].chunks_exact(axis.input);
                for (x, output) in rows.zip(output.chunks_exact_mut(axis.output)) {
                    for (index, (slot, &[first, count])) in output.iter_mut().zip(spans).enumerate() {
                        *slot = match (&weights[index * width..][..count as usize], &x[first as usize..]) {
                            (&[a, b], &[x, y, ..]) => a * x + b * y,
                            (weights, x) => weights
                                .iter()
                                .zip(x)
                                .fold(E::default(), |sum, (&weight, &x)| sum + weight * x),
                        };
                    }
                }
                Ok(())
            });
        }
        let rows = CHUNK.div_ceil(inner);
        cpu.for_each_chunk(output, rows * inner, (rows * inner).saturating_mul(width), |chunk, output| {
            let (mut block, mut index) = (chunk * rows / axis.output, chunk * rows % axis.output);
            cpu.autovectorize(
                #[inline(always)]
                || {
                    for row in 0..output.len() / inner {
                        let (first, weights) = taps(index);
                        blend(
                            weights,
                            &x[(block * axis.input + first) * inner..],
                            inner,
                            &mut output[row * inner..],
                        );
                        (block, index) =
                            if index + 1 < axis.output { (block, index + 1) } else { (block + 1, 0) };
                    }
                },
            );
            Ok(())
        })
    }

    fn stretch(self, axis: &Axis) -> f64 {
        if self.antialias { axis.scale().recip().max(1.0) } else { 1.0 }
    }

    /// The most inputs that an output reads.
    pub fn width(self, axis: &Axis) -> usize {
        axis.input.min((2.0 * self.kernel.radius() * self.stretch(axis)).ceil() as usize + 1)
    }

    /// For each output: its first input and their number, and a row of weights. `exact` is room for one such row.
    pub fn tabulate<E: Float>(
        self,
        axis: &Axis,
        exact: &mut [f64],
        spans: &mut [[u64; 2]],
        weights: &mut [E],
    ) {
        for (index, (span, weights)) in
            spans.iter_mut().zip(weights.chunks_exact_mut(exact.len())).enumerate()
        {
            let (first, used) = self.weigh(axis, index, self.stretch(axis), exact);
            weights.iter_mut().zip(used).for_each(|(slot, weight)| *slot = weight.cast());
            *span = [first as u64, used.len() as u64];
        }
    }

    /// The first input that an output reads, and the weights from there on, of which there is at least one.
    fn weigh<'w>(
        self,
        axis: &Axis,
        index: usize,
        stretch: f64,
        weights: &'w mut [f64],
    ) -> (usize, &'w [f64]) {
        let (centre, radius) = (axis.coordinate(index), self.kernel.radius() * stretch);
        let inside = |tap: i64| tap.clamp(0, axis.input as i64 - 1);
        let taps = (centre - radius).floor() as i64 + 1..(centre + radius).ceil() as i64;
        let first = inside(taps.start);
        weights.fill(0.0);
        for tap in taps.filter(|&tap| !self.exclude_outside || inside(tap) == tap) {
            weights[(inside(tap) - first) as usize] +=
                self.kernel.weight((tap as f64 - centre).abs() / stretch);
        }
        let total: f64 = weights.iter().sum();
        if total != 0.0 {
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
        // Without the zeros at its ends, an output that falls on an input ignores an infinite neighbour.
        let start = weights.iter().position(|&weight| weight != 0.0).unwrap_or(0);
        let end = weights.iter().rposition(|&weight| weight != 0.0).unwrap_or(0);
        (first as usize + start, &weights[start..=end])
    }
}

/// Writes the weighted sum of rows of `len` to the start of `output`. It may write over a few more elements.
#[inline(always)]
fn blend<E: Real>(weights: &[E], x: &[E], len: usize, output: &mut [E]) {
    const RUN: usize = 8;
    let (mut done, last) = (0, (weights.len() - 1) * len);
    while done < len && done + RUN <= output.len().min(x.len() - last) {
        let run = |tap: usize| *x[tap * len + done..].first_chunk::<RUN>().expect("it is checked above");
        let mut sums = run(0).map(|x| weights[0] * x);
        for (tap, &weight) in weights.iter().enumerate().skip(1) {
            sums.iter_mut().zip(run(tap)).for_each(|(sum, x)| *sum = *sum + weight * x);
        }
        output[done..][..RUN].copy_from_slice(&sums);
        done += RUN;
    }
    for column in done..len {
        let terms = weights.iter().enumerate().map(|(tap, &weight)| weight * x[tap * len + column]);
        output[column] = terms.reduce(E::add).expect("there is a weight");
    }
}
