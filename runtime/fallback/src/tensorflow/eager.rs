//! Runs one op.
#![expect(unsafe_code)]

use std::borrow::Cow;
use std::ptr;

use opsmith_core::fallback::{FallbackTensor, Input, Program, ValueType};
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
    /// Whether it gets and gives only copies. A resource, such as a table, may keep a buffer and write to it later.
    is_isolated: bool,
}

impl Eager {
    pub fn new(engine: &'static Engine, described: Described, inputs: &[Input]) -> Result<Self> {
        let constant = |input: &Input| match input {
            Input::Constant(tensor) => super::adopt(engine, tensor).map(|own| Some(own.into())),
            Input::Given(_) => Ok(None),
        };
        // No definition says so, but these write over an input whoever else holds it.
        let writes_inputs = described.name.to_bytes().starts_with(b"Inplace");
        if writes_inputs && inputs.iter().any(|input| matches!(input, Input::Given(ValueType::Opaque(_)))) {
            return Err(error!(
                Unsupported,
                "it would write over an opaque input; use `tf.TensorScatterUpdate` or its kin"
            ));
        }
        let constants = inputs.iter().map(constant).collect::<Result<_>>()?;
        Ok(Self { engine, is_isolated: writes_inputs || described.is_stateful, described, constants })
    }

    /// The tensor, or a copy that nothing else can see.
    fn isolated<'a>(&self, tensor: &'a Tensor) -> Result<Cow<'a, Tensor>> {
        Ok(Cow::Owned(match tensor.dtype() {
            dtype if !self.is_isolated || dtype == DType::Opaque => return Ok(Cow::Borrowed(tensor)),
            DType::String => Tensor::from_strings(tensor.strings()?, tensor.shape())?,
            dtype => Tensor::from_bytes(dtype, tensor.shape(), &tensor.to_bytes()?)?,
        }))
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
                let input = self.isolated(input)?;
                let passed = Passed::new(engine, &input, &status)?;
                status.check(|status| (api.TFE_OpAddInput)(op.raw, passed.raw(), status))?;
            }
            status.check(|status| (api.TFE_Execute)(op.raw, raws.as_mut_ptr(), &raw mut count, status))?;
            raws.into_iter()
                .take(count as usize)
                .map(|raw| Owned::new(raw, api.TFE_DeleteTensorHandle))
                .collect()
        };
        self.described.check_results(handles.len())?;
        let tensor = |handle| {
            // SAFETY: each is a handle of this engine.
            let result = Tensor::from(FallbackTensor::from_handle(unsafe {
                TensorHandle::new(engine, handle, &status)
            }?)?);
            match self.isolated(&result)? {
                Cow::Owned(copy) => super::adopt(engine, &copy).map(Tensor::from),
                Cow::Borrowed(_) => Ok(result),
            }
        };
        handles.into_iter().map(tensor).collect()
    }
}
