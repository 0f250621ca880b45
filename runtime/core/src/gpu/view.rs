use crate::error::error;
use crate::tensor::layout::{Dims, broadcast_stride, is_contiguous};
use crate::view::AnyView;
use crate::{DType, Element, Result, Scalar, with_element};

/// Where a tensor's elements are in a GPU's memory. It is a description, and owns nothing.
///
/// The methods that take an axis panic if it is out of range, as indexing a shape does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GpuView {
    place: Place,
    dtype: DType,
    shape: Dims,
    strides: Dims<isize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Address(u64),
    /// The bytes of the one element, which travel with each launch.
    Number([u8; 8]),
}

impl GpuView {
    /// Elements of which the first is at `address`. There is a stride, in elements, for each axis.
    pub fn new(address: u64, dtype: DType, shape: &[usize], strides: &[isize]) -> Self {
        assert_eq!(shape.len(), strides.len(), "a view has a stride for each axis");
        let (shape, strides) = (Dims::from_slice(shape), Dims::from_slice(strides));
        Self { place: Place::Address(address), dtype, shape, strides }
    }

    /// Adjacent elements in row-major order.
    pub fn contiguous(address: u64, dtype: DType, shape: &[usize]) -> Self {
        let (mut strides, mut step) = (Dims::from_elem(0, shape.len()), 1usize);
        for (stride, &extent) in strides.iter_mut().zip(shape).rev() {
            (*stride, step) = (step as isize, step.wrapping_mul(extent));
        }
        Self::new(address, dtype, shape, &strides)
    }

    /// One number, of rank 0, that is in no memory. It can be copied from, and be an input of a body.
    pub fn number(value: Scalar, dtype: DType) -> Self {
        let mut bytes = [0; 8];
        with_element!(dtype, E => {
            bytes[..size_of::<E>()].copy_from_slice(bytemuck::bytes_of(&E::from_scalar(value)));
        });
        Self { place: Place::Number(bytes), dtype, shape: Dims::new(), strides: Dims::new() }
    }

    /// The first element of a tensor in host memory, as a [number](Self::number).
    pub fn number_from(host: AnyView<'_>) -> Result<Self> {
        let first = with_element!(host.dtype(), E => host.typed::<E>()?.get(&Dims::from_elem(0, host.shape().len())).map(E::to_scalar));
        Ok(Self::number(
            first.ok_or_else(|| error!(Shape, "the tensor is empty; pass one element"))?,
            host.dtype(),
        ))
    }

    /// The address of the first element, or 0 for a [number](Self::number).
    pub fn address(&self) -> u64 {
        if let Place::Address(address) = self.place { address } else { 0 }
    }

    /// The bytes of a [number](Self::number).
    pub fn number_bytes(&self) -> Option<&[u8]> {
        if let Place::Number(bytes) = &self.place { Some(&bytes[..self.dtype.size()]) } else { None }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The shape as an array, for `let [rows, columns] = x.dims()?`.
    pub fn dims<const RANK: usize>(&self) -> Result<[usize; RANK]> {
        crate::view::dims(&self.shape)
    }

    /// The distance between neighbours along each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The stride along `axis` once the view is broadcast to `rank` axes.
    pub fn broadcast_stride(&self, axis: usize, rank: usize) -> isize {
        broadcast_stride(&self.shape, &self.strides, axis, rank)
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether the elements are adjacent and in row-major order.
    pub fn is_contiguous(&self) -> bool {
        is_contiguous(&self.shape, &self.strides)
    }

    /// The same memory with another layout, starting `offset` elements on.
    #[must_use]
    pub fn restrided(&self, offset: isize, shape: &[usize], strides: &[isize]) -> Self {
        let address = self.address().wrapping_add_signed((offset * self.dtype.size() as isize) as i64);
        let moved = Self::new(address, self.dtype, shape, strides);
        if self.number_bytes().is_some() { Self { place: self.place, ..moved } } else { moved }
    }

    /// The same bytes as elements of another dtype of the same size.
    pub fn reinterpreted(&self, dtype: DType) -> Option<Self> {
        (dtype.size() == self.dtype.size()).then(|| Self { dtype, ..self.clone() })
    }

    /// The `len` positions from `start` along an axis.
    #[must_use]
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Self {
        let mut part = self.restrided(start as isize * self.strides[axis], &self.shape, &self.strides);
        part.shape[axis] = len;
        part
    }

    /// One position along an axis, without that axis.
    #[must_use]
    pub fn select(&self, axis: usize, index: usize) -> Self {
        let mut part = self.narrow(axis, index, 1);
        part.shape.remove(axis);
        part.strides.remove(axis);
        part
    }

    /// With a new axis of extent 1 at `axis`.
    #[must_use]
    pub fn unsqueeze(&self, axis: usize) -> Self {
        let mut view = self.clone();
        view.shape.insert(axis, 1);
        view.strides.insert(axis, 0);
        view
    }

    /// With axes of extent 1 at `axis`, until it has `rank`.
    #[must_use]
    pub fn with_rank(&self, axis: usize, rank: usize) -> Self {
        (self.rank()..rank).fold(self.clone(), |view, _| view.unsqueeze(axis))
    }

    /// With an axis cut in two, of which the first has `outer` positions. That divides its extent.
    #[must_use]
    pub fn split_axis(&self, axis: usize, outer: usize) -> Self {
        let (mut view, inner) = (self.unsqueeze(axis), self.shape[axis].checked_div(outer).unwrap_or(0));
        (view.shape[axis], view.shape[axis + 1]) = (outer, inner);
        view.strides[axis] = self.strides[axis] * inner as isize;
        view
    }

    /// With the positions along an axis in the other order.
    #[must_use]
    pub fn reversed(&self, axis: usize) -> Self {
        let mut view = self.narrow(axis, self.shape[axis].saturating_sub(1), self.shape[axis]);
        view.strides[axis] = -view.strides[axis];
        view
    }

    /// With two axes exchanged.
    #[must_use]
    pub fn transpose(&self, first: usize, second: usize) -> Self {
        let mut view = self.clone();
        view.shape.swap(first, second);
        view.strides.swap(first, second);
        view
    }

    /// Broadcast to `shape`, by NumPy's rules.
    pub fn expand(&self, shape: &[usize]) -> Result<Self> {
        let fits = |(&own, &wanted): (&usize, &usize)| own == wanted || own == 1;
        if self.rank() > shape.len() || !self.shape.iter().rev().zip(shape.iter().rev()).all(fits) {
            return Err(error!(Shape, "shape {:?} does not broadcast to {shape:?}", self.shape));
        }
        let strides: Dims<isize> =
            (0..shape.len()).map(|axis| self.broadcast_stride(axis, shape.len())).collect();
        Ok(self.restrided(0, shape, &strides))
    }

    /// The same elements in another shape, if that has as many and some strides can describe it.
    pub fn reshape(&self, shape: &[usize]) -> Option<Self> {
        if shape.iter().product::<usize>() != self.len() {
            return None;
        }
        let strides = if self.is_contiguous() {
            Self::contiguous(0, self.dtype, shape).strides
        } else {
            crate::tensor::layout::reshaped_strides(&self.shape, &self.strides, shape)?
        };
        Some(self.restrided(0, shape, &strides))
    }
}
