//! Shapes and strides.

use smallvec::SmallVec;

use crate::Result;
use crate::error::error;

/// One number for each axis. Up to six axes need no allocation.
pub type Dims<T = usize> = SmallVec<[T; 6]>;

/// The most elements that a shape may have, so that any byte offset fits an `isize`.
const MAX_ELEMENTS: usize = isize::MAX as usize / 8;

/// Where each element of a tensor is, in elements from the first.
#[derive(Debug)]
pub(crate) struct Layout {
    pub shape: Dims,
    pub strides: Dims<isize>,
    pub len: usize,
    /// Whether the elements are adjacent and in row-major order.
    pub contiguous: bool,
    /// A small contiguous shape as one number, so that comparing it is one instruction. Otherwise 0.
    pub packed: u64,
}

impl Layout {
    pub const SCALAR: Self =
        Self { shape: Dims::new_const(), strides: Dims::new_const(), len: 1, contiguous: true, packed: 1 };

    /// Becomes the row-major layout of `shape`, which has `len` elements.
    #[inline(always)]
    pub fn set_contiguous(&mut self, shape: &[usize], len: usize) {
        // A recycled tensor often had this shape already.
        if !(self.contiguous && same(&self.shape, shape)) {
            self.replace_contiguous(shape, len);
        }
    }

    pub fn replace_contiguous(&mut self, shape: &[usize], len: usize) {
        if self.shape.len() != shape.len() {
            self.shape.resize(shape.len(), 0);
            self.strides.resize(shape.len(), 0);
        }
        let mut step = 1;
        for ((slot, stride), &extent) in self.shape.iter_mut().zip(&mut self.strides[..]).zip(shape).rev() {
            (*slot, *stride) = (extent, step as isize);
            step *= extent;
        }
        (self.len, self.contiguous) = (len, true);
        let fits = shape.len() <= 4 && shape.iter().all(|&extent| extent < 1 << 15);
        self.packed =
            if fits { shape.iter().fold(1, |packed, &extent| packed << 15 | extent as u64) } else { 0 };
    }

    /// Becomes this layout. A contiguous one always has the row-major strides.
    pub fn set(&mut self, shape: &[usize], strides: &[isize], len: usize) {
        if is_contiguous(shape, strides) {
            self.set_contiguous(shape, len);
        } else {
            *self = Self {
                shape: Dims::from_slice(shape),
                strides: Dims::from_slice(strides),
                len,
                contiguous: false,
                packed: 0,
            };
        }
    }
}

/// `a == b`, without the call to `memcmp`.
#[inline(always)]
pub(crate) fn same(a: &[usize], b: &[usize]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
}

pub(crate) fn is_contiguous(shape: &[usize], strides: &[isize]) -> bool {
    let mut step = 1;
    shape.contains(&0)
        || shape.iter().zip(strides).rev().all(|(&extent, &stride)| {
            let adjacent = extent == 1 || stride == step;
            step *= extent as isize;
            adjacent
        })
}

/// The number of elements in a shape, or an error if it overflows.
#[inline]
pub fn element_count(shape: &[usize]) -> Result<usize> {
    // An empty axis does not excuse the others, since their strides must still fit.
    let (mut bound, mut count) = (1usize, 1usize);
    for &extent in shape {
        bound = bound.saturating_mul(extent.max(1));
        count = count.wrapping_mul(extent);
    }
    if bound > MAX_ELEMENTS {
        return Err(error!(
            Memory,
            "shape {shape:?} overflows: its extents may multiply to at most {MAX_ELEMENTS}"
        ));
    }
    Ok(count)
}

/// The index of an axis. A negative one counts from the end.
#[inline]
pub fn resolve_axis(axis: isize, rank: usize) -> Result<usize> {
    let index = if axis < 0 { axis.wrapping_add_unsigned(rank) } else { axis } as usize;
    match rank {
        _ if index < rank => Ok(index),
        0 => Err(error!(Shape, "axis {axis} is out of range: a tensor of rank 0 has no axes")),
        _ => Err(error!(Shape, "axis {axis} is out of range: use -{rank} to {}", rank - 1)),
    }
}

/// The shape that all of `shapes` broadcast to, by NumPy's rules.
pub fn broadcast_shapes<'a>(shapes: impl IntoIterator<Item = &'a [usize], IntoIter: Clone>) -> Result<Dims> {
    let shapes = shapes.into_iter();
    let mut result = Dims::from_elem(1, shapes.clone().map(<[_]>::len).max().unwrap_or(0));
    for shape in shapes.clone() {
        for (common, &extent) in result.iter_mut().rev().zip(shape.iter().rev()) {
            if *common == 1 {
                *common = extent;
            } else if extent != 1 && extent != *common {
                let shapes = shapes.map(|shape| format!("{shape:?}")).collect::<Vec<_>>().join(" and ");
                return Err(error!(
                    Shape,
                    "shapes {shapes} do not broadcast: counting from the last axis, extents must be equal or 1"
                ));
            }
        }
    }
    Ok(result)
}

/// The stride along `axis` once a layout is broadcast to `rank` axes.
#[inline]
pub(crate) fn broadcast_stride(shape: &[usize], strides: &[isize], axis: usize, rank: usize) -> isize {
    match (axis + shape.len()).checked_sub(rank) {
        Some(axis) if shape[axis] != 1 => strides[axis],
        _ => 0,
    }
}

/// Strides that give a strided layout a new shape of the same, non-zero, length, if any can.
pub(crate) fn reshaped_strides(old: &[usize], old_strides: &[isize], shape: &[usize]) -> Option<Dims<isize>> {
    let mut axes = old.iter().zip(old_strides).filter(|(extent, _)| **extent > 1).rev();
    let mut strides = Dims::from_elem(0, shape.len());
    // What is left of the run of evenly spaced elements that is being divided among the new axes.
    let (mut left, mut step) = (1, 0);
    for (stride, &extent) in strides.iter_mut().zip(shape).rev() {
        while left % extent != 0 {
            let (&next_extent, &next_stride) = axes.next()?;
            if left == 1 {
                step = next_stride;
            } else if next_stride != step * left as isize {
                return None;
            }
            left *= next_extent;
        }
        *stride = step;
        (left, step) = (left / extent, step * extent as isize);
    }
    Some(strides)
}
