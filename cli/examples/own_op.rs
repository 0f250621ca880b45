//! The `opsmith` program, with an op of your own that fills a node which it does not know.
//!
//! ```text
//! cargo run --release --bin opsmith -- bench cli/examples/gated.onnx      # refused: com.example::SwiGlu
//! cargo run --release --example own_op -- bench cli/examples/gated.onnx
//! ```

use opsmith::prelude::*;

/// Gated SiLU. The node's attribute `beta` becomes the op's.
#[op(elementwise, dtypes(f16, f32), onnx = "com.example::SwiGlu")]
fn swiglu<T: Float>(gate: T, up: T, #[default(1.0)] beta: f32) -> T {
    gate / (1.0 + (-beta * gate).exp()) * up
}

fn main() -> std::process::ExitCode {
    opsmith_cli::main()
}
