//! A program with two passes of one name.

extern crate opsmith_rewrite_fixture as opsmith;

use opsmith::graph::pass::{Changed, Config, PassContext};
use opsmith::graph::{Arg, Function};
use opsmith::{Result, pass};

/// One.
#[pass(name = "one", stage = manual)]
fn one(_: &mut PassContext) -> Result<Changed> {
    Ok(Changed::No)
}

/// Another.
#[pass(name = "another", stage = pre_placement, alias = "one")]
fn another(_: &mut PassContext) -> Result<Changed> {
    Ok(Changed::No)
}

#[test]
fn both_are_named_before_anything_is_called() {
    let traced = Function::trace([Arg::f32([1])], |[x]| Ok(x)).unwrap_err();
    assert_eq!(Config::new().pipeline("").unwrap_err(), traced);
    for part in ["two passes are called `one`", "pass_name_taken.rs:11", "pass_name_taken.rs:17"] {
        assert!(traced.to_string().contains(part), "{traced}");
    }
}
