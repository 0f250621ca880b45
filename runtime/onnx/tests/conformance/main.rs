//! ONNX's node cases and real models. `tests/onnx/prepare.py` makes their data.

mod models;
mod nodes;
mod recovered;

use std::path::{Path, PathBuf};

/// `OPSMITH_ONNX_DATA`, or else where `tests/run` puts it.
fn data(part: &str) -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/onnx");
    std::env::var_os("OPSMITH_ONNX_DATA").map_or_else(default, PathBuf::from).join(part)
}
