//! Turns the indices of a gather or a scatter into offsets. All are checked before any is used.

use std::ops::Range;

use super::walk::Walk;
use crate::memory::Scratch;
use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};
use crate::view::Contiguous;
use crate::{Error, ErrorKind};

/// About how many elements one thread takes at a time.
pub(super) const CHUNK: usize = 4096;

/// The tensor that the indices point into.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    pub shape: &'a [usize],
    pub strides: &'a [isize],
}

impl<'a> Table<'a> {
    /// The layout of a view.
    pub fn of(view: AnyView<'a>) -> Self {
        Self { shape: view.shape(), strides: view.strides() }
    }

    /// How far along `axis` each index is, in elements.
    pub fn axis_offsets(self, cpu: &Cpu, indices: AnyView<'_>, axis: usize) -> Result<Scratch<i64>> {
        let (indices, mut offsets) = (widened(cpu, indices)?, cpu.scratch::<i64>(indices.len())?);
        self.check_range(cpu, &indices, axis)?;
        let (extent, stride) = (self.shape[axis] as i64, self.strides[axis] as i64);
        offsets
            .iter_mut()
            .zip(&*indices)
            .for_each(|(slot, &index)| *slot = from_start(index, extent) * stride);
        Ok(offsets)
    }

    /// Where each index points if it replaces `axis` of its own position. See [`check_elements`].
    pub fn elements<'i>(self, cpu: &Cpu, indices: AnyView<'i>, axis: usize) -> Result<Elements<'i>> {
        let (shape, indices) = (indices.shape(), widened(cpu, indices)?);
        self.check_range(cpu, &indices, axis)?;
        let (mut strides, last) = (Dims::from_slice(self.strides), shape.len() - 1);
        strides[axis] = 0;
        Ok(Elements {
            indices,
            rows: Walk::new(&shape[..last], &strides[..last]),
            row: (shape[last], strides[last]),
            axis: (self.shape[axis] as i64, self.strides[axis]),
        })
    }

    fn check_range(self, cpu: &Cpu, indices: &[i64], axis: usize) -> Result<()> {
        let extent = self.shape[axis] as i64;
        cpu.split(indices.len().div_ceil(CHUNK), CHUNK / 2, |chunks| {
            let indices = &indices[chunks.start * CHUNK..indices.len().min(chunks.end * CHUNK)];
            // `!index` takes -1 to 0, and the lowest index to the highest.
            let is_inside = |&index: &i64| (index ^ (index >> 63)) < extent;
            if cpu.autovectorize(
                #[inline(always)]
                || indices.iter().fold(true, |all, index| all & is_inside(index)),
            ) {
                return Ok(());
            }
            indices.iter().try_for_each(|&index| self.offset(axis, index).map(drop))
        })
    }

    /// Where the slice that each row of `indices` names starts. See [`slices_shape`].
    pub fn slice_offsets(self, cpu: &Cpu, indices: AnyView<'_>, batch_axes: usize) -> Result<Scratch<i64>> {
        let (rows, depth) = (widened(cpu, indices)?, indices.shape()[indices.shape().len() - 1]);
        let mut offsets = cpu.scratch::<i64>(rows.len() / depth)?;
        let batches = Walk::new(&self.shape[..batch_axes], &self.strides[..batch_axes]);
        let (rows, batch_len) = (&rows[..], offsets.len() / batches.len().max(1));
        cpu.for_each_chunk(&mut offsets, CHUNK, CHUNK * depth, |chunk, offsets| {
            for (row, slot) in (chunk * CHUNK..).zip(offsets) {
                *slot = if batch_axes == 0 { 0 } else { batches.offset(row / batch_len) as i64 };
                for (axis, &index) in (batch_axes..).zip(&rows[row * depth..][..depth]) {
                    *slot += self.offset(axis, index)?;
                }
            }
            Ok(())
        })?;
        Ok(offsets)
    }

    #[inline]
    fn offset(self, axis: usize, index: i64) -> Result<i64> {
        let extent = self.shape[axis] as i64;
        if !(-extent..extent).contains(&index) {
            return Err(out_of_range(index, axis, self.shape[axis], Some(self.shape)));
        }
        Ok(from_start(index, extent) * self.strides[axis] as i64)
    }
}

