//! The scatters. Each thread owns a part of `x` and applies its updates in order, so the number of
//! threads changes nothing.

use std::ops::Range;

use super::indices::{CHUNK, Table, check_elements, slices_shape};
use super::movement::Movement;
use super::walk::{check_broadcast, row_major};
use crate::memory::Scratch;
use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};

/// Below this length, a slice is copied sooner than another thread could pass over its offset.
const LONG_SLICE: usize = 16;

pub(crate) fn elements_shape(x: &[usize], indices: &[usize], updates: &[usize], axis: isize) -> Result<()> {
    check_elements(x, indices, axis)?;
    check_broadcast("updates", updates, indices)
}

pub(crate) fn nd_shape(x: &[usize], indices: &[usize], updates: &[usize]) -> Result<()> {
    let slices = slices_shape(x, indices, 0)?;
    crate::shape::element_count(&slices)?;
    check_broadcast("updates", updates, &slices)
}

#[inline(never)]
pub(crate) fn elements_cpu<T: Element>(
    cpu: &Cpu,
    mut x: Output<'_, T>,
    indices: AnyView<'_>,
    updates: View<'_, T>,
    axis: isize,
) -> Result<()> {
    Places::of_elements(cpu, x.shape(), indices, axis)?.write(updates, &mut x)
}

#[inline(never)]
pub(crate) fn nd_cpu<T: Element>(
    cpu: &Cpu,
    mut x: Output<'_, T>,
    indices: AnyView<'_>,
    updates: View<'_, T>,
) -> Result<()> {
    Places::of_slices(cpu, x.shape(), indices)?.write(updates, &mut x)
}

#[inline(never)]
pub(crate) fn add_cpu<T: Number>(
    cpu: &Cpu,
    mut x: Output<'_, T>,
    indices: AnyView<'_>,
    updates: View<'_, T>,
    axis: isize,
) -> Result<()> {
    let places = Places::of_elements(cpu, x.shape(), indices, axis)?;
    let updates = places.spread_out(*updates)?;
    let (updates, offsets) = (updates.as_slice::<T>()?, &places.offsets[..]);
    cpu.for_each_chunk(&mut x, places.part_len, places.cost, |part, target| {
        let own = places.candidates(part);
        let (updates, offsets) = (&updates[own.clone()], &offsets[own]);
        let slots = offsets.iter().map(|&offset| offset as usize - part * places.part_len);
        if const { T::DTYPE.is_integer() } {
            for (slot, update) in slots.zip(updates) {
                target[slot] = target[slot].cast::<i64>().wrapping_add(update.cast()).cast();
            }
            return Ok(());
        }
        // Only the totals that are named are touched, so a few updates to a large table stay cheap.
        let mut totals = cpu.scratch::<f64>(target.len())?;
        slots.clone().for_each(|slot| totals[slot] = target[slot].cast());
        slots.clone().zip(updates).for_each(|(slot, update)| totals[slot] += update.cast::<f64>());
        slots.for_each(|slot| target[slot] = totals[slot].cast());
        Ok(())
    })
}

/// Where the updates go, and how `x` is divided among threads.
struct Places<'a> {
    cpu: &'a Cpu,
    /// The shape of the updates.
    shape: Dims,
    /// Where each slice of them starts in `x`.
    offsets: Scratch<i64>,
    slice_len: usize,
    part_len: usize,
    /// How many offsets in a row belong to each part, if they come in the order of the parts.
    offsets_per_part: Option<usize>,
    /// The work in one part.
    cost: usize,
}

impl<'a> Places<'a> {
    fn of_elements(cpu: &'a Cpu, x: &[usize], indices: AnyView<'_>, axis: isize) -> Result<Self> {
        let (axis, shape) = (resolve_axis(axis, x.len())?, Dims::from_slice(indices.shape()));
        let offsets = Table { shape: x, strides: &row_major(x) }.element_offsets(cpu, indices, axis)?;
        // An update stays at its position along the axes before `axis`. Those count through `x` and
        // `indices` alike, up to the first after axis 0 where `indices` is the shorter.
        let shared = (1..axis).find(|&other| shape[other] != x[other]).unwrap_or(axis);
        let [block_len, per_block] = [x, &shape].map(|shape| shape[shared..].iter().product::<usize>());
        let blocks = CHUNK.div_ceil(block_len.max(per_block).max(1));
        let (part_len, cost) = (blocks * block_len, blocks * per_block);
        Ok(Self { cpu, shape, offsets, slice_len: 1, part_len, offsets_per_part: Some(cost), cost })
    }

    fn of_slices(cpu: &'a Cpu, x: &[usize], indices: AnyView<'_>) -> Result<Self> {
        let shape = slices_shape(x, indices.shape(), 0)?;
        let offsets = Table { shape: x, strides: &row_major(x) }.slice_offsets(cpu, indices, 0)?;
        let (indexed, slice) = x.split_at(indices.shape()[indices.shape().len() - 1]);
        let [slices, slice_len] = [indexed, slice].map(|shape| shape.iter().product::<usize>());
        let parts = if slice_len < LONG_SLICE { 1 } else { cpu.threads() };
        let (part_len, cost) = (slices.div_ceil(parts) * slice_len, offsets.len() * slice_len / parts);
        Ok(Self { cpu, shape, offsets, slice_len, part_len, offsets_per_part: None, cost })
    }

    /// The offsets that may be in a part.
    fn candidates(&self, part: usize) -> Range<usize> {
        let len = self.offsets.len();
        let bound = |part: usize, count: usize| part.saturating_mul(count).min(len);
        self.offsets_per_part.map_or(0..len, |count| bound(part, count)..bound(part + 1, count))
    }

    /// The updates, broadcast and contiguous.
    fn spread_out(&self, updates: AnyView<'_>) -> Result<Tensor> {
        updates.converted(self.cpu, updates.dtype())?.expand(&self.shape)?.contiguous()
    }

    #[inline(never)]
    fn write<T: Element>(&self, updates: View<'_, T>, x: &mut [T]) -> Result<()> {
        match updates.as_slice() {
            Some(updates) if updates.len() == self.offsets.len() * self.slice_len => self.apply([updates], x),
            _ => self.apply([self.spread_out(*updates)?.as_slice()?], x),
        }
    }
}

impl Movement<1> for Places<'_> {
    #[inline(never)]
    fn run<B: Copy + Send + Sync>(&self, [updates]: [&[B]; 1], x: &mut [B]) -> Result<()> {
        let (offsets, slice_len) = (&self.offsets[..], self.slice_len);
        self.cpu.for_each_chunk(x, self.part_len, self.cost, |part, target| {
            for index in self.candidates(part) {
                let start = (offsets[index] as usize).wrapping_sub(part * self.part_len);
                match slice_len {
                    _ if start >= target.len() => {}
                    1 => target[start] = updates[index],
                    _ => target[start..][..slice_len]
                        .copy_from_slice(&updates[index * slice_len..][..slice_len]),
                }
            }
            Ok(())
        })
    }
}
