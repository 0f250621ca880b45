//! Pins every message of the attributes. The manifest's are pinned in `macros/codegen/tests`.
//!
//! After a deliberate change, run with `TRYBUILD=overwrite` and read the difference.

#[test]
fn messages() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
