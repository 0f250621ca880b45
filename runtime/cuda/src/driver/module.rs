//! Compiled kernels on a GPU.
#![expect(unsafe_code)]

use std::ffi::{CString, c_void};
use std::ptr;

use cust::sys::{CUfunction, CUmodule};

use super::status::Failure;
use super::{Gpu, Lane, api};
use crate::launch::Launch;

/// One module in one GPU's context, with its entries.
#[derive(Debug)]
pub(crate) struct LoadedModule {
    gpu: &'static Gpu,
    raw: CUmodule,
    functions: Vec<CUfunction>,
}

// SAFETY: any number of threads may launch a module's functions at once.
unsafe impl Send for LoadedModule {}
// SAFETY: as above.
unsafe impl Sync for LoadedModule {}

impl LoadedModule {
    /// # Safety
    /// `image` is whole, as NVRTC made it: the driver is not told its length.
    pub unsafe fn new(gpu: &'static Gpu, image: &[u8], entries: &[String]) -> Result<Self, Failure> {
        // The driver reads the image as an ELF file, whose fields are aligned.
        let mut words = vec![0u64; image.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
        let (_current, mut raw) = (gpu.context.enter()?, ptr::null_mut());
        // SAFETY: the caller's promise.
        unsafe { api::cuModuleLoadData(&mut raw, words.as_ptr().cast()) }?;
        let mut module = Self { gpu, raw, functions: Vec::new() };
        for entry in entries {
            let (name, mut function) = (CString::new(entry.as_str()).unwrap_or_default(), ptr::null_mut());
            // SAFETY: the module is alive, and the name ends in a zero.
            unsafe { api::cuModuleGetFunction(&mut function, raw, name.as_ptr()) }?;
            module.functions.push(function);
        }
        Ok(module)
    }

    /// # Safety
    /// The GPU's context is current, the lane is its own, and the arguments are what the entry expects.
    #[inline]
    pub unsafe fn launch(&self, lane: &Lane, launch: &Launch<'_>) -> Result<(), Failure> {
        // `CU_LAUNCH_PARAM_BUFFER_POINTER`, `_BUFFER_SIZE` and `_END`, which are macros and so not in cust.
        let [pointer, size, end] = [1, 2, 0].map(ptr::without_provenance_mut::<c_void>);
        let (arguments, mut len) = (launch.arguments.as_ptr().cast_mut(), launch.arguments.len());
        let mut extra = [pointer, arguments.cast(), size, (&raw mut len).cast(), end];
        let extra = if launch.arguments.is_empty() { ptr::null_mut() } else { extra.as_mut_ptr() };
        let ([x, y, z], [width, height, depth]) = (launch.grid, launch.block);
        let (function, shared, stream) = (self.functions[launch.entry], launch.shared_bytes, lane.stream.0);
        // SAFETY: the caller's promise. The driver copies the arguments before it returns.
        unsafe {
            api::cuLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared,
                stream,
                ptr::null_mut(),
                extra,
            )
        }
    }
}

impl Drop for LoadedModule {
    fn drop(&mut self) {
        if let Ok(_current) = self.gpu.enter()
            && self.gpu.synchronize().is_ok()
        {
            // SAFETY: every launch has finished, and whatever owns a graph of them drops it first.
            _ = unsafe { api::cuModuleUnload(self.raw) };
        }
    }
}
