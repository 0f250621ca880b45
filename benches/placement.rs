//! What a call costs inside `with_device`, against the same call outside: `cargo bench --bench placement`.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use opsmith::prelude::*;

/// The most that a scope may add to a call, in nanoseconds.
const LIMIT: f64 = 10.0;
const CALLS: u32 = 1000;
const ROUNDS: usize = 300;

// Declared here, so that the benchmark builds only one group of the standard ops.
#[op(reduce, dtypes(f32))]
fn sum<T: Float>(x: T) -> T {
    Reduce { start: 0.0, combine: |a, b| a + b }
}

#[op(rowwise, dtypes(f32))]
fn norm<T: Float>(x: Row<T>) -> Row<T> {
    x / (x * x).mean().sqrt()
}

type Call = fn(&Tensor) -> Result<Tensor>;

const CASES: [(&str, &[usize], Call); 5] = [
    ("add of 8", &[8], |x| x + x),
    ("times a number", &[8], |x| x * 2.0),
    ("sum of 8", &[8], |x| sum(x, ..)),
    ("rowwise of 8", &[8], |x| norm(x)),
    ("8x8 matmul", &[8, 8], |x| ops::matmul(x, x)),
];

/// The request, and where the tensors of the call outside it are.
const SCOPES: [(&str, &str); 3] = [("cpu", "cpu"), ("cpu:1", "cpu"), ("gpu", "gpu")];

#[inline(never)]
fn nanoseconds(call: Call, x: &Tensor) -> Result<f64> {
    let start = Instant::now();
    for _ in 0..CALLS {
        black_box(call(black_box(x))?);
    }
    Ok(start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS))
}

fn main() -> Result<ExitCode> {
    let mut code = ExitCode::SUCCESS;
    Context::builder().cpus(2).simulated_gpus(1).build()?.enter(|| {
        println!("{:16}{:7}{:>9}{:>9}{:>9}", "ns for a call", "scope", "outside", "inside", "more");
        for (name, shape, call) in CASES {
            for (request, home) in SCOPES {
                let x = Tensor::full(1.5f32, shape)?;
                let (x, placed) = (x.to_device(home)?, x.to_device(request)?);
                // The rounds alternate and the best counts, so that other work on the machine cancels.
                let (mut outside, mut inside) = (f64::MAX, f64::MAX);
                for _ in 0..ROUNDS {
                    outside = outside.min(nanoseconds(call, &x)?);
                    inside = inside.min(with_device(request, || nanoseconds(call, &placed))?);
                }
                let more = inside - outside;
                println!("{name:16}{request:7}{outside:9.1}{inside:9.1}{more:9.1}");
                if more >= LIMIT {
                    println!("  that is over the limit of {LIMIT} ns");
                    code = ExitCode::FAILURE;
                }
            }
        }
        Ok(())
    })?;
    Ok(code)
}
