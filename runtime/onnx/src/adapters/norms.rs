//! The norms that take their statistics from their input.

use opsmith::{DType, Result, Tensor, ops, shape};

use super::{axis_of, common_float, refusing_arguments};
use crate::{Node, adapter, error};

adapter! {
    "LayerNormalization(opsets 17..)" => layer_norm,
    "RMSNormalization(opsets 23..)" => rms_norm,
    "InstanceNormalization" => |node| ops::instance_norm(&node.input(0)?, &node.input(1)?, &node.input(2)?, epsilon(node)?),
    "GroupNormalization(opsets 18..)" => group_norm,
    "LpNormalization" => lp_norm,
    "MeanVarianceNormalization(opsets 9..)" => mean_variance_norm,
}

fn epsilon(node: &Node<'_>) -> Result<f64> {
    Ok(node.float("epsilon")?.unwrap_or(1e-5f32.into()))
}

fn axis(node: &Node<'_>) -> Result<isize> {
    Ok(axis_of(node.int("axis")?.unwrap_or(-1), node.input(0)?.rank())? as isize)
}

/// The least precision of the statistics.
fn stash_type(node: &Node<'_>) -> Result<DType> {
    match node.dtype("stash_type")?.unwrap_or(DType::F32) {
        dtype if dtype.is_float() => Ok(dtype),
        dtype => Err(node.unsupported(format_args!("its `stash_type` is {dtype}, not a float"))),
    }
}

fn layer_norm(node: &Node<'_>) -> Result<Vec<Tensor>> {
    let (x, stash, axis, eps) = (node.input(0)?, stash_type(node)?, axis(node)?, epsilon(node)?);
    let dtype = common_float(Some(stash), [&x]);
    let (wide, weight) = (x.cast(dtype)?, node.input(1)?.cast(dtype)?);
    let bias = node.optional(2)?.map(|bias| bias.cast(dtype)).transpose()?;
    let mut outputs = vec![ops::layer_norm_from(&wide, &weight, bias.as_ref(), axis, eps)?.cast(x.dtype())?];
    if node.has_output(1) || node.has_output(2) {
        let (mean, inverse) = ops::layer_norm_statistics(&wide, axis, eps)?;
        outputs.extend([mean.cast(stash)?, inverse.cast(stash)?]);
    }
    Ok(outputs)
}

fn rms_norm(node: &Node<'_>) -> Result<Tensor> {
    let (x, weight) = (node.input(0)?, node.input(1)?);
    let dtype = common_float(Some(stash_type(node)?), [&x, &weight]);
    ops::rms_norm_from(&x.cast(dtype)?, &weight.cast(dtype)?, axis(node)?, epsilon(node)?)?
        .cast(weight.dtype())
}

fn group_norm(node: &Node<'_>) -> Result<Tensor> {
    let (x, groups) = (node.input(0)?, node.required("num_groups", Node::int)?);
    let Ok(groups @ 1..) = usize::try_from(groups) else {
        return Err(error!(File, "its `num_groups` is {groups}, not 1 or more"));
    };
    let (is_old, channels) = (node.opset() < 21, x.dim(1)?);
    let dtype = common_float(if is_old { None } else { Some(stash_type(node)?) }, [&x]);
    // Before opset 21 there is one weight and one bias for each group.
    let per_channel = |position: usize| match node.input(position)?.cast(dtype)? {
        own if is_old => {
            own.reshape([groups, 1])?.expand(shape![groups, channels / groups])?.reshape(shape![channels])
        }
        own => Ok(own),
    };
    ops::group_norm(&x.cast(dtype)?, &per_channel(1)?, &per_channel(2)?, groups, epsilon(node)?)?
        .cast(x.dtype())
}

fn lp_norm(node: &Node<'_>) -> Result<Tensor> {
    let p = node.int("p")?.unwrap_or(2).try_into().unwrap_or(0);
    ops::lp_normalize(&node.input(0)?, axis(node)?, p).map_err(|cause| refusing_arguments(node, cause))
}

fn mean_variance_norm(node: &Node<'_>) -> Result<Tensor> {
    let eps = if node.opset() >= 29 { node.float("epsilon")? } else { None };
    ops::mean_variance_norm(
        &node.input(0)?,
        node.ints("axes")?.unwrap_or(&[0, 2, 3]),
        eps.unwrap_or(1e-9f32.into()),
    )
}
