//! opsmith's side of the GPU benchmarks. `compare.py` runs it beside PyTorch.
//!
//! It takes the side of the large matrices. For each name of a case on stdin, it prints the median
//! seconds of one call and the sum of the result's magnitudes.

use std::time::Instant;
use std::{env, io};

use opsmith::prelude::*;

#[op(elementwise, dtypes(f16, f32))]
fn mish<T: Float>(x: T) -> T {
    x * x.exp().ln_1p().tanh()
}

#[op(elementwise, dtypes(f16, f32))]
fn swiglu<T: Float>(gate: T, up: T) -> T {
    gate / (1.0 + (-gate).exp()) * up
}

#[op(rowwise, dtypes(f16, f32))]
fn rms_norm<T: Float>(x: Row<T>, weight: Row<T>, eps: f32) -> Row<T> {
    x * weight / ((x * x).mean() + eps).sqrt()
}

/// How many batches are timed, and about how long each is.
const BATCHES: usize = 7;
const BATCH_SECONDS: f64 = 0.01;

/// Values within ±2, as `compare.py` makes them.
fn input(step: usize, shape: &[usize], dtype: DType) -> Result<Tensor> {
    Tensor::from_fn(shape, |at| (at * step % 1009) as f32 / 252.0 - 2.0)?.to_device("gpu")?.cast(dtype)
}

fn chain(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    ops::relu(((a * b)? + a)?)
}

fn layers(x: &Tensor, weight: &Tensor) -> Result<Tensor> {
    (0..16).try_fold(x.clone(), |x, _| ops::tanh((ops::matmul(x, weight)? * 0.1)?))
}

type Call = Box<dyn Fn() -> Result<Tensor>>;

fn case(name: &str, side: usize) -> Result<Call> {
    let (name, dtype) = name.strip_suffix(" f16").map_or((name, DType::F32), |name| (name, DType::F16));
    let shape = match name {
        "small add" => vec![8],
        "small layers" => vec![32, 32],
        "matmul" => vec![side / 2; 2],
        _ => vec![side; 2],
    };
    let (a, b) = (input(7, &shape, dtype)?, input(11, &shape, dtype)?);
    let traced = |body: fn(&Tensor, &Tensor) -> Result<Tensor>, a: Tensor, b: Tensor| -> Result<Call> {
        let function = Function::trace([0, 1].map(|_| Arg::f32(["rows", "columns"])), |[a, b]| body(&a, &b))?;
        Ok(Box::new(move || function.call([&a, &b]).map(|[result]| result)))
    };
    Ok(match name {
        "add" | "small add" => Box::new(move || &a + &b),
        "add transposed" => Box::new(move || &a + b.transpose(0, 1)?),
        "gelu" => Box::new(move || ops::gelu(&a)),
        "mish" => Box::new(move || mish(&a)),
        "swiglu" => Box::new(move || swiglu(&a, &b)),
        "softmax" => Box::new(move || ops::softmax(&a)),
        "rms_norm" => Box::new(move || rms_norm(&a, b.index(0, 0)?, 1e-5)),
        "row sums" => Box::new(move || ops::sum(&a, 1)),
        "column sums" => Box::new(move || ops::sum(&a, 0)),
        "matmul" => Box::new(move || ops::matmul(&a, &b)),
        "traced chain" => traced(chain, a, b)?,
        "small layers" => traced(layers, a, b)?,
        _ => {
            return Err(opsmith::Error::new(
                opsmith::ErrorKind::Argument,
                format!("there is no case {name:?}"),
            ));
        }
    })
}

fn median_seconds(call: &Call, device: Device) -> Result<f64> {
    let time = |calls: usize| {
        let start = device.synchronize().map(|()| Instant::now())?;
        (0..calls).try_for_each(|_| call().map(drop))?;
        device.synchronize().map(|()| start.elapsed().as_secs_f64() / calls as f64)
    };
    let calls = (BATCH_SECONDS / time(3).and_then(|_| time(10))?).ceil() as usize;
    let mut times = (0..BATCHES).map(|_| time(calls)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[BATCHES / 2])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let side = env::args()
        .nth(1)
        .and_then(|side| side.parse().ok())
        .ok_or("run benches/gpu/compare.py with this program")?;
    println!("{}", opsmith::cuda::gpus()?[0]);
    for name in io::stdin().lines() {
        let call = case(&name?, side)?;
        let result = call()?;
        let magnitude = ops::sum(ops::abs(result.cast(DType::F64)?)?, ..)?.item::<f64>()?;
        println!("{} {magnitude}", median_seconds(&call, result.device())?);
    }
    Ok(())
}
