//! Runs an `f32` kernel on narrower dtypes.

use crate::prelude::*;

/// Calls `kernel` on the inputs as `f32`, and rounds its result once. Tensors of `f32` are not copied.
pub(super) fn in_f32<const N: usize>(
    cpu: &Cpu,
    inputs: [AnyView<'_>; N],
    optional: Option<AnyView<'_>>,
    mut output: AnyOutput<'_>,
    kernel: impl FnOnce([AnyView<'_>; N], Option<AnyView<'_>>, AnyOutput<'_>) -> Result<()>,
) -> Result<()> {
    if output.dtype() == DType::F32 {
        return kernel(inputs, optional, output);
    }
    if output.shape().contains(&0) {
        return Ok(());
    }
    let widen = |view: AnyView<'_>| view.converted(cpu, DType::F32);
    let tensors = inputs.into_iter().map(widen).collect::<Result<Vec<_>>>()?;
    let views = tensors.iter().map(Tensor::view).collect::<Result<Vec<_>>>()?;
    let optional = optional.map(widen).transpose()?;
    let mut result = Tensor::zeros(DType::F32, output.shape())?;
    kernel(
        std::array::from_fn(|index| views[index]),
        optional.as_ref().map(Tensor::view).transpose()?,
        AnyOutput::new(result.as_mut_slice::<f32>()?, output.shape())?,
    )?;
    output.copy_from(cpu, result.view()?)
}
