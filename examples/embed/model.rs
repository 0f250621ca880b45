//! A BERT encoder, op by op, which runs eagerly or traced. Two of its ops are declared here, each fusing several standard ones.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use opsmith::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The layer norm of `x + residual`.
#[op(rowwise, dtypes(f32))]
fn add_layer_norm<T: Float>(x: Row<T>, residual: Row<T>, weight: Row<T>, bias: Row<T>, eps: f32) -> Row<T> {
    let sum = x + residual;
    let centred = sum - sum.mean();
    centred * ((centred * centred).mean() + eps).sqrt().recip() * weight + bias
}

/// The softmax of `scores * scale`, for a positive scale.
#[op(rowwise, dtypes(f32))]
fn scaled_softmax<T: Float>(scores: Row<T>, scale: f32) -> Row<T> {
    let powers = ((scores - scores.max()) * scale).exp();
    powers * powers.sum().recip()
}

/// `x` with a length of 1.
#[op(rowwise, dtypes(f32))]
fn normalize<T: Float>(x: Row<T>) -> Row<T> {
    x / (x * x).sum().sqrt().maximum(1e-12)
}

/// The result of reading a model's files.
pub type Loaded<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Reads a JSON file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Loaded<T> {
    let bytes = std::fs::read(path).map_err(|cause| format!("cannot read {path:?}: {cause}"))?;
    Ok(serde_json::from_slice(&bytes).map_err(|cause| format!("cannot use {path:?}: {cause}"))?)
}

/// The part of `config.json` that matters here.
#[derive(Debug, Deserialize)]
struct Config {
    model_type: String,
    hidden_act: String,
    position_embedding_type: Option<String>,
    vocab_size: usize,
    type_vocab_size: usize,
    max_position_embeddings: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
}

impl Config {
    fn check(&self) -> Result<(), String> {
        let positions = self.position_embedding_type.as_deref().unwrap_or("absolute");
        for (key, found, wanted) in [
            ("model_type", self.model_type.as_str(), "bert"),
            ("hidden_act", &self.hidden_act, "gelu"),
            ("position_embedding_type", positions, "absolute"),
        ] {
            if found != wanted {
                return Err(format!("`{key}` is {found:?}; use a model with {wanted:?}"));
            }
        }
        let (width, heads) = (self.hidden_size, self.num_attention_heads);
        if width == 0 || !width.is_multiple_of(heads) {
            return Err(format!(
                "`hidden_size` ({width}) must be a positive multiple of the heads ({heads})"
            ));
        }
        Ok(())
    }
}

/// The tensors of a file that have not been taken yet.
struct Weights(BTreeMap<String, Tensor>);

impl Weights {
    fn take(&mut self, name: &str, shape: &[usize]) -> Loaded<Tensor> {
        match self.0.remove(name).or_else(|| self.0.remove(&format!("bert.{name}"))) {
            Some(tensor) if tensor.shape() == shape => Ok(tensor.cast(DType::F32)?),
            Some(tensor) => {
                Err(format!("{name:?} is {:?}, but config.json needs {shape:?}", tensor.shape()).into())
            }
            None => Err(format!("it lacks {name:?}, which config.json needs").into()),
        }
    }

    fn affine(&mut self, name: &str, shape: &[usize]) -> Loaded<Affine> {
        let weight = self.take(&format!("{name}.weight"), shape)?;
        Ok(Affine { weight, bias: self.take(&format!("{name}.bias"), &shape[..1])? })
    }
}

/// The parameters of a linear layer or of a layer norm.
#[derive(Debug)]
struct Affine {
    weight: Tensor,
    bias: Tensor,
}

impl Affine {
    fn linear(&self, x: &Tensor) -> Result<Tensor> {
        ops::linear(x, &self.weight, Some(&self.bias))
    }

    fn add_norm(&self, x: Tensor, residual: &Tensor, eps: f32) -> Result<Tensor> {
        add_layer_norm(x, residual, &self.weight, &self.bias, eps)
    }
}

#[derive(Debug)]
struct Layer {
    /// The query, key and value projections, stacked into one product.
    projections: Affine,
    attention_output: Affine,
    attention_norm: Affine,
    up: Affine,
    down: Affine,
    output_norm: Affine,
}

