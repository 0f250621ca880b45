//! The gathers. They read only what they are asked for, whatever the strides of the table.

use super::indices::{CHUNK, Elements, Table, check_elements, slices_shape};
use super::movement::{Movement, copy_run};
use super::walk::Walk;
use crate::memory::Scratch;
use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};

pub(crate) fn shape(x: &[usize], indices: &[usize], axis: isize) -> Result<Dims> {
    let axis = resolve_axis(axis, x.len())?;
    Ok(x[..axis].iter().chain(indices).chain(&x[axis + 1..]).copied().collect())
}

pub(crate) fn elements_shape(x: &[usize], indices: &[usize], axis: isize) -> Result<Dims> {
    check_elements(x, indices, axis).map(|()| Dims::from_slice(indices))
}

pub(crate) fn nd_shape(x: &[usize], indices: &[usize], batch_axes: usize) -> Result<Dims> {
    slices_shape(x, indices, batch_axes)
}

#[inline(never)]
pub(crate) fn cpu<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    indices: AnyView<'_>,
    axis: isize,
    mut output: Output<'_, T>,
) -> Result<()> {
    let (table, axis) = (Table::of(*x), resolve_axis(axis, x.shape().len())?);
    let offsets = table.axis_offsets(cpu, indices, axis)?;
    gather(cpu, x, offsets, (axis, axis + 1), &mut output)
}

#[inline(never)]
pub(crate) fn elements_cpu<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    indices: AnyView<'_>,
    axis: isize,
    mut output: Output<'_, T>,
) -> Result<()> {
    let named = Table::of(*x).elements(cpu, indices, resolve_axis(axis, x.shape().len())?)?;
    let (elements, origin) = x.span();
    Picks { cpu, named, origin }.apply([elements], &mut output)
}

#[inline(never)]
pub(crate) fn nd_cpu<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    indices: AnyView<'_>,
    batch_axes: usize,
    mut output: Output<'_, T>,
) -> Result<()> {
    let offsets = Table::of(*x).slice_offsets(cpu, indices, batch_axes)?;
    let depth = indices.shape()[indices.shape().len() - 1];
    gather(cpu, x, offsets, (0, batch_axes + depth), &mut output)
}

/// `offsets` stand for the axes `first..end` of `x`.
#[inline(never)]
fn gather<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    offsets: Scratch<i64>,
    (first, end): (usize, usize),
    output: &mut [T],
) -> Result<()> {
    let (elements, origin) = x.span();
    Slices { cpu, table: Table::of(*x), origin, offsets: &offsets, first, end }.apply([elements], output)
}

/// One element for each index.
struct Picks<'a> {
    cpu: &'a Cpu,
    named: Elements<'a>,
    origin: usize,
}

impl Movement<1> for Picks<'_> {
    #[inline(never)]
    fn run<B: Copy + Send + Sync>(&self, [elements]: [&[B]; 1], output: &mut [B]) -> Result<()> {
        self.cpu.for_each_chunk(output, CHUNK, 2 * CHUNK, |chunk, target| {
            let positions = chunk * CHUNK..chunk * CHUNK + target.len();
            self.named.visit(positions, self.origin, move |place, at| target[place] = elements[at]);
            Ok(())
        })
    }
}

/// For each position in the axes before `first`, and each offset, a slice of the axes from `end` on.
struct Slices<'a> {
    cpu: &'a Cpu,
    table: Table<'a>,
    origin: usize,
    offsets: &'a [i64],
    first: usize,
    end: usize,
}

impl Movement<1> for Slices<'_> {
    #[inline(never)]
    fn run<B: Copy + Send + Sync>(&self, [elements]: [&[B]; 1], output: &mut [B]) -> Result<()> {
        let &Self { cpu, table: Table { shape, strides }, origin, offsets, first, end } = self;
        if output.is_empty() {
            return Ok(());
        }
        let outer = Walk::new(&shape[..first], &strides[..first]);
        let inner = Walk::new(&shape[end..], &strides[end..]);
        let slice_len = inner.len();
        let slices_per_chunk = CHUNK.div_ceil(slice_len);
        let chunk_len = slices_per_chunk * slice_len;
        cpu.for_each_chunk(output, chunk_len, chunk_len, |chunk, mut rest| {
            let done = chunk * slices_per_chunk;
            let (mut block, mut skipped) = (done / offsets.len(), done % offsets.len());
            while !rest.is_empty() {
                let len = ((offsets.len() - skipped) * slice_len).min(rest.len());
                let (mut target, after) = rest.split_at_mut(len);
                let base = origin.wrapping_add_signed(outer.offset(block));
                let starts =
                    offsets[skipped..].iter().map(|&offset| base.wrapping_add_signed(offset as isize));
                if slice_len == 1 {
                    target.iter_mut().zip(starts).for_each(|(slot, start)| *slot = elements[start]);
                } else if inner.is_dense() {
                    for start in starts {
                        let Some(slice) = target.split_off_mut(..slice_len) else { break };
                        copy_run(&elements[start..], slice);
                    }
                } else {
                    let slices = target.chunks_exact_mut(slice_len).zip(starts);
                    slices.for_each(|(slice, start)| inner.copy(elements, start, slice));
                }
                (block, skipped, rest) = (block + 1, 0, after);
            }
            Ok(())
        })
    }
}
