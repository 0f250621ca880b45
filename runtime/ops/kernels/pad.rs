//! The pads, and `tile`, which pads by wrapping around.

use std::iter::repeat_n;

use super::arguments::{check_single, counts};
use super::indices::CHUNK;
use super::movement::Movement;
use crate::prelude::*;
use crate::shape::Dims;
use crate::{Error, ErrorKind};

/// A row of up to this many elements is copied by a table of their sources.
const SHORT_ROW: usize = 32;

pub(crate) fn constant_shape(x: &[usize], value: &[usize], pads: &[i64]) -> Result<Dims> {
    check_single(value)?;
    padded(x, pads)
}

pub(crate) fn shape(x: &[usize], pads: &[i64]) -> Result<Dims> {
    let shape = padded(x, pads)?;
    match (0..x.len()).find(|&axis| x[axis] == 0 && shape[axis] > 0) {
        Some(axis) => Err(Error::shape(format!(
            "axis {axis} of {x:?} is empty, so it has no edge to extend; use `pad`, which takes a value"
        ))),
        None => Ok(shape),
    }
}

pub(crate) fn tile_shape(x: &[usize], repeats: &[i64]) -> Result<Dims> {
    let rank = x.len().max(repeats.len());
    let (x, repeats) = (with_rank(x, rank), with_rank(&counts("repeats", repeats)?, rank));
    // The runtime refuses a shape that is too large.
    Ok(x.iter().zip(repeats).map(|(extent, times)| extent.saturating_mul(times)).collect())
}

fn padded(x: &[usize], pads: &[i64]) -> Result<Dims> {
    let rank = x.len();
    if pads.len() != 2 * rank {
        let message = format!(
            "`pads` is {pads:?}, but {x:?} needs {} numbers: one before each axis, then one after each",
            2 * rank
        );
        return Err(Error::new(ErrorKind::Argument, message));
    }
    let pads = counts("pads", pads)?;
    Ok((0..rank).map(|axis| x[axis].saturating_add(pads[axis]).saturating_add(pads[rank + axis])).collect())
}

fn with_rank(shape: &[usize], rank: usize) -> Dims {
    repeat_n(1, rank - shape.len()).chain(shape.iter().copied()).collect()
}

#[inline(never)]
pub(crate) fn constant_cpu<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    value: View<'_, T>,
    pads: &[i64],
    output: Output<'_, T>,
) -> Result<()> {
    extend(cpu, x, value.span().0, pads, Mode::Constant, output)
}

pub(crate) fn reflect_cpu<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    pads: &[i64],
    output: Output<'_, T>,
) -> Result<()> {
    extend(cpu, x, &[], pads, Mode::Reflect, output)
}

pub(crate) fn edge_cpu<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    pads: &[i64],
    output: Output<'_, T>,
) -> Result<()> {
    extend(cpu, x, &[], pads, Mode::Edge, output)
}

pub(crate) fn tile_cpu<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    _: &[i64],
    output: Output<'_, T>,
) -> Result<()> {
    extend(cpu, x, &[], &[], Mode::Wrap, output)
}

#[inline(never)]
fn extend<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    value: &[T],
    pads: &[i64],
    mode: Mode,
    mut output: Output<'_, T>,
) -> Result<()> {
    if output.is_empty() {
        return Ok(());
    }
    Extension::new(cpu, x.shape(), pads, mode, output.shape())
        .apply([&x.contiguous(cpu)?, value], &mut output)
}

/// What lies outside the input.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Constant,
    Reflect,
    Edge,
    Wrap,
}

/// An axis of `extent` elements, which starts at `before` in one of `total`.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    before: usize,
    total: usize,
}

impl Axis {
    /// The index in the input that an index in the output copies, if any.
    #[inline]
    fn source(self, index: usize, mode: Mode) -> Option<usize> {
        match (index.wrapping_sub(self.before), mode) {
            (inside, _) if inside < self.extent => Some(inside),
            (_, Mode::Constant) => None,
            (_, Mode::Edge) => Some(if index < self.before { 0 } else { self.extent - 1 }),
            (_, Mode::Wrap) => Some(index % self.extent),
            (_, Mode::Reflect) => {
                let period = (2 * self.extent - 2).max(1);
                let phase = index.abs_diff(self.before) % period;
                Some(phase.min(period - phase))
            }
        }
    }
}

