//! Generates the ops of `ops.toml`.

fn main() {
    opsmith_codegen::build("ops.toml");
}
