//! The scatters. Each thread owns a part of `x` and applies its updates in order, so the number of
//! threads changes nothing.

use super::indices::{CHUNK, Elements, Table, check_elements, slices_shape};
use super::movement::{Movement, copy_run};
use super::walk::{check_broadcast, row_major};
use crate::memory::Scratch;
use crate::prelude::*;
use crate::shape::resolve_axis;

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
    let places = Places::new(cpu, x.shape(), indices, axis)?;
    with_spread(cpu, *updates, indices.shape(), |updates| places.apply([updates], &mut x))
}

#[inline(never)]
pub(crate) fn nd_cpu<T: Element>(
    cpu: &Cpu,
    mut x: Output<'_, T>,
    indices: AnyView<'_>,
    updates: View<'_, T>,
) -> Result<()> {
    let (shape, slices) =
        (slices_shape(x.shape(), indices.shape(), 0)?, Slices::new(cpu, x.shape(), indices)?);
    with_spread(cpu, *updates, &shape, |updates| slices.apply([updates], &mut x))
}

#[inline(never)]
pub(crate) fn add_cpu<T: Number>(
    cpu: &Cpu,
    mut x: Output<'_, T>,
    indices: AnyView<'_>,
    updates: View<'_, T>,
    axis: isize,
) -> Result<()> {
    let places = Places::new(cpu, x.shape(), indices, axis)?;
    with_spread::<T::Compute>(cpu, *updates, indices.shape(), |updates| {
        cpu.for_each_chunk(&mut x, places.part_len, places.per_part, |part, target| {
            if const { T::DTYPE.is_integer() || size_of::<T>() == 8 } {
                places.visit(part, updates, move |update, at| target[at] = sum(target[at], update));
                return Ok(());
            }
            // With few updates, only the totals that they name are touched, so a large table stays cheap.
            let (mut totals, is_sparse) =
                (cpu.scratch::<f64>(target.len())?, 8 * places.per_part < target.len());
            let totals = &mut totals[..];
            if is_sparse {
                places.visit(part, updates, |_, at| totals[at] = target[at].cast());
            } else {
                cpu.convert(target, totals);
            }
            places.visit(part, updates, |update, at| totals[at] = sum(totals[at], update));
            if is_sparse {
                places.visit(part, updates, |_, at| target[at] = totals[at].cast());
            } else {
                cpu.convert(totals, target);
            }
            Ok(())
        })
    })
}

#[inline(always)]
fn sum<T: Element>(total: T, update: impl Element) -> T {
    if const { T::DTYPE.is_integer() } {
        total.cast::<i64>().wrapping_add(update.cast()).cast()
    } else {
        (total.cast::<f64>() + update.cast::<f64>()).cast()
    }
}

/// Calls `work` with the updates as `E`, broadcast to `shape` and contiguous.
fn with_spread<E: Element>(
    cpu: &Cpu,
    updates: AnyView<'_>,
    shape: &[usize],
    work: impl FnOnce(&[E]) -> Result<()>,
) -> Result<()> {
    let spread;
    let updates = if updates.len() == shape.iter().product::<usize>() {
        updates
    } else {
        spread = updates.converted(cpu, E::DTYPE)?.expand(shape)?;
        spread.view()?
    };
    work(&updates.contiguous_as(cpu)?)
}

/// Where single updates go. Each part of `x` gets those of one run of indices.
struct Places<'a> {
    cpu: &'a Cpu,
    named: Elements<'a>,
    part_len: usize,
    per_part: usize,
}

impl<'a> Places<'a> {
    fn new(cpu: &'a Cpu, x: &[usize], indices: AnyView<'a>, axis: isize) -> Result<Self> {
        let (axis, shape) = (resolve_axis(axis, x.len())?, indices.shape());
        let named = Table { shape: x, strides: &row_major(x) }.elements(cpu, indices, axis)?;
        // An update stays at its position along the axes before `axis`. Those count through `x` and
        // `indices` alike, up to the first after axis 0 where `indices` is the shorter.
        let shared = (1..axis).find(|&other| shape[other] != x[other]).unwrap_or(axis);
        let [block_len, per_block] = [x, shape].map(|shape| shape[shared..].iter().product::<usize>());
        let blocks = CHUNK.div_ceil(block_len.max(per_block).max(1));
        Ok(Self { cpu, named, part_len: blocks * block_len, per_part: blocks * per_block })
    }

    /// Calls `visit` with each update of a part, and its place in that part.
    #[inline(always)]
    fn visit<U: Copy>(&self, part: usize, updates: &[U], mut visit: impl FnMut(U, usize)) {
        let bound = |part: usize| part.saturating_mul(self.per_part).min(self.named.len());
        let (own, origin) = (bound(part)..bound(part + 1), (part * self.part_len).wrapping_neg());
        let updates = &updates[own.clone()];
        self.named.visit(own, origin, move |place, at| visit(updates[place], at));
    }
}

impl Movement<1> for Places<'_> {
    #[inline(never)]
    fn run<B: Copy + Send + Sync>(&self, [updates]: [&[B]; 1], x: &mut [B]) -> Result<()> {
        self.cpu.for_each_chunk(x, self.part_len, self.per_part, |part, target| {
            self.visit(part, updates, move |update, at| target[at] = update);
            Ok(())
        })
    }
}

/// Where slices of updates go. Each part of `x` looks through all of them.
struct Slices<'a> {
    cpu: &'a Cpu,
    /// Where each starts in `x`.
    offsets: Scratch<i64>,
    len: usize,
}

impl<'a> Slices<'a> {
    fn new(cpu: &'a Cpu, x: &[usize], indices: AnyView<'_>) -> Result<Self> {
        let offsets = Table { shape: x, strides: &row_major(x) }.slice_offsets(cpu, indices, 0)?;
        Ok(Self { cpu, offsets, len: x[indices.shape()[indices.shape().len() - 1]..].iter().product() })
    }
}

impl Movement<1> for Slices<'_> {
    #[inline(never)]
    fn run<B: Copy + Send + Sync>(&self, [updates]: [&[B]; 1], x: &mut [B]) -> Result<()> {
        let (len, parts) = (self.len.max(1), if self.len < LONG_SLICE { 1 } else { self.cpu.threads() });
        let part_len = (x.len() / len).div_ceil(parts) * len;
        self.cpu.for_each_chunk(x, part_len, updates.len() / parts, |part, target| {
            for (&offset, update) in self.offsets.iter().zip(updates.chunks_exact(len)) {
                let start = (offset as usize).wrapping_sub(part * part_len);
                if start < target.len() {
                    copy_run(update, &mut target[start..][..len]);
                }
            }
            Ok(())
        })
    }
}
