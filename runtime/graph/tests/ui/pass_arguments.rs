extern crate opsmith_rewrite_fixture as opsmith;

use opsmith::graph::pass::{Changed, PassContext};
use opsmith::{Result, pass};

/// Doc.
#[pass(stage = manual)]
fn f0(_: &mut PassContext) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a")]
fn f1(_: &mut PassContext) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = pre_placment)]
fn f2(_: &mut PassContext) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual, phas = 1)]
fn f3(_: &mut PassContext) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = function, phase = 1)]
fn f4(_: &mut PassContext) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = post_rewrite, phase = "1")]
fn f5(_: &mut PassContext) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "My Pass", stage = manual, alias = "default")]
fn f6(_: &mut PassContext) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual, alias = "a")]
fn f7(_: &mut PassContext) -> Result<Changed> {
    todo!()
}

fn main() {}
