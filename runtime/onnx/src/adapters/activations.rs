//! Activations that are formulas over standard ops. The passes fuse each into one loop.

use opsmith::{Result, Shape, Tensor, ops, shape};

use super::{axis_of, positions, product};
use crate::{Node, adapter};

adapter! {
    "PRelu" => |node| node.input(0).and_then(|x| ops::select(ops::less(&x, 0)?, (&x * node.input(1)?)?, &x)),
    "Softsign" => |node| node.input(0).and_then(|x| &x / (ops::abs(&x)? + 1.0)),
    "ThresholdedRelu(opsets 10..)" => |node| node.input(0).and_then(|x| ops::select(ops::greater(&x, alpha(node, 1.0)?)?, &x, 0.0)),
    "Selu" => selu,
    "Celu(opsets 12..)" => |node| ops::elu((node.input(0)? / alpha(node, 1.0)?)?, 1.0)? * alpha(node, 1.0)?,
    "HardSigmoid" => hard_sigmoid,
    "Shrink(opsets 9..)" => shrink,
    "Swish(opsets 24..)" => swish,
    "SwiGLU(opsets 28..)" => |node| swish(node)? * node.input(1)?,
    "Softmax" => |node| along_axis(node, ops::softmax),
    "LogSoftmax" => |node| along_axis(node, ops::log_softmax),
    "Hardmax" => |node| along_axis(node, hardmax),
    "Dropout" => dropout,
}

fn alpha(node: &Node<'_>, default: f32) -> Result<f64> {
    Ok(node.float("alpha")?.unwrap_or(default.into()))
}

fn selu(node: &Node<'_>) -> Result<Tensor> {
    ops::elu(node.input(0)?, alpha(node, 1.673_263_2)?)?
        * node.float("gamma")?.unwrap_or(1.050_701_f32.into())
}

fn hard_sigmoid(node: &Node<'_>) -> Result<Tensor> {
    match (node.input(0)?, alpha(node, 0.2)?, node.float("beta")?.unwrap_or(0.5)) {
        (x, alpha, 0.5) if alpha as f32 == 1.0 / 6.0 => ops::hard_sigmoid(x),
        (x, alpha, beta) => ops::clamp(((x * alpha)? + beta)?, 0.0, 1.0),
    }
}

fn shrink(node: &Node<'_>) -> Result<Tensor> {
    let (x, bias, limit) =
        (node.input(0)?, node.float("bias")?.unwrap_or(0.0), node.float("lambd")?.unwrap_or(0.5));
    if !x.dtype().is_float() {
        return Err(node.unsupported("its input is not a float"));
    }
    ops::select(
        ops::less(&x, -limit)?,
        (&x + bias)?,
        ops::select(ops::greater(&x, limit)?, (&x - bias)?, 0.0)?,
    )
}

fn swish(node: &Node<'_>) -> Result<Tensor> {
    match (node.input(0)?, alpha(node, 1.0)?) {
        (x, 1.0) => ops::silu(x),
        (x, alpha) => ops::sigmoid((&x * alpha)?)? * x,
    }
}

/// Before opset 13 the row is all axes from `axis` on, and since then that axis alone.
fn along_axis(node: &Node<'_>, rowwise: fn(Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let (x, is_old) = (node.input(0)?, node.opset() < 13);
    let axis = axis_of(node.int("axis")?.unwrap_or(if is_old { 1 } else { -1 }), x.rank())?;
    if axis + 1 == x.rank() {
        rowwise(x)
    } else if is_old {
        let extents = x.all_extents()?;
        rowwise(x.reshape(shape![product(&extents[..axis]), product(&extents[axis..])])?)?
            .reshape(Shape::from_iter(extents))
    } else {
        rowwise(x.transpose(axis as isize, -1)?)?.transpose(axis as isize, -1)
    }
}

fn hardmax(x: Tensor) -> Result<Tensor> {
    ops::equal(ops::argmax(&x, opsmith::Keep(-1))?, positions(x.dim(-1)?)?)?.cast(x.dtype())
}

fn dropout(node: &Node<'_>) -> Result<Vec<Tensor>> {
    let is_training = node.constant_ints(2)?.is_some_and(|flag| flag != [0]);
    if is_training && node.constant_floats(1)?.is_none_or(|ratio| ratio != [0.0]) {
        return Err(node.unsupported("it is in training mode"));
    }
    ["ratio", "seed"].into_iter().for_each(|name| node.ignore(name));
    node.ignore_input(1);
    let x = node.input(0)?;
    let kept = if node.opset() < 10 { Tensor::ones(x.dtype(), [])? } else { Tensor::scalar(true) };
    let mask = node.has_output(1).then(|| super::views::spread(&kept, x.all_extents()?)).transpose()?;
    Ok([x].into_iter().chain(mask).collect())
}
