//! Convolutions on a GPU. Most are a matrix product on cuBLAS, of the weights and of patches in working memory.

use super::geometry::{Attributes, RANK};
use crate::kernels::vision::activation::{self, Activation};
use crate::kernels::vision::window::{Axis, Window};
use crate::prelude::*;

/// With fewer output channels in a group, patches cost more than the product saves.
const LEAST_OUTPUTS: usize = 8;

/// The elements of patches or of taps that one product has, unless the least part is larger.
const BLOCK: usize = 32 << 20;

pub(crate) fn launch(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    weight: &GpuView,
    bias: Option<&GpuView>,
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    group: usize,
    auto_pad: &str,
    output: &GpuView,
) -> Result<()> {
    let attributes =
        Attributes { window: Window { strides, pads, dilations, auto_pad }, group, transposed: None };
    Layer::new(gpu, attributes, [x, weight, output], bias)?.forward(gpu, None)
}

pub(crate) fn launch_activated(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    weight: &GpuView,
    bias: Option<&GpuView>,
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    group: usize,
    auto_pad: &str,
    activation: &str,
    alpha: f64,
    beta: f64,
    scale: f64,
    shift: f64,
    output: &GpuView,
) -> Result<()> {
    let attributes =
        Attributes { window: Window { strides, pads, dilations, auto_pad }, group, transposed: None };
    let activation = Activation::new(activation, alpha, beta, scale, shift)?;
    Layer::new(gpu, attributes, [x, weight, output], bias)?.forward(gpu, Some(&activation))
}

pub(crate) fn launch_transposed(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    weight: &GpuView,
    bias: Option<&GpuView>,
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    group: usize,
    auto_pad: &str,
    output_padding: &[i64],
    output_shape: &[i64],
    output: &GpuView,
) -> Result<()> {
    let window = Window { strides, pads, dilations, auto_pad };
    let attributes = Attributes { window, group, transposed: Some([output_padding, output_shape]) };
    Layer::new(gpu, attributes, [x, weight, output], bias)?.transposed(gpu)
}

/// The tensors, each with three spatial axes. `weight` is contiguous.
struct Layer<'a> {
    x: GpuView,
    weight: GpuView,
    bias: Option<&'a GpuView>,
    output: GpuView,
    groups: usize,
    /// As `window.cuh` reads them.
    steps: [i64; 3 * RANK],
    is_pointwise: bool,
}

/// `[outer, channels, ..]` as `[outer, channels, positions]`, if strides can describe that.
fn flat(view: &GpuView) -> Option<GpuView> {
    view.reshape(&[view.shape()[0], view.shape()[1], view.shape()[2..].iter().product()])
}

/// Working memory as a tensor that is no larger.
fn shaped(memory: &GpuView, shape: &[usize]) -> GpuView {
    GpuView::contiguous(memory.address(), memory.dtype(), shape)
}

impl<'a> Layer<'a> {
    fn new(
        gpu: &mut dyn Gpu,
        attributes: Attributes<'_>,
        [x, weight, output]: [&GpuView; 3],
        bias: Option<&'a GpuView>,
    ) -> Result<Self> {
        let (given, mut axes) =
            (attributes.resolve(x.shape(), weight.shape())?.1, [Axis::pointwise(1); RANK]);
        axes[RANK - given.len()..].copy_from_slice(&given);
        let steps = std::array::from_fn(|index| {
            let Axis { stride, dilation, before, .. } = axes[index % RANK];
            [stride as i64, dilation as i64, before as i64][index / RANK]
        });
        let [x, weight, output] =
            [x, &gpu.contiguous(weight)?, output].map(|view| view.with_rank(2, 2 + RANK));
        let is_pointwise = axes.iter().all(Axis::is_pointwise);
        Ok(Self { x, weight, bias, output, groups: attributes.group, steps, is_pointwise })
    }

    /// The weights as a matrix for each group.
    fn matrices(&self) -> GpuView {
        let (rows, rest) = (self.weight.shape()[0], &self.weight.shape()[1..]);
        shaped(&self.weight, &[self.groups, rows / self.groups, rest.iter().product()])
    }

