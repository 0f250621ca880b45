//! Stands in for `libcuda`, NVRTC and cuBLAS in tests. It computes on the host, and is no GPU.
//!
//! It is as late as a driver may be: queued work runs only when something waits for it, so a missing
//! wait gives a wrong result. Kernels are the real source, run by the shim. What the manuals make
//! an error is returned as one. What they leave undefined, such as a copy from freed memory, aborts.
#![expect(unsafe_code)]
#![allow(
    non_snake_case,
    clippy::undocumented_unsafe_blocks,
    reason = "each pointer is as the manuals require"
)]

/// Exports C functions whose bodies get the locked [`Machine`](machine::Machine), and give a status.
macro_rules! exports {
    ($(fn $name:ident($machine:pat_param $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            $crate::machine::call(stringify!($name), |$machine| unsafe { $body })
        }
    )*};
}

mod blas;
mod compiler;
mod devices;
mod kernels;
mod machine;
mod memory;
mod streams;
