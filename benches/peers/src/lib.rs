//! The work that is timed, and each peer's way of doing it.

pub mod burn;
pub mod candle;
pub mod ndarray;
pub mod python;

use std::hint::black_box;
use std::time::{Duration, Instant};

/// Any failure.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The `eps` of every norm.
pub const EPS: f32 = 1e-5;

/// One computation on `f32` inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// `a + b`.
    Add,
    /// `relu(a * b + c)`, as three calls.
    Chain,
    /// To two rows.
    Reshape,
    /// Of every element.
    Sum,
    /// `x * tanh(ln(1 + exp(x)))`.
    Mish,
    /// `silu(gate) * up`.
    Swiglu,
    /// Over the last axis, with a weight.
    RmsNorm,
    /// `a + transpose(b)`.
    AddTransposed,
    /// The exact form, with `erf`.
    Gelu,
    /// Of each element.
    Tanh,
    /// Over the last axis.
    Softmax,
    /// Over the last axis.
    RowSums,
    /// Over the first axis.
    ColumnSums,
    /// Of two matrices.
    Matmul,
}

/// Elements in row-major order.
#[derive(Clone, Debug)]
pub struct Input {
    /// The extent of each axis.
    pub shape: Vec<usize>,
    /// The elements.
    pub values: Vec<f32>,
}

/// One library, ready to do one piece of work.
pub trait Runner {
    /// The elements of the result.
    fn result(&mut self) -> Result<Vec<f32>>;
    /// How long `calls` calls take, each of which makes and drops its result.
    fn time(&mut self, calls: u32) -> Result<Duration>;
}

/// A runner, if the library can do the work.
pub type Prepared = Result<Option<Box<dyn Runner>>>;

struct Closures<F, G>(F, G);

impl<T, F: Fn() -> Result<T>, G: Fn(T) -> Result<Vec<f32>>> Runner for Closures<F, G> {
    fn result(&mut self) -> Result<Vec<f32>> {
        (self.1)((self.0)()?)
    }

    fn time(&mut self, calls: u32) -> Result<Duration> {
        let start = Instant::now();
        for _ in 0..calls {
            black_box(black_box(&self.0)()?);
        }
        Ok(start.elapsed())
    }
}

/// A runner that times `call`, and checks its result through `read`.
pub fn runner<T>(
    call: impl Fn() -> Result<T> + 'static,
    read: impl Fn(T) -> Result<Vec<f32>> + 'static,
) -> Prepared {
    Ok(Some(Box::new(Closures(call, read))))
}
