//! Checks the shapes of a convolution, and brings it to three spatial axes.

use crate::kernels::vision::bad_argument;
use crate::kernels::vision::window::{Axis, Window, merged, split_shape};
use crate::shape::Dims;
use crate::{Error, Result};

/// The most spatial axes.
pub(super) const RANK: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Attributes<'a> {
    pub window: Window<'a>,
    pub group: usize,
    /// The `output_padding` and the `output_shape` of a transposed convolution.
    pub transposed: Option<[&'a [i64]; 2]>,
}

pub(super) struct Geometry {
    pub batch: usize,
    pub groups: usize,
    /// The channels that each group reads,
    pub inputs: usize,
    /// and those that it writes.
    pub outputs: usize,
    /// Any that the convolution lacks come first, with one element.
    pub axes: [Axis; RANK],
}

impl Geometry {
    /// The elements of a channel that the windows slide over.
    pub fn plane(&self) -> usize {
        self.axes.iter().map(|axis| axis.input).product()
    }

    /// The number of windows.
    pub fn positions(&self) -> usize {
        self.axes.iter().map(|axis| axis.output).product()
    }

    /// The elements of a window, in one channel.
    pub fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.kernel).product()
    }

    /// Whether each window is the one element at its own position.
    pub fn is_pointwise(&self) -> bool {
        self.axes
            .iter()
            .all(|axis| (axis.kernel, axis.stride, axis.before, axis.output) == (1, 1, 0, axis.input))
    }

    /// The number of products in each sum.
    pub fn depth(&self) -> usize {
        self.inputs * self.taps()
    }

    /// The index along each axis of the window at a row-major position.
    pub fn window_at(&self, position: usize) -> [usize; RANK] {
        let [_, rows, columns] = self.axes.map(|axis| axis.output);
        [position / columns / rows, position / columns % rows, position % columns]
    }
}

impl Attributes<'_> {
    pub fn shape(&self, x: &[usize], weight: &[usize], bias: Option<&[usize]>) -> Result<Dims> {
        let (outputs, axes) = self.resolve(x, weight)?;
        if let Some(bias) = bias.filter(|bias| *bias != [outputs]) {
            return Err(Error::shape(format!(
                "`bias` is {bias:?}, but it must be [{outputs}], one value for each output channel"
            )));
        }
        let extents =
            axes.iter().map(|axis| if self.transposed.is_some() { axis.input } else { axis.output });
        Ok([x[0], outputs].into_iter().chain(extents).collect())
    }

    pub fn geometry(&self, x: &[usize], weight: &[usize]) -> Result<Geometry> {
        let (outputs, axes) = self.resolve(x, weight)?;
        let (kept, mut axes, groups) = (merged(&axes), [Axis::pointwise(1); RANK], self.group);
        axes[RANK - kept.len()..].copy_from_slice(&kept);
        Ok(Geometry { batch: x[0], groups, inputs: x[1] / groups, outputs: outputs / groups, axes })
    }

    /// The output channels and the spatial axes.
    pub fn resolve(&self, x: &[usize], weight: &[usize]) -> Result<(usize, Dims<Axis>)> {
        let ((_, channels, spatial), group) = (split_shape(x)?, self.group);
        if spatial.len() > RANK {
            return Err(Error::shape(format!(
                "`x` is {x:?}, but it can have at most {RANK} spatial axes; merge some with `reshape`"
            )));
        }
        if group == 0 || !channels.is_multiple_of(group) {
            return Err(bad_argument(format!(
                "`group` is {group}, but it must be 1 or more and divide the {channels} channels of `x`"
            )));
        }
        let misfit = |form: String| {
            Error::shape(format!(
                "`weight` is {weight:?}, but for `x` of {x:?} in {group} group(s) it must be {form}, with {} \
                 kernel extent(s)",
                spatial.len()
            ))
        };
        let has_rank = weight.len() == x.len();
        if let Some([output_padding, output_shape]) = self.transposed {
            let outputs = (has_rank && weight[0] == channels).then(|| weight[1].checked_mul(group)).flatten();
            let outputs = outputs.ok_or_else(|| misfit(format!("[{channels}, outputs / {group}, ..]")))?;
            Ok((outputs, self.window.spread(spatial, &weight[2..], output_padding, output_shape)?))
        } else if has_rank && weight[1] == channels / group && weight[0].is_multiple_of(group) {
            Ok((weight[0], self.window.slide(spatial, &weight[2..], false)?))
        } else {
            Err(misfit(format!("[a multiple of {group}, {}, ..]", channels / group)))
        }
    }
}
