//! An `OrtSession` for one region.
#![expect(unsafe_code)]

use std::ffi::{CString, c_char};
use std::ptr;

use opsmith_core::fallback::{OpaqueType, ValueType};
use opsmith_core::{Result, Tensor};
use smallvec::{SmallVec, smallvec};

use super::api::{Owned, Raw};
use super::engine::{Engine, ONLY_FATAL};
use super::model::Model;
use super::type_info;
use super::value::{OrtValue, Passed, opaque_part};

/// What a session is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Only its types are read.
    Types,
    /// The same, with all its nodes in one function.
    TypesInFunction,
    /// It runs on the caller's thread.
    Serial,
    /// It runs on the environment's one pool. A session with threads of its own would keep them when it is idle.
    Parallel,
}

impl Purpose {
    pub fn runs(self) -> bool {
        matches!(self, Self::Serial | Self::Parallel)
    }
}

pub(super) struct Session {
    engine: &'static Engine,
    session: Owned,
    input_names: Vec<CString>,
    output_names: Vec<CString>,
    /// By output.
    opaque: Vec<Option<OpaqueType>>,
    pub output_types: Vec<ValueType>,
}

impl Session {
    pub fn new(engine: &'static Engine, model: &Model, purpose: Purpose) -> Result<Self> {
        let api = &engine.api;
        // SAFETY: each call has the arguments that the header asks for, and the library copies the bytes.
        let session = unsafe {
            let options =
                Owned::new(api.get(|out| (api.CreateSessionOptions)(out))?, api.ReleaseSessionOptions);
            // An arena would keep each session's peak for ever.
            api.check((api.DisableCpuMemArena)(options.raw))?;
            api.check((api.DisableMemPattern)(options.raw))?;
            api.check((api.SetSessionLogSeverityLevel)(options.raw, ONLY_FATAL))?;
            let key = c"session.model_external_initializers_file_folder_path";
            api.check((api.AddSessionConfigEntry)(options.raw, key.as_ptr(), model.folder.as_ptr()))?;
            api.check(match purpose {
                Purpose::Parallel => (api.DisablePerSessionThreads)(options.raw),
                _ => (api.SetIntraOpNumThreads)(options.raw, 1),
            })?;
            if !purpose.runs() {
                api.check((api.SetSessionGraphOptimizationLevel)(options.raw, 0))?;
            }
            let (bytes, len) = (model.bytes.as_ptr(), model.bytes.len());
            let raw = api
                .get(|out| (api.CreateSessionFromArray)(engine.environment, bytes, len, options.raw, out))?;
            Owned::new(raw, api.ReleaseSession)
        };
        let output_type = |index| {
            // SAFETY: the session has this output, and gives its type to the caller.
            unsafe { type_info::read(api, &|out| (api.SessionGetOutputTypeInfo)(session.raw, index, out)) }
        };
        let output_types: Vec<_> = (0..model.outputs.len())
            .map(|index| Ok(output_type(index)?.to_value_type()))
            .collect::<Result<_>>()?;
        Ok(Self {
            engine,
            session,
            input_names: model.inputs.clone(),
            output_names: model.outputs.clone(),
            opaque: output_types.iter().cloned().map(opaque_part).collect(),
            output_types,
        })
    }

    pub fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        type Few<T> = SmallVec<[T; 4]>;
        let api = &self.engine.api;
        let (mut passed, mut names, mut raws) = (Few::new(), Few::<*const c_char>::new(), Few::new());
        for (input, name) in inputs.iter().zip(&self.input_names) {
            let argument = Passed::new(self.engine, input)?;
            // An optional input is empty by being left out.
            if argument.value().is_present()? {
                names.push(name.as_ptr());
                raws.push(argument.value().as_ptr());
                passed.push(argument);
            }
        }
        let wanted: Few<_> = self.output_names.iter().map(|name| name.as_ptr()).collect();
        let mut results: Few<Raw> = smallvec![ptr::null_mut(); wanted.len()];
        // SAFETY: the lists have the lengths that are given, and `passed` keeps the inputs. Each result is
        // a new value of the type that the session declares, in host memory since only the CPU is registered.
        let values: Few<_> = unsafe {
            let (names, inputs, session) = (names.as_ptr(), raws.as_ptr(), self.session.raw);
            api.check((api.Run)(
                session,
                ptr::null_mut(),
                names,
                inputs,
                raws.len(),
                wanted.as_ptr(),
                wanted.len(),
                results.as_mut_ptr(),
            ))?;
            results
                .into_iter()
                .zip(&self.opaque)
                .map(|(raw, ty)| OrtValue::new(self.engine, raw, ty.clone()))
                .collect()
        };
        values.into_iter().map(OrtValue::into_tensor).collect()
    }
}
