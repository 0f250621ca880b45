//! Attention, recurrent layers, quantisation and the extras against plain `f64`.

mod attention;
mod checked;
mod einsum;
mod extras;
mod quantized;
mod recovered;
mod recurrent;
#[expect(dead_code, reason = "the tests of the default ops use the rest")]
#[path = "../ops/support.rs"]
mod support;
mod traced;

use opsmith::prelude::*;
use support::*;

/// Runs `cases` seeded cases at each SIMD level.
fn random_cases(cases: u64, test: impl Fn(&mut Random) -> Result<()>) {
    for seed in 0..cases {
        // Shown only if the test fails.
        println!("seed {seed}");
        at_each_level(|| test(&mut Random::new(seed)));
    }
}

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    /// `make`'s value in every other call.
    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.0.bool().then(|| make(self)).transpose()
    }
}

/// A tensor's values, to be read by index.
struct Array(Vec<f64>, Vec<usize>);

impl Array {
    fn of(tensor: &Tensor) -> Self {
        Self(values(tensor).unwrap(), tensor.shape().to_vec())
    }

    /// The element at an index of any shape that the tensor broadcasts to.
    fn at(&self, index: &[usize]) -> f64 {
        let axes = index[index.len() - self.1.len()..].iter().zip(&self.1);
        self.0[axes.fold(0, |position, (index, extent)| position * extent + index % extent)]
    }
}
