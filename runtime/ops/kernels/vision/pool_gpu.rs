//! The poolings on a GPU. They share `pool.cu`, and each has a summary of its own.

use super::pool::Pooling;
use super::window::{Axis, Window};
use crate::Error;
use crate::prelude::*;
use crate::shape::Dims;

/// The entries of `pool.cu`, and their spatial axes.
const ENTRIES: [(&str, usize); 2] = [("pool2", 2), ("pool6", 6)];

/// The taps along the last axis that are worth a thread of their own.
const TAPS_PER_THREAD: usize = 8;

/// A launch function, whose last attribute, if it has one, is the summary's option.
macro_rules! launches {
    ($($name:ident($($option:ident: $type:ty)?) $(-> $indices:ident)?,)*) => {$(
        pub(crate) fn $name(
            gpu: &mut dyn Gpu,
            x: &GpuView,
            kernel_shape: &[i64],
            strides: &[i64],
            pads: &[i64],
            dilations: &[i64],
            auto_pad: &str,
            ceil_mode: bool,
            $($option: $type,)?
            output: &GpuView,
            $($indices: &GpuView,)?
        ) -> Result<()> {
            let pooling = Pooling { kernel_shape, window: Window { strides, pads, dilations, auto_pad }, ceil_mode };
            run(gpu, x, pooling.axes(x.shape())?, 0.0 $(+ f64::from($option))?, output, None $(.or(Some($indices)))?)
        }
    )*};
}

launches! {
    launch_max(),
    launch_argmax(storage_order: bool) -> indices,
    launch_average(count_include_pad: bool),
    launch_norm(p: u32),
}

fn run(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    mut axes: Dims<Axis>,
    option: f64,
    output: &GpuView,
    indices: Option<&GpuView>,
) -> Result<()> {
    let (mut x, mut output) =
        (if indices.is_some() { gpu.contiguous(x)? } else { x.clone() }, output.clone());
    // A window over a whole channel is one long line, which many threads can share.
    let is_whole = |axis: &Axis| {
        (axis.kernel, axis.dilation, axis.before, axis.after, axis.output) == (axis.input, 1, 0, 0, 1)
    };
    let [batch, channels, plane] = [x.shape()[0], x.shape()[1], x.shape()[2..].iter().product()];
    if axes.iter().all(is_whole)
        && indices.is_none()
        && let (Some(lines), Some(results)) =
            (x.reshape(&[batch, channels, plane]), output.reshape(&[batch, channels, 1]))
    {
        (x, output) = (lines, results);
        axes = Dims::from_elem(Axis { kernel: plane, output: 1, ..Axis::pointwise(plane) }, 1);
    }
    let Some((entry, rank)) = ENTRIES.into_iter().find(|entry| axes.len() <= entry.1) else {
        let message =
            format!("`x` is {:?}, but a GPU pools over at most 6 axes; run it on the CPU", x.shape());
        return Err(Error::shape(message));
    };
    axes.insert_many(0, std::iter::repeat_n(Axis::pointwise(1), rank - axes.len()));
    let list = |fields: &[fn(&Axis) -> i64]| {
        fields.iter().flat_map(|field| axes.iter().map(field)).collect::<Vec<_>>()
    };
    let kernel = list(&[|axis| axis.kernel as i64]);
    let steps = list(&[|axis| axis.stride as i64, |axis| axis.dilation as i64]);
    let pads = list(&[|axis| axis.before as i64, |axis| axis.after as i64]);
    let [x, output] = [x, output].map(|view| view.with_rank(2, 2 + rank));
    let grid = Grid::rows(output.len(), axes[rank - 1].kernel.min(axes[rank - 1].input) / TAPS_PER_THREAD);
    gpu.launch(
        entry,
        grid,
        &[
            (&x).into(),
            kernel[..].into(),
            steps[..].into(),
            pads[..].into(),
            option.into(),
            (&output).into(),
            indices.into(),
        ],
    )
}
