//! Turns the indices of a gather or a scatter into offsets. All are checked before any is used.

use super::walk::Walk;
use crate::memory::Scratch;
use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};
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
        let mut offsets = widened(cpu, indices)?;
        for slot in offsets.iter_mut() {
            *slot = self.offset(axis, *slot)?;
        }
        Ok(offsets)
    }

    /// Where each index points if it replaces `axis` of its own position. See [`check_elements`].
    pub fn element_offsets(self, cpu: &Cpu, indices: AnyView<'_>, axis: usize) -> Result<Scratch<i64>> {
        let mut offsets = widened(cpu, indices)?;
        let (mut strides, last) = (Dims::from_slice(self.strides), self.shape.len() - 1);
        strides[axis] = 0;
        let rows = Walk::new(&indices.shape()[..last], &strides[..last]);
        let (row_len, stride) = (indices.shape()[last], strides[last] as i64);
        cpu.for_each_chunk(&mut offsets, CHUNK, CHUNK, |chunk, mut rest| {
            let (mut row, mut column) = (chunk * CHUNK / row_len, chunk * CHUNK % row_len);
            while !rest.is_empty() {
                let (run, after) = rest.split_at_mut((row_len - column).min(rest.len()));
                let base = rows.offset(row) as i64;
                for (column, slot) in (column as i64..).zip(run) {
                    *slot = base + column * stride + self.offset(axis, *slot)?;
                }
                (row, column, rest) = (row + 1, 0, after);
            }
            Ok(())
        })?;
        Ok(offsets)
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
        Ok((if index < 0 { index + extent } else { index }) * self.strides[axis] as i64)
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
fn widened(cpu: &Cpu, indices: AnyView<'_>) -> Result<Scratch<i64>> {
    check_dtype(indices.dtype())?;
    let mut wide = cpu.scratch::<i64>(indices.len())?;
    AnyOutput::new(&mut wide, indices.shape())?.copy_from(cpu, indices)?;
    Ok(wide)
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
