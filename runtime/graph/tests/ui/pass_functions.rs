extern crate opsmith_rewrite_fixture as opsmith;

use opsmith::graph::pass::{Changed, PartitionContext, PassContext};
use opsmith::{Result, pass};

/// Doc.
#[pass(name = "a", stage = manual)]
fn f0() -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f1(_: &PassContext) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f2(_: &mut PartitionContext) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = post_partition)]
fn f3(_: &mut PassContext) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f4(_: &mut PassContext) {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f5(_: &mut PassContext) -> Result<bool> {
    todo!()
}

#[pass(name = "a", stage = manual)]
async fn undocumented<T>(_: &mut PassContext<'_>) -> Result<Changed> {
    todo!()
}

#[pass(name = "a", stage = manual)]
struct NoFunction;

fn main() {}
