//! The driver's result codes, as errors that name a cause and a fix.

use std::ffi::c_int;

use opsmith_core::{Error, ErrorKind};

pub(super) const OUT_OF_MEMORY: c_int = 2;
pub(super) const NEEDS_NEWER_DRIVER: c_int = 36;
pub(super) const NO_DEVICE: c_int = 100;
pub(super) const UNKNOWN: c_int = 999;

/// A driver call that failed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failure {
    pub function: &'static str,
    pub code: c_int,
}

impl Failure {
    pub fn is_out_of_memory(self) -> bool {
        self.code == OUT_OF_MEMORY
    }

    /// Whether the driver has refused a compiled kernel.
    pub fn is_bad_image(self) -> bool {
        matches!(self.code, 200 | 209 | 218 | 222 | 300)
    }

    fn explanation(self) -> &'static str {
        match self.code {
            1 => "the driver refused an argument; check the launch's grid, block and shared memory",
            OUT_OF_MEMORY => "the GPU is out of memory; drop tensors, or work on smaller ones",
            3 | 4 => {
                "the driver is not running, as after `fork` or during exit; use the GPU in one live process"
            }
            34 => "the `libcuda` that was loaded is a toolkit's stub; take its folder off LD_LIBRARY_PATH",
            NEEDS_NEWER_DRIVER => "the driver is too old; install one for CUDA 12 or newer",
            46 | 216 => "the GPU is busy or barred by its compute mode; see `nvidia-smi`",
            NO_DEVICE => "the driver sees no GPU; see `nvidia-smi` and CUDA_VISIBLE_DEVICES",
            _ if self.is_bad_image() => {
                "the driver refused a compiled kernel; use an NVRTC no newer than the driver"
            }
            214 | 220 | 226 => "the GPU has a hardware fault; see `nvidia-smi -q`, and restart the process",
            500 => "a kernel has no plain name; start its line with `extern \"C\" __global__`",
            701 => "the kernel needs more registers or shared memory than a block has; launch smaller blocks",
            702 => "a kernel ran past the display's watchdog, and this process has lost the GPU; restart it",
            700 | 710 | 714..=719 => {
                "a kernel crashed, here or in an earlier op, and this process has lost the GPU; restart it with \
                 CUDA_LAUNCH_BLOCKING=1 or under compute-sanitizer to find the kernel"
            }
            802..=804 => {
                "the driver's library and its kernel module do not match; reinstall the driver, or reboot"
            }
            900..=908 => {
                "the work cannot be captured as a CUDA graph; turn graphs off with `set_graphs(false)`"
            }
            UNKNOWN => "the driver gives no cause; see `nvidia-smi` and the system's log",
            _ => "look the code up under `CUresult` in the driver's manual",
        }
    }
}

impl From<Failure> for Error {
    #[cold]
    fn from(failure: Failure) -> Self {
        let kind = if failure.is_out_of_memory() { ErrorKind::Memory } else { ErrorKind::Device };
        Self::new(
            kind,
            format!("{} (`{}` gave CUDA error {})", failure.explanation(), failure.function, failure.code),
        )
    }
}
