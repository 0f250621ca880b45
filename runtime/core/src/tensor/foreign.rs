//! Tensors whose elements another runtime holds.
#![expect(unsafe_code)]

use std::sync::{Arc, OnceLock};

use super::Tensor;
use super::attachment::Attachment;
use super::layout::element_count;
use super::strings::Strings;
use crate::device::Home;
use crate::error::error;
use crate::fallback::{Contents, Handle, OpaqueType};
use crate::{DType, Result};

/// What keeps them alive.
pub(crate) struct Foreign {
    /// In an `Arc`, since moving a `Box` would end the loan of its bytes.
    handle: Arc<dyn Handle>,
    opaque: Option<OpaqueType>,
    /// Copied when they are first read.
    strings: OnceLock<Result<Strings>>,
}

impl Foreign {
    pub(super) fn strings(&self, shape: &[usize]) -> Result<&Strings> {
        let copy = || {
            let mut all = Strings::default();
            self.handle.strings(&mut |string| all.push(string))?;
            all.check_count(shape).map(|()| all)
        };
        self.strings.get_or_init(copy).as_ref().map_err(Clone::clone)
    }
}

impl Tensor {
    pub(crate) fn over_handle(handle: Arc<dyn Handle>) -> Result<Self> {
        let (tensor, opaque) = match handle.contents()? {
            Contents::Dense { dtype, shape, bytes } => {
                let len = check_elements(dtype, &shape, bytes)?;
                let data = if len == 0 { std::ptr::dangling::<u64>().cast() } else { bytes.as_ptr() };
                // SAFETY: the bytes are valid elements of the whole shape. They stay borrowed from the
                // handle, which the attachment keeps and only shares, and it keeps the tensor from being written.
                (unsafe { Self::lent_any(data.cast_mut(), dtype, &shape, None, len) }, None)
            }
            Contents::Strings { shape } => {
                (Self::bodiless(Home::HOSTBOUND, DType::String, &shape, None)?, None)
            }
            Contents::Opaque(ty) => (Self::bodiless(Home::HOSTBOUND, DType::Opaque, &[], None)?, Some(ty)),
        };
        Ok(tensor.with(Attachment::Foreign(Foreign { handle, opaque, strings: OnceLock::new() })))
    }

    fn foreign(&self) -> Option<&Foreign> {
        if let Attachment::Foreign(foreign) = &**self.attachment().get()? { Some(foreign) } else { None }
    }

    /// The other runtime's handle, if this is a [`FallbackTensor`](crate::fallback::FallbackTensor) with one of
    /// type `H`. A view has none.
    pub fn foreign_handle<H: Handle>(&self) -> Option<&H> {
        (self.any_foreign_handle()? as &dyn std::any::Any).downcast_ref()
    }

    pub(crate) fn any_foreign_handle(&self) -> Option<&dyn Handle> {
        Some(&*self.foreign()?.handle)
    }

    /// What it is to its own runtime, if its dtype is [`Opaque`](DType::Opaque).
    pub fn opaque_type(&self) -> Option<&OpaqueType> {
        self.root().foreign()?.opaque.as_ref()
    }
}

/// Gives the number of elements.
fn check_elements(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<usize> {
    let len = element_count(shape)?;
    let fault = match dtype {
        _ if !dtype.is_element() => "that is no dtype of numbers",
        _ if bytes.len() != len * dtype.size() => "it has another number of bytes",
        _ if len > 0 && !bytes.as_ptr().addr().is_multiple_of(dtype.size()) => "its bytes are not aligned",
        DType::Bool if bytes.iter().fold(0, |all, byte| all | byte) > 1 => "a byte is neither 0 nor 1",
        _ => return Ok(len),
    };
    Err(error!(Fallback, "the handle is said to hold {dtype}{shape:?}, but {fault}; make them agree"))
}
