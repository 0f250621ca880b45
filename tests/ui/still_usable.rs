//! A failed op gives no errors where it is used.

use opsmith::prelude::*;

#[op(elementwise, dtypes(f23))]
fn broken<T: Float>(x: T, by: f32) -> (T, T) {
    (x, x * by)
}

#[op(reduce, dtypes(f23))]
fn broken_sum<T: Float>(x: T) -> T {
    Reduce { start: 0.0, combine: |a, b| a + b }
}

#[helper]
fn broken_helper<T: Float>(x: T) -> T {
    y
}

#[op(elementwise, dtypes(f32))]
fn caller<T: Float>(x: T) -> T {
    let (a, b) = broken(x, 2.0);
    broken_helper(a).exp() + b
}

#[kernel(op = broken, dtypes(f64))]
fn extra(_: &Cpu, _: View<f64>, _: f32, _: Output<f64>, _: Output<f64>) -> Result<()> {
    Ok(())
}

fn main() -> Result<()> {
    let (a, _) = broken(Tensor::scalar(1.0f32), 2.0)?;
    let _: &[usize] = broken_sum(&a, 0)?.shape();
    let _: f32 = broken::eval(1.0f32, 2.0).0 + broken_helper(1.0f32);
    println!("{} {}", broken::trace::<f32>(), broken::def().name());
    Ok(())
}
