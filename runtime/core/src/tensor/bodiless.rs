//! Tensors with no elements: those of a trace, and phantoms, which carry a layout through the usual checks.

use super::Tensor;
use super::attachment::Attachment;
use super::layout::{Dims, same};
use crate::device::Home;
use crate::error::error;
use crate::staging::recorder::Traced;
use crate::{DType, Error, Result};

impl Tensor {
    /// A symbolic extent is 1 in the layout.
    pub(crate) fn traced(traced: Traced, dtype: DType) -> Result<Self> {
        let shape: Dims = traced.shape.iter().map(|extent| extent.unwrap_or(1)).collect();
        Ok(Self::bodiless(Home::TRACED, dtype, &shape, None)?.with(Attachment::Traced(traced)))
    }

    /// Whether it stands for a value of a function that is being traced.
    #[inline(always)]
    pub fn is_traced(&self) -> bool {
        self.home() == Home::TRACED
    }

    pub(crate) fn as_traced(&self) -> Option<&Traced> {
        if let Attachment::Traced(traced) = &**self.attachment().get()? { Some(traced) } else { None }
    }

    /// Why the extents cannot be given as numbers, if one is symbolic.
    pub(super) fn symbolic_error(&self, method: &str) -> Option<Error> {
        self.as_traced().filter(|traced| traced.is_symbolic()).map(|_| {
            error!(
                Trace,
                "`{method}` gives numbers, but an extent of this traced tensor differs from call to call; use `dim` or \
                 `extents`, and `shape![..]` or `narrow` with what they give"
            )
        })
    }

    /// Fails the trace if `method` is about to give a symbolic extent as a number.
    #[inline(always)]
    pub(super) fn note_read(&self, method: &'static str) {
        #[cold]
        fn spoil(tensor: &Tensor, method: &str) {
            tensor
                .as_traced()
                .zip(tensor.symbolic_error(method))
                .into_iter()
                .for_each(|(traced, error)| traced.spoil(error));
        }
        if self.is_traced() {
            spoil(self, method);
        }
    }

    /// A contiguous tensor with no elements, for asking what an op or a view would give.
    #[doc(hidden)]
    pub fn phantom(dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::bodiless(Home::PHANTOM, dtype, shape, None)
    }

    /// A phantom with this dtype and layout.
    pub(crate) fn to_phantom(&self) -> Self {
        let layout = self.layout();
        Self::bodiless(Home::PHANTOM, self.dtype(), &layout.shape, Some(&layout.strides))
            .expect("the shape has been counted")
    }

    /// Whether `other` has the same dtype, shape and strides.
    #[inline]
    pub(crate) fn is_laid_out_as(&self, other: &Self) -> bool {
        let (own, theirs) = (self.layout(), other.layout());
        let is_alike = || same(&own.shape, &theirs.shape) && own.strides.iter().eq(&theirs.strides);
        self.dtype() == other.dtype() && (own.packed != 0 && own.packed == theirs.packed || is_alike())
    }

    /// The view of this tensor that has the layout of `model`, and its first element at `address`.
    #[inline]
    pub(crate) fn viewed_as(&self, model: &Self, address: usize) -> Result<Self> {
        let bytes = address.wrapping_sub(self.data().addr()) as isize;
        if bytes == 0 && self.is_laid_out_as(model) {
            return Ok(self.clone());
        }
        self.restrided(model.shape(), model.strides(), bytes / self.dtype().size() as isize)
    }
}
