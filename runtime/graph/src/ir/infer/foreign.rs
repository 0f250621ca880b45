//! The results of ops of a fallback runtime, which is asked.

use opsmith_core::fallback::{Input, Region, Size, ValueType};
use opsmith_core::{DType, Device, Result, Tensor};

use crate::error;
use crate::ir::node::Output;
use crate::ir::{Extent, Graph, Type, ValueId};

/// Shapes and axes are this small. Weights say nothing of a result's type.
const MOST_TELLING_BYTES: usize = 1 << 12;

impl Graph {
    /// What a runtime is told of `inputs`. It gets the constants themselves, up to `budget` bytes in all.
    pub(crate) fn foreign_inputs(&self, inputs: &[ValueId], mut budget: usize) -> Vec<Input> {
        let bytes = |tensor: &Tensor| match tensor.dtype() {
            DType::String => Some(tensor.strings().ok()?.iter().map(|string| string.len() + 1).sum()),
            dtype => (dtype.is_element() && tensor.device() == Device::HOST).then(|| tensor.byte_len()),
        };
        let describe = |&input: &ValueId| {
            let constant = self.constant(input).and_then(|tensor| {
                budget = budget.checked_sub(bytes(tensor)?)?;
                Some(Input::Constant(tensor.clone()))
            });
            constant.unwrap_or_else(|| Input::Given(self.type_of(input).to_foreign()))
        };
        inputs.iter().map(describe).collect()
    }
}

/// The outputs, and whether the region has an effect.
pub(in crate::ir) fn outputs(
    graph: &Graph,
    region: &Region,
    inputs: &[ValueId],
) -> Result<(Vec<Output>, bool)> {
    let infer = || {
        if inputs.iter().any(|&input| graph.type_of(input).is_resource()) {
            return Err(error!(Argument, "an input is a handle to a resource; pass what you read from it"));
        }
        let inferred = region.runtime()?.infer(region, &graph.foreign_inputs(inputs, MOST_TELLING_BYTES))?;
        let (wanted, found) = (region.outputs.len(), inferred.outputs.len());
        if wanted != found {
            return Err(error!(Fallback, "its runtime must give {wanted} types, not {found}"));
        }
        let outputs = inferred.outputs.into_iter().map(|ty| Output::new(ty.into(), None));
        Ok((outputs.collect(), inferred.is_stateful))
    };
    infer().map_err(|error| region.blame(error))
}

impl Type {
    fn to_foreign(&self) -> ValueType {
        let size = |extent: &Extent| match extent {
            &Extent::Fixed(extent) => Size::Fixed(extent),
            Extent::Symbolic(symbol) => Size::Named(symbol.as_str().into()),
        };
        let tensor = || ValueType::Tensor {
            dtype: self.dtype(),
            shape: Some(self.shape().iter().map(size).collect()),
        };
        self.foreign().cloned().unwrap_or_else(tensor)
    }
}

/// A tensor whose rank is not known is opaque to the graph, though each run has a real one.
impl From<ValueType> for Type {
    fn from(ty: ValueType) -> Self {
        let extent = |size: Size| match size {
            Size::Fixed(extent) => Extent::Fixed(extent),
            Size::Named(name) => Extent::formula(&name),
            Size::Unknown => Extent::unknown(),
        };
        match ty {
            ValueType::Tensor { dtype, shape: Some(shape) } => {
                Self::new(dtype, shape.into_iter().map(extent))
            }
            other => Self::opaque(other),
        }
    }
}
