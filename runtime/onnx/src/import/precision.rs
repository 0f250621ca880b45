//! Keeps a sum of half floats in `f32` for as long as nothing else takes part, as in `log(sum(..))`.
//! Rounding it first would overflow a large sum, and lose all of one near 1.

use opsmith::{Result, Tensor};

use super::Node;
use super::value::{Content, Value};

/// The node's outputs, if it makes or continues such a sum. `run` imports it as usual, on other inputs.
pub(super) fn follow(
    node: &Node<'_>,
    run: impl FnOnce(&Node<'_>) -> Result<Vec<Tensor>>,
) -> Result<Option<Vec<Content>>> {
    let Some(Some(first)) = node.values().first() else { return Ok(None) };
    let (wide, dtype) = match (node.op_type(), &first.content) {
        ("ReduceSum", Content::Tensor(x)) if x.dtype() != x.dtype().compute() => {
            (x.cast(x.dtype().compute())?, x.dtype())
        }
        ("Log" | "Sqrt" | "Reciprocal" | "ReduceSum", Content::Wide(wide, dtype)) => (wide.clone(), *dtype),
        _ => return Ok(None),
    };
    let mut inputs = node.values().to_vec();
    inputs[0] = Some(Value { content: Content::Tensor(wide), ..*first });
    Ok(Some(node.on_other_inputs(inputs, run)?.into_iter().map(|wide| Content::Wide(wide, dtype)).collect()))
}
