//! Takes a layer through time on a GPU: one product of all inputs, then a product and a kernel for each step.

use super::cell::Cell;
use super::layer::{Inputs, Layer, check_lengths};
use crate::gpu::Arg;
use crate::prelude::*;

/// Writes `every`, which starts as zeros, and the last `states`.
pub(super) fn run(
    gpu: &mut dyn Gpu,
    layer: &Layer,
    inputs: &Inputs<&GpuView>,
    lengths: Option<AnyView<'_>>,
    every: &GpuView,
    states: &[&GpuView],
) -> Result<()> {
    // From here on, the batch comes after the steps and the directions.
    let in_order = |view: &GpuView| if layer.batch_first { view.transpose(0, 1) } else { view.clone() };
    let every = if layer.batch_first { every.transpose(0, 1).transpose(1, 2) } else { every.clone() };
    let ([steps, _, batch, hidden], units, real) =
        (every.dims()?, inputs.r.shape()[1], every.dtype().compute());
    if batch == 0 || hidden == 0 {
        return Ok(());
    }
    if let Some(lengths) = lengths {
        check_lengths((0..batch).filter_map(|item| lengths.typed().ok()?.get(&[item])), steps)?;
    }
    let lengths = lengths.map(|lengths| gpu.upload(lengths)).transpose()?;
    let (x, w, r) = (
        gpu.converted(&in_order(inputs.x), real)?,
        gpu.converted(inputs.w, real)?,
        gpu.converted(inputs.r, real)?,
    );
    // Otherwise each step might copy it.
    let r = gpu.contiguous(&r)?;
    let (gates, products) = (gpu.scratch(real, &[steps, batch, units])?, gpu.scratch(real, &[batch, units])?);
    let [h, c] = [gpu.scratch(real, &[batch, hidden])?, gpu.scratch(real, &[batch, hidden])?];
    let flag = matches!(layer.cell, Cell::Gru { resets_late: true } | Cell::Lstm { input_forget: true });
    // The last gate of such a GRU has to wait for the reset gate.
    let ready = if let Cell::Gru { resets_late: false } = layer.cell { 2 * hidden } else { units };

    for (direction, &is_reversed) in layer.reverses.iter().enumerate() {
        for (state, initial) in [(&h, inputs.initial_h), (&c, inputs.initial_c)] {
            match initial {
                Some(initial) => gpu.copy(&in_order(initial).select(0, direction), state)?,
                None => gpu.fill(state, 0.0)?,
            }
        }
        gpu.matmul(&x, &w.select(0, direction).transpose(0, 1), &gates, false)?;
        let r = r.select(0, direction).transpose(0, 1);
        let [bias, peepholes] =
            [inputs.bias, inputs.peepholes].map(|view| view.map(|view| view.select(0, direction)));
        let activations = layer.activations[direction].map(|activation| activation.numbered());
        let kinds = activations.map(|(kind, _)| kind);
        let numbers: Vec<_> =
            activations.iter().flat_map(|(_, numbers)| *numbers).chain([layer.clip]).collect();
        for count in 0..steps {
            let step = if is_reversed { steps - 1 - count } else { count };
            let (gates, output) = (gates.select(0, step), every.select(0, step).select(0, direction));
            let stages = [(&h, 0, ready), (&c, ready, units - ready)];
            for (state, first, len) in stages.into_iter().filter(|stage| stage.2 > 0) {
                gpu.matmul(state, &r.narrow(1, first, len), &products.narrow(1, first, len), false)?;
                let resets = first + len < units;
                let arguments: [Arg<'_>; _] = [
                    (&gates).into(),
                    (&products).into(),
                    bias.as_ref().into(),
                    peepholes.as_ref().into(),
                    kinds[..].into(),
                    numbers[..].into(),
                    lengths.as_ref().into(),
                    step.into(),
                    flag.into(),
                    resets.into(),
                    (&h).into(),
                    (&c).into(),
                    (&output).into(),
                ];
                gpu.launch("advance", Grid::each(h.len()), &arguments)?;
            }
        }
        for (state, last) in [&h, &c].into_iter().zip(states) {
            gpu.copy(state, &in_order(last).select(0, direction))?;
        }
    }
    Ok(())
}
