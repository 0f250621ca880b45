//! burn's `flex` backend, with SIMD and threads.

use burn::tensor::{Device, Tensor, TensorData, activation};

use crate::{EPS, Input, Prepared, Work, runner};

fn run<const RANK: usize>(call: impl Fn() -> Tensor<RANK> + 'static) -> Prepared {
    runner(move || Ok(call()), |result| Ok(result.try_into_vec_as()?))
}

/// Prepares one piece of work.
pub fn prepare(work: Work, inputs: &[Input]) -> Prepared {
    let [a, b, c] = [0, 1, 2].map(|index| {
        let Input { shape, values } = &inputs[index % inputs.len()];
        let columns = shape[shape.len() - 1];
        Tensor::<2>::from_data(
            TensorData::new(values.clone(), [values.len() / columns, columns]),
            &Device::flex(),
        )
    });
    let half = inputs[0].values.len() / 2;
    match work {
        Work::Add => run(move || a.clone() + b.clone()),
        Work::Chain => run(move || activation::relu(a.clone() * b.clone() + c.clone())),
        Work::Reshape => run(move || a.clone().reshape([2, half])),
        Work::Sum => run(move || a.clone().sum()),
        Work::Mish => run(move || activation::mish(a.clone())),
        Work::Swiglu => run(move || activation::silu(a.clone()) * b.clone()),
        Work::RmsNorm => run(move || a.clone() / (a.clone().square().mean_dim(1) + EPS).sqrt() * b.clone()),
        Work::AddTransposed => run(move || a.clone() + b.clone().transpose()),
        Work::Gelu => run(move || activation::gelu(a.clone())),
        Work::Tanh => run(move || a.clone().tanh()),
        Work::Softmax => run(move || activation::softmax(a.clone(), 1)),
        Work::RowSums => run(move || a.clone().sum_dim(1)),
        Work::ColumnSums => run(move || a.clone().sum_dim(0)),
        Work::Matmul => run(move || a.clone().matmul(b.clone())),
        _ => Ok(None),
    }
}
