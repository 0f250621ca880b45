//! From a sentence to its embedding: the tokenizer in front of the model.

use std::path::Path;

use opsmith::prelude::*;
use serde::Deserialize;
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};

use crate::model::{Loaded, Model, read_json};

/// The part of `sentence_bert_config.json` that matters here.
#[derive(Deserialize)]
struct Limits {
    max_seq_length: usize,
}

pub struct Embedder {
    tokenizer: Tokenizer,
    options: EncodeOptions,
    model: Model,
    traced: Option<Function>,
    device: Device,
}

impl Embedder {
    pub fn load(folder: &Path) -> Loaded<Self> {
        let model = Model::load(folder)?;
        let path = folder.join("tokenizer.json");
        let tokenizer =
            tokenizers::from_file(&path).map_err(|cause| format!("cannot use {path:?}: {cause}"))?;
        // sentence-transformers cuts a sentence at this length, and ignores the tokenizer's own.
        let path = folder.join("sentence_bert_config.json");
        let limit = if path.exists() { read_json::<Limits>(&path)?.max_seq_length } else { usize::MAX };
        let truncation = TruncationParams::new(limit.min(model.max_tokens()));
        let options = EncodeOptions::default().with_padding(Override::Off).with_truncation(truncation);
        Ok(Self { tokenizer, options, model, traced: None, device: Device::HOST })
    }

    /// The same model as one function, in place of eager calls.
    pub fn traced(self) -> Result<Self> {
        Ok(Self { traced: Some(self.model.trace(Model::embed)?), ..self })
    }

    /// The same model on another device. Each weight is copied there when it is first used, and stays.
    pub fn on(self, device: Device) -> Self {
        Self { device, ..self }
    }

    pub fn tokens(&self, sentence: &str) -> Loaded<Vec<u32>> {
        let encodings = self.tokenizer.encode(sentence, &self.options).wait()?;
        Ok(encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect())
    }

    /// One row for each sentence, on the host.
    pub fn embed(&self, sentences: &[impl AsRef<str>]) -> Loaded<Tensor> {
        let row = |sentence: &str| {
            let ids = self.model.ids(&self.tokens(sentence)?)?;
            let [embedding] = with_device(self.device, || match &self.traced {
                Some(function) => function.call([&ids]),
                None => Ok([self.model.embed(&ids)?]),
            })?;
            Ok(embedding.to_device(Device::HOST)?.unsqueeze(0)?)
        };
        let rows = sentences.iter().map(|sentence| row(sentence.as_ref())).collect::<Loaded<Vec<_>>>()?;
        Ok(ops::concat(&rows, 0)?)
    }
}
