//! Generates `docs/op-reference.md` from the registry, and fails if the file differs.

use std::fmt::Write;
use std::{env, fs};

use opsmith::op::{self, OpDef};
use opsmith::prelude::*;

use crate::support::{dtypes, feature};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/op-reference.md");
const UPDATE: &str = "OPSMITH_UPDATE_DOCS";

const INTRODUCTION: &str = "\
# Op reference

Every op in `opsmith::ops`, by Cargo feature. `T` is one of the op's dtypes. [Standard ops](standard-ops.md) has the
rules that they share, and `cargo doc --open` has each one's edge cases.

This page is generated: `OPSMITH_UPDATE_DOCS=1 cargo test --test ops reference` rewrites it.
";

/// The dtypes, in the groups that a declaration would use.
fn dtype_list(op: &'static OpDef) -> String {
    if !op.signature().inputs.iter().any(|input| input.dtype == op::TypeSpec::Generic) {
        return String::new();
    }
    let is_member = |group: &str, dtype: &DType| match group {
        "numbers" => *dtype != DType::Bool,
        "floats" => dtype.is_float(),
        "signed" => dtype.name().starts_with('i'),
        _ => true,
    };
    let (mut left, mut names) = (dtypes(op), Vec::new());
    for group in ["all", "numbers", "floats", "signed"] {
        if DType::ELEMENTS.iter().all(|dtype| !is_member(group, dtype) || left.contains(dtype)) {
            left.retain(|dtype| !is_member(group, dtype));
            names.push(group);
        }
    }
    names.extend(left.iter().map(|dtype| dtype.name()));
    names.join(", ")
}

/// The first paragraph of the documentation, with its links to other ops as plain names.
fn summary(op: &OpDef) -> String {
    let paragraph = op.signature().doc.trim().split("\n\n").next().unwrap_or_default();
    let unlink = |word: &str| {
        if word.contains("()`]") { word.replace("[`", "`").replace("()`]", "`") } else { word.to_owned() }
    };
    paragraph.split_whitespace().map(unlink).collect::<Vec<_>>().join(" ").replace('|', "\\|")
}

fn page() -> String {
    let mut ops = op::all();
    ops.retain(|op| ["opsmith", "opsmith_core"].contains(&op.signature().crate_name()));
    ops.sort_by_key(|op| (feature(op), op.name()));
    let mut page = INTRODUCTION.to_owned();
    for group in ops.chunk_by(|a, b| feature(a) == feature(b)) {
        let title = feature(group[0]).map_or("Always present".to_owned(), |name| format!("`{name}`"));
        writeln!(page, "\n## {title}\n\n| op | `T` | what it does |\n|---|---|---|").unwrap();
        for &op in group {
            writeln!(page, "| `{}` | {} | {} |", op.signature(), dtype_list(op), summary(op)).unwrap();
        }
    }
    page
}

#[test]
fn the_op_reference_is_current() {
    if env::var_os(UPDATE).is_some() {
        fs::write(PAGE, page()).unwrap();
    }
    let is_current = fs::read_to_string(PAGE).is_ok_and(|text| text == page());
    assert!(is_current, "docs/op-reference.md is stale; run `{UPDATE}=1 cargo test --test ops reference`");
}
