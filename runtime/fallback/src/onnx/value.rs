//! An `OrtValue`, and tensors as such.
#![expect(unsafe_code)]

use std::ffi::c_void;
use std::{fmt, ptr, slice};

use opsmith_core::fallback::{Contents, FallbackTensor, Handle, OpaqueType, ValueType};
use opsmith_core::shape::{Dims, element_count};
use opsmith_core::{DType, Result, Tensor};
use opsmith_onnx_format::{code_of, dtype_of};

use super::api::{Owned, Raw};
use super::engine::Engine;
use super::type_info;
use crate::{error, signed};

/// The [`Handle`] of ONNX Runtime.
pub struct OrtValue {
    pub(super) engine: &'static Engine,
    value: Owned,
    /// `None` for a tensor of one of opsmith's dtypes. A value does not itself know that it is optional.
    opaque: Option<OpaqueType>,
}

/// The `OrtAllocator` that frees one shared tensor. The library may hold that past the call, as in a sequence.
#[repr(C)]
struct Loan {
    version: u32,
    allocate: unsafe extern "system" fn(*mut Self, usize) -> Raw,
    free: unsafe extern "system" fn(*mut Self, Raw),
    info: unsafe extern "system" fn(*const Self) -> Raw,
    host_memory: Raw,
    tensor: Tensor,
}

impl Loan {
    /// The last in which an allocator had only these three functions.
    const VERSION: u32 = 17;

    extern "system" fn allocate(_: *mut Self, _: usize) -> Raw {
        ptr::null_mut()
    }

    unsafe extern "system" fn free(this: *mut Self, _: Raw) {
        // SAFETY: it is the box that `share` gave away, and the library frees a tensor's data once.
        drop(unsafe { Box::from_raw(this) });
    }

    unsafe extern "system" fn info(this: *const Self) -> Raw {
        // SAFETY: it lives until it is freed.
        unsafe { (*this).host_memory }
    }
}

impl OrtValue {
    /// # Safety
    /// `raw` is null or an `OrtValue` of this engine that nothing else owns or writes. Unless it is
    /// `opaque`, it is a tensor in host memory.
    pub(super) unsafe fn new(engine: &'static Engine, raw: Raw, opaque: Option<OpaqueType>) -> Self {
        // SAFETY: the caller's promise.
        Self { engine, value: unsafe { Owned::new(raw, engine.api.ReleaseValue) }, opaque }
    }

    /// As [`new`](Self::new), for a value that is asked for its type.
    ///
    /// # Safety
    /// As there, and it is not null.
    pub(super) unsafe fn of_own_type(engine: &'static Engine, raw: Raw) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (value, ty) = unsafe {
            (
                Self::new(engine, raw, None),
                type_info::read(&engine.api, &|out| (engine.api.GetTypeInfo)(raw, out)),
            )
        };
        Ok(Self { opaque: opaque_part(ty?.to_value_type()), ..value })
    }

    /// The `OrtValue`, which stays this handle's and must not be written. It is null for [`none`](super::none).
    pub fn as_ptr(&self) -> *mut c_void {
        self.value.raw
    }

    /// Whether it is anything but an empty optional value.
    pub(super) fn is_present(&self) -> Result<bool> {
        let (api, raw) = (&self.engine.api, self.as_ptr());
        // SAFETY: it is a value, once it is not null.
        Ok(self.opaque.is_none()
            || !raw.is_null() && api.get(|out| unsafe { (api.HasValue)(raw, out) })? != 0)
    }

    /// A host tensor's elements: shared if they are contiguous numbers, and otherwise copied.
    pub(super) fn of(engine: &'static Engine, tensor: &Tensor) -> Result<Self> {
        if tensor.dtype() == DType::String {
            Self::copy_strings(engine, tensor)
        } else {
            Self::share(engine, tensor)
        }
    }

    fn share(engine: &'static Engine, tensor: &Tensor) -> Result<Self> {
        let (api, tensor) = (&engine.api, tensor.contiguous()?);
        let (shape, code) = (signed(tensor.shape()), code_of(tensor.dtype()));
        let bytes = ptr::from_ref(tensor.view()?.as_bytes().expect("it is contiguous"));
        let (allocate, free, info) = (Loan::allocate, Loan::free, Loan::info);
        let loan =
            Loan { version: Loan::VERSION, allocate, free, info, host_memory: engine.host_memory, tensor };
        let loan = Box::into_raw(Box::new(loan));
        // SAFETY: the loan's clone keeps the bytes alive and unwritten until the library frees it, and the
        // library writes no input. If it fails, it has not taken the loan.
        unsafe {
            let create = api.CreateTensorWithDataAndDeleterAsOrtValue;
            let raw = api.get(|out| {
                create(loan.cast(), bytes.cast(), bytes.len(), shape.as_ptr(), shape.len(), code, out)
            });
            Ok(Self::new(engine, raw.inspect_err(|_| drop(Box::from_raw(loan)))?, None))
        }
    }

    fn copy_strings(engine: &'static Engine, tensor: &Tensor) -> Result<Self> {
        let (api, shape, code, strings) =
            (&engine.api, signed(tensor.shape()), code_of(DType::String), tensor.strings()?);
        // SAFETY: the value is new, has an element for each string, and gives a buffer of the length asked for.
        unsafe {
            let raw = api.get(|out| {
                (api.CreateTensorAsOrtValue)(engine.allocator, shape.as_ptr(), shape.len(), code, out)
            })?;
            let value = Self::new(engine, raw, None);
            for (index, string) in strings.into_iter().enumerate().filter(|(_, string)| !string.is_empty()) {
                let buffer =
                    api.get(|out| (api.GetResizedStringTensorElementBuffer)(raw, index, string.len(), out))?;
                ptr::copy_nonoverlapping(string.as_ptr(), buffer, string.len());
            }
            Ok(value)
        }
    }

    pub(super) fn into_tensor(self) -> Result<Tensor> {
        FallbackTensor::from_handle(self).map(Tensor::from)
    }

    /// The value is a tensor.
    fn dtype_and_shape(&self) -> Result<(DType, Dims)> {
        let (api, mut code, mut extents, mut rank) = (&self.engine.api, 0, ptr::null(), 0);
        // SAFETY: the value lends `rank` extents.
        let extents = unsafe {
            let ask = api.GetTensorElementTypeAndShapeDataReference;
            api.check(ask(self.as_ptr(), &raw mut code, &raw mut extents, &raw mut rank))?;
            if rank == 0 { &[] } else { slice::from_raw_parts(extents, rank) }
        };
        Ok((dtype_of(code.into())?, extents.iter().map(|&extent| extent as usize).collect()))
    }
}

