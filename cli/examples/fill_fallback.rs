//! A model runs through the fallback, until its one missing op is declared.
//!
//! ```text
//! cargo run --release --bin opsmith -- explain cli/examples/quick_gelu.onnx             # fallbacks: 1
//! cargo run --release --example fill_fallback -- explain cli/examples/quick_gelu.onnx   # fallbacks: 0
//! ```
//!
//! The first needs ONNX Runtime, and names the op to write. The second needs nothing.

use opsmith::prelude::*;

/// The sigmoid form of GELU, which CLIP uses.
#[op(elementwise, dtypes(f16, f32), onnx = "com.microsoft::QuickGelu")]
fn quick_gelu<T: Float>(x: T, #[default(1.702)] alpha: f32) -> T {
    x / (1.0 + (-alpha * x).exp())
}

fn main() -> std::process::ExitCode {
    opsmith_cli::main()
}
