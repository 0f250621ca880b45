//! Matrix products on cuBLAS, which is loaded when the first one is needed.
#![expect(unsafe_code)]

use std::ffi::{c_int, c_longlong, c_void};
use std::ptr;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use cust::sys::CUstream;
use opsmith_core::{DType, Result};

use super::stream::Stream;
use super::{Block, Driver, Gpu};
use crate::error;
use crate::launch::{Gemm, Matrices};
use crate::libraries::{Library, Paths, functions, toolkit_files};

type Raw = *mut c_void;

functions! {
    struct Functions {
        cublasCreate_v2(*mut Raw) -> c_int;
        cublasDestroy_v2(Raw) -> c_int;
        cublasSetStream_v2(Raw, CUstream) -> c_int;
        cublasSetWorkspace_v2(Raw, u64, usize) -> c_int;
        cublasSetMathMode(Raw, c_int) -> c_int;
        cublasGemmStridedBatchedEx(
            Raw, c_int, c_int, c_int, c_int, c_int, *const c_void,
            u64, c_int, c_int, c_longlong, u64, c_int, c_int, c_longlong, *const c_void,
            u64, c_int, c_int, c_longlong, c_int, c_int, c_int
        ) -> c_int;
    }
}

// From `cublas_api.h`.
const COMPUTE_32F: c_int = 68;
const COMPUTE_64F: c_int = 70;
const COMPUTE_32F_FAST_TF32: c_int = 77;
const GEMM_DEFAULT: c_int = -1;
const MATH_DISALLOW_REDUCED_PRECISION_REDUCTION: c_int = 16;

/// `cudaDataType`.
fn data_type(dtype: DType) -> Result<c_int> {
    match dtype {
        DType::F32 => Ok(0),
        DType::F64 => Ok(1),
        DType::F16 => Ok(2),
        DType::BF16 => Ok(14),
        _ => Err(error!(DType, "cuBLAS multiplies no {dtype} matrices; cast them to a float")),
    }
}

fn library() -> Result<&'static Functions> {
    static FUNCTIONS: OnceLock<Result<Functions, String>> = OnceLock::new();
    let major = Driver::get()?.major;
    let load =
        || Functions::load(&Library::open(toolkit_files(Paths::get().cublas.as_ref(), "cublas", major))?);
    FUNCTIONS.get_or_init(load).as_ref().map_err(|cause| {
        let fix = "install the CUDA toolkit or the wheel nvidia-cublas (nvidia-cublas-cu12 for CUDA 12), \
                   and name its libcublas with OPSMITH_CUBLAS_LIB";
        error!(Device, "matrices cannot be multiplied without cuBLAS ({cause}); {fix}")
    })
}

fn check(status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        1 => Err(error!(
            Device,
            "cuBLAS cannot start (status 1); use one no newer than the driver, and leave it some of the GPU's memory"
        )),
        3 => {
            Err(error!(Memory, "cuBLAS lacks memory (status {status}); drop tensors, or call `memory::trim`"))
        }
        8 | 15 => {
            Err(error!(Device, "cuBLAS cannot do this product on this GPU (status {status}); cast to f32"))
        }
        _ => Err(error!(
            Device,
            "cuBLAS failed with status {status}; run with CUBLAS_LOGINFO_DBG=1 to see why"
        )),
    }
}

#[derive(Debug)]
struct Handle {
    raw: Raw,
    functions: &'static Functions,
    /// Without one of its own, cuBLAS would allocate inside a graph.
    workspace: Block,
}

// SAFETY: a handle may pass between threads.
unsafe impl Send for Handle {}

impl Handle {
    /// The GPU's context is current.
    fn new(gpu: &'static Gpu, stream: &Stream) -> Result<Self> {
        // The sizes that the manual recommends.
        let bytes = if gpu.info.architecture >= 90 { 32 << 20 } else { 4 << 20 };
        let (functions, workspace, mut raw) = (library()?, gpu.allocate(bytes)?, ptr::null_mut());
        // SAFETY: the stream and the workspace outlive the handle. Setting a stream resets the workspace, so it is first.
        unsafe {
            check((functions.cublasCreate_v2)(&mut raw))?;
            let handle = Self { raw, functions, workspace };
            check((functions.cublasSetStream_v2)(raw, stream.0))?;
            check((functions.cublasSetWorkspace_v2)(raw, handle.workspace.address, bytes))?;
            check((functions.cublasSetMathMode)(raw, MATH_DISALLOW_REDUCED_PRECISION_REDUCTION))?;
            Ok(handle)
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        unsafe { (self.functions.cublasDestroy_v2)(self.raw) };
    }
}

/// One stream's handle. The lock keeps the kernels of two products from sharing the workspace in turns.
#[derive(Debug, Default)]
pub(super) struct Blas(Mutex<Option<Handle>>);

impl Blas {
    fn lock(&self) -> MutexGuard<'_, Option<Handle>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the handle now, if `other` has needed one. The GPU's context is current.
    pub fn open_like(&self, other: &Self, gpu: &'static Gpu, stream: &Stream) -> Result<()> {
        let mut handle = self.lock();
        if handle.is_none() && other.lock().is_some() {
            *handle = Some(Handle::new(gpu, stream)?);
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Lane::gemm`](super::Lane::gemm), and the stream is the same in every call.
    pub unsafe fn gemm(
        &self,
        gpu: &'static Gpu,
        stream: &Stream,
        gemm: &Gemm,
        allows_tf32: bool,
    ) -> Result<()> {
        let mut handle = self.lock();
        let &mut Handle { raw, functions, .. } = match &mut *handle {
            Some(handle) => handle,
            none => none.insert(Handle::new(gpu, stream)?),
        };
        let (wide, narrow) = ([1.0, f64::from(gemm.accumulate)], [1.0, f32::from(gemm.accumulate)]);
        let (compute, [alpha, beta]) = match gemm.a.dtype {
            DType::F64 => (COMPUTE_64F, wide.each_ref().map(|factor| ptr::from_ref(factor).cast())),
            dtype => (
                if dtype == DType::F32 && allows_tf32 { COMPUTE_32F_FAST_TF32 } else { COMPUTE_32F },
                narrow.each_ref().map(|factor| ptr::from_ref(factor).cast()),
            ),
        };
        let [m, n, k, batch] = [gemm.m, gemm.n, gemm.k, gemm.batch].map(|count| count as c_int);
        let describe = |side: Matrices| {
            data_type(side.dtype)
                .map(|ty| (side.address, ty, side.leading as c_int, side.stride as c_longlong))
        };
        let (a, b, c) = (describe(gemm.a)?, describe(gemm.b)?, describe(gemm.c)?);
        let [a_operation, b_operation] = [gemm.a, gemm.b].map(|side| c_int::from(side.transposed));
        // SAFETY: the caller's promise. The factors have the compute type, and are read before the call returns.
        check(unsafe {
            (functions.cublasGemmStridedBatchedEx)(
                raw,
                a_operation,
                b_operation,
                m,
                n,
                k,
                alpha,
                a.0,
                a.1,
                a.2,
                a.3,
                b.0,
                b.1,
                b.2,
                b.3,
                beta,
                c.0,
                c.1,
                c.2,
                c.3,
                batch,
                compute,
                GEMM_DEFAULT,
            )
        })
    }
}