/// What [`OrtValue::new`] is told of a type.
pub(super) fn opaque_part(ty: ValueType) -> Option<OpaqueType> {
    if let ValueType::Opaque(opaque) = ty { Some(opaque) } else { None }
}

impl Handle for OrtValue {
    fn contents(&self) -> Result<Contents<'_>> {
        if let Some(ty) = &self.opaque {
            return Ok(Contents::Opaque(ty.clone()));
        }
        let (api, (dtype, shape)) = (&self.engine.api, self.dtype_and_shape()?);
        let bytes = match element_count(&shape)? * dtype.size() {
            _ if dtype == DType::String => return Ok(Contents::Strings { shape }),
            0 => &[],
            // SAFETY: a tensor in host memory has these bytes for as long as the value lives, and nothing writes them.
            len => unsafe {
                slice::from_raw_parts(api.get(|out| (api.GetTensorMutableData)(self.as_ptr(), out))?, len)
            },
        };
        Ok(Contents::Dense { dtype, shape, bytes })
    }

    fn strings(&self, each: &mut dyn FnMut(&[u8])) -> Result<()> {
        let Contents::Strings { shape } = self.contents()? else {
            return Err(error!(DType, "the value holds no strings; read it as a tensor"));
        };
        let (api, raw, count) = (&self.engine.api, self.as_ptr(), element_count(&shape)?);
        // SAFETY: it is a tensor of strings.
        let len = api.get(|out| unsafe { (api.GetStringTensorDataLength)(raw, out) })?;
        let (mut bytes, mut starts) = (vec![0; len], vec![len; count + 1]);
        // SAFETY: as above, and both buffers have the sizes that are given.
        api.check(unsafe {
            (api.GetStringTensorContent)(raw, bytes.as_mut_ptr(), len, starts.as_mut_ptr(), count)
        })?;
        starts.array_windows().for_each(|&[start, end]| each(&bytes[start..end]));
        Ok(())
    }
}

impl fmt::Debug for OrtValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OrtValue at {:p}", self.as_ptr())
    }
}

/// A tensor as an argument: its own value, or one that has been made for the call.
pub(super) enum Passed<'a> {
    Own(&'a OrtValue),
    Made(OrtValue),
}

impl<'a> Passed<'a> {
    #[inline]
    pub fn new(engine: &'static Engine, tensor: &'a Tensor) -> Result<Self> {
        match tensor.foreign_handle::<OrtValue>() {
            // Two paths can lead to one library, which has one environment.
            Some(value) if value.engine.environment == engine.environment => Ok(Self::Own(value)),
            _ => OrtValue::of(engine, tensor).map(Self::Made),
        }
    }

    pub fn value(&self) -> &OrtValue {
        match self {
            Self::Own(value) => value,
            Self::Made(value) => value,
        }
    }
}
