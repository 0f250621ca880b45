//! `concat`.

use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};
use crate::{Error, ErrorKind};

pub(crate) fn shape(parts: &[&[usize]], axis: isize) -> Result<Dims> {
    let Some((&first, rest)) = parts.split_first() else {
        return Err(Error::new(ErrorKind::Argument, "`parts` needs at least one tensor"));
    };
    let axis = resolve_axis(axis, first.len())?;
    let mut shape = Dims::from_slice(first);
    for (index, &part) in (1..).zip(rest) {
        if part.len() != first.len() || part[..axis] != first[..axis] || part[axis + 1..] != first[axis + 1..]
        {
            return Err(Error::shape(format!(
                "part {index} is {part:?}, but part 0 is {first:?}; they may differ only along axis {axis}"
            )));
        }
        // The runtime refuses a shape that is too large.
        shape[axis] = shape[axis].saturating_add(part[axis]);
    }
    Ok(shape)
}

pub(crate) fn cpu<T: Element>(
    cpu: &Cpu,
    parts: &[View<'_, T>],
    axis: isize,
    mut output: Output<'_, T>,
) -> Result<()> {
    let rank = output.shape().len();
    let (axis, mut corner) = (resolve_axis(axis, rank)?, Dims::from_elem(0, rank));
    for part in parts {
        output.as_any().copy_at(cpu, &corner, **part)?;
        corner[axis] += part.shape()[axis];
    }
    Ok(())
}

pub(crate) fn launch(gpu: &mut dyn Gpu, parts: &[GpuView], axis: isize, output: &GpuView) -> Result<()> {
    let (axis, mut start) = (resolve_axis(axis, output.rank())?, 0);
    for part in parts {
        gpu.copy(part, &output.narrow(axis, start, part.shape()[axis]))?;
        start += part.shape()[axis];
    }
    Ok(())
}
