//! `batch_norm`.

use std::ops::{Add, Mul, Sub};

use crate::Error;
use crate::kernels::widen::in_f32;
use crate::prelude::*;
use crate::shape::Dims;

pub(crate) fn shape(
    x: &[usize],
    scale: &[usize],
    bias: &[usize],
    mean: &[usize],
    variance: &[usize],
    _epsilon: f64,
) -> Result<Dims> {
    if x.is_empty() {
        return Err(Error::shape("`x` has no axis, but it must be [batch, channels, ..]; use `unsqueeze`"));
    }
    let channels = *x.get(1).unwrap_or(&1);
    for (name, shape) in [("scale", scale), ("bias", bias), ("mean", mean), ("variance", variance)] {
        if shape != [channels] {
            return Err(Error::shape(format!(
                "`{name}` is {shape:?}, but it must be [{channels}], one value for each channel of `x`, {x:?}"
            )));
        }
    }
    Ok(x.into())
}

pub(crate) fn cpu<T: Float>(
    cpu: &Cpu,
    x: View<'_, T>,
    scale: View<'_, T>,
    bias: View<'_, T>,
    mean: View<'_, T>,
    variance: View<'_, T>,
    epsilon: f64,
    mut output: Output<'_, T>,
) -> Result<()> {
    dispatch(cpu, [*x, *scale, *bias, *mean, *variance], epsilon, output.as_any())
}

pub(crate) fn launch(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    scale: &GpuView,
    bias: &GpuView,
    mean: &GpuView,
    variance: &GpuView,
    epsilon: f64,
    output: &GpuView,
) -> Result<()> {
    let factors = gpu.scratch(x.dtype().compute(), scale.shape())?;
    gpu.launch(
        "weigh",
        Grid::each(factors.len()),
        &[scale.into(), variance.into(), epsilon.into(), (&factors).into()],
    )?;
    let shape = [x.shape()[0], factors.len(), x.shape().iter().skip(2).product()];
    let output = GpuView::contiguous(output.address(), output.dtype(), &shape);
    let arguments = [x.into(), mean.into(), (&factors).into(), bias.into(), (&output).into()];
    gpu.launch("normalize", Grid::each(output.len()), &arguments)
}

fn dispatch(cpu: &Cpu, inputs: [AnyView<'_>; 5], epsilon: f64, output: AnyOutput<'_>) -> Result<()> {
    if output.dtype() == DType::F64 {
        return run::<f64>(cpu, inputs, epsilon, output);
    }
    in_f32(cpu, inputs, None, output, |inputs, _, output| run::<f32>(cpu, inputs, epsilon, output))
}

fn run<E>(cpu: &Cpu, inputs: [AnyView<'_>; 5], epsilon: f64, output: AnyOutput<'_>) -> Result<()>
where
    E: Float + Add<Output = E> + Sub<Output = E> + Mul<Output = E>,
{
    let plane: usize = output.shape().iter().skip(2).product();
    let [x, scale, bias, mean, variance] = inputs.map(|input| input.typed::<E>()?.contiguous(cpu));
    let (x, scale, bias, mean, variance) = (x?, scale?, bias?, mean?, variance?);
    let mut factors = cpu.scratch::<E>(scale.len())?;
    for ((factor, scale), variance) in factors.iter_mut().zip(&*scale).zip(&*variance) {
        *factor = (scale.cast::<f64>() / (variance.cast::<f64>() + epsilon).sqrt()).cast();
    }
    cpu.for_each_chunk(output.typed::<E>()?.into_slice(), plane, plane, |index, output| {
        let channel = index % factors.len();
        let (mean, factor, bias) = (mean[channel], factors[channel], bias[channel]);
        // The mean goes first, so that a large one does not swamp the rest.
        output.iter_mut().zip(&x[index * plane..]).for_each(|(slot, &x)| *slot = (x - mean) * factor + bias);
        Ok(())
    })
}
