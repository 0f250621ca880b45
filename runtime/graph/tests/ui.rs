//! Pins the compile errors of `#[pass]` and of rewrites.
//!
//! After a deliberate change, run with `TRYBUILD=overwrite` and read the difference.

use std::{env, fs};

#[test]
fn mistakes_are_compile_errors() {
    // A case can have no build script, so what it includes is generated here.
    let manifest = fs::read_to_string("tests/ui/generated/ops.toml").unwrap();
    let code = opsmith_codegen::generate("ops.toml", &manifest).unwrap();
    let path = "tests/ui/generated/ops.rs";
    if env::var("TRYBUILD").is_ok_and(|mode| mode == "overwrite") {
        fs::write(path, &code).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == code, "{path} is stale; run with TRYBUILD=overwrite");
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
