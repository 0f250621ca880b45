//! Writes a manifest of 2,000 ops. They share one kernel, which keeps the build short.

use std::path::Path;
use std::{env, fs};

fn main() {
    let entry = "inputs = ['x']\ndtypes = ['f32']\ngeneral = { shape = 'same', cpu = 'copy' }";
    let text: String = (0..2000).map(|index| format!("[op.filler_{index}]\n{entry}\n")).collect();
    let manifest = Path::new(&env::var_os("OUT_DIR").unwrap()).join("ops.toml");
    // Cargo runs this again whenever the manifest is newer than the last run.
    if fs::read_to_string(&manifest).ok().as_ref() != Some(&text) {
        fs::write(&manifest, text).unwrap();
    }
    opsmith_codegen::build(manifest);
}
