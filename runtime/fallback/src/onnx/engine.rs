//! The loaded library, with its one environment.
#![expect(unsafe_code)]

use std::ffi::OsString;
use std::sync::Mutex;

use libloading::Library;
use opsmith_core::Result;
use opsmith_core::cpu::Cpu;
use opsmith_core::placement::Scope;

use super::api::{Api, Owned, Raw};
use crate::{error, library};

const TELEMETRY: &str = "ORT_DISABLE_TELEMETRY";

/// The level at which it logs nothing that an error does not say.
pub(super) const ONLY_FATAL: i32 = 4;

pub(super) struct Engine {
    pub api: Api,
    pub environment: Raw,
    pub allocator: Raw,
    pub host_memory: Raw,
}

// SAFETY: the three objects are made for sharing between threads, and are never released.
unsafe impl Sync for Engine {}

impl library::Engine for Engine {
    const NAME: &str = "ONNX Runtime";
    const VARIABLE: &str = "OPSMITH_ORT_LIB";
    const FILES: &[&str] = cfg_select! {
        target_os = "windows" => &["onnxruntime.dll"],
        target_os = "macos" => &["libonnxruntime.dylib"],
        _ => &["libonnxruntime.so.1", "libonnxruntime.so"],
    };
    const INSTALL: &str = "pip install --upgrade --no-deps --target ort onnxruntime && \
                           export OPSMITH_ORT_LIB=\"$(ls \"$PWD\"/ort/onnxruntime/capi/libonnxruntime.*)\"";

    fn started() -> &'static Mutex<Vec<(OsString, &'static Self)>> {
        static STARTED: Mutex<Vec<(OsString, &Engine)>> = Mutex::new(Vec::new());
        &STARTED
    }

    fn permit() -> Result<()> {
        if is_telemetry_off() {
            return Ok(());
        }
        Err(error!(
            Unsupported,
            "ONNX Runtime is not loaded while it could send telemetry. Set {TELEMETRY}=1, or call \
             `opsmith::fallback::onnx::disable_telemetry()` first in `main`. If it is not installed:\n    {}",
            Self::INSTALL
        ))
    }

    fn start(library: &Library) -> Result<Self, String> {
        Self::new(Api::of(library)?).map_err(|cause| format!("it does not start ({cause})"))
    }
}

impl Engine {
    /// If the program has made an environment, this gets that one, with whatever threads it has.
    fn new(api: Api) -> Result<Self> {
        const WARNING: i32 = 2;
        let (own, default) = (Cpu::current()?.threads(), Scope::default().enter(Cpu::current)?.threads());
        let threads = if own > 1 { own } else { default } as i32;
        // SAFETY: each call has the arguments that the header asks for.
        unsafe {
            let options =
                Owned::new(api.get(|out| (api.CreateThreadingOptions)(out))?, api.ReleaseThreadingOptions);
            api.check((api.SetGlobalIntraOpNumThreads)(options.raw, threads))?;
            api.check((api.SetGlobalInterOpNumThreads)(options.raw, 1))?;
            api.check((api.SetGlobalSpinControl)(options.raw, 0))?;
            let environment = api.get(|out| {
                (api.CreateEnvWithGlobalThreadPools)(WARNING, c"opsmith".as_ptr(), options.raw, out)
            })?;
            api.check((api.DisableTelemetryEvents)(environment))?;
            let allocator = api.get(|out| (api.GetAllocatorWithDefaultOptions)(out))?;
            let host_memory = api.get(|out| (api.CreateCpuMemoryInfo)(0, 0, out))?;
            Ok(Self { api, environment, allocator, host_memory })
        }
    }
}

fn is_telemetry_off() -> bool {
    std::env::var_os(TELEMETRY).is_some_and(|value| value == "1")
}

/// Sets `ORT_DISABLE_TELEMETRY=1`, without which ONNX Runtime is not loaded. Call it before any thread starts.
///
/// # Errors
/// If it is not set and the process has other threads, which may be reading the environment.
pub fn disable_telemetry() -> Result<()> {
    if is_telemetry_off() {
        return Ok(());
    }
    if !cfg!(windows) && num_threads::is_single_threaded() != Some(true) {
        return Err(error!(
            Argument,
            "{TELEMETRY} cannot be set safely once there are threads; call this first in `main`, or set it to 1 outside"
        ));
    }
    // SAFETY: there is no other thread, and only this one could start one. On Windows it is always safe.
    unsafe { std::env::set_var(TELEMETRY, "1") };
    Ok(())
}
