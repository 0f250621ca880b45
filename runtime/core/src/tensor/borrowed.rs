//! Tensors over memory that someone else owns.
//!
//! The [`Tensor`] inside each of these types has no lifetime of its own, so it is never handed out,
//! and an eager call never keeps it or makes it an output.
#![expect(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;

use super::Tensor;
use super::layout::element_count;
use crate::error::error;
use crate::view::{AnyOutput, Output};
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

    /// A contiguous copy.
    pub fn to_tensor(&self) -> Result<Tensor> {
        self.0.view().to_tensor()
    }
}

impl fmt::Debug for TensorRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What `run_into` can write an output to: a mutable slice, array or vector, an [`Output`], or a `&mut Tensor`.
///
/// It must have the output's dtype. With one axis it needs the output's length, and otherwise its shape.
#[diagnostic::on_unimplemented(
    message = "an op cannot write to `{Self}`",
    note = "pass a `&mut [T]`, a `&mut Vec<T>`, an `Output` or a `&mut Tensor`"
)]
pub trait Destination {
    #[doc(hidden)]
    fn into_target<'a>(self) -> Result<Target<'a>>
    where
        Self: 'a;
}

/// A [`Destination`] without its type.
#[derive(Debug)]
pub struct Target<'a>(pub(crate) Tensor, PhantomData<&'a mut [u8]>);

impl<'a> Target<'a> {
    fn new(output: AnyOutput<'a>) -> Self {
        let (data, shape) = (output.data(), output.shape());
        // SAFETY: the output is an exclusive borrow of its whole shape, which this takes over.
        Self(
            unsafe { Tensor::lent_any(data, output.dtype(), shape, None, shape.iter().product()) },
            PhantomData,
        )
    }

    /// The same elements, to be read by the generated kernel that writes them.
    pub(crate) fn alias(&self) -> Tensor {
        // SAFETY: the caller keeps it no longer than `self`, and makes no slice of it.
        unsafe { Tensor::lent_any(self.0.data(), self.0.dtype(), self.0.shape(), None, self.0.len()) }
    }
}

macro_rules! destinations {
    ($([$($generics:tt)*] $type:ty: |$this:pat_param| $target:expr,)*) => {$(
        impl<$($generics)*> Destination for $type {
            fn into_target<'a>(self) -> Result<Target<'a>>
            where
                Self: 'a,
            {
                let $this = self;
                $target
            }
        }
    )*};
}

destinations! {
    [] AnyOutput<'_>: |output| Ok(Target::new(output)),
    [E: Element] Output<'_, E>: |output| {
        let shape = output.shape();
        AnyOutput::new(output.into_slice(), shape)?.into_target()
    },
    [E: Element] &mut [E]: |elements| {
        let shape = [elements.len()];
        Ok(Target(Target::new(AnyOutput::new(elements, &shape)?).0, PhantomData))
    },
    [E: Element] &mut Vec<E>: |elements| elements.as_mut_slice().into_target(),
    [E: Element, const N: usize] &mut [E; N]: |elements| elements.as_mut_slice().into_target(),
    [] &mut Tensor: |tensor| tensor.make_writable().map(|()| Target::new(tensor.output())),
}

#[cfg(feature = "ndarray")]
mod arrays {
    use ndarray::{ArrayView, ArrayViewD, ArrayViewMut, Dimension};

    use super::*;
    use crate::tensor::layout::Dims;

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

    impl<E: Element, D: Dimension> Destination for ArrayViewMut<'_, E, D> {
        fn into_target<'a>(self) -> Result<Target<'a>>
        where
            Self: 'a,
        {
            let shape = Dims::from_slice(self.shape());
            let elements = self.into_slice().ok_or_else(|| {
                error!(
                    Shape,
                    "the array to write to is not in row-major order; write to one that is, and `assign` it"
                )
            })?;
            Ok(Target(Target::new(AnyOutput::new(elements, &shape)?).0, PhantomData))
        }
    }

    impl Tensor {
        /// The elements as an ndarray view, with no copy.
        pub fn as_array<E: Element>(&self) -> Result<ArrayViewD<'_, E>> {
            use ndarray::ShapeBuilder;
            let (span, _) = self.view().typed::<E>()?.span();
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
