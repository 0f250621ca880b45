//! Nodes that repeat, surround or regroup the elements of a tensor.

use opsmith::{Dim, Result, Shape, Tensor, ops, shape};

use super::views::spread;
use super::{axis_of, positions};
use crate::{Int, Node, adapter, error};

adapter! {
    "Pad" => pad,
    "Tile" => tile,
    "DepthToSpace" => depth_to_space,
    "SpaceToDepth" => space_to_depth,
}

fn pad(node: &Node<'_>) -> Result<Tensor> {
    let x = node.input(0)?;
    let (listed, value) = match node.opset() {
        ..11 => (
            node.ints("pads")?.map(<[i64]>::to_vec),
            node.float("value")?.map(|value| Tensor::scalar(value).cast(x.dtype())).transpose()?,
        ),
        _ => (node.constant_ints(1)?, node.optional(2)?),
    };
    let (listed, rank) = (listed.ok_or_else(|| error!(File, "it lacks its pads"))?, x.rank());
    let axes = node.constant_ints(3)?.unwrap_or_else(|| (0..rank as i64).collect());
    if listed.len() != 2 * axes.len() {
        return Err(error!(Shape, "it has {} pads for {} axes, not two for each", listed.len(), axes.len()));
    }
    if let Some(pad) = listed.iter().find(|pad| pad.unsigned_abs() > 1 << 60) {
        return Err(error!(Shape, "a pad of {pad} is more than any tensor holds; export the model again"));
    }
    let (mode, mut pads) = (node.text("mode")?.unwrap_or("constant"), vec![0; 2 * rank]);
    let mut cuts = Vec::new();
    for (index, &axis) in axes.iter().enumerate() {
        let (axis, sides) = (axis_of(axis, rank)?, [listed[index], listed[axes.len() + index]]);
        [pads[axis], pads[rank + axis]] = sides.map(|pad| pad.max(0));
        cuts.extend(
            sides
                .iter()
                .any(|&pad| pad < 0)
                .then(|| (axis as isize, sides.map(|pad| pad.min(0).unsigned_abs() as usize))),
        );
    }
    // A negative pad cuts: a constant's padding too, but otherwise what the padding is made from.
    let cut = |x: Tensor| {
        cuts.iter()
            .try_fold(x, |x, &(axis, [front, back])| x.narrow(axis, front, x.dim(axis)? - front - back))
    };
    let x = if mode == "constant" { x } else { cut(x)? };
    match mode {
        "constant" => cut(ops::pad(&x, value.map_or_else(|| Tensor::zeros(x.dtype(), []), Ok)?, &pads)?),
        "reflect" => ops::pad_reflect(x, &pads),
        "edge" => ops::pad_edge(x, &pads),
        "wrap" => (0..rank).filter(|&axis| pads[axis] > 0 || pads[rank + axis] > 0).try_fold(x, |x, axis| {
            let extent = x.dim(axis as isize)?;
            let places =
                (positions(extent + pads[axis] as usize + pads[rank + axis] as usize)? - pads[axis])?;
            ops::gather(x, ops::modulo(places, extent.to_tensor()?)?, axis as isize)
        }),
        other => Err(node.unsupported(format_args!("its mode {other:?} is not known"))),
    }
}

fn tile(node: &Node<'_>) -> Result<Tensor> {
    let (x, repeats) = (node.input(0)?, node.integers(1)?.unwrap_or_default());
    if repeats.len() != x.rank() {
        return Err(error!(Shape, "it has {} repeats for {} axes", repeats.len(), x.rank()));
    }
    if let Some(repeats) = repeats.iter().map(Int::known).collect::<Option<Vec<_>>>() {
        return ops::tile(x, &repeats);
    }
    let (repeats, extents) = (repeats.iter().map(Int::to_dim).collect::<Result<Vec<_>>>()?, x.all_extents()?);
    let pairs = || repeats.iter().copied().zip(extents.iter().copied());
    let spaced = x.reshape(pairs().flat_map(|(_, extent)| [1.into(), extent]).collect::<Shape>())?;
    spread(&spaced, pairs().flat_map(<[Dim; 2]>::from).collect())?
        .reshape(pairs().map(|(repeat, extent)| repeat * extent).collect::<Shape>())
}

/// The side of a block, and whether the channel varies fastest in the deep form.
fn blocks(node: &Node<'_>) -> Result<(usize, bool)> {
    let side = node.required("blocksize", Node::int)?;
    let side = usize::try_from(side)
        .ok()
        .filter(|&side| side > 0)
        .ok_or_else(|| error!(Shape, "its blocksize is {side}"))?;
    match node.text("mode")?.unwrap_or("DCR") {
        mode @ ("DCR" | "CRD") => Ok((side, mode == "DCR")),
        other => Err(node.unsupported(format_args!("its mode {other:?} is not known"))),
    }
}

fn depth_to_space(node: &Node<'_>) -> Result<Tensor> {
    let (x, (side, is_dcr)) = (node.input(0)?, blocks(node)?);
    let [batch, depth, height, width] = x.extents()?;
    let channels = depth / side / side;
    let blocks = match is_dcr {
        true => x.reshape(shape![batch, side, side, channels, height, width])?.permute([0, 3, 4, 1, 5, 2])?,
        false => {
            x.reshape(shape![batch, channels, side, side, height, width])?.permute([0, 1, 4, 2, 5, 3])?
        }
    };
    blocks.reshape(shape![batch, channels, height * side, width * side])
}

fn space_to_depth(node: &Node<'_>) -> Result<Tensor> {
    let (x, (side, is_dcr)) = (node.input(0)?, blocks(node)?);
    let [batch, channels, height, width] = x.extents()?;
    let (rows, columns) = (height / side, width / side);
    let order = if is_dcr { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
    x.reshape(shape![batch, channels, rows, side, columns, side])?.permute(order)?.reshape(shape![
        batch,
        channels * side * side,
        rows,
        columns
    ])
}
