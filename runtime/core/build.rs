//! Generates the ops behind `Tensor`'s own operators and methods.

fn main() {
    opsmith_codegen::build("ops.toml");
}
