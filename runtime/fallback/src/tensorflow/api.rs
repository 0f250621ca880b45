//! The part of TensorFlow's C interface that is used.
#![expect(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};

use libloading::Library;
use opsmith_core::{Error, ErrorKind, Result};

use crate::library::function;

/// Any of its objects.
pub(super) type Raw = *mut c_void;

/// A `TF_Output`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Output(pub Raw, pub c_int);

/// The start of a `TF_Buffer`.
#[repr(C)]
pub(super) struct Buffer {
    pub data: *const u8,
    pub len: usize,
}

/// A `TF_TString`.
#[repr(C)]
pub(super) struct Text([usize; 3]);

pub(super) type Deallocator = unsafe extern "C" fn(*mut u8, usize, Raw);

macro_rules! api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[expect(non_snake_case, reason = "these are the names in its headers")]
        pub(super) struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            /// The library is never unloaded.
            pub fn of(library: &Library) -> Result<Self, String> {
                // SAFETY: these are the types in its headers.
                unsafe { Ok(Self { $($name: function(library, stringify!($name))?,)* }) }
            }
        }
    };
}

api! {
    TF_NewStatus() -> Raw;
    TF_DeleteStatus(Raw);
    TF_GetCode(Raw) -> c_int;
    TF_Message(Raw) -> *const c_char;
    TF_NewBuffer() -> Raw;
    TF_DeleteBuffer(Raw);
    TF_NewTensor(c_int, *const i64, c_int, *const u8, usize, Deallocator, Raw) -> Raw;
    TF_DeleteTensor(Raw);
    TF_TensorData(Raw) -> *const u8;
    TF_NumDims(Raw) -> c_int;
    TF_Dim(Raw, c_int) -> i64;
    TF_StringInit(*mut Text);
    TF_StringCopy(*mut Text, *const u8, usize);
    TF_StringDealloc(*mut Text);
    TF_StringGetDataPointer(*const Text) -> *const u8;
    TF_StringGetSize(*const Text) -> usize;
    TF_NewGraph() -> Raw;
    TF_DeleteGraph(Raw);
    TF_GraphGetOpDef(Raw, *const c_char, Raw, Raw);
    TF_NewOperation(Raw, *const c_char, *const c_char) -> Raw;
    TF_AddInput(Raw, Output);
    TF_AddInputList(Raw, *const Output, c_int);
    TF_SetAttrValueProto(Raw, *const c_char, *const u8, usize, Raw);
    TF_FinishOperation(Raw, Raw) -> Raw;
    TF_OperationNumOutputs(Raw) -> c_int;
    TF_OperationOutputType(Output) -> c_int;
    TF_GraphGetTensorNumDims(Raw, Output, Raw) -> c_int;
    TF_GraphGetTensorShape(Raw, Output, *mut i64, c_int, Raw);
    TFE_NewContextOptions() -> Raw;
    TFE_ContextOptionsSetConfig(Raw, *const u8, usize, Raw);
    TFE_DeleteContextOptions(Raw);
    TFE_NewContext(Raw, Raw) -> Raw;
    TFE_NewTensorHandle(Raw, Raw) -> Raw;
    TFE_DeleteTensorHandle(Raw);
    TFE_TensorHandleDataType(Raw) -> c_int;
    TFE_TensorHandleResolve(Raw, Raw) -> Raw;
    TFE_NewOp(Raw, *const c_char, Raw) -> Raw;
    TFE_DeleteOp(Raw);
    TFE_OpAddInput(Raw, Raw, Raw);
    TFE_OpSetAttrValueProto(Raw, *const c_char, *const u8, usize, Raw);
    TFE_Execute(Raw, *mut Raw, *mut c_int, Raw);
}

/// An object of the library, which is deleted when this is dropped.
pub(super) type Owned = crate::owned::Owned<unsafe extern "C" fn(Raw)>;

/// A `TF_Status`, for one call after another.
pub(super) struct Status<'a> {
    api: &'a Api,
    status: Owned,
}

impl<'a> Status<'a> {
    pub fn new(api: &'a Api) -> Self {
        // SAFETY: the status is new.
        Self { api, status: unsafe { Owned::new((api.TF_NewStatus)(), api.TF_DeleteStatus) } }
    }

    /// Calls a function that takes the status.
    #[inline]
    pub fn check<T>(&self, call: impl FnOnce(Raw) -> T) -> Result<T> {
        let result = call(self.status.raw);
        // SAFETY: it is a status.
        match unsafe { (self.api.TF_GetCode)(self.status.raw) } {
            0 => Ok(result),
            code => Err(self.error(code)),
        }
    }

    #[cold]
    fn error(&self, code: c_int) -> Error {
        const UNIMPLEMENTED: c_int = 12;
        // SAFETY: its message lives until it is set again.
        let message = unsafe { CStr::from_ptr((self.api.TF_Message)(self.status.raw)) }.to_string_lossy();
        let lacks_kernel = code == UNIMPLEMENTED
            || ["Could not find device for node", "not in the list of allowed values"]
                .iter()
                .any(|words| message.contains(words));
        // What follows lists every kernel of the op, or its whole definition.
        let ends = ["All kernels registered for op", "; NodeDef:"].map(|start| message.find(start));
        let message = message[..ends.into_iter().flatten().min().unwrap_or(message.len())].trim();
        let kind = if lacks_kernel { ErrorKind::Unsupported } else { ErrorKind::Fallback };
        Error::new(kind, format!("TensorFlow says: {message}"))
    }
}
