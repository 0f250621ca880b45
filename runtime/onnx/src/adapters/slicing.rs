//! Nodes that give parts of a tensor.

use opsmith::{Dim, Result, Tensor, ops};

use super::axis_of;
use crate::{Int, Node, adapter, error};

adapter! {
    "Slice" => slice,
    "Split" => split,
}

fn slice(node: &Node<'_>) -> Result<Tensor> {
    let known = |list: &[i64]| list.iter().copied().map(Int::Known).collect::<Vec<_>>();
    let (starts, ends, axes, steps) = if node.opset() < 10 {
        let (starts, ends) = (node.required("starts", Node::ints)?, node.required("ends", Node::ints)?);
        (known(starts), known(ends), node.ints("axes")?.map(<[i64]>::to_vec), None)
    } else {
        let [starts, ends] = [1, 2].map(|position| {
            node.integers(position)?.ok_or_else(|| error!(File, "it lacks input {position}"))
        });
        (starts?, ends?, node.constant_ints(3)?, node.constant_ints(4)?)
    };
    let (axes, steps) = (
        axes.unwrap_or_else(|| (0..starts.len() as i64).collect()),
        steps.unwrap_or_else(|| vec![1; starts.len()]),
    );
    if [ends.len(), axes.len(), steps.len()] != [starts.len(); 3] {
        return Err(error!(Shape, "its starts, ends, axes and steps differ in length"));
    }
    (0..starts.len()).try_fold(node.input(0)?, |x, index| {
        let axis = axis_of(axes[index], x.rank())? as isize;
        match (starts[index].known(), ends[index].known()) {
            (Some(start), Some(end)) => x.slice_step(axis, start, end, steps[index]),
            _ => slice_between(&x, axis, &starts[index], &ends[index], steps[index]),
        }
    })
}

/// `slice_step`, for bounds that only a run knows.
fn slice_between(x: &Tensor, axis: isize, start: &Int, end: &Int, step: i64) -> Result<Tensor> {
    let extent = x.dim(axis)?;
    if step > 0
        && start.known() == Some(0)
        && matches!(end, &Int::Extent(end) if opsmith::graph::always_equal(end, extent))
    {
        return x.slice_step(axis, 0, i64::MAX, step);
    }
    // Going backwards, the elements are those after `end` and up to `start`.
    let bound = |index: &Int, least: i64| {
        Int::compute([index, &extent.into()], |[index, extent]| {
            let position = ops::select(ops::less(&index, 0)?, (&index + &extent)?, &index)?;
            let position = if step < 0 { (ops::minimum(position, (&extent - 1)?)? + 1)? } else { position };
            ops::minimum(ops::maximum(position, least)?, extent)
        })
    };
    let (low, high) = match step {
        1.. if start.known() == Some(0) => (Int::Known(0), bound(end, 0)?),
        1.. => (bound(start, 0)?, bound(end, 0)?),
        _ => (bound(end, 0)?, bound(start, 1)?),
    };
    let len = Int::compute([&low, &high], |[low, high]| ops::maximum((high - low)?, 0))?;
    let range = x.narrow(axis, low.to_dim()?, len.to_dim()?)?;
    if step > 0 {
        range.slice_step(axis, 0, i64::MAX, step)
    } else {
        range.slice_step(axis, -1, i64::MIN, step)
    }
}

fn split(node: &Node<'_>) -> Result<Vec<Tensor>> {
    let (x, count) = (node.input(0)?, node.output_count());
    let axis = axis_of(node.int("axis")?.unwrap_or(0), x.rank())? as isize;
    let listed = match node.ints("split")? {
        Some(sizes) if node.opset() < 13 => Some(sizes.iter().copied().map(Int::Known).collect()),
        Some(_) => return Err(node.unsupported("since opset 13, `split` is an input")),
        None => node.integers(1)?,
    };
    if node.int("num_outputs")?.is_some_and(|wanted| wanted != count as i64)
        || listed.as_ref().is_some_and(|sizes| sizes.len() != count)
    {
        return Err(error!(Shape, "it has {count} outputs, but asks for another number"));
    }
    let extent = x.dim(axis)?;
    let sizes: Vec<Dim> = match listed {
        Some(sizes) => sizes.iter().map(Int::to_dim).collect::<Result<_>>()?,
        None => {
            // Only since opset 18 may the last part be shorter.
            let each = if node.opset() < 18 { extent / count } else { (extent + (count - 1)) / count };
            let last = if node.opset() < 18 { each } else { extent - each * (count - 1) };
            std::iter::repeat_n(each, count - 1).chain([last]).collect()
        }
    };
    // The sizes must add up to the extent, which this view checks.
    let mut whole = x.all_extents()?;
    whole[axis as usize] = sizes.iter().fold(0.into(), |sum: Dim, &size| sum + size);
    let (x, mut start) = (x.reshape(opsmith::Shape::from_iter(whole))?, Dim::from(0));
    sizes.into_iter().map(|size| x.narrow(axis, start, size).inspect(|_| start = start + size)).collect()
}
