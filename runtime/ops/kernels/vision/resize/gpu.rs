//! Resizing on a GPU, from the same tables as on the CPU.

use super::Method;
use super::axes::{Axis, Request};
use super::filter::{self, Filter};
use super::nearest::Rounding;
use crate::prelude::*;
use crate::shape::{Dims, element_count};

pub(crate) fn launch(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    scales: &[f64],
    sizes: &[i64],
    axes: &[i64],
    mode: &str,
    transformation: &str,
    nearest_mode: &str,
    policy: &str,
    antialias: bool,
    exclude_outside: bool,
    cubic_coeff_a: f64,
    roi: &[f64],
    extrapolation_value: f64,
    output: &GpuView,
) -> Result<()> {
    if output.is_empty() {
        return Ok(());
    }
    let axes = Request { scales, sizes, axes, transformation, policy, roi }.resolve(x.shape())?;
    match Method::new(mode, nearest_mode, antialias, exclude_outside, cubic_coeff_a)? {
        _ if axes.iter().all(Axis::is_unchanged) => return gpu.copy(x, output),
        Method::Nearest(rounding) => nearest(gpu, x, &axes, rounding, output)?,
        Method::Filter(filter) if x.dtype() == DType::F64 => filtered::<f64>(gpu, x, &axes, filter, output)?,
        Method::Filter(filter) => filtered::<f32>(gpu, x, &axes, filter, output)?,
    }
    for (index, axis) in axes.iter().enumerate() {
        for run in axis.outside().collect::<Vec<_>>().chunk_by(|a, b| a + 1 == *b) {
            gpu.fill(&output.narrow(index, run[0], run.len()), extrapolation_value)?;
        }
    }
    Ok(())
}

fn nearest(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    axes: &[Axis],
    rounding: Rounding,
    output: &GpuView,
) -> Result<()> {
    let (mut sources, mut starts) = (Vec::new(), Dims::from_elem(-1, axes.len()));
    for (axis, start) in axes.iter().zip(&mut starts).filter(|(axis, _)| !axis.is_unchanged()) {
        *start = sources.len() as i64;
        sources.extend((0..axis.output).map(|index| rounding.source(axis, index)));
    }
    let sources = gpu.upload_slice(&sources)?;
    gpu.launch(
        "nearest",
        Grid::each(output.len()),
        &[x.into(), (&sources).into(), starts[..].into(), output.into()],
    )
}

fn filtered<E: Float>(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    axes: &[Axis],
    filter: Filter,
    output: &GpuView,
) -> Result<()> {
    let (order, mut source, mut shape) = (filter::order(axes), x.clone(), Dims::from_slice(x.shape()));
    for &index in &order {
        let (axis, width) = (&axes[index], filter.width(&axes[index]));
        let mut spans = vec![[0; 2]; axis.output];
        let mut weights = vec![E::default(); element_count(&[axis.output, width])?];
        filter.tabulate(axis, &mut vec![0.0; width], &mut spans, &mut weights);
        let (spans, weights) = (gpu.upload_slice(spans.as_flattened())?, gpu.upload_slice(&weights)?);
        shape[index] = axis.output;
        let target =
            if order.last() == Some(&index) { output.clone() } else { gpu.scratch(E::DTYPE, &shape)? };
        let arguments = [
            (&source).into(),
            index.into(),
            (&spans).into(),
            (&weights).into(),
            width.into(),
            (&target).into(),
        ];
        gpu.launch("filter", Grid::each(target.len()), &arguments)?;
        source = target;
    }
    Ok(())
}
