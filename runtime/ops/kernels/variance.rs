//! `variance` and `std_dev`: two passes over each block while it is in cache, joined as a tree.
//!
//! As reduce bodies, with a state of four `f64`, they would be the largest kernels in the crate to compile.

use std::array;
use std::ops::Range;

use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};
use crate::{Error, ErrorKind};

/// How many elements a block has at most.
const BLOCK: usize = 1024;

/// How many blocks one thread takes at a time. It is fixed, so that threads do not change the rounding.
const SEGMENT: usize = 32;

/// How many sums advance together, across columns or along one.
const LANES: usize = 16;

/// Widens adjacent elements of the input, from a position on.
type Load<'a> = &'a (dyn Fn(usize, &mut [f64]) + Sync);

pub(crate) fn shape(x: &[usize], axes: &[i64], _correction: f64, keep: bool) -> Result<Dims> {
    let axes = resolved(axes, x.len())?;
    let extent = |axis| if axes.contains(&axis) { keep.then_some(1) } else { Some(x[axis]) };
    Ok((0..x.len()).filter_map(extent).collect())
}

/// The axes in rising order. None stands for all.
fn resolved(axes: &[i64], rank: usize) -> Result<Dims> {
    if axes.is_empty() {
        return Ok((0..rank).collect());
    }
    let mut axes = axes.iter().map(|&axis| resolve_axis(axis as isize, rank)).collect::<Result<Dims>>()?;
    axes.sort_unstable();
    match axes.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(twice) => Err(Error::shape(format!("axis {} is named twice; name each axis once", twice[0]))),
        None => Ok(axes),
    }
}

pub(crate) fn variance_cpu<T: Float>(
    cpu: &Cpu,
    x: View<'_, T>,
    axes: &[i64],
    correction: f64,
    _keep: bool,
    mut output: Output<'_, T>,
) -> Result<()> {
    spread::<T::Compute>(cpu, *x, axes, correction, false, output.as_any())
}

pub(crate) fn std_dev_cpu<T: Float>(
    cpu: &Cpu,
    x: View<'_, T>,
    axes: &[i64],
    correction: f64,
    _keep: bool,
    mut output: Output<'_, T>,
) -> Result<()> {
    spread::<T::Compute>(cpu, *x, axes, correction, true, output.as_any())
}

#[inline(never)]
fn spread<E: Element>(
    cpu: &Cpu,
    x: AnyView<'_>,
    axes: &[i64],
    correction: f64,
    takes_root: bool,
    mut output: AnyOutput<'_>,
) -> Result<()> {
    let (matrices, copy) = Matrices::arrange(cpu, x, axes)?;
    let elements = copy.as_ref().map_or_else(|| Ok(x.typed::<E>()?.span().0), Tensor::as_slice)?;
    let load: Load<'_> = &|start, target| match &elements[start..][..target.len()] {
        source if source.len() > LANES => cpu.convert(source, target),
        source => target.iter_mut().zip(source).for_each(|(slot, element)| *slot = element.cast()),
    };
    let mut results = Tensor::zeros(DType::F64, output.shape())?;
    let slots = results.as_mut_slice::<f64>()?;
    match matrices.columns {
        _ if slots.is_empty() || matrices.rows == 0 => slots.fill(f64::NAN),
        1 => matrices.variances::<1>(cpu, load, slots)?,
        _ => matrices.variances::<LANES>(cpu, load, slots)?,
    }
    let count = matrices.rows as f64;
    let scale = if correction >= count { f64::INFINITY } else { count / (count - correction) };
    slots.iter_mut().for_each(|slot| *slot = if takes_root { (*slot * scale).sqrt() } else { *slot * scale });
    output.copy_from(cpu, results.view()?)
}

/// The input as contiguous matrices, each column of which gives one result.
#[derive(Clone, Copy)]
struct Matrices {
    rows: usize,
    columns: usize,
}

