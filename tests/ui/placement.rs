//! Mistakes in what an op tells the placer.

use opsmith::prelude::*;

struct State;

#[op(elementwise, dtypes(f32), devices("cpu", "gpu0"))]
fn junk<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32), prefer = "gpu:1")]
fn one_device<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32), devices(cpu), prefer = gpu)]
fn unquoted<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32), host_memory(x), commutative, metadata_only)]
fn has_body<T: Float>(x: T) -> T { x }

#[op(general, shape = s, host_memory(indexes))]
fn misspelt(indices: Tensor<i64>) -> Tensor<f32>;

#[op(general, forwards, run = r)]
fn two(x: Tensor, y: Tensor);

#[op(general, shape = s, cpu = k, run = r)]
fn both(x: Tensor<f32>) -> Tensor<f32>;

#[op(general, run = r)]
fn updates(x: &mut Tensor<f32>);

#[op(general, cpu = k)]
fn makes() -> Resource<State>;

#[op(general, run = by_reference)]
fn mismatched(state: Resource<State>, x: Tensor<f32>);

fn by_reference(_: &State, _: Tensor) -> Result<()> { Ok(()) }

fn main() {
    let _ = opsmith::device!("/gpu:");
    let _ = opsmith::device!(gpu);
}
