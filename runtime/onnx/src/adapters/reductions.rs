//! Reductions that are no op by themselves, and losses.

use opsmith::op::{Attribute, OpDef};
use opsmith::{AxisList, DType, Keep, Result, Tensor, ops};

use super::{axis_of, product, widened};
use crate::{Node, adapter, error};

adapter! {
    "ReduceL1" => |node| sum(widened(ops::abs::def(), [node.input(0)?], .., &[])?, &node.reduced_axes()?),
    "ReduceSumSquare" => |node| node.input(0).and_then(|x| sum((&x * &x)?, &node.reduced_axes()?)),
    "ReduceL2" => |node| in_floats(node, |x, axes| ops::sqrt(ops::sum((&x * &x)?, axes)?)),
    "ReduceLogSum" => |node| in_floats(node, |x, axes| ops::ln(ops::sum(x, axes)?)),
    "ReduceLogSumExp" => |node| in_floats(node, |x, axes| ops::log_sum_exp(x, axes)),
    "ReduceMean" => integer_mean,
    "ArgMax" => |node| arg_extreme(node, ops::argmax::def()),
    "ArgMin" => |node| arg_extreme(node, ops::argmin::def()),
    "CumSum(opsets 11..)" => cumsum,
    "NegativeLogLikelihoodLoss(opsets 12..)" => |node| likelihood_loss(node, &node.input(0)?),
    "SoftmaxCrossEntropyLoss(opsets 12..)" => cross_entropy,
}

fn sum(x: Tensor, axes: &AxisList) -> Result<Tensor> {
    widened(ops::sum::def(), [x], axes, &[])
}

/// What comes between input and output is kept wider than a half type or an integer.
fn in_floats(node: &Node<'_>, reduce: fn(Tensor, &AxisList) -> Result<Tensor>) -> Result<Tensor> {
    let x = node.input(0)?;
    let wide = if x.dtype().is_float() { x.dtype().compute() } else { DType::F64 };
    reduce(x.cast(wide)?, &node.reduced_axes()?)?.cast(x.dtype())
}

fn integer_mean(node: &Node<'_>) -> Result<Tensor> {
    let (x, axes) = (node.input(0)?, node.reduced_axes()?);
    let extents =
        axes.of_rank(x.rank())?.iter().map(|&axis| x.dim(axis as isize)).collect::<Result<Vec<_>>>()?;
    if !x.dtype().is_integer() {
        return Err(node.unsupported(format_args!("it has no kernel for {}", x.dtype())));
    }
    let wide = if x.dtype() == DType::U64 { DType::U64 } else { DType::I64 };
    (ops::sum(x.cast(wide)?, &axes)? / product(&extents).to_tensor()?.cast(wide))?.cast(x.dtype())
}

fn arg_extreme(node: &Node<'_>, op: &'static OpDef) -> Result<Tensor> {
    let x = node.input(0)?;
    let axis = axis_of(node.int("axis")?.unwrap_or(0), x.rank())? as isize;
    let index = match node.flag("select_last_index")? {
        Some(true) => ((x.dim(axis)?.to_tensor()? - 1)? - widened(op, [x.flip(axis)?], Keep(axis), &[]))?,
        _ => widened(op, [x], Keep(axis), &[])?,
    };
    if node.flag("keepdims")?.unwrap_or(true) { Ok(index) } else { index.squeeze(axis) }
}

fn cumsum(node: &Node<'_>) -> Result<Tensor> {
    let x = node.input(0)?;
    let Some(&[axis]) = node.constant_ints(1)?.as_deref() else {
        return Err(error!(Shape, "its axis is not one integer"));
    };
    let (axis, is_reversed) = (axis_of(axis, x.rank())?, node.flag("reverse")?.unwrap_or(false));
    let orient = |x: Tensor| if is_reversed { x.flip(axis as isize) } else { Ok(x) };
    let mut x = orient(x)?;
    if node.flag("exclusive")?.unwrap_or(false) {
        let pads: Vec<_> = (0..2 * x.rank()).map(|place| i64::from(place == axis)).collect();
        x = ops::pad(&x, 0, &pads)?.narrow(axis as isize, 0, x.dim(axis as isize)?)?;
    }
    orient(widened(ops::cumsum::def(), [x], .., &[Attribute::from(axis as isize)])?)
}

fn cross_entropy(node: &Node<'_>) -> Result<[Tensor; 2]> {
    let logs = ops::log_softmax(node.input(0)?.transpose(1, -1)?)?.transpose(1, -1)?;
    Ok([likelihood_loss(node, &logs)?, logs])
}

/// The classes are along axis 1 of `logs`.
fn likelihood_loss(node: &Node<'_>, logs: &Tensor) -> Result<Tensor> {
    let target = node.input(1)?.cast(DType::I64)?;
    let counts = match node.int("ignore_index")? {
        Some(ignored) => ops::not_equal(&target, ignored)?,
        None => ops::equal(&target, &target)?,
    };
    let (target, wide) = (ops::select(&counts, &target, 0)?, logs.dtype().compute());
    let weights =
        node.optional(2)?.map_or(Ok(Tensor::scalar(1f32)), |weights| ops::gather(weights, &target, 0))?;
    let weights = ops::select(&counts, weights.cast(wide)?, 0.0)?;
    let picked = ops::gather_elements(logs, target.unsqueeze(1)?, 1)?.squeeze(1)?.cast(wide)?;
    let losses = ops::select(&counts, (-picked * &weights)?, 0.0)?;
    match node.text("reduction")?.unwrap_or("mean") {
        "none" => losses,
        "sum" => ops::sum(losses, ..)?,
        "mean" => (ops::sum(losses, ..)? / ops::sum(weights, ..))?,
        other => return Err(node.unsupported(format_args!("its reduction {other:?} is not known"))),
    }
    .cast(logs.dtype())
}