/// Builds the output row by row. A row is the last axis that grows, and a cell is all that follows it.
struct Extension<'a> {
    cpu: &'a Cpu,
    mode: Mode,
    outer: Dims<Axis>,
    row: Axis,
    cell: usize,
}

impl<'a> Extension<'a> {
    fn new(cpu: &'a Cpu, x: &[usize], pads: &[i64], mode: Mode, output: &[usize]) -> Self {
        let x = with_rank(x, output.len());
        let before = |axis: usize| pads.get(axis).map_or(0, |&count| count as usize);
        let kept = (0..x.len()).rposition(|axis| x[axis] != output[axis]).map_or(0, |last| last + 1);
        let mut outer: Dims<Axis> = (0..kept)
            .map(|axis| Axis { extent: x[axis], before: before(axis), total: output[axis] })
            .collect();
        let row = outer.pop().unwrap_or(Axis { extent: 1, before: 0, total: 1 });
        Self { cpu, mode, outer, row, cell: x[kept..].iter().product() }
    }

    /// The row of the input that a row of the output extends, if any.
    #[inline]
    fn source_row(&self, mut row: usize) -> Option<usize> {
        let Some((outermost, rest)) = self.outer.split_first() else { return Some(0) };
        let (mut source, mut stride) = (0, 1);
        for axis in rest.iter().rev() {
            source += axis.source(row % axis.total, self.mode)? * stride;
            (row, stride) = (row / axis.total, stride * axis.extent);
        }
        Some(source + outermost.source(row, self.mode)? * stride)
    }

    /// The source of each element of a short row. That of the constant is past the end.
    fn short_sources(&self) -> Option<[usize; SHORT_ROW]> {
        let (row, cell, mut sources) = (self.row, self.cell, [usize::MAX; SHORT_ROW]);
        for (index, slot) in sources.get_mut(..row.total * cell)?.iter_mut().enumerate() {
            *slot =
                row.source(index / cell, self.mode).map_or(usize::MAX, |source| source * cell + index % cell);
        }
        Some(sources)
    }

    fn extend_row<B: Copy>(&self, source: &[B], value: &[B], target: &mut [B]) {
        let &Self { mode, row, cell, .. } = self;
        if mode == Mode::Wrap {
            // Doubling what is done keeps the copies long, however short the source is.
            let mut done = source.len();
            target[..done].copy_from_slice(source);
            while done < target.len() {
                target.copy_within(..done.min(target.len() - done), done);
                done *= 2;
            }
            return;
        }
        let (front, rest) = target.split_at_mut(row.before * cell);
        let (middle, back) = rest.split_at_mut(source.len());
        middle.copy_from_slice(source);
        for (first, margin) in [(0, front), (row.before + row.extent, back)] {
            if mode == Mode::Constant {
                margin.fill(value[0]);
                continue;
            }
            for (index, target) in (first..).zip(margin.chunks_exact_mut(cell)) {
                let start = row.source(index, mode).expect("only a constant has no source") * cell;
                target.iter_mut().zip(&source[start..]).for_each(|(slot, &element)| *slot = element);
            }
        }
    }
}

impl Movement<2> for Extension<'_> {
    #[inline(never)]
    fn run<B: Copy + Send + Sync>(&self, [x, value]: [&[B]; 2], output: &mut [B]) -> Result<()> {
        let (source_len, row_len) = (self.row.extent * self.cell, self.row.total * self.cell);
        let (rows, short) = (CHUNK.div_ceil(row_len), self.short_sources());
        self.cpu.for_each_chunk(output, rows * row_len, rows * row_len, |chunk, targets| {
            for (row, target) in (chunk * rows..).zip(targets.chunks_exact_mut(row_len)) {
                match (self.source_row(row).map(|source| &x[source * source_len..][..source_len]), &short) {
                    (Some(source), Some(sources)) => {
                        for (slot, &at) in target.iter_mut().zip(sources) {
                            *slot = *source.get(at).unwrap_or_else(|| &value[0]);
                        }
                    }
                    (Some(source), None) => self.extend_row(source, value, target),
                    (None, _) => target.fill(value[0]),
                }
            }
            Ok(())
        })
    }
}
