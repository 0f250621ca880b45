//! Nodes that give the same elements another shape.

use opsmith::{Dim, Result, Shape, Tensor, ops, shape};

use super::{axis_of, product};
use crate::{Int, Node, adapter, error};

adapter! {
    "Identity" => |node| node.input(0),
    "Reshape" => reshape,
    "Flatten" => flatten,
    "Expand(opsets 8..)" => expand,
    "Transpose" => transpose,
    "Squeeze" => squeeze,
    "Unsqueeze" => unsqueeze,
}

/// In the shape, 0 copies the input's extent, and -1 takes what is left.
fn reshape(node: &Node<'_>) -> Result<Tensor> {
    let (x, copies_zeros) = (node.input(0)?, !node.flag("allowzero")?.unwrap_or(false));
    let (old, wanted) =
        (x.all_extents()?, node.integers(1)?.ok_or_else(|| error!(File, "it lacks its shape"))?);
    let copied = |(axis, extent): (usize, Int)| match (&extent, old.get(axis).filter(|_| copies_zeros)) {
        (Int::Known(0), Some(&own)) => Ok(own.into()),
        (Int::Data(_), Some(&own)) => Int::compute([&extent, &own.into()], |[extent, own]| {
            ops::select(ops::equal(&extent, 0)?, own, extent)
        }),
        _ => Ok(extent),
    };
    let wanted = wanted.into_iter().enumerate().map(copied).collect::<Result<Vec<_>>>()?;
    if wanted.iter().filter(|extent| extent.known() == Some(-1)).count() > 1 {
        return Err(error!(Shape, "only one extent of a shape can be -1"));
    }
    let given = |extent: &Int| match extent {
        Int::Known(-1) => Ok(1.into()),
        Int::Data(_) => Int::compute([extent], |[extent]| ops::abs(extent))?.to_dim(),
        _ => extent.to_dim(),
    };
    let given = wanted.iter().map(given).collect::<Result<Vec<_>>>()?;
    let rest = || quotient(&old, &given);
    let extents = wanted.iter().zip(&given).map(|(extent, &given)| match extent {
        Int::Known(-1) => rest(),
        Int::Data(_) => Int::compute([extent, &rest()?.into()], |[extent, rest]| {
            ops::select(ops::equal(&extent, -1)?, rest, extent)
        })?
        .to_dim(),
        _ => Ok(given),
    });
    x.reshape(extents.collect::<Result<Shape>>()?)
}

/// The product of `all` over that of `some`. Symbols that are in both cancel, so that it may be a number.
fn quotient(all: &[Dim], some: &[Dim]) -> Result<Dim> {
    let (mut above, mut below) = (all.to_vec(), Vec::new());
    for &extent in some {
        match above.iter().position(|&own| own.known().is_none() && opsmith::graph::always_equal(own, extent))
        {
            Some(position) => _ = above.remove(position),
            None => below.push(extent),
        }
    }
    let split =
        |extents: Vec<Dim>| extents.into_iter().partition::<Vec<_>, _>(|extent| extent.known().is_some());
    let ((numbers, symbols), (divisors, unknown)) = (split(above), split(below));
    Ok(match (product(&numbers).known(), product(&divisors).known()) {
        (_, Some(0)) => return Err(error!(Shape, "an extent of -1 has no value beside one of 0")),
        (Some(number), Some(divisor)) if unknown.is_empty() && number % divisor == 0 => {
            product(&symbols) * (number / divisor)
        }
        _ => product(&symbols) * product(&numbers) / (product(&unknown) * product(&divisors)),
    })
}

fn flatten(node: &Node<'_>) -> Result<Tensor> {
    let (x, axis) = (node.input(0)?, node.int("axis")?.unwrap_or(1));
    let extents = x.all_extents()?;
    let (before, after) =
        extents.split_at(if axis == x.rank() as i64 { x.rank() } else { axis_of(axis, x.rank())? });
    x.reshape(shape![product(before), product(after)])
}

/// Unlike `Tensor::expand`, it broadcasts both ways.
fn expand(node: &Node<'_>) -> Result<Tensor> {
    let (x, wanted) = (node.input(0)?, node.integers(1)?.ok_or_else(|| error!(File, "it lacks its shape"))?);
    let (own, rank) = (x.all_extents()?, x.rank().max(wanted.len()));
    let own = std::iter::repeat_n(Dim::from(1), rank - own.len()).chain(own.iter().copied());
    let wanted = std::iter::repeat_n(Int::Known(1), rank - wanted.len()).chain(wanted);
    let extents = own.zip(wanted).map(|(own, wanted)| match (own.known(), wanted.known()) {
        (_, Some(1)) => Ok(own),
        (Some(1), _) | (_, Some(_)) => wanted.to_dim(),
        _ if opsmith::graph::always_equal(own, wanted.to_dim()?) => Ok(own),
        _ => Int::compute([&own.into(), &wanted], |[own, wanted]| {
            ops::select(ops::equal(&wanted, 1)?, own, wanted)
        })?
        .to_dim(),
    });
    spread(&x, extents.collect::<Result<Vec<_>>>()?)
}

/// `x` expanded. A large result is traced even if `x` is a constant, so that nothing copies it during import.
pub(super) fn spread(x: &Tensor, extents: Vec<Dim>) -> Result<Tensor> {
    const SMALL: usize = 1 << 12;
    let is_large = product(&extents).known().is_none_or(|len| len > SMALL);
    let x = if is_large && !x.is_traced() { ops::identity(x)? } else { x.clone() };
    x.expand(Shape::from_iter(extents))
}

fn transpose(node: &Node<'_>) -> Result<Tensor> {
    let x = node.input(0)?;
    let reversed = || (0..x.rank() as isize).rev().collect();
    x.permute(
        node.ints("perm")?
            .map_or_else(reversed, |order| order.iter().map(|&axis| axis as isize).collect::<Vec<_>>()),
    )
}

/// An attribute before opset 13, and an input since. They are sorted.
fn listed_axes(node: &Node<'_>, rank: impl FnOnce(usize) -> usize) -> Result<Option<Vec<usize>>> {
    let listed =
        if node.opset() < 13 { node.ints("axes")?.map(<[i64]>::to_vec) } else { node.constant_ints(1)? };
    let Some(listed) = listed else { return Ok(None) };
    let rank = rank(listed.len());
    let mut axes = listed.iter().map(|&axis| axis_of(axis, rank)).collect::<Result<Vec<_>>>()?;
    axes.sort_unstable();
    if axes.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(error!(Shape, "its axes {listed:?} name one twice"));
    }
    Ok(Some(axes))
}

fn squeeze(node: &Node<'_>) -> Result<Tensor> {
    let x = node.input(0)?;
    let axes = match listed_axes(node, |_| x.rank())? {
        Some(axes) => axes,
        None => node
            .fixed_shape(0)?
            .iter()
            .enumerate()
            .filter(|(_, extent)| **extent == 1)
            .map(|(axis, _)| axis)
            .collect(),
    };
    axes.into_iter().rev().try_fold(x, |x, axis| x.squeeze(axis as isize))
}

fn unsqueeze(node: &Node<'_>) -> Result<Tensor> {
    let x = node.input(0)?;
    let axes =
        listed_axes(node, |added| x.rank() + added)?.ok_or_else(|| error!(File, "it lacks its axes"))?;
    axes.into_iter().try_fold(x, |x, axis| x.unsqueeze(axis as isize))
}
