//! The order of stages and phases, and the graphs that a pass visits.

extern crate self as opsmith;

use std::cell::RefCell;

pub use opsmith_core::*;
pub use opsmith_graph as graph;
use opsmith_graph::pass::{Changed, PassContext};
use opsmith_graph::{Arg, Function};
use opsmith_macros::pass;

thread_local! {
    static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

fn log(entry: impl Into<String>) -> Result<Changed> {
    LOG.with_borrow_mut(|log| log.push(entry.into()));
    Ok(Changed::No)
}

/// Logs its options.
#[pass(name = "ten", stage = pre_placement, phase = -10, alias = "x")]
fn ten(
    _: &mut PassContext,
    /// Where.
    #[option(default = "cpu")]
    default_device: DeviceSpec,
    #[option(default = [1, -2])] sizes: Vec<i32>,
    #[option(default = "a")] text: String,
) -> Result<Changed> {
    log(format!("{default_device} {sizes:?} {text}"))
}

#[test]
fn options_have_their_defaults() -> Result<()> {
    Function::trace([Arg::f32([2])], |[x]| -&x)?.optimize()?;
    assert_eq!(LOG.take(), ["/device:CPU:* [1, -2] a"]);
    Ok(())
}
