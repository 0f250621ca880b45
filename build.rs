//! Generates the standard ops.

fn main() {
    opsmith_codegen::build("ops.toml");
}
