//! TensorFlow, through its C eager interface. Its ops are those of `tf.raw_ops`, named as in `tf.MatMul`.
#![expect(unsafe_code)]

mod api;
mod described;
mod dtypes;
mod eager;
mod engine;
mod handle;
mod infer;
mod proto;

use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr::NonNull;

use opsmith_core::fallback::{FallbackTensor, Inferred, Input, Program, Region, Runtime};
use opsmith_core::{Result, Tensor};

use self::api::{Owned, Status};
use self::described::Described;
use self::engine::Engine;
use self::handle::Passed;
pub use self::handle::TensorHandle;
use crate::library::Source;

const PREFIX: &str = "tf";

/// The runtime. Every context has the default one, which loads what `OPSMITH_TF_LIB` names, or else asks the system.
#[derive(Debug)]
pub struct TensorFlow(Source<Engine>);

crate::register!(TensorFlow);

impl Default for TensorFlow {
    fn default() -> Self {
        Self(Source::new(None))
    }
}

impl TensorFlow {
    /// The runtime in this shared library, for [`ContextBuilder::fallback`](opsmith_core::placement::ContextBuilder::fallback).
    pub fn at(library: impl Into<PathBuf>) -> Self {
        Self(Source::new(Some(library.into())))
    }

    /// Takes over one reference to a `TFE_TensorHandle`.
    ///
    /// # Safety
    /// It is a handle of this very library, whose elements nothing writes.
    pub unsafe fn wrap(&self, handle: NonNull<c_void>) -> Result<FallbackTensor> {
        let engine = self.0.engine()?;
        // SAFETY: the caller's promise.
        FallbackTensor::from_handle(unsafe {
            let handle = Owned::new(handle.as_ptr(), engine.api.TFE_DeleteTensorHandle);
            TensorHandle::new(engine, handle, &Status::new(&engine.api))
        }?)
    }
}

fn adopt(engine: &'static Engine, tensor: &Tensor) -> Result<FallbackTensor> {
    let status = Status::new(&engine.api);
    match Passed::new(engine, tensor, &status)? {
        Passed::Own(_) => Ok(tensor.as_fallback().expect("it has a handle")),
        Passed::Made(handle) => {
            // SAFETY: the engine has just made it.
            FallbackTensor::from_handle(unsafe { TensorHandle::new(engine, handle, &status) }?)
        }
    }
}

impl Runtime for TensorFlow {
    fn prefix(&self) -> &'static str {
        PREFIX
    }

    fn load(&self) -> Result<()> {
        self.0.engine().map(drop)
    }

    fn adopt(&self, tensor: Tensor) -> Result<FallbackTensor> {
        adopt(self.0.engine()?, &tensor)
    }

    fn compile(&self, region: &Region, inputs: &[Input]) -> Result<Box<dyn Program>> {
        let engine = self.0.engine()?;
        Ok(Box::new(eager::Eager::new(engine, Described::new(engine, region, inputs)?, inputs)?))
    }

    fn infer(&self, region: &Region, inputs: &[Input]) -> Result<Inferred> {
        let engine = self.0.engine()?;
        let op = Described::new(engine, region, inputs)?;
        Ok(Inferred { outputs: infer::result_types(engine, &op, inputs)?, is_stateful: op.is_stateful })
    }
}
