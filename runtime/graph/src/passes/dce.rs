use opsmith_core::Result;
use opsmith_macros::pass;

use crate::pass::{Changed, PassContext};

/// Removes the nodes that no result, control return or stateful op needs.
#[pass(name = "dce", stage = pre_placement, phase = 60)]
fn remove_dead_nodes(cx: &mut PassContext) -> Result<Changed> {
    let before = cx.graph.len();
    cx.graph.order()?.into_iter().rev().for_each(|id| cx.graph.prune(id));
    Ok((cx.graph.len() != before).into())
}
