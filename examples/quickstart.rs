//! Declares two ops and runs them: `cargo run --release --example quickstart`.

use std::time::Instant;

use opsmith::prelude::*;

/// Mish activation.
#[op(elementwise, dtypes(f16, bf16, f32, f64))]
fn mish<T: Float>(x: T) -> T {
    x * x.exp().ln_1p().tanh()
}

/// Root-mean-square normalisation over the last axis.
#[op(rowwise, dtypes(f16, bf16, f32))]
fn rms_norm<T: Float>(x: Row<T>, weight: Row<T>, eps: f32) -> Row<T> {
    x * weight / ((x * x).mean() + eps).sqrt()
}

fn main() -> Result<()> {
    let x = Tensor::from_vec(vec![1.0f32, -2.0, 3.0, 4.0], [2, 2])?;
    let weight = Tensor::from_slice(&[0.5f32, 2.0]);
    let y = rms_norm(mish(&x.transpose(0, 1)?)?, &weight, 1e-5)?;
    println!("On tensors, with any strides:\n{y}\n");
    println!("On a plain number: mish(1) = {}\n", mish::eval(1.0f32));
    println!("As a trace:\n{}\n", mish::trace::<f32>());

    let large = Tensor::from_fn([1024, 1024], |index| (index as f32).sin() * 4.0)?;
    let values = large.as_slice::<f32>()?;
    let by_loop = milliseconds(|| Ok(values.iter().map(|x| x * x.exp().ln_1p().tanh()).collect::<Vec<_>>()))?;
    let by_op = milliseconds(|| mish(&large))?;
    let cpu = Cpu::current()?;
    println!("mish of 2^20 values:\n  {by_loop:6.2} ms as a Rust loop");
    println!("  {by_op:6.2} ms as an op (SIMD: {}, threads: {})", cpu.level(), cpu.threads());
    Ok(())
}

/// The best of five runs.
fn milliseconds<T>(work: impl Fn() -> Result<T>) -> Result<f64> {
    (0..5).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        std::hint::black_box(work()?);
        Ok(best.min(start.elapsed().as_secs_f64() * 1e3))
    })
}