    fn forward(&self, gpu: &mut dyn Gpu, activation: Option<&Activation>) -> Result<()> {
        let Self { x, weight, bias, output, groups, steps, .. } = self;
        let outputs = weight.shape()[0] / groups;
        if outputs < LEAST_OUTPUTS || x.is_empty() || output.is_empty() {
            let [formula, numbers] = activation::arguments(activation);
            let tensors = [x.into(), weight.into(), (*bias).into(), steps[..].into(), outputs.into()];
            return gpu.launch(
                "direct",
                Grid::each(output.len()),
                &[&tensors[..], &[formula, numbers, output.into()]].concat(),
            );
        }
        let channels = flat(output).expect("an output is contiguous");
        activation::finish(gpu, activation, *bias, &channels, |gpu, sums| {
            self.multiply(gpu, &sums.split_axis(1, *groups))
        })
    }

    /// `sums` is `[batch, groups, outputs, positions]`.
    fn multiply(&self, gpu: &mut dyn Gpu, sums: &GpuView) -> Result<()> {
        let (Self { x, weight, output, groups, steps, .. }, weights) = (self, self.matrices());
        if let Some(columns) = flat(x).filter(|_| self.is_pointwise) {
            return gpu.matmul(&weights, &columns.split_axis(1, *groups), sums, false);
        }
        let ([batch, _, _, positions], channels) = (sums.dims()?, x.shape()[1]);
        let taps: usize = weight.shape()[2..].iter().product();
        let width = (BLOCK / (channels * taps)).clamp(1, positions);
        let items = (BLOCK / (channels * taps * width)).clamp(1, batch);
        let memory = gpu.scratch(x.dtype(), &[items, channels, taps, width])?;
        for (item, items) in runs(batch, items) {
            for (first, width) in runs(positions, width) {
                let (x, patches) =
                    (x.narrow(0, item, items), shaped(&memory, &[items, channels, taps, width]));
                let arguments = [
                    (&x).into(),
                    weight.into(),
                    steps[..].into(),
                    output.into(),
                    first.into(),
                    (&patches).into(),
                ];
                gpu.launch("unfold", Grid::each(patches.len() / taps), &arguments)?;
                let columns = shaped(&memory, &[items, *groups, channels / groups * taps, width]);
                gpu.matmul(&weights, &columns, &sums.narrow(0, item, items).narrow(3, first, width), false)?;
            }
        }
        Ok(())
    }

    /// A product gives every tap of every window, and then each output adds up those that cover it.
    fn transposed(&self, gpu: &mut dyn Gpu) -> Result<()> {
        let Self { x, weight, bias, output, groups, steps, .. } = self;
        if output.is_empty() {
            return Ok(());
        }
        let (weights, [batch, channels]) =
            (self.matrices().transpose(1, 2), [0, 1].map(|axis| output.shape()[axis]));
        let columns = match flat(x) {
            Some(columns) => columns,
            None => flat(&gpu.contiguous(x)?).expect("it is contiguous"),
        };
        let (rows, positions) = (weights.shape()[1], columns.shape()[2]);
        let items = (BLOCK / (groups * rows).saturating_mul(positions).max(1)).clamp(1, batch);
        let memory = gpu.scratch(x.dtype().compute(), &[items, *groups, rows, positions])?;
        for (item, items) in runs(batch, items) {
            let columns = columns.narrow(0, item, items).split_axis(1, *groups);
            gpu.matmul(&weights, &columns, &memory.narrow(0, 0, items), false)?;
            let values =
                shaped(&memory, &[&[items, channels], &weight.shape()[2..], &x.shape()[2..]].concat());
            let output = output.narrow(0, item, items);
            let arguments = [(&values).into(), (*bias).into(), steps[..].into(), (&output).into()];
            gpu.launch("fold", Grid::each(output.len()), &arguments)?;
        }
        Ok(())
    }
}

/// The start and the length of each part of `0..len`, of up to `most`.
fn runs(len: usize, most: usize) -> impl Iterator<Item = (usize, usize)> {
    crate::kernels::matmul::matrix::runs(len, most).map(|run| (run.start, run.len()))
}
