//! Taking a tensor apart, and stacking. These are plain functions, since views do most of the work.

use std::borrow::Borrow;

use crate::shape::resolve_axis;
use crate::{Error, ErrorKind, Result, Tensor, ops};

/// Views of `x` with the extents `sizes` along `axis`. They must add up to its own.
pub fn split(x: &Tensor, sizes: &[usize], axis: isize) -> Result<Vec<Tensor>> {
    let index = resolve_axis(axis, x.rank())?;
    let extent = x.shape()[index];
    if sizes.iter().try_fold(0usize, |sum, &size| sum.checked_add(size)) != Some(extent) {
        return Err(Error::shape(format!(
            "cannot split axis {index} of {:?} into {sizes:?}: the sizes must add up to {extent}",
            x.shape()
        )));
    }
    views(x, sizes.iter().copied(), axis)
}

/// `count` views of `x` along `axis`, as ONNX's `Split`: each has the extent over `count`, rounded up,
/// until that runs out. So the last ones may be shorter, or empty.
pub fn chunk(x: &Tensor, count: usize, axis: isize) -> Result<Vec<Tensor>> {
    let extent = x.shape()[resolve_axis(axis, x.rank())?];
    if count == 0 {
        return Err(Error::new(ErrorKind::Argument, "cannot make 0 chunks; ask for 1 or more"));
    }
    views(x, std::iter::repeat_n(extent.div_ceil(count), count), axis)
}

fn views(x: &Tensor, sizes: impl ExactSizeIterator<Item = usize>, axis: isize) -> Result<Vec<Tensor>> {
    let (mut parts, mut start, count) = (Vec::new(), 0, sizes.len());
    parts.try_reserve_exact(count).map_err(|_| {
        Error::new(ErrorKind::Memory, format!("cannot allocate {count} views; ask for fewer"))
    })?;
    for size in sizes {
        parts.push(x.slice(axis, start..start + size as isize)?);
        start += size as isize;
    }
    Ok(parts)
}

/// Joins one or more tensors of one shape along a new axis, which has the index `axis` in the result.
pub fn stack(parts: &[impl Borrow<Tensor>], axis: isize) -> Result<Tensor> {
    let shape = |index: usize| parts[index].borrow().shape();
    if let Some(odd) = (1..parts.len()).find(|&index| shape(index) != shape(0)) {
        return Err(Error::shape(format!(
            "cannot stack part {odd}, which is {:?}, on part 0, which is {:?}; give them one shape",
            shape(odd),
            shape(0)
        )));
    }
    let parts = parts.iter().map(|part| part.borrow().unsqueeze(axis)).collect::<Result<Vec<_>>>()?;
    ops::concat(&parts, axis)
}
