//! NVIDIA's run-time compiler, which needs no GPU and no driver.
#![expect(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::{fmt, ptr};

use opsmith_core::Result;

use crate::error;
use crate::libraries::{Library, Paths, functions, toolkit_files};
use crate::source::OPTIONS;

type Handle = *mut c_void;

functions! {
    struct Functions {
        nvrtcVersion(*mut c_int, *mut c_int) -> c_int;
        nvrtcGetErrorString(c_int) -> *const c_char;
        nvrtcGetNumSupportedArchs(*mut c_int) -> c_int;
        nvrtcGetSupportedArchs(*mut c_int) -> c_int;
        nvrtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char) -> c_int;
        nvrtcDestroyProgram(*mut Handle) -> c_int;
        nvrtcCompileProgram(Handle, c_int, *const *const c_char) -> c_int;
        nvrtcGetProgramLogSize(Handle, *mut usize) -> c_int;
        nvrtcGetProgramLog(Handle, *mut c_char) -> c_int;
        nvrtcGetCUBINSize(Handle, *mut usize) -> c_int;
        nvrtcGetCUBIN(Handle, *mut c_char) -> c_int;
        nvrtcGetPTXSize(Handle, *mut usize) -> c_int;
        nvrtcGetPTX(Handle, *mut c_char) -> c_int;
    }
}

/// NVRTC. It prints as its version.
#[derive(Debug)]
pub struct Nvrtc {
    functions: Functions,
    version: [c_int; 2],
    /// In rising order.
    architectures: Vec<c_int>,
}

impl Nvrtc {
    /// Loads the NVRTC that [`Paths`] names, or else the newest on this machine up to CUDA `major`.
    ///
    /// # Errors
    /// If there is none.
    pub fn find(major: u32) -> Result<Self> {
        let unusable = |cause| {
            let fix = "install the CUDA toolkit or the wheel nvidia-cuda-nvrtc (nvidia-cuda-nvrtc-cu12 for CUDA 12), \
                       and name its libnvrtc with OPSMITH_NVRTC_LIB";
            error!(Device, "kernels cannot be compiled without NVRTC ({cause}); {fix}")
        };
        let library =
            Library::open(toolkit_files(Paths::get().nvrtc.as_ref(), "nvrtc", major)).map_err(unusable)?;
        let functions = Functions::load(&library).map_err(unusable)?;
        let (mut this, mut count) = (Self { functions, version: [0; 2], architectures: Vec::new() }, 0);
        let [mut major, mut minor] = this.version;
        // SAFETY: the calls only write the numbers, and the list has the length that NVRTC gave.
        unsafe {
            this.check((this.functions.nvrtcVersion)(&mut major, &mut minor))?;
            this.check((this.functions.nvrtcGetNumSupportedArchs)(&mut count))?;
            let mut architectures = vec![0; count as usize];
            this.check((this.functions.nvrtcGetSupportedArchs)(architectures.as_mut_ptr()))?;
            (this.version, this.architectures) = ([major, minor], architectures);
        }
        // NVRTC opens this by its bare name, which finds it in a wheel's folder only if it is loaded already.
        _ = Library::open(vec![library.path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"))]);
        Ok(this)
    }

    /// Machine code if NVRTC knows the GPU, and for a newer one the newest PTX, which the driver finishes.
    pub(super) fn target(&self, architecture: u32) -> Result<String> {
        match self.architectures.iter().rfind(|&&known| known as u32 <= architecture) {
            Some(&known) if known as u32 == architecture => Ok(format!("sm_{known}")),
            Some(known) => Ok(format!("compute_{known}")),
            None => Err(error!(
                Device,
                "{self} does not compile for sm_{architecture}; use an older NVRTC, or a newer GPU"
            )),
        }
    }

    /// The image of `source` for a compute capability such as 90. `name` appears in messages.
    ///
    /// # Errors
    /// With the compiler's log, if it does not compile.
    pub fn compile(&self, name: &str, source: &str, architecture: u32) -> Result<Vec<u8>> {
        let (functions, target) = (&self.functions, self.target(architecture)?);
        let text = |text: String| {
            CString::new(text)
                .map_err(|_| error!(Argument, "the CUDA C of `{name}` has a zero byte; remove it"))
        };
        let options = OPTIONS.iter().map(ToString::to_string).chain([format!("--gpu-architecture={target}")]);
        let options = options.map(text).collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (source, file) = (text(source.to_owned())?, text(format!("{name}.cu"))?);
        let (mut program, none) = (Program { nvrtc: self, handle: ptr::null_mut() }, ptr::null());
        // SAFETY: every text ends in a zero and outlives the calls, and there are no headers.
        let status = unsafe {
            self.check((functions.nvrtcCreateProgram)(
                &mut program.handle,
                source.as_ptr(),
                file.as_ptr(),
                0,
                none,
                none,
            ))?;
            (functions.nvrtcCompileProgram)(program.handle, pointers.len() as c_int, pointers.as_ptr())
        };
        if let Err(cause) = self.check(status) {
            let log = program.fetch(functions.nvrtcGetProgramLogSize, functions.nvrtcGetProgramLog)?;
            let log = String::from_utf8_lossy(&log);
            let log = log.trim_end_matches(['\0', '\n']);
            return Err(error!(Registry, "`{name}` does not compile for {target} ({cause}):\n{log}"));
        }
        match target.starts_with("sm_") {
            true => program.fetch(functions.nvrtcGetCUBINSize, functions.nvrtcGetCUBIN),
            false => program.fetch(functions.nvrtcGetPTXSize, functions.nvrtcGetPTX),
        }
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NVRTC gives a static text for any number.
        let cause = unsafe { CStr::from_ptr((self.functions.nvrtcGetErrorString)(status)) };
        Err(error!(Device, "{self} gave {}", cause.to_string_lossy()))
    }
}

impl fmt::Display for Nvrtc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NVRTC {}.{}", self.version[0], self.version[1])
    }
}

struct Program<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl Program<'_> {
    /// One of its products, by the two functions that NVRTC has for it.
    fn fetch(
        &self,
        measure: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
        copy: unsafe extern "C" fn(Handle, *mut c_char) -> c_int,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is alive, and the buffer has the length that NVRTC gave.
        unsafe {
            self.nvrtc.check(measure(self.handle, &mut len))?;
            let mut bytes = vec![0u8; len];
            self.nvrtc.check(copy(self.handle, bytes.as_mut_ptr().cast())).map(|()| bytes)
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the program is not used again.
            unsafe { (self.nvrtc.functions.nvrtcDestroyProgram)(&mut self.handle) };
        }
    }
}
