//! Kernels for another crate's op. Each fills its output with a number of its own.

use opsmith::prelude::*;

fn fill<T: Element>(mut output: Output<T>, mark: u8) -> Result<()> {
    output.fill(mark.cast());
    Ok(())
}

#[kernel(op = declares::marker, dtypes(u8, f32))]
fn first<T: Number>(_: &Cpu, _: View<T>, output: Output<T>) -> Result<()> {
    fill(output, 1)
}

#[kernel(op = declares::marker, dtypes(f32, f64), priority = 2)]
fn second<T: Number>(_: &Cpu, _: View<T>, output: Output<T>) -> Result<()> {
    fill(output, 2)
}

#[kernel(op = declares::marker, dtypes(f64), priority = 2)]
fn tied(_: &Cpu, _: View<f64>, output: Output<f64>) -> Result<()> {
    fill(output, 3)
}

#[kernel(op = declares::marker, dtypes(i32), priority = -1)]
fn outranked(_: &Cpu, _: View<i32>, output: Output<i32>) -> Result<()> {
    fill(output, 4)
}

opsmith::colocation_exempt!(declares::forward_handles);
