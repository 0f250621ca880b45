//! The loaded library, with one eager context on the host.
#![expect(unsafe_code)]

use std::ffi::{CStr, OsString, c_char};
use std::sync::Mutex;

use libloading::Library;
use opsmith_core::Result;
use opsmith_core::cpu::Cpu;
use prost::Message;

use super::api::{Api, Buffer, Owned, Raw, Status};
use super::proto::{Config, DeviceCount, OpDef};
use crate::{error, library};

/// The first whose strings are `TF_TString`s and that exports the functions for them.
const OLDEST: [u32; 2] = [2, 5];

pub(super) struct Engine {
    pub api: Api,
    pub context: Raw,
}

// SAFETY: an eager context is thread-safe, and this one is never deleted.
unsafe impl Sync for Engine {}

impl library::Engine for Engine {
    const NAME: &str = "TensorFlow";
    const VARIABLE: &str = "OPSMITH_TF_LIB";
    const FILES: &[&str] = cfg_select! {
        target_os = "windows" => &["tensorflow.dll"],
        target_os = "macos" => &["libtensorflow.2.dylib", "libtensorflow_cc.2.dylib"],
        _ => &["libtensorflow.so.2", "libtensorflow_cc.so.2"],
    };
    const INSTALL: &str = "pip install --upgrade --no-deps --target tf tensorflow-cpu && \
                           export OPSMITH_TF_LIB=\"$PWD/tf/tensorflow/libtensorflow_cc.so.2\"";

    fn started() -> &'static Mutex<Vec<(OsString, &'static Self)>> {
        static STARTED: Mutex<Vec<(OsString, &Engine)>> = Mutex::new(Vec::new());
        &STARTED
    }

    fn start(library: &Library) -> Result<Self, String> {
        // SAFETY: that is the function's type, and its text is static.
        let version = unsafe {
            CStr::from_ptr(library::function::<extern "C" fn() -> *const c_char>(library, "TF_Version")?())
        };
        let version = version.to_string_lossy();
        if version.split('.').map_while(|part| part.parse::<u32>().ok()).lt(OLDEST) {
            return Err(format!(
                "it is version {version}, but {}.{} or later is needed",
                OLDEST[0], OLDEST[1]
            ));
        }
        let api = Api::of(library)?;
        let context = new_context(&api).map_err(|cause| format!("it does not start ({cause})"))?;
        Ok(Self { api, context })
    }
}

fn new_context(api: &Api) -> Result<Raw> {
    let config = Config {
        // A build with GPU kernels would take all of a card's memory.
        device_counts: vec![DeviceCount { device_type: "GPU".to_owned(), count: Some(0) }],
        threads_in_op: Cpu::current()?.threads() as i32,
        threads_among_ops: 1,
    };
    let (config, status) = (config.encode_to_vec(), Status::new(api));
    // SAFETY: each call has the arguments that the header asks for.
    unsafe {
        let options = Owned::new((api.TFE_NewContextOptions)(), api.TFE_DeleteContextOptions);
        status.check(|status| {
            (api.TFE_ContextOptionsSetConfig)(options.raw, config.as_ptr(), config.len(), status)
        })?;
        status.check(|status| (api.TFE_NewContext)(options.raw, status))
    }
}

impl Engine {
    /// An empty `TF_Graph`.
    pub fn graph(&self) -> Owned {
        // SAFETY: it is new.
        unsafe { Owned::new((self.api.TF_NewGraph)(), self.api.TF_DeleteGraph) }
    }

    pub fn op_def(&self, name: &CStr) -> Result<OpDef> {
        let (api, graph) = (&self.api, self.graph());
        // SAFETY: the buffer is new, and once it is filled it has `len` bytes until it is deleted.
        let decoded = unsafe {
            let buffer = Owned::new((api.TF_NewBuffer)(), api.TF_DeleteBuffer);
            Status::new(api)
                .check(|status| (api.TF_GraphGetOpDef)(graph.raw, name.as_ptr(), buffer.raw, status))
                .map_err(|_| {
                    error!(Unsupported, "TensorFlow has no such op; use a name from `tf.raw_ops`")
                })?;
            let Buffer { data, len } = buffer.raw.cast::<Buffer>().read();
            OpDef::decode(std::slice::from_raw_parts(data, len))
        };
        decoded.map_err(|cause| error!(Fallback, "TensorFlow's definition of the op cannot be read: {cause}"))
    }
}
