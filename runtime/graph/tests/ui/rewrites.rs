extern crate opsmith_rewrite_fixture as opsmith;

include!("generated/ops.rs");

fn main() {}
