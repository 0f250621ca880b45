//! Whole ONNX models beside ONNX Runtime and rten, on the inputs of the conformance tests.

use std::path::Path;

use opsmith::{DType, Tensor};
use opsmith_onnx::Model;
use opsmith_onnx::test_data::data_sets;
use peers::python::Python;
use peers::{Feed, Input, Prepared, Result};

use crate::cases::{TOLERANCE, Target};
use crate::ours::run;
use crate::table::Table;

const ORT: &str = "ONNX Runtime";

/// The row's name, the model's folder, which of its data sets, and the target.
const ROWS: [(&str, &str, usize, Target); 10] = [
    ("Silero VAD, one step of 576 samples", "silero", 1, (ORT, 2.0)),
    ("MiniLM, 16 tokens", "minilm", 0, (ORT, 1.5)),
    ("MiniLM, 128 tokens", "minilm", 1, (ORT, 1.15)),
    ("MiniLM int8, 16 tokens", "minilm-int8", 0, (ORT, 1.0)),
    ("MiniLM int8, 128 tokens", "minilm-int8", 1, (ORT, 1.0)),
    ("Magika", "magika", 0, (ORT, 1.25)),
    ("PP-OCR direction, 48x192", "ocr-cls", 0, (ORT, 1.0)),
    ("PP-OCR recognition, 48x320", "ocr-rec", 0, (ORT, 1.0)),
    ("PP-OCR detection, 320x320", "ocr-det", 0, (ORT, 1.0)),
    (COLD, "minilm", 0, (ORT, 2.0)),
];

const COLD: &str = "MiniLM, from opening the file to the first result";

fn feed((name, tensor): &(String, Tensor)) -> Result<Feed> {
    let input = Input { shape: tensor.shape().to_vec(), values: tensor.cast(DType::F32)?.to_vec()? };
    Ok(Feed { name: name.clone(), input, is_integer: !tensor.dtype().is_float() })
}

fn ours(path: &Path, loaded: Model, inputs: Vec<(String, Tensor)>, is_cold: bool) -> Prepared {
    let path = path.to_owned();
    let first = move |model: &Model| Ok(model.run(inputs.iter().map(|(name, x)| (name, x)))?[0].clone());
    run(move || if is_cold { first(&opsmith_onnx::load(&path)?) } else { first(&loaded) })
}

pub fn print_table(models: &Path, ort: &Python, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
    let mut table = Table::new(&["opsmith", ORT, "rten"]);
    for (name, model, set, target) in ROWS.into_iter().filter(|row| is_chosen(&format!("models: {}", row.0)))
    {
        let (folder, is_cold) = (models.join(model), name == COLD);
        let path = folder.join("model.onnx");
        let loaded = opsmith_onnx::load(&path)?;
        let inputs = data_sets(&folder, &loaded)?.swap_remove(set).inputs;
        let feeds = inputs.iter().map(feed).collect::<Result<Vec<_>>>()?;
        let prepared = vec![
            ("opsmith", ours(&path, loaded, inputs, is_cold)),
            (ORT, ort.model(&path, &feeds, is_cold)),
            ("rten", peers::rten::model(&path, &feeds, is_cold)),
        ];
        // One activation that rounds the other way moves every later one.
        let tolerance = if model.ends_with("int8") { 0.1 } else { TOLERANCE };
        table.compare(name, prepared, &[target], tolerance)?;
    }
    Ok(())
}

/// MiniLM with its softmax on the fallback, which also keeps its attention from being fused.
pub fn print_fallback_table(models: &Path, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
    let (mut table, folder) = (Table::new(&["opsmith", "native"]), models.join("minilm"));
    for (set, tokens) in [16, 128].into_iter().enumerate() {
        let (name, path) =
            (format!("MiniLM, {tokens} tokens, softmax on the fallback"), folder.join("model.onnx"));
        if is_chosen(&format!("fallback: {name}")) {
            let native = opsmith_onnx::load(&path)?;
            let (forced, inputs) =
                (native.with_fallback_for("Softmax")?, data_sets(&folder, &native)?.swap_remove(set).inputs);
            let prepared = vec![
                ("opsmith", ours(&path, forced, inputs.clone(), false)),
                ("native", ours(&path, native, inputs, false)),
            ];
            table.compare(&name, prepared, &[("native", 0.87)], TOLERANCE)?;
        }
    }
    Ok(())
}
