//! The ops behind [`Tensor`]'s own operators and methods.
#![expect(unsafe_code, reason = "linkme puts each op in a link section")]

use crate::cpu::Cpu;
use crate::gpu::{Gpu, GpuView};
use crate::shape::{Dims, resolve_axis};
use crate::view::{AnyOutput, AnyView};
use crate::{DType, Result, Tensor};

crate::include_ops!();

fn same_shape(x: &[usize], _to: DType) -> Result<Dims> {
    Ok(Dims::from_slice(x))
}

fn convert(cpu: &Cpu, x: AnyView<'_>, _to: DType, mut output: AnyOutput<'_>) -> Result<()> {
    output.copy_from(cpu, x)
}

fn launch_copy(gpu: &mut dyn Gpu, x: &GpuView, _to: DType, output: &GpuView) -> Result<()> {
    gpu.copy(x, output)
}

fn scalar_shape(x: &[usize], axis: isize) -> Result<[usize; 0]> {
    resolve_axis(axis, x.len()).map(|_| [])
}

fn read_extent(x: &Tensor, axis: isize) -> Result<Tensor> {
    Tensor::full(x.shape()[resolve_axis(axis, x.rank())?] as i64, [])
}
