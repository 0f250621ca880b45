//! The work that is timed, and each peer's way of doing it.

pub mod burn;
pub mod candle;
pub mod ndarray;
pub mod python;
pub mod resident;
pub mod rten;

use std::hint::black_box;
use std::time::{Duration, Instant};

/// Any failure.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The `eps` of every norm.
pub const EPS: f32 = 1e-5;

/// ImageNet's mean, by channel.
pub const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
/// ImageNet's standard deviation, by channel.
pub const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
/// The learning rate. It is large so that one step shows in the result.
pub const RATE: f64 = 0.1;

/// One computation on `f32` inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// `a + b`.
    Add,
    /// `relu(a * b + c)`, as three calls.
    Chain,
    /// `max(|relu(a * b + 0.5) * 1.5 - a|, b) + a`: eight ops, which opsmith traces.
    LongChain,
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
    /// [`Mish`](Self::Mish) of a candle tensor, which opsmith does as a `CustomOp`.
    MishInCandle,
    /// Rotary embedding of halves, with tables of cosines and sines.
    Rope,
    /// Rotary embedding of pairs.
    RopeInterleaved,
    /// From the [`bytes`](Input::bytes) of an image to planes, with a [`MEAN`] and a [`DEVIATION`] for each.
    Preprocess,
    /// A matrix that was quantised to Q4_0 beforehand, times a vector.
    Q4Matvec,
    /// Over the last axis.
    LogSumExp,
    /// The RMS norm of `x + residual` with a weight, and that sum.
    AddRmsNorm,
    /// One more step on weights with their gradient, at [`RATE`] and otherwise PyTorch's defaults.
    Adam,
}

/// Elements in row-major order.
#[derive(Clone, Debug)]
pub struct Input {
    /// The extent of each axis.
    pub shape: Vec<usize>,
    /// The elements.
    pub values: Vec<f32>,
}

impl Input {
    /// The elements, mapped from [-4, 4) to bytes.
    pub fn bytes(&self) -> Vec<u8> {
        self.values.iter().map(|value| ((value + 4.0) * 32.0) as u8).collect()
    }
}

/// One input of a model.
#[derive(Clone, Debug)]
pub struct Feed {
    /// Its name in the model.
    pub name: String,
    /// Its value.
    pub input: Input,
    /// Whether the model takes integers there.
    pub is_integer: bool,
}

/// One library, ready to do one piece of work.
pub trait Runner {
    /// The elements of the result.
    fn result(&mut self) -> Result<Vec<f32>>;
    /// How long `calls` calls take, each of which makes and drops its result.
    fn time(&mut self, calls: u32) -> Result<Duration>;
    /// If it works in another process: by how many bytes the peak of that has grown since it prepared a model.
    fn peak_elsewhere(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }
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
