//! The table of supported nodes is generated. Renew it with `OPSMITH_UPDATE_DOCS=1`.

use std::fmt::Write;
use std::{env, fs};

const INTRODUCTION: &str = "# Supported ONNX nodes

This table is generated from the bindings and adapters. A node that names ops is bound in their declarations, and the
others are filled by adapters. [Models](models.md) has the limits.

| node | opsets | bound to |
|---|---|---|
";

#[test]
fn the_table_is_current() {
    let mut all = opsmith_onnx::supported().unwrap();
    // Those of this test program are not the product's.
    all.retain(|support| {
        support.domain != "com.example" && support.op.is_none_or(|op| op.signature().crate_name() != "import")
    });
    let mut text = INTRODUCTION.to_owned();
    for ways in all.chunk_by(|a, b| (&a.domain, &a.op_type) == (&b.domain, &b.op_type)) {
        let (first, last) = (ways[0].opsets.start(), ways.iter().map(|way| way.opsets.end()).max().unwrap());
        let last = if *last == i64::MAX { "any".to_owned() } else { last.to_string() };
        let mut ops: Vec<_> = ways.iter().filter_map(|way| Some(format!("`{}`", way.op?.name()))).collect();
        ops.sort();
        ops.dedup();
        let domain = if ways[0].domain.is_empty() { String::new() } else { format!("{}::", ways[0].domain) };
        writeln!(text, "| {domain}{} | {first} to {last} | {} |", ways[0].op_type, ops.join(", ")).unwrap();
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/onnx-nodes.md");
    if env::var_os("OPSMITH_UPDATE_DOCS").is_some() {
        fs::write(path, &text).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == text,
        "docs/onnx-nodes.md is stale; run this test with OPSMITH_UPDATE_DOCS=1"
    );
}
