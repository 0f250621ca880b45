use crate::kernels::arguments::counts;
use crate::shape::Dims;
use crate::{DType, Resource, Result, Tensor, ops};

/// A source of random tensors that gives new ones at each call. A clone shares its sequence.
#[derive(Clone, Debug)]
pub struct Random(Resource<Seeds>);

/// The state of a [`Random`].
#[derive(Debug)]
pub struct Seeds(u64);

impl Seeds {
    /// The step is odd, so all 2^64 seeds come before one repeats, and large, so near seeds do not soon meet.
    fn draw(&mut self, make: impl FnOnce(u64) -> Result<Tensor>) -> Result<Tensor> {
        make(self.0).inspect(|_| self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15))
    }
}

impl Random {
    /// A source on the device that the scope asks for. One seed always gives one sequence.
    pub fn new(seed: u64) -> Result<Self> {
        Resource::new(Seeds(seed)).map(Self)
    }

    /// Floats spread evenly over `low..high`.
    pub fn uniform(&self, shape: &[i64], low: f64, high: f64, dtype: DType) -> Result<Tensor> {
        ops::next_uniform(&self.0, shape, low, high, dtype)
    }

    /// Floats from a normal distribution.
    pub fn normal(&self, shape: &[i64], mean: f64, std_dev: f64, dtype: DType) -> Result<Tensor> {
        ops::next_normal(&self.0, shape, mean, std_dev, dtype)
    }
}

pub(crate) fn shape(shape: &[i64], _: f64, _: f64, _: DType) -> Result<Dims> {
    counts("shape", shape)
}

pub(crate) fn uniform(seeds: &mut Seeds, shape: &[i64], low: f64, high: f64, dtype: DType) -> Result<Tensor> {
    seeds.draw(|seed| ops::random_uniform(shape, low, high, seed, dtype))
}

pub(crate) fn normal(
    seeds: &mut Seeds,
    shape: &[i64],
    mean: f64,
    std_dev: f64,
    dtype: DType,
) -> Result<Tensor> {
    seeds.draw(|seed| ops::random_normal(shape, mean, std_dev, seed, dtype))
}
