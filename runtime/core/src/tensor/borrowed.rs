//! Tensors over memory that someone else owns.
//!
//! The [`Tensor`] inside a [`TensorRef`] has no lifetime of its own, so it is never handed out,
//! and an eager call never keeps it or makes it an output.
#![expect(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;

use super::Tensor;
use super::layout::element_count;
use crate::error::error;
use crate::{DType, Element, Result};

/// Borrowed elements, which any op takes in place of a [`Tensor`], with no copy.
#[derive(Clone)]
pub struct TensorRef<'a>(pub(crate) Tensor, PhantomData<&'a [u8]>);

impl<'a> TensorRef<'a> {
    /// Gives a shape to elements that are in row-major order.
    pub fn new<E: Element>(elements: &'a [E], shape: impl AsRef<[usize]>) -> Result<Self> {
        let (shape, given) = (shape.as_ref(), elements.len());
        match element_count(shape)? {
            len if len == given => {
                // SAFETY: the slice holds the whole shape, and is only read.
                Ok(Self(unsafe { Tensor::lent(elements.as_ptr(), shape, None, len) }, PhantomData))
            }
            len => Err(error!(Shape, "shape {shape:?} needs {len} elements, but {given} were given")),
        }
    }

    /// The tensor whose element at an index is `elements[offset + index[0] * strides[0] + ..]`.
    pub fn strided<E: Element>(
        elements: &'a [E],
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        offset: usize,
    ) -> Result<Self> {
        let (shape, strides, given) = (shape.as_ref(), strides.as_ref(), elements.len());
        if shape.len() != strides.len() {
            return Err(error!(
                Shape,
                "shape {shape:?} and strides {strides:?} differ in length; give a stride for each axis"
            ));
        }
        let len = element_count(shape)?;
        if len == 0 {
            return Self::new::<E>(&[], shape);
        }
        // The extents multiply to under 2^60, so this cannot overflow.
        let spans = shape.iter().zip(strides).map(|(&extent, &stride)| (extent as i128 - 1) * stride as i128);
        let (low, high) = spans.fold((offset as i128, offset as i128), |(low, high), span| {
            (low + span.min(0), high + span.max(0))
        });
        if low < 0 || high >= given as i128 {
            return Err(error!(
                Shape,
                "shape {shape:?} with strides {strides:?} reaches positions {low} to {high} of a slice of {given}; \
                 strides and the offset count elements, not bytes"
            ));
        }
        // SAFETY: every position is inside the slice, which is only read.
        Ok(Self(
            unsafe { Tensor::lent(elements.as_ptr().add(offset), shape, Some(strides), len) },
            PhantomData,
        ))
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// As [`Tensor::permute`].
    pub fn permute(&self, order: impl AsRef<[isize]>) -> Result<Self> {
        Ok(Self(self.0.permute(order)?, PhantomData))
    }

    /// As [`Tensor::view`], so that one kernel can pass a part of its memory to another.
    pub fn view(&self) -> Result<crate::view::AnyView<'_>> {
        self.0.view()
    }

    /// A contiguous copy.
    pub fn to_tensor(&self) -> Result<Tensor> {
        self.0.elements().to_tensor()
    }
}

impl fmt::Debug for TensorRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(feature = "ndarray")]
mod arrays {
    use ndarray::{ArrayView, ArrayViewD, Dimension};

    use super::*;

    impl<'a, E: Element, D: Dimension> TryFrom<ArrayView<'a, E, D>> for TensorRef<'a> {
        type Error = crate::Error;

        fn try_from(array: ArrayView<'a, E, D>) -> Result<Self> {
            let len = element_count(array.shape())?;
            // SAFETY: the view keeps its elements unchanged for `'a`, and says nothing of what lies between.
            let mut tensor =
                unsafe { Tensor::lent(array.as_ptr(), array.shape(), Some(array.strides()), len) };
            if array.as_slice_memory_order().is_none() {
                tensor.mark_foreign_gaps();
            }
            Ok(Self(tensor, PhantomData))
        }
    }

    impl Tensor {
        /// The elements as an ndarray view, with no copy.
        pub fn as_array<E: Element>(&self) -> Result<ArrayViewD<'_, E>> {
            use ndarray::ShapeBuilder;
            let (span, _) = self.view()?.typed::<E>()?.span();
            // ndarray takes a negative stride in two's complement.
            let strides: Vec<_> = self
                .strides()
                .iter()
                .map(|&stride| if self.is_empty() { 0 } else { stride as usize })
                .collect();
            ArrayViewD::from_shape(ndarray::IxDyn(self.shape()).strides(ndarray::IxDyn(&strides)), span)
                .map_err(|cause| {
                    error!(Shape, "ndarray cannot describe this tensor ({cause}); call `contiguous` first")
                })
        }
    }
}
