//! Visits strided elements in row-major order.

use crate::shape::Dims;
use crate::view::AnyView;
use crate::{Error, Result};

/// The extents and strides of some axes, with those that step as one merged.
pub(super) struct Walk {
    axes: Dims<(usize, isize)>,
    /// The stride, if one axis is enough.
    step: Option<isize>,
}

impl Walk {
    /// The walk over a shape, which may be part of a view's.
    pub fn new(shape: &[usize], strides: &[isize]) -> Self {
        let mut axes = Dims::<(usize, isize)>::new();
        for (&extent, &stride) in shape.iter().zip(strides).filter(|(extent, _)| **extent != 1) {
            match axes.last_mut() {
                Some(last) if last.1 == stride * extent as isize => *last = (last.0 * extent, stride),
                _ => axes.push((extent, stride)),
            }
        }
        let step = (axes.len() <= 1).then(|| axes.first().map_or(1, |axis| axis.1));
        Self { axes, step }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.0).product()
    }

    /// Where the element at a row-major position is.
    #[inline(always)]
    pub fn offset(&self, position: usize) -> isize {
        self.step.map_or_else(|| self.offset_by_axes(position), |step| position as isize * step)
    }

    #[inline(never)]
    fn offset_by_axes(&self, mut position: usize) -> isize {
        let mut offset = 0;
        for &(extent, stride) in self.axes[1..].iter().rev() {
            offset += (position % extent) as isize * stride;
            position /= extent;
        }
        offset + position as isize * self.axes[0].1
    }

    /// Whether the elements are adjacent.
    pub fn is_dense(&self) -> bool {
        self.step == Some(1)
    }

    /// Copies all of the elements, the first of which is `elements[start]`.
    pub fn copy<T: Copy>(&self, elements: &[T], start: usize, target: &mut [T]) {
        let (extent, stride) = self.axes.last().copied().unwrap_or((1, 1));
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

/// The strides of a contiguous tensor.
pub(super) fn row_major(shape: &[usize]) -> Dims<isize> {
    let mut strides = Dims::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis] as isize;
    }
    strides
}

/// The strides of a view once it is broadcast to `rank` axes.
pub(super) fn broadcast_strides(view: AnyView<'_>, rank: usize) -> Dims<isize> {
    (0..rank).map(|axis| view.broadcast_stride(axis, rank)).collect()
}

/// Checks that the input `name` broadcasts to the shape of the place where it is written.
pub(super) fn check_broadcast(name: &str, shape: &[usize], place: &[usize]) -> Result<()> {
    let fits = |(&extent, &wanted): (&usize, &usize)| extent == wanted || extent == 1;
    if shape.len() <= place.len() && shape.iter().rev().zip(place.iter().rev()).all(fits) {
        return Ok(());
    }
    Err(Error::shape(format!(
        "`{name}` is {shape:?}, but it is written to {place:?}; give it that shape, or one that broadcasts to it"
    )))
}
