//! Whole ONNX models beside ONNX Runtime and rten, on the inputs of the conformance tests.
//! Those under `networks` have random weights.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use opsmith::{DType, Tensor};
use opsmith_onnx::Model;
use opsmith_onnx::test_data::data_sets;
use peers::{Feed, Input, Prepared, Result};

use crate::limits::Demand;
use crate::ours::run;
use crate::table::{Choice, Row, TOLERANCE, Table};
use crate::{in_checkout, peak, python};

pub const ORT: &str = "ONNX Runtime";

/// The row's name, the model's folder, which of its data sets, and the target against ONNX Runtime.
const ROWS: [(&str, &str, usize, Option<f64>); 18] = [
    ("Silero VAD, one step of 576 samples", "silero", 1, Some(2.0)),
    ("MiniLM, 16 tokens", "minilm", 0, Some(1.5)),
    ("MiniLM, 128 tokens", "minilm", 1, Some(1.15)),
    ("MiniLM int8, 16 tokens", "minilm-int8", 0, Some(1.0)),
    ("MiniLM int8, 128 tokens", "minilm-int8", 1, Some(1.0)),
    ("Magika", "magika", 0, Some(1.25)),
    ("PP-OCR direction, 48x192", "ocr-cls", 0, Some(1.0)),
    ("PP-OCR recognition, 48x320", "ocr-rec", 0, Some(1.0)),
    ("PP-OCR detection, 320x320", "ocr-det", 0, Some(1.0)),
    (COLD, "minilm", 0, Some(2.0)),
    ("MiniLM, a padded batch", "minilm", 2, None),
    ("PP-OCR recognition, 2x48x104", "ocr-rec", 1, None),
    ("ResNet-18, 224x224", "networks/resnet-18", 0, Some(1.0)),
    ("ResNet-50, 224x224", "networks/resnet-50", 0, Some(1.0)),
    ("MobileNetV2, 224x224", "networks/mobilenet", 0, Some(1.0)),
    ("ViT-Tiny, 224x224", "networks/vit", 0, Some(1.0)),
    ("Three blocks of GPT-2's size, one token", "networks/one-token", 0, Some(1.0)),
    ("Two bidirectional LSTMs of 256, 100 steps", "networks/lstm", 0, Some(1.0)),
];

const COLD: &str = "MiniLM, from opening the file to the first result";

pub type Inputs = Vec<(String, Tensor)>;

pub fn path_of(model: &str) -> PathBuf {
    in_checkout(if model.starts_with("networks/") { "target" } else { "target/onnx/models" })
        .join(model)
        .join("model.onnx")
}

/// Only the model knows their names. A process that measures memory must not load it twice, so it gets them in a file.
pub fn inputs_of(path: &Path, set: usize) -> Result<Inputs> {
    let file = in_checkout("target/benches/inputs.safetensors");
    if peak::asked_for().is_some() {
        return Ok(opsmith::file::load(file)?.into_iter().collect());
    }
    let inputs = data_sets(&path.with_file_name(""), &opsmith_onnx::load(path)?)?.swap_remove(set).inputs;
    opsmith::file::save(file, inputs.iter().map(|(name, x)| (name, x)))?;
    Ok(inputs)
}

pub fn feeds(inputs: &Inputs) -> Result<Vec<Feed>> {
    let feed = |(name, tensor): &(String, Tensor)| {
        let input = Input { shape: tensor.shape().to_vec(), values: tensor.cast(DType::F32)?.to_vec()? };
        Ok(Feed { name: name.clone(), input, is_integer: !tensor.dtype().is_float() })
    };
    inputs.iter().map(feed).collect()
}

pub fn first_output(model: &Model, inputs: &Inputs) -> opsmith::Result<Tensor> {
    Ok(model.run(inputs.iter().map(|(name, x)| (name, x)))?[0].clone())
}

fn warm(model: Model, inputs: &Inputs) -> Prepared {
    let inputs = inputs.clone();
    run(move || first_output(&model, &inputs))
}

/// The pool is emptied too, or the next call would find its memory ready.
fn cold(path: &Path, inputs: &Inputs) -> Prepared {
    let (path, inputs) = (path.to_owned(), inputs.clone());
    run(move || {
        let output = first_output(&opsmith_onnx::load(&path)?, &inputs);
        opsmith::memory::trim();
        output
    })
}

pub fn print_table(is_chosen: Choice<'_>) -> Result<()> {
    let (mut table, ort) = (Table::new(&["opsmith", ORT, "rten"], is_chosen), OnceCell::new());
    let ort = || ort.get_or_init(|| python(ORT)).as_ref().map_err(ToString::to_string);
    for (name, model, set, target) in ROWS {
        if !table.wants(name) {
            continue;
        }
        let (path, is_cold) = (path_of(model), name == COLD);
        let inputs = inputs_of(&path, set)?;
        let feeds = feeds(&inputs)?;
        let ours = || if is_cold { cold(&path, &inputs) } else { warm(opsmith_onnx::load(&path)?, &inputs) };
        let demand = || {
            let [products, bytes_read] = ort()?.demand(&path, &feeds)?;
            Ok(if is_cold { Demand::default() } else { Demand { products, bytes_read, bytes_written: 0 } })
        };
        table.add(&Row {
            name,
            libraries: vec![
                ("opsmith", &ours),
                (ORT, &|| ort()?.model(&path, &feeds, is_cold)),
                ("rten", &|| peers::rten::model(&path, &feeds, is_cold)),
            ],
            weighed: if is_cold { 0 } else { 3 },
            demand: &demand,
            targets: target.map(|ratio| (ORT, ratio)).as_slice(),
            // One activation that rounds the other way moves every later one.
            tolerance: if model.ends_with("int8") { 0.1 } else { TOLERANCE },
        })?;
    }
    Ok(())
}

/// MiniLM with its softmax on the fallback, which also keeps its attention from being fused.
pub fn print_fallback_table(is_chosen: Choice<'_>) -> Result<()> {
    let (mut table, path) = (Table::new(&["opsmith", "native"], is_chosen), path_of("minilm"));
    for (set, tokens) in [16, 128].into_iter().enumerate() {
        let name = &format!("MiniLM, {tokens} tokens, softmax on the fallback");
        if table.wants(name) {
            let (native, inputs) = (opsmith_onnx::load(&path)?, inputs_of(&path, set)?);
            table.add(&Row {
                name,
                libraries: vec![
                    ("opsmith", &|| warm(native.with_fallback_for("Softmax")?, &inputs)),
                    ("native", &|| warm(native.clone(), &inputs)),
                ],
                weighed: 0,
                demand: &|| Ok(Demand::default()),
                targets: &[("native", 0.87)],
                tolerance: TOLERANCE,
            })?;
        }
    }
    Ok(())
}