#[inline(always)]
fn from_start(index: i64, extent: i64) -> i64 {
    index + (index >> 63 & extent)
}

/// Indices in range, each of which names one element.
pub(super) struct Elements<'a> {
    indices: Contiguous<'a, i64>,
    rows: Walk,
    /// The extent of the indices' last axis, and the table's stride along it.
    row: (usize, isize),
    /// The table's extent and stride along the axis that the indices replace.
    axis: (i64, isize),
}

impl Elements<'_> {
    pub fn len(&self) -> usize {
        self.indices.len()
    }

    /// Calls `visit` with each place in `positions`, counted from its start, and where the index there points.
    #[inline(always)]
    pub fn visit(&self, positions: Range<usize>, origin: usize, mut visit: impl FnMut(usize, usize)) {
        if positions.is_empty() {
            return;
        }
        let ((row_len, step), (extent, stride)) = (self.row, self.axis);
        let (mut row, mut column) = (positions.start / row_len, positions.start % row_len);
        let (indices, mut done) = (&self.indices[positions], 0);
        while done < indices.len() {
            let end = indices.len().min(done + row_len - column);
            let mut base = origin.wrapping_add_signed(self.rows.offset(row) + column as isize * step);
            for (place, &index) in (done..end).zip(&indices[done..end]) {
                visit(place, base.wrapping_add_signed(from_start(index, extent) as isize * stride));
                base = base.wrapping_add_signed(step);
            }
            (row, column, done) = (row + 1, 0, end);
        }
    }
}

/// A GPU reports only the extent of the axis, and not the whole `shape`.
#[cold]
pub(super) fn out_of_range(index: i64, axis: usize, extent: usize, shape: Option<&[usize]>) -> Error {
    let fix = if extent == 0 { "it is empty".to_owned() } else { format!("use -{extent} to {}", extent - 1) };
    let shape = shape.map(|shape| format!(" of {shape:?}")).unwrap_or_default();
    Error::new(ErrorKind::Index, format!("index {index} is out of range for axis {axis}{shape}: {fix}"))
}

pub(super) fn check_dtype(dtype: DType) -> Result<()> {
    if matches!(dtype, DType::I32 | DType::I64) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::DType,
        format!("`indices` must be i32 or i64, but it is {dtype}; convert it with `cast`"),
    ))
}

/// The indices as `i64`, in row-major order.
fn widened<'a>(cpu: &Cpu, indices: AnyView<'a>) -> Result<Contiguous<'a, i64>> {
    check_dtype(indices.dtype())?;
    indices.contiguous_as(cpu)
}

/// Checks that each position in `indices` is one in `x`, apart from `axis`.
pub(super) fn check_elements(x: &[usize], indices: &[usize], axis: isize) -> Result<()> {
    let axis = resolve_axis(axis, x.len())?;
    if indices.len() == x.len() && (0..x.len()).all(|other| other == axis || indices[other] <= x[other]) {
        return Ok(());
    }
    Err(Error::shape(format!(
        "`indices` is {indices:?}, but `x` is {x:?}; it must have the same rank, and may be larger only \
         along axis {axis}"
    )))
}

/// The shape of the slices of `x` that the rows of `indices` name, put together.
pub(super) fn slices_shape(x: &[usize], indices: &[usize], batch_axes: usize) -> Result<Dims> {
    let Some((&depth, rows)) = indices.split_last() else {
        return Err(Error::shape("`indices` has no axis to hold a row of indices; use `unsqueeze(0)`"));
    };
    if batch_axes > rows.len() || !x.starts_with(&rows[..batch_axes]) {
        return Err(Error::shape(format!(
            "`x` is {x:?} and `indices` is {indices:?}, but they must start with the same {batch_axes} \
             axes, before the last of `indices`; lower `batch_axes`, or reshape one"
        )));
    }
    let most = x.len() - batch_axes;
    if !(1..=most).contains(&depth) {
        return Err(Error::shape(format!(
            "a row of `indices` holds {depth} indices, but `x`, which is {x:?}, has {most} axes to index; \
             give at least one index, and at most one for each axis"
        )));
    }
    Ok(rows.iter().chain(&x[batch_axes + depth..]).copied().collect())
}
