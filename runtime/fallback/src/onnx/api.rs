//! The part of ONNX Runtime's C interface that is used.
//!
//! The `ort` crate is not, since cargo would merge its features and its version with those of the program's own copy.
#![expect(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use libloading::Library;
use opsmith_core::{Error, ErrorKind, Result};

use crate::library::function;

/// That of ONNX Runtime 1.24, which first told an unknown rank from rank 0.
const VERSION: u32 = 24;

/// Any of its objects.
pub(super) type Raw = *mut c_void;

/// Null, or an error that the caller owns.
#[must_use]
#[repr(transparent)]
pub(super) struct Status(Raw);

macro_rules! api {
    ($($position:literal $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[expect(non_snake_case, reason = "these are the names in its header")]
        pub(super) struct Api {
            $(pub $name: unsafe extern "system" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            /// # Safety
            /// `table` is an `OrtApi` of [`VERSION`] or later, whose functions never change places.
            unsafe fn read(table: *const *const c_void) -> Self {
                // SAFETY: the caller's promise.
                unsafe { Self { $($name: table.add($position).cast::<unsafe extern "system" fn($($parameter),*) $(-> $result)?>().read(),)* } }
            }
        }

        #[test]
        fn each_function_is_where_the_header_has_it() {
            $(assert_eq!(std::mem::offset_of!(ort::sys::OrtApi, $name), $position * size_of::<usize>());)*
        }
    };
}

api! {
    1 GetErrorCode(Raw) -> c_int;
    2 GetErrorMessage(Raw) -> *const c_char;
    6 DisableTelemetryEvents(Raw) -> Status;
    8 CreateSessionFromArray(Raw, *const u8, usize, Raw, *mut Raw) -> Status;
    9 Run(Raw, Raw, *const *const c_char, *const Raw, usize, *const *const c_char, usize, *mut Raw) -> Status;
    10 CreateSessionOptions(*mut Raw) -> Status;
    17 DisableMemPattern(Raw) -> Status;
    19 DisableCpuMemArena(Raw) -> Status;
    22 SetSessionLogSeverityLevel(Raw, c_int) -> Status;
    23 SetSessionGraphOptimizationLevel(Raw, c_int) -> Status;
    24 SetIntraOpNumThreads(Raw, c_int) -> Status;
    34 SessionGetOutputTypeInfo(Raw, usize, *mut Raw) -> Status;
    48 CreateTensorAsOrtValue(Raw, *const i64, usize, c_int, *mut Raw) -> Status;
    51 GetTensorMutableData(Raw, *mut *mut u8) -> Status;
    53 GetStringTensorDataLength(Raw, *mut usize) -> Status;
    54 GetStringTensorContent(Raw, *mut u8, usize, *mut usize, usize) -> Status;
    55 CastTypeInfoToTensorInfo(Raw, *mut Raw) -> Status;
    56 GetOnnxTypeFromTypeInfo(Raw, *mut c_int) -> Status;
    60 GetTensorElementType(Raw, *mut c_int) -> Status;
    61 GetDimensionsCount(Raw, *mut usize) -> Status;
    62 GetDimensions(Raw, *mut i64, usize) -> Status;
    63 GetSymbolicDimensions(Raw, *mut *const c_char, usize) -> Status;
    66 GetTypeInfo(Raw, *mut Raw) -> Status;
    69 CreateCpuMemoryInfo(c_int, c_int, *mut Raw) -> Status;
    78 GetAllocatorWithDefaultOptions(*mut Raw) -> Status;
    80 GetValue(Raw, c_int, Raw, *mut Raw) -> Status;
    81 GetValueCount(Raw, *mut usize) -> Status;
    82 CreateValue(*const Raw, usize, c_int, *mut Raw) -> Status;
    93 ReleaseStatus(Raw);
    95 ReleaseSession(Raw);
    96 ReleaseValue(Raw);
    98 ReleaseTypeInfo(Raw);
    100 ReleaseSessionOptions(Raw);
    103 CastTypeInfoToMapTypeInfo(Raw, *mut Raw) -> Status;
    104 CastTypeInfoToSequenceTypeInfo(Raw, *mut Raw) -> Status;
    105 GetMapKeyType(Raw, *mut c_int) -> Status;
    106 GetMapValueType(Raw, *mut Raw) -> Status;
    107 GetSequenceElementType(Raw, *mut Raw) -> Status;
    119 CreateEnvWithGlobalThreadPools(c_int, *const c_char, Raw, *mut Raw) -> Status;
    120 DisablePerSessionThreads(Raw) -> Status;
    121 CreateThreadingOptions(*mut Raw) -> Status;
    122 ReleaseThreadingOptions(Raw);
    130 AddSessionConfigEntry(Raw, *const c_char, *const c_char) -> Status;
    147 SetGlobalIntraOpNumThreads(Raw, c_int) -> Status;
    148 SetGlobalInterOpNumThreads(Raw, c_int) -> Status;
    149 SetGlobalSpinControl(Raw, c_int) -> Status;
    192 HasValue(Raw, *mut c_int) -> Status;
    250 CastTypeInfoToOptionalTypeInfo(Raw, *mut Raw) -> Status;
    251 GetOptionalContainedTypeInfo(Raw, *mut Raw) -> Status;
    252 GetResizedStringTensorElementBuffer(Raw, usize, usize, *mut *mut u8) -> Status;
    292 CreateTensorWithDataAndDeleterAsOrtValue(Raw, *const u8, usize, *const i64, usize, c_int, *mut Raw) -> Status;
    390 TensorTypeAndShape_HasShape(Raw) -> bool;
    414 GetTensorElementTypeAndShapeDataReference(Raw, *mut c_int, *mut *const i64, *mut usize) -> Status;
}

/// The numbers of `ONNXType`.
pub(super) mod kind {
    pub const TENSOR: i32 = 1;
    pub const SEQUENCE: i32 = 2;
    pub const MAP: i32 = 3;
    pub const OPTIONAL: i32 = 6;
}

#[repr(C)]
struct ApiBase {
    api: unsafe extern "system" fn(u32) -> *const *const c_void,
    version: unsafe extern "system" fn() -> *const c_char,
}

impl Api {
    /// The library is never unloaded.
    pub fn of(library: &Library) -> Result<Self, String> {
        // SAFETY: these are the types in its header, and both the base and the table are static.
        unsafe {
            let base =
                &*function::<unsafe extern "system" fn() -> *const ApiBase>(library, "OrtGetApiBase")?();
            let version = CStr::from_ptr((base.version)()).to_string_lossy();
            let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
            // Asking an old one for the table would make it print a complaint.
            let table = if numbers[..] < [1, VERSION][..] { ptr::null() } else { (base.api)(VERSION) };
            if table.is_null() {
                return Err(format!("it is version {version}, but 1.{VERSION} or later is needed"));
            }
            Ok(Self::read(table))
        }
    }

    #[inline]
    pub fn check(&self, status: Status) -> Result<()> {
        if status.0.is_null() { Ok(()) } else { Err(self.error(status)) }
    }

    /// Calls a function whose last parameter is its result.
    #[inline]
    pub fn get<T: Default>(&self, call: impl FnOnce(*mut T) -> Status) -> Result<T> {
        let mut result = T::default();
        self.check(call(&raw mut result)).map(|()| result)
    }

    #[cold]
    fn error(&self, Status(status): Status) -> Error {
        const NOT_IMPLEMENTED: c_int = 9;
        // SAFETY: only the library makes a `Status`, and the caller owns it.
        let status = unsafe { Owned::new(status, self.ReleaseStatus) };
        // SAFETY: its message lives as long as it does.
        let (code, message) = unsafe {
            (
                (self.GetErrorCode)(status.raw),
                CStr::from_ptr((self.GetErrorMessage)(status.raw)).to_string_lossy(),
            )
        };
        let kind = if code == NOT_IMPLEMENTED { ErrorKind::Unsupported } else { ErrorKind::Fallback };
        Error::new(kind, format!("ONNX Runtime says: {}", super::message::tidy(&message)))
    }
}

/// An object of the library, which is released when this is dropped.
pub(super) type Owned = crate::owned::Owned<unsafe extern "system" fn(Raw)>;
