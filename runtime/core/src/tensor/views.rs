//! New shapes over the same elements. A negative axis counts from the end.

use std::ops::{Bound, RangeBounds};

use super::Tensor;
use super::layout::{Dims, broadcast_stride, element_count, reshaped_strides, resolve_axis};
use crate::error::error;
use crate::staging::{ViewOp, recorder};
use crate::{Axis, Dim, Extents, Result, Shape};

impl Tensor {
    /// The same elements, in row-major order, under a new shape.
    ///
    /// This copies only when no strides can describe the result, as when a transposed matrix is
    /// flattened.
    #[inline]
    pub fn reshape(&self, shape: impl Extents) -> Result<Self> {
        let known = |shape: &[usize]| {
            let len = element_count(shape)?;
            self.reshaped(shape, len).map_or_else(|| self.reshape_strided(shape, len), Ok)
        };
        shape.view(self, known, ViewOp::Reshape)
    }

    pub(crate) fn must_copy_to_reshape(&self, shape: &[usize]) -> bool {
        !self.is_contiguous()
            && element_count(shape) == Ok(self.len())
            && reshaped_strides(self.shape(), self.strides(), shape).is_none()
    }

    #[cold]
    pub(super) fn traced_view(&self, view: ViewOp) -> Result<Self> {
        recorder::view(view, std::slice::from_ref(self))
    }

    fn reshape_strided(&self, shape: &[usize], len: usize) -> Result<Self> {
        if len != self.len() {
            let (old, count) = (self.shape(), self.len());
            return Err(error!(
                Shape,
                "cannot reshape {old:?} ({count} elements) to {shape:?} ({len} elements)"
            ));
        }
        match reshaped_strides(self.shape(), self.strides(), shape) {
            Some(strides) => self.restrided(shape, &strides, 0),
            None => self.contiguous()?.reshape(shape),
        }
    }

    /// Swaps two axes.
    pub fn transpose(&self, first: isize, second: isize) -> Result<Self> {
        let (first, second) = (resolve_axis(first, self.rank())?, resolve_axis(second, self.rank())?);
        if self.is_traced() {
            let mut order: Vec<_> = (0..self.rank()).collect();
            order.swap(first, second);
            return self.traced_view(ViewOp::Permute(order));
        }
        let (mut shape, mut strides) = self.axes();
        shape.swap(first, second);
        strides.swap(first, second);
        self.restrided(&shape, &strides, 0)
    }

    /// Reorders the axes: axis `i` of the result is axis `order[i]` of `self`.
    pub fn permute(&self, order: impl AsRef<[isize]>) -> Result<Self> {
        let (order, rank) = (order.as_ref(), self.rank());
        let axes = order.iter().map(|&axis| resolve_axis(axis, rank)).collect::<Result<Dims>>()?;
        if axes.len() != rank || (0..rank).any(|axis| !axes.contains(&axis)) {
            return Err(error!(Shape, "{order:?} is not an order of {rank} axes; name each axis once"));
        }
        if self.is_traced() {
            return self.traced_view(ViewOp::Permute(axes.to_vec()));
        }
        let (shape, strides): (Dims, Dims<isize>) =
            axes.iter().map(|&axis| (self.shape()[axis], self.strides()[axis])).unzip();
        self.restrided(&shape, &strides, 0)
    }

