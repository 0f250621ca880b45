//! The pads and `tile` on a GPU. Each is a few strided copies.

use crate::prelude::*;

/// The part of `output` that has `x`, from `first_axis` on, and all of the axes before.
fn inside(x: &GpuView, pads: &[i64], first_axis: usize, output: &GpuView) -> GpuView {
    (first_axis..x.rank())
        .fold(output.clone(), |part, axis| part.narrow(axis, pads[axis] as usize, x.shape()[axis]))
}

pub(crate) fn constant(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    value: AnyView<'_>,
    pads: &[i64],
    output: &GpuView,
) -> Result<()> {
    if x.shape() != output.shape() {
        gpu.copy(&GpuView::number_from(value)?, output)?;
    }
    gpu.copy(x, &inside(x, pads, 0, output))
}

pub(crate) fn reflect(gpu: &mut dyn Gpu, x: &GpuView, pads: &[i64], output: &GpuView) -> Result<()> {
    extend(gpu, x, pads, true, output)
}

pub(crate) fn edge(gpu: &mut dyn Gpu, x: &GpuView, pads: &[i64], output: &GpuView) -> Result<()> {
    extend(gpu, x, pads, false, output)
}

/// Copies `x`, and then fills the margins of one axis after another from what is there.
fn extend(gpu: &mut dyn Gpu, x: &GpuView, pads: &[i64], reflects: bool, output: &GpuView) -> Result<()> {
    if output.is_empty() {
        return Ok(());
    }
    gpu.copy(x, &inside(x, pads, 0, output))?;
    for (axis, &extent) in x.shape().iter().enumerate() {
        let (whole, total) = (inside(x, pads, axis + 1, output), output.shape()[axis]);
        // Seen backwards, the margin before is one after.
        for (line, start) in [(whole.clone(), pads[axis]), (whole.reversed(axis), pads[x.rank() + axis])] {
            let (start, mut end) = (start as usize, start as usize + extent);
            while end < total {
                // A mirror image doubles what is done, so a wide margin takes few copies.
                let mirrored = if reflects { (end - start - 1).min(total - end) } else { 0 };
                let (source, len) = match mirrored {
                    0 => (line.narrow(axis, end - 1, 1), total - end),
                    len => (line.narrow(axis, end - 1 - len, len).reversed(axis), len),
                };
                gpu.copy(&source, &line.narrow(axis, end, len))?;
                end += len;
            }
        }
    }
    Ok(())
}

pub(crate) fn tile(gpu: &mut dyn Gpu, x: &GpuView, _: &[i64], output: &GpuView) -> Result<()> {
    if output.is_empty() {
        return Ok(());
    }
    let (mut source, mut target) = (x.with_rank(0, output.rank()), output.clone());
    for axis in (0..output.rank()).rev() {
        target = target.split_axis(axis, output.shape()[axis] / source.shape()[axis]);
        source = source.unsqueeze(axis);
    }
    gpu.copy(&source, &target)
}
