//! A `TFE_TensorHandle`, and tensors as such.
#![expect(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::{fmt, ptr, slice};

use opsmith_core::fallback::{Contents, Handle, OpaqueType};
use opsmith_core::shape::{Dims, element_count};
use opsmith_core::{DType, Result, Tensor};

use super::api::{Deallocator, Owned, Raw, Status, Text};
use super::dtypes::{code_of, dtype_of};
use super::engine::Engine;
use crate::{error, signed};

/// Past this, TensorFlow ends the process.
const MOST_AXES: usize = 253;

/// The [`Handle`] of TensorFlow.
pub struct TensorHandle {
    pub(super) engine: &'static Engine,
    handle: Owned,
    /// The `TF_Tensor` that shares its memory. While there are two references, no op writes over that.
    elements: Result<(DType, Owned), OpaqueType>,
}

/// Strings in TensorFlow's form.
struct Texts(&'static Engine, Box<[Text]>);

impl Texts {
    fn of(engine: &'static Engine, strings: &[&[u8]]) -> Self {
        let text = |string: &&[u8]| {
            let mut text = MaybeUninit::uninit();
            // SAFETY: it is initialised and then filled. No text points into itself, so it may move.
            unsafe {
                (engine.api.TF_StringInit)(text.as_mut_ptr());
                (engine.api.TF_StringCopy)(text.as_mut_ptr(), string.as_ptr(), string.len());
                text.assume_init()
            }
        };
        Self(engine, strings.iter().map(text).collect())
    }
}

impl Drop for Texts {
    fn drop(&mut self) {
        // SAFETY: each is initialised, and is not used again.
        self.1.iter_mut().for_each(|text| unsafe { (self.0.api.TF_StringDealloc)(text) });
    }
}

/// # Safety
/// `owner` is a `Box<T>` that has been given away.
unsafe extern "C" fn release<T>(_: *mut u8, _: usize, owner: Raw) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(owner.cast::<T>()) });
}

/// A handle for the length of one call: a tensor's own, or one that has been made.
pub(super) enum Passed<'a> {
    Own(&'a TensorHandle),
    Made(Owned),
}

impl<'a> Passed<'a> {
    #[inline]
    pub fn new(engine: &'static Engine, tensor: &'a Tensor, status: &Status<'_>) -> Result<Self> {
        match tensor.foreign_handle::<TensorHandle>() {
            Some(handle) if ptr::eq(handle.engine, engine) => Ok(Self::Own(handle)),
            _ => new_handle(engine, tensor, status).map(Self::Made),
        }
    }

    pub fn raw(&self) -> Raw {
        match self {
            Self::Own(own) => own.as_ptr(),
            Self::Made(made) => made.raw,
        }
    }
}

/// Contiguous numbers are shared if they are aligned to 64 bytes. TensorFlow copies the others.
pub(super) fn new_handle(engine: &'static Engine, tensor: &Tensor, status: &Status<'_>) -> Result<Owned> {
    let (api, shape, code) = (&engine.api, signed(tensor.shape()), code_of(tensor.dtype()));
    if shape.len() > MOST_AXES {
        return Err(error!(Shape, "a tensor has {} axes; TensorFlow takes at most {MOST_AXES}", shape.len()));
    }
    let (bytes, release, owner): (*const [u8], Deallocator, Raw) = if tensor.dtype() == DType::String {
        let texts = Box::into_raw(Box::new(Texts::of(engine, &tensor.strings()?)));
        // SAFETY: the box is alive.
        let elements = unsafe { &(*texts).1 };
        (
            ptr::slice_from_raw_parts(elements.as_ptr().cast(), size_of_val(&**elements)),
            release::<Texts>,
            texts.cast(),
        )
    } else {
        let dense = tensor.contiguous()?;
        let bytes = ptr::from_ref(dense.view()?.as_bytes().expect("it is contiguous"));
        (bytes, release::<Tensor>, Box::into_raw(Box::new(dense)).cast())
    };
    // An empty tensor too must seem aligned.
    let data = if bytes.is_empty() { ptr::without_provenance(64) } else { bytes.cast() };
    // SAFETY: the bytes are the elements of this shape, and the owner keeps them alive and unwritten until
    // TensorFlow releases it. TensorFlow reuses only memory that it has allocated itself.
    unsafe {
        let made =
            (api.TF_NewTensor)(code, shape.as_ptr(), shape.len() as i32, data, bytes.len(), release, owner);
        let made = Owned::new(made, api.TF_DeleteTensor);
        if made.raw.is_null() {
            return Err(error!(
                Memory,
                "TensorFlow cannot hold a tensor of shape {shape:?}; use a smaller one"
            ));
        }
        Ok(Owned::new(
            status.check(|status| (api.TFE_NewTensorHandle)(made.raw, status))?,
            api.TFE_DeleteTensorHandle,
        ))
    }
}