    /// A range of one axis, as Python slices: a negative bound counts from the end, and bounds
    /// past either end are clamped.
    pub fn slice<I: Axis>(&self, axis: isize, range: impl RangeBounds<I>) -> Result<Self> {
        let after = |index: isize| if index == -1 { i64::MAX } else { (index as i64).saturating_add(1) };
        let start = match range.start_bound().map(|bound| bound.index()) {
            Bound::Included(start) => start as i64,
            Bound::Excluded(start) => after(start),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound().map(|bound| bound.index()) {
            Bound::Included(end) => after(end),
            Bound::Excluded(end) => end as i64,
            Bound::Unbounded => i64::MAX,
        };
        self.slice_step(axis, start, end, 1)
    }

    /// Every `step`th element of one axis from `start` to before `end`, by the rules of ONNX's
    /// `Slice`. A negative step walks backwards, and an `end` of `i64::MIN` then reaches the front.
    pub fn slice_step(&self, axis: isize, start: i64, end: i64, step: i64) -> Result<Self> {
        let axis = resolve_axis(axis, self.rank())?;
        if self.is_traced() {
            return self.traced_view(ViewOp::Slice { axis, start, end, step });
        }
        let (mut shape, mut strides) = self.axes();
        let extent = shape[axis] as i64;
        let [start, end] = [start, end].map(|index| if index < 0 { index + extent } else { index });
        let (start, distance) = match step {
            0 => return Err(error!(Argument, "a slice's step cannot be 0")),
            _ if extent == 0 => (0, 0),
            1.. => (start.clamp(0, extent), end.clamp(0, extent) - start.clamp(0, extent)),
            _ => (start.clamp(0, extent - 1), start.clamp(0, extent - 1) - end.clamp(-1, extent - 1)),
        };
        shape[axis] = (distance.max(0) as u64).div_ceil(step.unsigned_abs()) as usize;
        let offset = start as isize * strides[axis];
        if shape[axis] > 1 {
            strides[axis] *= step as isize;
        }
        self.restrided(&shape, &strides, offset)
    }

    /// `len` elements of one axis, from `start`. Unlike [`slice`](Self::slice), it takes [`Dim`]s, and
    /// it is an error to pass the end.
    pub fn narrow(&self, axis: isize, start: impl Into<Dim>, len: impl Into<Dim>) -> Result<Self> {
        let index = resolve_axis(axis, self.rank())?;
        let known = |range: &[usize]| {
            let (start, len, extent) = (range[0], range[1], self.shape()[index]);
            if start.saturating_add(len) > extent {
                return Err(error!(
                    Index,
                    "{len} elements from {start} pass the end of axis {index}, whose extent is {extent}"
                ));
            }
            self.slice(axis, start..start + len)
        };
        let range: Shape = [start.into(), len.into()].into_iter().collect();
        range.view(self, known, |range| ViewOp::Narrow { axis: index, start: range[0], len: range[1] })
    }

    /// Reverses one axis.
    pub fn flip(&self, axis: isize) -> Result<Self> {
        self.slice_step(axis, -1, i64::MIN, -1)
    }

    /// The elements at one index of an axis, without that axis. A negative index counts from the end.
    pub fn index(&self, axis: isize, index: impl Axis) -> Result<Self> {
        let (axis, index) = (resolve_axis(axis, self.rank())?, index.index());
        if self.is_traced() {
            return self.traced_view(ViewOp::Index { axis, index });
        }
        let (mut shape, mut strides) = self.axes();
        let (extent, stride) = (shape.remove(axis), strides.remove(axis));
        let position = resolve_axis(index, extent).map_err(|_| {
            error!(Index, "index {index} is out of range for axis {axis}, whose extent is {extent}")
        })?;
        self.restrided(&shape, &strides, position as isize * stride)
    }

    /// Repeats axes of extent 1, and adds leading axes, to reach `shape`.
    pub fn expand(&self, shape: impl Extents) -> Result<Self> {
        shape.view(self, |shape| self.expanded(shape), ViewOp::Expand)
    }

    fn expanded(&self, shape: &[usize]) -> Result<Self> {
        let old = self.shape();
        if old.len() > shape.len()
            || old.iter().rev().zip(shape.iter().rev()).any(|(&old, &new)| old != new && old != 1)
        {
            return Err(error!(
                Shape,
                "cannot expand {old:?} to {shape:?}: only an axis of extent 1 can grow"
            ));
        }
        let strides: Dims<isize> =
            (0..shape.len()).map(|axis| broadcast_stride(old, self.strides(), axis, shape.len())).collect();
        self.restrided(shape, &strides, 0)
    }

    /// Adds an axis of extent 1, which has the index `axis` in the result.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        let axis = resolve_axis(axis, self.rank() + 1)?;
        if self.is_traced() {
            return self.traced_view(ViewOp::Unsqueeze { axis });
        }
        let mut shape = Dims::from_slice(self.shape());
        shape.insert(axis, 1);
        self.reshape(shape)
    }

    /// Removes an axis of extent 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        if self.is_traced() {
            return self.traced_view(ViewOp::Squeeze { axis: resolve_axis(axis, self.rank())? });
        }
        match self.shape()[resolve_axis(axis, self.rank())?] {
            1 => self.index(axis, 0),
            extent => Err(error!(
                Shape,
                "cannot squeeze axis {axis} of {:?}: its extent is {extent}, not 1",
                self.shape()
            )),
        }
    }

    fn axes(&self) -> (Dims, Dims<isize>) {
        (Dims::from_slice(self.shape()), Dims::from_slice(self.strides()))
    }
}
