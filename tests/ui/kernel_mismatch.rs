//! Functions that do not match their op.

use opsmith::prelude::*;

#[op(elementwise, dtypes(f32))]
fn scale<T: Float>(x: T, by: f32) -> T {
    x * by
}

#[kernel(op = scale, dtypes(f64))]
fn no_attribute(_: &Cpu, _: View<f64>, _: Output<f64>) -> Result<()> { Ok(()) }

#[kernel(op = scale, dtypes(f64))]
fn other_dtype(_: &Cpu, _: View<f32>, _: f32, _: Output<f32>) -> Result<()> { Ok(()) }

#[kernel(op = scale, dtypes(f16, f64))]
fn no_result<T: Float, L: Isa>(_: &Simd<L>, _: View<T>, _: f32, _: Output<T>) {}

#[op(general, dtypes(f32, f64), shape = join_shape, cpu = join_cpu)]
fn join<T: Float>(parts: &[Tensor<T>], mask: Option<Tensor>, axis: isize) -> Tensor<T>;

fn join_shape(_: &[usize], _: isize) -> Result<Vec<usize>> { Ok(vec![]) }

fn join_cpu<T: Float>(_: &Cpu, _: View<T>, _: isize, _: Output<T>) -> Result<()> { Ok(()) }

fn main() {}
