//! `Einsum` and `Trilu`.

use opsmith::{Result, Tensor, ops};

use crate::{Node, adapter};

adapter! {
    "Einsum(opsets 12..)" => |node| ops::einsum(node.required("equation", Node::text)?, &node.inputs()?),
    "Trilu(opsets 14..)" => trilu,
}

fn trilu(node: &Node<'_>) -> Result<Tensor> {
    let k = node.optional(1)?.unwrap_or_else(|| Tensor::scalar(0i64));
    ops::trilu(node.input(0)?, k, node.int("upper")? != Some(0))
}
