//! The shape functions and kernels of the general ops.
#![allow(clippy::needless_pass_by_value, clippy::unnecessary_wraps, reason = "the ops set these signatures")]

use opsmith::cpu::{Cpu, Simd};
use opsmith::simd::Isa;
use opsmith::view::{AnyOutput, AnyView, Output, View};
use opsmith::{DType, Element, Error, Float, IntoShapes, Result};

pub(crate) fn convert_shape(x: &[usize], _: DType) -> Result<&[usize]> {
    Ok(x)
}

pub(crate) fn convert(cpu: &Cpu, x: AnyView<'_>, _: DType, mut output: AnyOutput<'_>) -> Result<()> {
    let converted = x.converted(cpu, output.dtype())?;
    output.copy_from(cpu, converted.view()?)
}

pub(crate) fn accumulate_shape(total: &[usize], bias: Option<&[usize]>, parts: &[&[usize]]) -> Result<()> {
    if parts.iter().copied().chain(bias).all(|shape| shape == total) {
        Ok(())
    } else {
        Err(Error::shape("they differ"))
    }
}

pub(crate) fn accumulate<T: Float, L: Isa>(
    cpu: &Simd<L>,
    mut total: Output<'_, T>,
    bias: Option<View<'_, T>>,
    parts: &[View<'_, T>],
) -> Result<()> {
    for part in parts.iter().chain(&bias) {
        for (sum, value) in total.iter_mut().zip(part.contiguous(cpu)?.iter()) {
            *sum = (sum.cast::<f64>() + value.cast::<f64>()).cast();
        }
    }
    Ok(())
}

pub(crate) fn describe_shape(
    _: &[usize],
    _: Option<&[usize]>,
    _: &[&[usize]],
    _: &[i64],
    floats: &[f64],
    _: &str,
) -> Result<impl IntoShapes> {
    Ok(([5], vec![floats.len()]))
}

#[expect(clippy::too_many_arguments, reason = "one of each sort")]
pub(crate) fn describe(
    _: &Cpu,
    x: View<'_, u8>,
    maybe: Option<AnyView<'_>>,
    others: &[AnyView<'_>],
    ints: &[i64],
    floats: &[f64],
    text: &str,
    mut counts: Output<'_, i64>,
    mut copy: Output<'_, f64>,
) -> Result<()> {
    let sizes = [x.len(), usize::from(maybe.is_some()), others.len(), ints.len(), text.len()];
    counts.copy_from_slice(&sizes.map(|size| (size as u64).cast()));
    copy.copy_from_slice(floats);
    Ok(())
}

pub(crate) fn steps_shape(count: usize) -> [usize; 1] {
    [count]
}

pub(crate) fn steps(_: &Cpu, _: usize, mut output: Output<'_, i64>) -> Result<()> {
    output.iter_mut().zip(0..).for_each(|(element, step)| *element = step);
    Ok(())
}

pub(crate) fn same_shape(x: &[usize]) -> Result<&[usize]> {
    Ok(x)
}

pub(crate) fn new_counter(start: i64) -> Result<i64> {
    Ok(start)
}

pub(crate) fn count(
    cpu: &Cpu,
    counter: &mut i64,
    step: View<'_, i64>,
    mut output: Output<'_, i64>,
) -> Result<()> {
    *counter += step.contiguous(cpu)?.iter().sum::<i64>();
    output.fill(*counter);
    Ok(())
}

pub(crate) fn blank(x: &opsmith::Tensor) -> Result<opsmith::Tensor> {
    opsmith::Tensor::zeros(DType::U8, x.shape())
}
