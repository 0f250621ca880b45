//! Generates the op and the rewrite.

fn main() {
    opsmith_codegen::build("ops.toml")
}
