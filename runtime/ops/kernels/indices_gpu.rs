//! The gathers and the scatters on a GPU. As on the CPU, all indices are checked before any is used.

use super::indices::{check_dtype, out_of_range, slices_shape};
use crate::gpu::Arg;
use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};

const PACK_BYTES: usize = 16;

/// Where each slice starts in `x`, and the fault that an index out of range has raised.
struct Offsets {
    offsets: GpuView,
    fault: Arg<'static>,
}

impl Offsets {
    /// The last axis of `indices` has those for the axes of `x` from `first` on. Each of its other axes
    /// moves through `x` by its entry of `strides`, if it has one.
    fn new(
        gpu: &mut dyn Gpu,
        x: &GpuView,
        first: usize,
        indices: &GpuView,
        strides: &[isize],
    ) -> Result<Self> {
        check_dtype(indices.dtype())?;
        let rows = &indices.shape()[..indices.rank() - 1];
        let strides: Dims<isize> =
            (0..rows.len()).map(|axis| strides.get(axis).copied().unwrap_or(0)).collect();
        let (starts, offsets) = (x.restrided(0, rows, &strides), gpu.scratch(DType::I64, rows)?);
        let fault =
            gpu.fault(|[index, axis, extent]| out_of_range(index, axis as usize, extent as usize, None))?;
        let arguments = [x.into(), first.into(), indices.into(), (&starts).into(), fault, (&offsets).into()];
        gpu.launch("locate", Grid::each(offsets.len()), &arguments)?;
        Ok(Self { offsets, fault })
    }

    fn of_elements(gpu: &mut dyn Gpu, x: &GpuView, indices: &GpuView, axis: isize) -> Result<Self> {
        let (axis, mut strides) = (resolve_axis(axis, x.rank())?, Dims::from_slice(x.strides()));
        strides[axis] = 0;
        Self::new(gpu, x, axis, &indices.unsqueeze(indices.rank()), &strides)
    }

    /// The offsets stand for the axes `first..end` of `x`.
    fn gather(
        &self,
        gpu: &mut dyn Gpu,
        x: &GpuView,
        [first, end]: [usize; 2],
        output: &GpuView,
    ) -> Result<()> {
        let (slice, pack) =
            (x.restrided(0, &x.shape()[end..], &x.strides()[end..]), PACK_BYTES / x.dtype().size());
        let width = if slice.is_contiguous() && slice.len().is_multiple_of(pack) { pack } else { 1 };
        let shape = [x.shape()[..first].iter().product(), self.offsets.len(), slice.len() / width];
        let strides = [self.offsets.len() * slice.len(), slice.len(), width].map(|stride| stride as isize);
        let packs = output.restrided(0, &shape, &strides);
        let arguments =
            [x.into(), first.into(), end.into(), (&self.offsets).into(), self.fault, (&packs).into()];
        gpu.launch("gather", Grid::each(packs.len()), &arguments)
    }

    /// The offsets stand for the first `depth` axes of `x`.
    fn scatter(&self, gpu: &mut dyn Gpu, x: &GpuView, depth: usize, updates: &GpuView) -> Result<()> {
        if x.is_empty() || updates.is_empty() {
            return Ok(());
        }
        let (count, slices) = (self.offsets.len(), x.shape()[..depth].iter().product());
        let x = GpuView::contiguous(x.address(), x.dtype(), &[slices, x.len() / slices]);
        let owners = (count > 1).then(|| gpu.scratch(DType::U64, &[slices])).transpose()?;
        let arguments =
            [(&x).into(), (&self.offsets).into(), self.fault, owners.as_ref().into(), updates.into()];
        if owners.is_some() {
            gpu.launch("disown", Grid::each(count), &arguments[..4])?;
            gpu.launch("claim", Grid::each(count), &arguments[..4])?;
        }
        gpu.launch("scatter", Grid::each(updates.len()), &arguments)
    }
}

fn depth_of(indices: &GpuView) -> usize {
    indices.shape()[indices.rank() - 1]
}

pub(crate) fn gather(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    indices: &GpuView,
    axis: isize,
    output: &GpuView,
) -> Result<()> {
    let axis = resolve_axis(axis, x.rank())?;
    Offsets::new(gpu, x, axis, &indices.unsqueeze(indices.rank()), &[])?.gather(
        gpu,
        x,
        [axis, axis + 1],
        output,
    )
}

pub(crate) fn gather_elements(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    indices: &GpuView,
    axis: isize,
    output: &GpuView,
) -> Result<()> {
    Offsets::of_elements(gpu, x, indices, axis)?.gather(gpu, x, [0, x.rank()], output)
}

pub(crate) fn gather_nd(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    indices: &GpuView,
    batch_axes: usize,
    output: &GpuView,
) -> Result<()> {
    let offsets = Offsets::new(gpu, x, batch_axes, indices, &x.strides()[..batch_axes])?;
    offsets.gather(gpu, x, [0, batch_axes + depth_of(indices)], output)
}

pub(crate) fn scatter_elements(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    indices: &GpuView,
    updates: &GpuView,
    axis: isize,
) -> Result<()> {
    Offsets::of_elements(gpu, x, indices, axis)?.scatter(gpu, x, x.rank(), &updates.expand(indices.shape())?)
}

pub(crate) fn scatter_nd(gpu: &mut dyn Gpu, x: &GpuView, indices: &GpuView, updates: &GpuView) -> Result<()> {
    let updates = updates.expand(&slices_shape(x.shape(), indices.shape(), 0)?)?;
    Offsets::new(gpu, x, 0, indices, &[])?.scatter(gpu, x, depth_of(indices), &updates)
}
