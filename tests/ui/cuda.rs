//! Mistakes in attaching CUDA C.

use opsmith::prelude::*;

fn same(x: &[usize], _: f32) -> Vec<usize> { x.to_vec() }
fn named(x: &[usize], _: &str) -> Vec<usize> { x.to_vec() }
fn launch(_: &mut dyn Gpu, _: &GpuView, _: f32, _: &GpuView) -> Result<()> { Ok(()) }

#[op(general, dtypes(f32), shape = same, unsafe_cuda = "extern \"C\" __global__ void k(View<T> x, f64 by, Output<T> y) {}")]
fn scale<T: Float>(x: Tensor<T>, by: f32) -> Tensor<T>;

#[kernel(op = scale, dtypes(f64), unsafe_cuda)]
const RAW_POINTERS: &str = "extern \"C\" __global__ void k(const T* x, float by, T* y) {}";

#[kernel(op = scale, dtypes(f16), unsafe_cuda)]
const ONE_TOO_MANY: &str = "extern \"C\" __global__ void k(View<T> x, float by, Output<T> y, i64 len) {}";

#[kernel(op = scale, dtypes(bf16))]
const UNMARKED: &str = "";

#[op(general, dtypes(f32), shape = named, unsafe_cuda = "")]
fn worded<T: Float>(x: Tensor<T>, mode: &str) -> Tensor<T>;

#[op(general, dtypes(f32), shape = same, launch = launch)]
fn trusting<T: Float>(x: Tensor<T>, by: f32) -> Tensor<T>;

#[kernel(op = scale, dtypes(f64), unsafe_cuda = "")]
fn without_attribute(_: &mut dyn Gpu, _: &GpuView, _: &GpuView) -> Result<()> { Ok(()) }

#[kernel(op = scale, dtypes(f64), unsafe_cuda = "")]
fn generic<T: Float>(_: &mut dyn Gpu, _: &GpuView, _: f32, _: &GpuView) -> Result<()> { Ok(()) }

#[kernel(op = ops::neg, dtypes(f32), unsafe_cuda)]
const FOR_A_BODY: &str = "extern \"C\" __global__ void k(View<T> x, Output<T> y) {}";

fn main() {}
