//! ONNX Runtime, whose ops are named `onnx.Det` or `onnx.com.microsoft::Gelu`.

mod api;
mod binding;
mod containers;
mod engine;
mod infer;
mod message;
mod model;
mod program;
mod session;
mod type_info;
mod value;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use opsmith_core::fallback::{
    Equivalent, FallbackTensor, ForeignOp, Inferred, Input, Program, Region, Runtime,
};
use opsmith_core::op::OpDef;
use opsmith_core::staging::OpCall;
use opsmith_core::{DType, Result, Tensor};
use opsmith_onnx_format::{PREFIX, Verbatim};

pub use self::containers::{items, map, none, sequence};
use self::engine::Engine;
pub use self::engine::disable_telemetry;
pub use self::value::OrtValue;
use self::value::Passed;
use crate::library::Source;

/// The runtime. Every context has the default one, which loads what `OPSMITH_ORT_LIB` names, or else asks the system.
#[derive(Debug)]
pub struct OnnxRuntime(Source<Engine>);

crate::register!(OnnxRuntime);

impl Default for OnnxRuntime {
    fn default() -> Self {
        Self(Source::new(None))
    }
}

impl OnnxRuntime {
    /// The runtime in this shared library, for [`ContextBuilder::fallback`](opsmith_core::placement::ContextBuilder::fallback).
    pub fn at(library: impl Into<PathBuf>) -> Self {
        Self(Source::new(Some(library.into())))
    }

    /// Takes over an `OrtValue`.
    ///
    /// # Safety
    /// It is a value of this very library, in host memory, that nothing else releases or writes.
    #[expect(unsafe_code)]
    pub unsafe fn wrap(&self, value: std::ptr::NonNull<std::ffi::c_void>) -> Result<FallbackTensor> {
        // SAFETY: the caller's promise.
        FallbackTensor::from_handle(unsafe { OrtValue::of_own_type(self.0.engine()?, value.as_ptr()) }?)
    }
}

impl Runtime for OnnxRuntime {
    fn prefix(&self) -> &'static str {
        PREFIX
    }

    fn load(&self) -> Result<()> {
        self.0.engine().map(drop)
    }

    fn adopt(&self, tensor: Tensor) -> Result<FallbackTensor> {
        match Passed::new(self.0.engine()?, &tensor)? {
            Passed::Own(_) => Ok(tensor.as_fallback().expect("it has a handle")),
            Passed::Made(value) => FallbackTensor::from_handle(value),
        }
    }

    fn compile(&self, region: &Region, inputs: &[Input]) -> Result<Box<dyn Program>> {
        Ok(Box::new(program::Program::new(self.0.engine()?, region, inputs)?))
    }

    fn infer(&self, region: &Region, inputs: &[Input]) -> Result<Inferred> {
        Ok(Inferred { outputs: infer::output_types(self.0.engine()?, region, inputs)?, is_stateful: false })
    }

    /// One model has one version of each domain, and the functions of one file.
    fn group(&self, op: &ForeignOp) -> Option<u64> {
        if self.0.engine().is_ok_and(|engine| program::is_newer(engine, op)) {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        let file = op.definition::<Verbatim>().map(|verbatim| Arc::as_ptr(&verbatim.shared).addr());
        (model::opsets(op), file).hash(&mut hasher);
        Some(hasher.finish())
    }

    fn stands_in_for(&self, op: &OpDef, _: DType) -> bool {
        !op.signature().onnx.is_empty()
    }

    fn equivalent(&self, call: &OpCall, dtype: DType, ranks: &[usize]) -> Result<Equivalent> {
        binding::equivalent(call, dtype, ranks)
    }
}
