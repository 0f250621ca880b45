//! `linear_activated`.

use super::activation::{self, Activation};
use crate::kernels::matmul::batch::Call;
use crate::kernels::matmul::linear_shape;
use crate::kernels::matmul::product::Finish;
use crate::kernels::matmul::routines::Routines;
use crate::prelude::*;
use crate::shape::Dims;

pub(crate) fn shape(
    x: &[usize],
    weight: &[usize],
    bias: Option<&[usize]>,
    activation: &str,
    alpha: f64,
    beta: f64,
    scale: f64,
    shift: f64,
) -> Result<Dims> {
    Activation::new(activation, alpha, beta, scale, shift)?;
    linear_shape(x, weight, bias)
}

pub(crate) fn cpu<T: Float, L: Isa>(
    cpu: &Simd<L>,
    x: View<'_, T>,
    weight: View<'_, T>,
    bias: Option<View<'_, T>>,
    activation: &str,
    alpha: f64,
    beta: f64,
    scale: f64,
    shift: f64,
    mut output: Output<'_, T>,
) -> Result<()> {
    let call = Call { a: *x, b: *weight, transposes_b: true, bias: bias.map(|bias| *bias) };
    run(cpu, call, &Activation::new(activation, alpha, beta, scale, shift)?, output.as_any())
}

pub(crate) fn launch(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    weight: &GpuView,
    bias: Option<&GpuView>,
    activation: &str,
    alpha: f64,
    beta: f64,
    scale: f64,
    shift: f64,
    output: &GpuView,
) -> Result<()> {
    let activation = Activation::new(activation, alpha, beta, scale, shift)?;
    let rows = x.shape()[..x.rank() - 1].iter().product();
    let channels = GpuView::contiguous(output.address(), output.dtype(), &[rows, weight.shape()[0], 1]);
    activation::finish(gpu, Some(&activation), bias, &channels, |gpu, sums| {
        let sums = GpuView::contiguous(sums.address(), sums.dtype(), output.shape());
        let [a, b, c] = crate::kernels::matmul::gpu::matrices(x, &weight.transpose(0, 1), &sums);
        gpu.matmul(&a, &b, &c, false)
    })
}

fn run<L: Isa>(cpu: &Simd<L>, call: Call<'_>, activation: &Activation, output: AnyOutput<'_>) -> Result<()> {
    if output.dtype() == DType::F64 {
        let finish = |sums: &mut [f64]| const { activation::routine::<L, f64>() }(activation, sums);
        call.run(cpu, &const { Routines::new::<L>() }, Finish(Some(&finish)), output)
    } else {
        let finish = |sums: &mut [f32]| const { activation::routine::<L, f32>() }(activation, sums);
        call.run_in_f32(cpu, &const { Routines::new::<L>() }, Finish(Some(&finish)), output)
    }
}
