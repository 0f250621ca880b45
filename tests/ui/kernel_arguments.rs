//! Mistakes inside `#[kernel(..)]`.

use opsmith::prelude::*;

#[op(elementwise, dtypes(f32))]
fn scale<T: Float>(x: T, by: f32) -> T {
    x * by
}

#[kernel()]
fn bare(_: &Cpu, _: View<f64>, _: f32, _: Output<f64>) -> Result<()> { Ok(()) }

#[kernel(op = scale, dtype(f64))]
fn misspelt(_: &Cpu, _: View<f64>, _: f32, _: Output<f64>) -> Result<()> { Ok(()) }

#[kernel(op = scale, dtypes(f64), priority = high)]
fn worded_priority(_: &Cpu, _: View<f64>, _: f32, _: Output<f64>) -> Result<()> { Ok(()) }

#[kernel(op = scale, dtypes(f64))]
unsafe fn qualified(_: &Cpu, _: View<f64>, _: f32, _: Output<f64>) -> Result<()> { Ok(()) }

#[kernel(op = scale, dtypes(f64))]
fn constant<const N: usize>(_: &Cpu, _: View<f64>, _: f32, _: Output<f64>) -> Result<()> { Ok(()) }

#[kernel(op = scale, dtypes(f64))]
struct NotAFunction;

impl NotAFunction {
    #[kernel(op = scale, dtypes(f64))]
    fn method(&self) {}
}

fn main() {}
