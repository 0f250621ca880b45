fn main() {
    opsmith_codegen::build("ops.toml")
}
