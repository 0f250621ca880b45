//! The work in opsmith. The user's ops are declared here, as their formulas.

use std::cell::RefCell;
use std::path::Path;

use opsmith::prelude::*;
use peers::{DEVIATION, EPS, Input, MEAN, Prepared, RATE, Work, runner};

use crate::custom_op::Mish;
use crate::model::Model;

#[op(elementwise, dtypes(f32))]
pub fn mish<T: Float>(x: T) -> T {
    x * x.exp().ln_1p().tanh()
}

#[op(elementwise, dtypes(f32))]
fn swiglu<T: Float>(gate: T, up: T) -> T {
    gate / (1.0 + (-gate).exp()) * up
}

#[op(rowwise, dtypes(f32))]
fn rms_norm<T: Float>(x: Row<T>, weight: Row<T>, eps: f32) -> Row<T> {
    x * weight / ((x * x).mean() + eps).sqrt()
}

/// Eight cheap ops, each of which takes the last one's result by value.
pub fn long_chain(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let sum = (ops::relu(((a * b)? + 0.5)?)? * 1.5) - a;
    ops::maximum(ops::abs(sum?)?, b)? + a
}

pub fn run(call: impl Fn() -> Result<Tensor> + 'static) -> Prepared {
    runner(move || Ok(call()?), |result| Ok(result.to_vec()?))
}

pub fn prepare(work: Work, inputs: &[Input]) -> Prepared {
    let tensor = |index: usize| {
        let input = &inputs[index % inputs.len()];
        Tensor::from_fn(&input.shape, |position| input.values[position])
    };
    let (a, b, c) = (tensor(0)?, tensor(1)?, tensor(2)?);
    let half = a.len() / 2;
    match work {
        Work::Add => run(move || &a + &b),
        Work::Chain => run(move || ops::relu((&a * &b + &c)?)),
        Work::LongChain => {
            let args = [(); 2].map(|()| Arg::f32(["rows", "columns"]));
            let function = Function::trace(args, |[a, b]| long_chain(&a, &b))?;
            run(move || function.call([&a, &b]).map(|[y]| y))
        }
        Work::Reshape => run(move || a.reshape([2, half])),
        Work::Sum => run(move || ops::sum(&a, ..)),
        Work::Mish => run(move || mish(&a)),
        Work::Swiglu => run(move || swiglu(&a, &b)),
        Work::RmsNorm => run(move || rms_norm(&a, &b, EPS)),
        Work::AddTransposed => run(move || &a + b.transpose(0, 1)?),
        Work::Gelu => run(move || ops::gelu(&a)),
        Work::Tanh => run(move || ops::tanh(&a)),
        Work::Softmax => run(move || ops::softmax(&a)),
        Work::RowSums => run(move || ops::sum(&a, 1)),
        Work::ColumnSums => run(move || ops::sum(&a, 0)),
        Work::Matmul => run(move || ops::matmul(&a, &b)),
        Work::MishInCandle => {
            let x = peers::candle::tensor(&inputs[0])?;
            peers::candle::run(move || x.apply_op1_no_bwd(&Mish))
        }
        Work::Rope => run(move || real_ops::rope(&a, &b, &c)),
        Work::RopeInterleaved => run(move || real_ops::rope_interleaved(&a, &b, &c)),
        Work::Preprocess => {
            let bytes = inputs[0].bytes();
            run(move || real_ops::preprocess(&TensorRef::new(&bytes, a.shape())?, MEAN, DEVIATION))
        }
        Work::Q4Matvec => {
            let (codes, scales) = real_ops::q4_quantize(a)?;
            run(move || real_ops::q4_matvec(&codes, &scales, &b))
        }
        Work::LogSumExp => run(move || real_ops::log_sum_exp(&a, -1)),
        Work::AddRmsNorm => runner(
            move || Ok(real_ops::add_rms_norm(&a, &b, &c, EPS)?),
            |(norm, sum)| Ok([norm.to_vec()?, sum.to_vec()?].concat()),
        ),
        Work::Adam => adam(a, b),
    }
}

fn adam(weights: Tensor, gradient: Tensor) -> Prepared {
    let zeros = || Tensor::zeros(DType::F32, gradient.shape());
    let state = RefCell::new((weights, zeros()?, zeros()?, 0));
    run(move || {
        let (weights, mean, variance, step) = &mut *state.borrow_mut();
        *step += 1;
        let [bias1, bias2] = [0.9f64, 0.999].map(|beta| 1.0 - beta.powi(*step));
        real_ops::adam(&mut *weights, mean, variance, &gradient, RATE, 0.9, 0.999, 1e-8, bias1, bias2)?;
        Ok(weights.clone())
    })
}

pub fn bert(folder: &Path, tokens: &[u32]) -> Prepared {
    let (model, tokens) = (Model::load(folder).map_err(|error| error.to_string())?, tokens.to_vec());
    run(move || model.hidden_state(&model.ids(&tokens)?))
}