impl TensorHandle {
    /// If its elements are on another device, they are brought to the host.
    ///
    /// # Safety
    /// `handle` is a `TFE_TensorHandle` of this engine's library.
    pub(super) unsafe fn new(engine: &'static Engine, handle: Owned, status: &Status<'_>) -> Result<Self> {
        let api = &engine.api;
        // SAFETY: the caller's promise. The tensor is a new reference.
        let elements = unsafe {
            match dtype_of((api.TFE_TensorHandleDataType)(handle.raw)) {
                Ok(dtype) => {
                    let tensor = status.check(|status| (api.TFE_TensorHandleResolve)(handle.raw, status))?;
                    Ok((dtype, Owned::new(tensor, api.TF_DeleteTensor)))
                }
                Err(opaque) => Err(opaque),
            }
        };
        Ok(Self { engine, handle, elements })
    }

    /// The `TFE_TensorHandle`, which stays this one's and whose elements must not be written.
    pub fn as_ptr(&self) -> *mut c_void {
        self.handle.raw
    }

    /// The shape and the elements of `tensor`, which is this handle's.
    ///
    /// # Safety
    /// Each element is `per_element` values of `T`.
    unsafe fn read<'a, T>(&self, tensor: &'a Owned, per_element: usize) -> Result<(Dims, &'a [T])> {
        let api = &self.engine.api;
        // SAFETY: a `TF_Tensor` is contiguous, on the host, and keeps its memory.
        unsafe {
            let shape: Dims = (0..(api.TF_NumDims)(tensor.raw))
                .map(|axis| (api.TF_Dim)(tensor.raw, axis) as usize)
                .collect();
            let (data, len) = ((api.TF_TensorData)(tensor.raw), element_count(&shape)? * per_element);
            if len > 0 && data.is_null() {
                return Err(error!(Fallback, "TensorFlow gave a tensor that was never initialised"));
            }
            Ok((shape, if len == 0 { &[] } else { slice::from_raw_parts(data.cast(), len) }))
        }
    }
}

impl Handle for TensorHandle {
    fn contents(&self) -> Result<Contents<'_>> {
        match self.elements {
            Err(ref opaque) => Ok(Contents::Opaque(opaque.clone())),
            Ok((dtype, ref tensor)) => {
                // SAFETY: an element is at least this many bytes.
                let (shape, bytes) = unsafe { self.read(tensor, dtype.size()) }?;
                Ok(if dtype == DType::String {
                    Contents::Strings { shape }
                } else {
                    Contents::Dense { dtype, shape, bytes }
                })
            }
        }
    }

    fn strings(&self, each: &mut dyn FnMut(&[u8])) -> Result<()> {
        let (api, Ok((DType::String, tensor))) = (&self.engine.api, &self.elements) else {
            return Err(error!(DType, "the handle holds no strings; read it as a tensor"));
        };
        // SAFETY: the elements are texts, each of which has as many bytes as it says.
        unsafe {
            for text in self.read::<Text>(tensor, 1)?.1 {
                let len = (api.TF_StringGetSize)(text);
                each(if len == 0 {
                    &[]
                } else {
                    slice::from_raw_parts((api.TF_StringGetDataPointer)(text), len)
                });
            }
        }
        Ok(())
    }
}

impl fmt::Debug for TensorHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TFE_TensorHandle at {:p}", self.as_ptr())
    }
}
