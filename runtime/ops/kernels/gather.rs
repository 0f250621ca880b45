//! `gather`. It reads only the slices that it is asked for, whatever the strides of the table.

use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};
use crate::{Error, ErrorKind};

/// About how many elements one thread takes at a time.
const CHUNK: usize = 4096;

pub(crate) fn shape(x: &[usize], indices: &[usize], axis: isize) -> Result<Dims> {
    let axis = resolve_axis(axis, x.len())?;
    Ok(x[..axis].iter().chain(indices).chain(&x[axis + 1..]).copied().collect())
}

pub(crate) fn cpu<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    indices: AnyView<'_>,
    axis: isize,
    mut output: Output<'_, T>,
) -> Result<()> {
    let axis = resolve_axis(axis, x.shape().len())?;
    let offsets = offsets(cpu, indices, axis, *x)?;
    if output.is_empty() {
        return Ok(());
    }
    let (elements, origin) = x.span();
    let outer = Walk::new(&x.shape()[..axis], &x.strides()[..axis]);
    let inner = Walk::new(&x.shape()[axis + 1..], &x.strides()[axis + 1..]);
    let slice_len = inner.len();
    let slices_per_chunk = CHUNK.div_ceil(slice_len);
    let chunk_len = slices_per_chunk * slice_len;
    cpu.for_each_chunk(&mut output, chunk_len, chunk_len, |chunk, mut rest| {
        let first = chunk * slices_per_chunk;
        let (mut block, mut skipped) = (first / offsets.len(), first % offsets.len());
        while !rest.is_empty() {
            let count = (offsets.len() - skipped).min(rest.len() / slice_len);
            let (target, after) = rest.split_at_mut(count * slice_len);
            let base = origin.wrapping_add_signed(outer.offset(block));
            let starts = offsets[skipped..].iter().map(|&offset| base.wrapping_add_signed(offset as isize));
            if slice_len == 1 {
                target.iter_mut().zip(starts).for_each(|(slot, start)| *slot = elements[start]);
            } else {
                let slices = target.chunks_exact_mut(slice_len).zip(starts);
                slices.for_each(|(slice, start)| inner.copy(elements, start, slice));
            }
            (block, skipped, rest) = (block + 1, 0, after);
        }
        Ok(())
    })
}

/// How far along `axis` of `x` each index is, in elements.
fn offsets(
    cpu: &Cpu,
    indices: AnyView<'_>,
    axis: usize,
    x: AnyView<'_>,
) -> Result<crate::memory::Scratch<i64>> {
    if !matches!(indices.dtype(), DType::I32 | DType::I64) {
        let message =
            format!("`indices` must be i32 or i64, but it is {}; convert it with `cast`", indices.dtype());
        return Err(Error::new(ErrorKind::DType, message));
    }
    let mut offsets = cpu.scratch::<i64>(indices.len())?;
    AnyOutput::new(&mut offsets, indices.shape())?.copy_from(cpu, indices)?;
    let (extent, stride) = (x.shape()[axis] as i64, x.strides()[axis] as i64);
    for slot in offsets.iter_mut() {
        let index = *slot;
        if !(-extent..extent).contains(&index) {
            let fix = match extent {
                0 => "it is empty".to_owned(),
                _ => format!("use -{extent} to {}", extent - 1),
            };
            let message = format!("index {index} is out of range for axis {axis} of {:?}: {fix}", x.shape());
            return Err(Error::new(ErrorKind::Index, message));
        }
        *slot = (if index < 0 { index + extent } else { index }) * stride;
    }
    Ok(offsets)
}

/// The extents and strides of some axes, with those that step as one merged.
struct Walk(Dims<(usize, isize)>);

impl Walk {
    fn new(shape: &[usize], strides: &[isize]) -> Self {
        let mut axes = Dims::<(usize, isize)>::new();
        for (&extent, &stride) in shape.iter().zip(strides).filter(|(extent, _)| **extent != 1) {
            match axes.last_mut() {
                Some(last) if last.1 == stride * extent as isize => *last = (last.0 * extent, stride),
                _ => axes.push((extent, stride)),
            }
        }
        Self(axes)
    }

    fn len(&self) -> usize {
        self.0.iter().map(|axis| axis.0).product()
    }

    /// Where the element at a row-major position is.
    fn offset(&self, mut position: usize) -> isize {
        let Some(((_, outermost), rest)) = self.0.split_first() else { return 0 };
        let mut offset = 0;
        for &(extent, stride) in rest.iter().rev() {
            offset += (position % extent) as isize * stride;
            position /= extent;
        }
        offset + position as isize * outermost
    }

    /// Copies all of the elements, the first of which is `elements[start]`.
    fn copy<T: Copy>(&self, elements: &[T], start: usize, target: &mut [T]) {
        let (extent, stride) = self.0.last().copied().unwrap_or((1, 1));
        let mut done = 0;
        while done < target.len() {
            let (start, run) = (start.wrapping_add_signed(self.offset(done)), &mut target[done..][..extent]);
            if stride == 1 {
                run.copy_from_slice(&elements[start..][..extent]);
            } else {
                for (step, slot) in (0..).zip(run) {
                    *slot = elements[start.wrapping_add_signed(step * stride)];
                }
            }
            done += extent;
        }
    }
}