impl Matrices {
    /// Also gives a copy in that form and in the compute dtype, unless `x` has it.
    fn arrange(cpu: &Cpu, x: AnyView<'_>, axes: &[i64]) -> Result<(Self, Option<Tensor>)> {
        let (shape, axes) = (x.shape(), resolved(axes, x.shape().len())?);
        let (rows, end) =
            (axes.iter().map(|&axis| shape[axis]).product(), axes.last().map_or(0, |last| last + 1));
        let matrices = Self { rows, columns: shape[end..].iter().product() };
        let dtype = x.dtype().compute();
        if x.is_contiguous() && x.dtype() == dtype && axes.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
            return Ok((matrices, None));
        }
        let mut order: Dims<isize> =
            (0..end).filter(|axis| !axes.contains(axis)).map(|axis| axis as isize).collect();
        order.extend(axes.iter().copied().chain(end..shape.len()).map(|axis| axis as isize));
        Ok((matrices, Some(x.converted(cpu, dtype)?.permute(order)?.contiguous()?)))
    }

    /// The uncorrected variances, `W` columns at a time.
    fn variances<const W: usize>(self, cpu: &Cpu, load: Load<'_>, results: &mut [f64]) -> Result<()> {
        let (Self { rows, columns }, segment_rows) = (self, SEGMENT * BLOCK / W);
        let (strips, segments) = (columns.div_ceil(W), rows.div_ceil(segment_rows));
        let (mut parts, count) = (Vec::new(), results.len() / columns * strips * segments);
        parts.try_reserve_exact(count).map_err(|_| {
            Error::new(ErrorKind::Memory, format!("cannot allocate {count} partial results; reduce a slice"))
        })?;
        parts.resize(count, Moments { count: 0.0, mean: [0.0; W], variance: [0.0; W] });
        let per_chunk = (segment_rows / rows).max(1);
        cpu.for_each_chunk(&mut parts, per_chunk, SEGMENT * BLOCK, |chunk, parts| {
            let mut block = [0.0; BLOCK];
            for (part, slot) in (chunk * per_chunk..).zip(parts) {
                let (strip, first) = (part / segments, part % segments * segment_rows);
                let (start, width) = (strip / strips * rows * columns, W.min(columns - strip % strips * W));
                let strip = Strip { load, start: start + strip % strips * W, stride: columns, width };
                *slot = strip.moments(first..rows.min(first + segment_rows), &mut block);
            }
            Ok(())
        })?;
        let slots = results.chunks_mut(columns).flat_map(|row| row.chunks_mut(W));
        for (slots, parts) in slots.zip(parts.chunks(segments)) {
            // The moments are those of halves.
            slots
                .iter_mut()
                .zip(Moments::of_all(parts).variance)
                .for_each(|(slot, quarter)| *slot = 4.0 * quarter);
        }
        Ok(())
    }
}

/// Adjacent columns of one matrix.
struct Strip<'a> {
    load: Load<'a>,
    start: usize,
    stride: usize,
    width: usize,
}

impl Strip<'_> {
    fn moments<const W: usize>(&self, rows: Range<usize>, block: &mut [f64; BLOCK]) -> Moments<W> {
        if rows.len() * W > BLOCK {
            let middle = rows.start + rows.len().next_power_of_two() / 2;
            return self.moments(rows.start..middle, block).join(self.moments(middle..rows.end, block));
        }
        let (count, block, mut first) = (rows.len() as f64, &mut block[..rows.len() * W], [0.0; W]);
        (self.load)(self.start, &mut first[..self.width]);
        if self.stride == W {
            (self.load)(self.start + rows.start * W, block);
        } else {
            for (row, target) in rows.zip(block.chunks_exact_mut(W)) {
                (self.load)(self.start + row * self.stride, &mut target[..self.width]);
            }
        }
        // Taking off the first element removes a large mean exactly. Halving and sharing out come
        // before each sum, so that none overflows.
        let share = count.recip();
        let distance = |value: f64, column: usize| 0.5 * value - 0.5 * first[column];
        let mean = sums::<W>(block, |value, column| distance(value, column) * share);
        let variance = sums(block, |value, column| {
            let distance = distance(value, column) - mean[column];
            distance * share * distance
        });
        Moments { count, mean, variance }
    }
}

/// The sum of `term` down each of `W` columns.
#[inline]
fn sums<const W: usize>(block: &[f64], term: impl Fn(f64, usize) -> f64) -> [f64; W] {
    let (mut lanes, (whole, rest)) = ([0.0; LANES], block.as_chunks::<LANES>());
    for values in whole {
        (0..LANES).for_each(|lane| lanes[lane] += term(values[lane], lane % W));
    }
    rest.iter().enumerate().for_each(|(lane, &value)| lanes[lane] += term(value, lane % W));
    array::from_fn(|column| lanes[column..].iter().step_by(W).sum())
}

/// The moments of some rows, for each of `W` columns.
#[derive(Clone, Copy)]
struct Moments<const W: usize> {
    count: f64,
    mean: [f64; W],
    variance: [f64; W],
}

impl<const W: usize> Moments<W> {
    fn of_all(parts: &[Self]) -> Self {
        let (front, back) = parts.split_at(parts.len() / 2);
        if front.is_empty() { back[0] } else { Self::of_all(front).join(Self::of_all(back)) }
    }

    fn join(mut self, other: Self) -> Self {
        let count = self.count + other.count;
        let (share, other_share) = (self.count / count, other.count / count);
        for column in 0..W {
            let gap = other.mean[column] - self.mean[column];
            let within = self.variance[column] * share + other.variance[column] * other_share;
            self.variance[column] = within + (gap * share) * (gap * other_share);
            self.mean[column] += gap * other_share;
        }
        Self { count, ..self }
    }
}
