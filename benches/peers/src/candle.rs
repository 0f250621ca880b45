//! candle, with its fused kernels where it has them.

use std::path::Path;

pub use candle_core as core;
use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{D, DType, Device, Module, Tensor};
use candle_nn::{VarBuilder, ops, rotary_emb};
use candle_transformers::models::bert::BertModel;

use crate::{EPS, Input, Prepared, Result, Work, runner};

/// A runner that times `call`.
pub fn run(call: impl Fn() -> candle_core::Result<Tensor> + 'static) -> Prepared {
    runner(move || Ok(call()?), |result| Ok(result.flatten_all()?.to_vec1()?))
}

/// An input as a tensor.
pub fn tensor(input: &Input) -> Result<Tensor> {
    Ok(Tensor::from_slice(&input.values, input.shape.as_slice(), &Device::Cpu)?)
}

/// Prepares one piece of work.
pub fn prepare(work: Work, inputs: &[Input]) -> Prepared {
    let tensor = |index: usize| tensor(&inputs[index % inputs.len()]);
    let (a, b, c) = (tensor(0)?, tensor(1)?, tensor(2)?);
    let half = a.elem_count() / 2;
    match work {
        Work::Add => run(move || &a + &b),
        Work::Chain => run(move || ((&a * &b)? + &c)?.relu()),
        Work::Reshape => run(move || a.reshape((2, half))),
        Work::Sum => run(move || a.sum_all()),
        Work::Mish | Work::MishInCandle => run(move || &a * (a.exp()? + 1.0)?.log()?.tanh()?),
        Work::Swiglu => run(move || a.silu()? * &b),
        Work::RmsNorm => run(move || ops::rms_norm(&a, &b, EPS)),
        Work::AddTransposed => run(move || &a + b.t()?),
        Work::Gelu => run(move || a.gelu_erf()),
        Work::Tanh => run(move || a.tanh()),
        Work::Softmax => run(move || ops::softmax_last_dim(&a)),
        Work::RowSums => run(move || a.sum(D::Minus1)),
        Work::ColumnSums => run(move || a.sum(0)),
        Work::Matmul => run(move || a.matmul(&b)),
        Work::Rope => run(move || rotary_emb::rope(&a, &b, &c)),
        Work::RopeInterleaved => run(move || rotary_emb::rope_i(&a, &b, &c)),
        Work::Q4Matvec => {
            let (matrix, x) =
                (QMatMul::from_qtensor(QTensor::quantize(&a, GgmlDType::Q4_0)?)?, b.unsqueeze(0)?);
            run(move || matrix.forward(&x))
        }
        _ => Ok(None),
    }
}

/// Prepares the forward pass of a BERT model over one sentence.
pub fn bert(folder: &Path, tokens: &[u32]) -> Prepared {
    let config = serde_json::from_slice(&std::fs::read(folder.join("config.json"))?)?;
    let weights = std::fs::read(folder.join("model.safetensors"))?;
    let model =
        BertModel::load(VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu)?, &config)?;
    let tokens = Tensor::from_slice(tokens, (1, tokens.len()), &Device::Cpu)?;
    let types = tokens.zeros_like()?;
    run(move || model.forward(&tokens, &types, None))
}
