//! `assign_slice`.

use super::movement::Movement;
use super::walk::{Walk, broadcast_strides, check_broadcast, row_major};
use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};
use crate::{Error, ErrorKind};

pub(crate) fn shape(
    x: &[usize],
    values: &[usize],
    starts: &[i64],
    ends: &[i64],
    axes: &[i64],
    steps: &[i64],
) -> Result<()> {
    check_broadcast("values", values, &Slice::new(x, starts, ends, axes, steps)?.shape)
}

#[inline(never)]
pub(crate) fn cpu<T: Element>(
    cpu: &Cpu,
    mut x: Output<'_, T>,
    values: View<'_, T>,
    starts: &[i64],
    ends: &[i64],
    axes: &[i64],
    steps: &[i64],
) -> Result<()> {
    let (slice, shape) = (Slice::new(x.shape(), starts, ends, axes, steps)?, x.shape());
    if slice.shape.contains(&0) {
        return Ok(());
    }
    if values.shape() == &slice.shape[..] && slice.steps.iter().all(|&step| step == 1) {
        return x.as_any().copy_at(cpu, &slice.corner, *values);
    }
    let (elements, origin) = values.span();
    Rows::new(&slice, shape, *values, origin).apply([elements], &mut x)
}

pub(crate) fn launch(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    values: &GpuView,
    starts: &[i64],
    ends: &[i64],
    axes: &[i64],
    steps: &[i64],
) -> Result<()> {
    let slice = Slice::new(x.shape(), starts, ends, axes, steps)?;
    let (corner, strides) = slice.within(x.shape());
    gpu.copy(values, &x.restrided(corner as isize, &slice.shape, &strides))
}

/// For each axis: the first index, the number of indices, and the distance between them.
struct Slice {
    corner: Dims,
    shape: Dims,
    steps: Dims<isize>,
}

impl Slice {
    fn new(x: &[usize], starts: &[i64], ends: &[i64], axes: &[i64], steps: &[i64]) -> Result<Self> {
        let refuse = |message: String| Err(Error::new(ErrorKind::Argument, message));
        let lens = [starts, ends, axes, steps].map(<[i64]>::len);
        if lens[1] != lens[0] || lens[2..].iter().any(|&len| len != 0 && len != lens[0]) {
            return refuse(format!(
                "`starts`, `ends`, `axes` and `steps` have the lengths {lens:?}; make them equal, or leave \
                 `axes` or `steps` empty"
            ));
        }
        let (rank, mut named) = (x.len(), Dims::new());
        let mut slice =
            Self { corner: Dims::from_elem(0, rank), shape: x.into(), steps: Dims::from_elem(1, rank) };
        for (index, (&start, &end)) in starts.iter().zip(ends).enumerate() {
            let axis = resolve_axis(axes.get(index).map_or(index as isize, |&axis| axis as isize), rank)?;
            let step = steps.get(index).copied().unwrap_or(1);
            if named.contains(&axis) {
                return refuse(format!("axis {axis} is named twice; name each axis once"));
            } else if step == 0 {
                return refuse("a slice's step cannot be 0".to_owned());
            }
            named.push(axis);
            slice.narrow(axis, start, end, step);
        }
        Ok(slice)
    }

    /// The offset of its first element, and its strides, in a contiguous tensor of the shape `x`.
    fn within(&self, x: &[usize]) -> (usize, Dims<isize>) {
        let strides = row_major(x);
        let corner = self.corner.iter().zip(&strides).map(|(index, &stride)| index * stride as usize).sum();
        (corner, strides.iter().zip(&self.steps).map(|(stride, step)| stride * step).collect())
    }

    fn narrow(&mut self, axis: usize, start: i64, end: i64, step: i64) {
        let extent = self.shape[axis] as i64;
        let [start, end] = [start, end].map(|index| if index < 0 { index + extent } else { index });
        let (start, distance) = match step {
            _ if extent == 0 => (0, 0),
            1.. => (start.clamp(0, extent), end.clamp(0, extent) - start.clamp(0, extent)),
            _ => (start.clamp(0, extent - 1), start.clamp(0, extent - 1) - end.clamp(-1, extent - 1)),
        };
        self.corner[axis] = start as usize;
        self.shape[axis] = (distance.max(0) as u64).div_ceil(step.unsigned_abs()) as usize;
        // A step that is never taken may be too large to multiply by a stride.
        self.steps[axis] = if self.shape[axis] > 1 { step as isize } else { 1 };
    }
}

/// Copies along the last axis that has several elements, with any strides on either side.
struct Rows {
    len: usize,
    source: Side,
    target: Side,
}

/// Where the rows are on one side of the copy.
struct Side {
    origin: usize,
    rows: Walk,
    stride: isize,
}

impl Rows {
    fn new(slice: &Slice, x: &[usize], values: AnyView<'_>, origin: usize) -> Self {
        let last = slice.shape.iter().rposition(|&extent| extent > 1);
        let side = |origin: usize, strides: &[isize]| Side {
            origin,
            rows: Walk::new(&slice.shape[..last.unwrap_or(0)], strides),
            stride: last.map_or(1, |last| strides[last]),
        };
        let (corner, stepped) = slice.within(x);
        Self {
            len: last.map_or(1, |last| slice.shape[last]),
            source: side(origin, &broadcast_strides(values, x.len())),
            target: side(corner, &stepped),
        }
    }
}

impl Movement<1> for Rows {
    #[inline(never)]
    fn run<B: Copy + Send + Sync>(&self, [values]: [&[B]; 1], x: &mut [B]) -> Result<()> {
        let &Self { len, ref source, ref target } = self;
        for row in 0..target.rows.len() {
            let [from, to] =
                [source, target].map(|side| side.origin.wrapping_add_signed(side.rows.offset(row)));
            match (source.stride, target.stride) {
                (0, 1) => x[to..][..len].fill(values[from]),
                (1, 1) => x[to..][..len].copy_from_slice(&values[from..][..len]),
                _ => (0..len as isize).for_each(|step| {
                    x[to.wrapping_add_signed(step * target.stride)] =
                        values[from.wrapping_add_signed(step * source.stride)];
                }),
            }
        }
        Ok(())
    }
}
