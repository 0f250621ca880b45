//! Ops with each of the traits that the placer reads. Their names say where they have kernels.

pub use opsmith_core::ops::{extent, identity, identity_n};
use opsmith_core::shape::Dims;
use opsmith_core::{Resource, Result, Tensor};
use opsmith_macros::op;

pub type Variable = Resource<Tensor>;

#[op(elementwise, dtypes(f32))]
pub fn anywhere<T: Float>(x: T) -> T {
    x * 0.5 + 1.0
}

#[op(elementwise, dtypes(f32), devices("cpu"))]
pub fn cpu_only<T: Float>(x: T) -> T {
    x + 2.0
}

#[op(elementwise, dtypes(f32), devices("gpu"))]
pub fn gpu_only<T: Float>(x: T) -> T {
    x - 3.0
}

#[op(elementwise, dtypes(f32), prefer = "cpu")]
pub fn likes_cpu<T: Float>(x: T) -> T {
    x + 4.0
}

#[op(elementwise, dtypes(f32), prefer = "gpu")]
pub fn likes_gpu<T: Float>(x: T) -> T {
    x + 5.0
}

#[op(elementwise, dtypes(f32))]
pub fn add_into<T: Float>(total: &mut T, x: T) {
    *total += x;
}

#[op(general, shape = pair, run = ones, stateful)]
pub fn source() -> Tensor<f32>;

#[op(general, shape = pair, run = ones, stateful, devices("cpu"))]
pub fn cpu_source() -> Tensor<f32>;

#[op(general, shape = first, run = product, host_memory(factor))]
pub fn scale(x: Tensor<f32>, factor: Tensor<f32>) -> Tensor<f32>;

#[op(general, shape = same, run = keep, host_memory(output))]
pub fn to_host(x: Tensor<f32>) -> Tensor<f32>;

#[op(general, shape = scalar, run = is_under_three)]
pub fn under_three(count: Tensor<f32>) -> Tensor<bool>;

#[op(general, run = keep)]
pub fn variable(initial: Tensor<f32>) -> Resource<Tensor>;

#[op(general, run = ones)]
pub fn fresh() -> Resource<Tensor>;

#[op(general, run = ones, devices("cpu"))]
pub fn cpu_fresh() -> Resource<Tensor>;

#[op(general, run = ones, devices("gpu"))]
pub fn gpu_fresh() -> Resource<Tensor>;

#[op(general, shape = pair, run = value)]
pub fn read(variable: Resource<Tensor>) -> Tensor<f32>;

#[op(general, shape = pair, run = value, devices("gpu"))]
pub fn gpu_read(variable: Resource<Tensor>) -> Tensor<f32>;

#[op(general, shape = pair, run = sum)]
pub fn read_both(a: Resource<Tensor>, b: Resource<Tensor>) -> Tensor<f32>;

#[op(general, run = increase)]
pub fn update(variable: Resource<Tensor>, step: Tensor<f32>);

#[op(general, run = increase, devices("cpu"))]
pub fn cpu_update(variable: Resource<Tensor>, step: Tensor<f32>);

fn pair() -> Result<[usize; 1]> {
    Ok([2])
}

fn scalar(_: &[usize]) -> Result<[usize; 0]> {
    Ok([])
}

fn same(x: &[usize]) -> Result<Dims> {
    Ok(x.into())
}

fn first(x: &[usize], _: &[usize]) -> Result<Dims> {
    Ok(x.into())
}

fn ones() -> Result<Tensor> {
    Tensor::full(1.0f32, [2])
}

fn keep(x: &Tensor) -> Result<Tensor> {
    Ok(x.clone())
}

fn product(x: &Tensor, factor: &Tensor) -> Result<Tensor> {
    x * factor.to_vec::<f32>()?[0]
}

fn is_under_three(count: &Tensor) -> Result<Tensor> {
    Tensor::full(count.to_vec::<f32>()?[0] < 3.0, [])
}

fn value(state: &mut Tensor) -> Result<Tensor> {
    Ok(state.clone())
}

fn sum(a: &mut Tensor, b: &mut Tensor) -> Result<Tensor> {
    &*a + &*b
}

fn increase(state: &mut Tensor, step: &Tensor) -> Result<()> {
    (&*state + step).map(|sum| *state = sum)
}
