extern crate opsmith_rewrite_fixture as opsmith;

use opsmith::graph::pass::{Changed, PassContext};
use opsmith::{DeviceSpec, Result, pass};

/// Doc.
#[pass(name = "a", stage = manual)]
fn f0(_: &mut PassContext, _limit: usize) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f1(_: &mut PassContext, #[option(default = 1)] _limit: Option<usize>) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f2(_: &mut PassContext, #[option(defualt = 1)] _limit: usize) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f3(_: &mut PassContext, #[option(default = 256)] _limit: u8) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f4(_: &mut PassContext, #[option(default = "yes")] _fast: bool) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f5(_: &mut PassContext, #[option(default = "gpu:x")] _device: DeviceSpec) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f6(_: &mut PassContext, #[option(default = ["cpu", 0])] _devices: Vec<DeviceSpec>) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f7(_: &mut PassContext, #[option(default = 1)] _sizes: Vec<i32>) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = manual)]
fn f8(_: &mut PassContext, #[option] _: u8) -> Result<Changed> {
    todo!()
}

/// Doc.
#[pass(name = "a", stage = pre_placement)]
fn f9(_: &mut PassContext, #[option] _limit: u8) -> Result<Changed> {
    todo!()
}

fn main() {}
