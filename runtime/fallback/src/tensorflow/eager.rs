//! Runs one op.
#![expect(unsafe_code)]

use std::ptr;

use opsmith_core::fallback::{FallbackTensor, Input, Program};
use opsmith_core::{DType, Result, Tensor};
use smallvec::{SmallVec, smallvec};

use super::api::{Owned, Raw, Status};
use super::described::Described;
use super::engine::Engine;
use super::handle::{Passed, TensorHandle};
use crate::error;

pub(super) struct Eager {
    engine: &'static Engine,
    described: Described,
    /// By input.
    constants: Vec<Option<Tensor>>,
    writes_first_input: bool,
}

impl Eager {
    pub fn new(engine: &'static Engine, described: Described, inputs: &[Input]) -> Result<Self> {
        let constant = |input: &Input| match input {
            Input::Constant(tensor) => super::adopt(engine, tensor).map(|own| Some(own.into())),
            Input::Given(_) => Ok(None),
        };
        // No definition says so, but these write over an input whoever else holds it.
        let name = described.name.to_bytes();
        let writes_first_input = name.starts_with(b"Inplace") || name == b"_ParallelConcatUpdate";
        Ok(Self {
            engine,
            described,
            constants: inputs.iter().map(constant).collect::<Result<_>>()?,
            writes_first_input,
        })
    }
}

/// A copy that nothing else can see.
fn private(tensor: &Tensor) -> Result<Tensor> {
    match tensor.dtype() {
        DType::String => Tensor::from_strings(tensor.strings()?, tensor.shape()),
        dtype => Tensor::from_bytes(dtype, tensor.shape(), &tensor.to_bytes()?),
    }
}

impl Program for Eager {
    fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let (engine, Described { name, attributes, stated_attributes, lists, results, .. }) =
            (self.engine, &self.described);
        let (api, status, mut given) = (&engine.api, Status::new(&engine.api), inputs.iter().copied());
        // Without lists, TensorFlow works the rest out for less than it costs to parse them.
        let attributes =
            if lists.iter().any(Option::is_some) { attributes } else { &attributes[..*stated_attributes] };
        let mut raws: SmallVec<[Raw; 4]> = smallvec![ptr::null_mut(); *results];
        let mut count = *results as i32;
        // SAFETY: the op gets as many inputs as its definition has, and takes a reference to each. There is room
        // for `count` results, which are new handles.
        let handles: SmallVec<[_; 4]> = unsafe {
            let op = status.check(|status| (api.TFE_NewOp)(engine.context, name.as_ptr(), status))?;
            let op = Owned::new(op, api.TFE_DeleteOp);
            for (name, value) in attributes {
                status.check(|status| {
                    (api.TFE_OpSetAttrValueProto)(op.raw, name.as_ptr(), value.as_ptr(), value.len(), status)
                })?;
            }
            for (position, constant) in self.constants.iter().enumerate() {
                let input = constant.as_ref().or_else(|| given.next());
                let input = input.ok_or_else(|| error!(Argument, "it lacks input {position}; give it"))?;
                let copy = (self.writes_first_input && position == 0).then(|| private(input)).transpose()?;
                let passed = Passed::new(engine, copy.as_ref().unwrap_or(input), &status)?;
                status.check(|status| (api.TFE_OpAddInput)(op.raw, passed.raw(), status))?;
            }
            status.check(|status| (api.TFE_Execute)(op.raw, raws.as_mut_ptr(), &raw mut count, status))?;
            raws.into_iter()
                .take(count as usize)
                .map(|raw| Owned::new(raw, api.TFE_DeleteTensorHandle))
                .collect()
        };
        self.described.check_results(handles.len())?;
        // SAFETY: each is a handle of this engine.
        let tensor =
            |handle| FallbackTensor::from_handle(unsafe { TensorHandle::new(engine, handle, &status) }?);
        handles.into_iter().map(|handle| tensor(handle).map(Tensor::from)).collect()
    }
}
