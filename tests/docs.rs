//! The manifests in the docs are valid. Their Rust runs as doctests.

#[test]
fn the_manifest_example_generates() {
    let page = include_str!("../docs/manifest.md");
    let manifest = page.split("```toml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let code = opsmith_codegen::generate("ops.toml", manifest).unwrap_or_else(|errors| panic!("{errors}"));
    assert!(code.contains("pub fn standardize("));
}
