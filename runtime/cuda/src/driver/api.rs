//! The driver functions in use, listed once.
//!
//! cust's result enum dates from CUDA 11.4, so a newer driver can return a number that it lacks.
//! Each wrapper here therefore calls cust's declaration, and reads the result as a plain number.
#![expect(unsafe_code)]
#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_int, c_uint, c_void};

use cust::sys::{
    CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction, CUgraph, CUgraphExec,
    CUmodule, CUresult, CUstream, CUstreamCaptureMode,
};

use super::status::Failure;

/// With the feature `forwarders`, defines each function as a jump into a driver that is loaded at run time.
macro_rules! forwarders {
    ($($name:ident($($argument:ident: $type:ty),*) => |$code:ident| $result:expr;)*) => {$(
        #[cfg(feature = "forwarders")]
        const _: () = {
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
                type Function = unsafe extern "C" fn($($type),*) -> c_int;
                static TARGET: std::sync::LazyLock<Result<Function, c_int>> =
                    // SAFETY: the type is that of the driver's function.
                    std::sync::LazyLock::new(|| unsafe { super::forwarders::resolve(stringify!($name)) });
                // SAFETY: the caller has kept the driver's own rules.
                let $code = TARGET.map_or_else(|code| code, |target| unsafe { target($($argument),*) });
                $result
            }
        };
    )*};
}

macro_rules! wrappers {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        forwarders! { $($name($($argument: $type),*) => |code| code;)* }
        $(
            /// # Safety
            /// As the driver's manual says of this function.
            #[inline]
            pub(super) unsafe fn $name($($argument: $type),*) -> Result<(), Failure> {
                type Returning<R> = unsafe extern "C" fn($($type),*) -> R;
                // SAFETY: `CUresult` is `repr(i32)`, so the two types are called alike.
                let function = unsafe { std::mem::transmute::<Returning<CUresult>, Returning<c_int>>(cust::sys::$name) };
                // SAFETY: the caller's promise.
                match unsafe { function($($argument),*) } {
                    0 => Ok(()),
                    code => Err(Failure { function: stringify!($name), code }),
                }
            }
        )*
    };
}

// What `cust::device` calls. It takes the result as its enum, so it is given only codes that the enum has.
forwarders! {
    cuDeviceGetCount(count: *mut c_int) => |code| super::forwarders::known_to_cust(code);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int) => |code| super::forwarders::known_to_cust(code);
    cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice) => |code| super::forwarders::known_to_cust(code);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice) => |code| super::forwarders::known_to_cust(code);
}

wrappers! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);

    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);

    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemAllocAsync(address: *mut CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAllocHost_v2(pointer: *mut *mut c_void, bytes: usize);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemsetD8Async(address: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyPeerAsync(
        to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr, from_context: CUcontext, bytes: usize, stream: CUstream
    );

    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared_bytes: c_uint, stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );

    cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphDestroy(graph: CUgraph);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(executable: CUgraphExec);
}