impl Layer {
    fn load(weights: &mut Weights, config: &Config, index: usize) -> Loaded<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let mut affine =
            |name: &str, shape: &[usize]| weights.affine(&format!("encoder.layer.{index}.{name}"), shape);
        let query = affine("attention.self.query", &[width, width])?;
        let key = affine("attention.self.key", &[width, width])?;
        let value = affine("attention.self.value", &[width, width])?;
        Ok(Self {
            projections: Affine {
                weight: ops::concat(&[query.weight, key.weight, value.weight], 0)?,
                bias: ops::concat(&[query.bias, key.bias, value.bias], 0)?,
            },
            attention_output: affine("attention.output.dense", &[width, width])?,
            attention_norm: affine("attention.output.LayerNorm", &[width])?,
            up: affine("intermediate.dense", &[inner, width])?,
            down: affine("output.dense", &[width, inner])?,
            output_norm: affine("output.LayerNorm", &[width])?,
        })
    }

    fn forward(&self, x: &Tensor, config: &Config) -> Result<Tensor> {
        let (width, heads, eps) = (config.hidden_size, config.num_attention_heads, config.layer_norm_eps);
        // A `Dim` is a number in an eager call, and a symbol in a trace.
        let tokens = x.dim(0)?;
        // Views of one tensor, each [heads, tokens, width / heads]. Nothing is copied.
        let parts = self
            .projections
            .linear(x)?
            .reshape(shape![tokens, 3, heads, width / heads])?
            .permute([1, 2, 0, 3])?;
        let (query, key, value) = (parts.index(0, 0)?, parts.index(0, 1)?, parts.index(0, 2)?);
        let scores = ops::matmul(query, key.transpose(1, 2)?)?;
        let attention = scaled_softmax(scores, ((width / heads) as f32).sqrt().recip())?;
        let context = ops::matmul(attention, value)?.transpose(0, 1)?.reshape(shape![tokens, width])?;
        let x = self.attention_norm.add_norm(self.attention_output.linear(&context)?, x, eps)?;

        let hidden = ops::gelu(self.up.linear(&x)?)?;
        self.output_norm.add_norm(self.down.linear(&hidden)?, &x, eps)
    }
}

/// A BERT encoder for one sentence at a time, which therefore needs no padding and no mask.
#[derive(Debug)]
pub struct Model {
    config: Config,
    words: Tensor,
    /// The position embeddings, plus that of the first token type.
    positions: Tensor,
    norm: Affine,
    layers: Vec<Layer>,
}

impl Model {
    /// Reads `config.json` and `model.safetensors` in a folder.
    pub fn load(folder: &Path) -> Loaded<Self> {
        let path = folder.join("config.json");
        let config: Config = read_json(&path)?;
        config.check().map_err(|cause| format!("cannot use {path:?}: {cause}"))?;
        let path = folder.join("model.safetensors");
        let weights = Weights(opsmith::file::load(&path)?);
        Ok(Self::new(config, weights).map_err(|cause| format!("cannot use {path:?}: {cause}"))?)
    }

    fn new(config: Config, mut weights: Weights) -> Loaded<Self> {
        let width = config.hidden_size;
        let mut table =
            |name, rows| weights.take(&format!("embeddings.{name}_embeddings.weight"), &[rows, width]);
        let words = table("word", config.vocab_size)?;
        let first_type = table("token_type", config.type_vocab_size)?.index(0, 0)?;
        let positions = (table("position", config.max_position_embeddings)? + first_type)?;
        let norm = weights.affine("embeddings.LayerNorm", &[width])?;
        let layers = (0..config.num_hidden_layers).map(|index| Layer::load(&mut weights, &config, index));
        Ok(Self { layers: layers.collect::<Loaded<_>>()?, config, words, positions, norm })
    }

    /// The most tokens that the model has positions for.
    pub fn max_tokens(&self) -> usize {
        self.config.max_position_embeddings
    }

    /// The tokens as a tensor, if there are as many as the model can take.
    pub fn ids(&self, tokens: &[u32]) -> Result<Tensor> {
        let (count, most) = (tokens.len(), self.max_tokens());
        if !(1..=most).contains(&count) {
            return Err(opsmith::Error::shape(format!("the model takes 1 to {most} tokens, not {count}")));
        }
        Tensor::from_fn([count], |index| i64::from(tokens[index]))
    }

    /// The last hidden state, `[tokens, width]`.
    pub fn hidden_state(&self, ids: &Tensor) -> Result<Tensor> {
        let (words, positions) =
            (ops::gather(&self.words, ids, 0)?, self.positions.narrow(0, 0, ids.dim(0)?)?);
        let embedded = self.norm.add_norm(words, &positions, self.config.layer_norm_eps)?;
        self.layers.iter().try_fold(embedded, |x, layer| layer.forward(&x, &self.config))
    }

    /// The mean of the last hidden state over the tokens, with a length of 1.
    pub fn embed(&self, ids: &Tensor) -> Result<Tensor> {
        normalize(ops::mean(self.hidden_state(ids)?, 0)?)
    }

    /// One of the methods above as a function of any number of tokens.
    pub fn trace(&self, method: fn(&Self, &Tensor) -> Result<Tensor>) -> Result<Function> {
        Function::trace([Arg::i64(["tokens"])], |[ids]| method(self, &ids))
    }
}
