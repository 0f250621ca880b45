//! The geometry of a window that slides over spatial axes.

use std::ops::Range;

use super::{bad_argument, choose};
use crate::shape::Dims;
use crate::{Error, Result};

/// The largest stride, dilation or padding, and the longest padded axis. With them no position overflows.
const MAX_ATTRIBUTE: i64 = i32::MAX as i64;
const MAX_EXTENT: i128 = isize::MAX as i128 / 4;

/// One spatial axis. Tap `t` of window `w` is at `w * stride + t * dilation - before` in the input.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Axis {
    pub input: usize,
    /// The number of windows.
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding on each side. Only that of a transposed window can be negative.
    pub before: isize,
    pub after: isize,
}

impl Axis {
    /// An axis along which each window is one element.
    pub const fn pointwise(len: usize) -> Self {
        Self { input: len, output: len, kernel: 1, stride: 1, dilation: 1, before: 0, after: 0 }
    }

    pub fn is_pointwise(&self) -> bool {
        self.kernel == 1
            && (self.stride == 1 || self.input == 1)
            && self.before == 0
            && self.input == self.output
    }

    /// Where a tap of a window is. It may be in the padding.
    #[inline]
    pub fn position(&self, window: usize, tap: usize) -> isize {
        (window * self.stride + tap * self.dilation) as isize - self.before
    }

    /// The taps of a window that are in the input.
    #[inline]
    pub fn taps_inside(&self, window: usize) -> Range<usize> {
        steps_inside(self.position(window, 0), self.dilation, self.kernel, self.input)
    }

    /// How many taps of a window are in the input or its padding.
    #[inline]
    pub fn padded_taps(&self, window: usize) -> usize {
        let padded = self.input.wrapping_add_signed(self.before + self.after);
        steps_inside((window * self.stride) as isize, self.dilation, self.kernel, padded).len()
    }

    /// Those of `windows` that have this tap in the input.
    #[inline]
    pub fn windows_inside(&self, tap: usize, windows: Range<usize>) -> Range<usize> {
        let inside = steps_inside(self.position(windows.start, tap), self.stride, windows.len(), self.input);
        windows.start + inside.start..windows.start + inside.end
    }
}

/// The `i` below `count` for which `start + i * step` is in `0..len`.
#[inline]
fn steps_inside(start: isize, step: usize, count: usize, len: usize) -> Range<usize> {
    let reaching = |bound: isize| {
        let distance = (bound - start).max(0) as usize;
        // A division is slow, and most steps are 1 or 2.
        count.min(if step > 2 { distance.div_ceil(step) } else { (distance + step - 1) >> (step - 1) })
    };
    reaching(0)..reaching(len as isize)
}

/// The same windows over fewer axes, where neighbours are pointwise or an axis has one element.
pub(super) fn merged(axes: &[Axis]) -> Dims<Axis> {
    let mut kept = Dims::<Axis>::new();
    for &axis in axes.iter().filter(|axis| !(axis.is_pointwise() && axis.input == 1)) {
        match kept.last_mut() {
            Some(last) if last.is_pointwise() && axis.is_pointwise() => {
                *last = Axis::pointwise(last.input * axis.input);
            }
            _ => kept.push(axis),
        }
    }
    kept
}

/// The batch, the channels and the spatial extents of `x`.
pub(super) fn split_shape(x: &[usize]) -> Result<(usize, usize, &[usize])> {
    match x {
        [batch, channels, spatial @ ..] if !spatial.is_empty() => Ok((*batch, *channels, spatial)),
        _ => Err(Error::shape(format!(
            "`x` is {x:?}, but it must be [batch, channels, ..] with a spatial axis; add axes with `unsqueeze`"
        ))),
    }
}

/// Checks a list that has `len` values from `least` up, or none.
pub(super) fn check_list(name: &str, list: &[i64], len: usize, least: i64) -> Result<()> {
    if !list.is_empty() && list.len() != len {
        return Err(bad_argument(format!(
            "`{name}` is {list:?}, but for the spatial axes of `x` it must have {len} value(s), or none"
        )));
    }
    if list.iter().any(|value| !(least..=MAX_ATTRIBUTE).contains(value)) {
        return Err(bad_argument(format!(
            "`{name}` is {list:?}, but each must be from {least} to {MAX_ATTRIBUTE}"
        )));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Explicit,
    Valid,
    SameUpper,
    SameLower,
}

impl Padding {
    fn is_same(self) -> bool {
        matches!(self, Self::SameUpper | Self::SameLower)
    }

    /// The part of `total` that goes before the axis.
    fn before(self, total: i128) -> i128 {
        if self == Self::SameUpper { total >> 1 } else { total - (total >> 1) }
    }
}

/// The attributes that every sliding op has.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub strides: &'a [i64],
    pub pads: &'a [i64],
    pub dilations: &'a [i64],
    pub auto_pad: &'a str,
}

/// The attributes of one axis, in a type in which no formula overflows.
struct Given {
    stride: i128,
    /// The distance that a window covers.
    span: i128,
    pads: [i128; 2],
}

impl Window<'_> {
    /// The axes of a convolution or a pooling of an input with these spatial extents.
    pub fn slide(&self, inputs: &[usize], kernel: &[usize], ceil_mode: bool) -> Result<Dims<Axis>> {
        let (padding, mut axes) = (self.check(kernel)?, Dims::new());
        for (index, &input) in inputs.iter().enumerate() {
            let (Given { stride, span, mut pads }, len) = (self.given(index, kernel), input as i128);
            if padding.is_same() {
                let covered = (input.div_ceil(stride as usize) as i128 - 1) * stride + span;
                let total = (covered - len).max(0);
                pads = [padding.before(total), total - padding.before(total)];
            }
            let room = len + pads[0] + pads[1] - span;
            let mut output = if stride == 1 { room } else { room.div_euclid(stride) } + 1;
            let overhangs = ceil_mode && padding == Padding::Explicit;
            if overhangs {
                output += i128::from(room.rem_euclid(stride) != 0);
                output -= i128::from(output > 0 && (output - 1) * stride >= len + pads[0]);
            }
            if output < 1 && input > 0 {
                return Err(Error::shape(format!(
                    "the window covers {span} elements, but axis {} of `x` has {} with its padding; pad it, or \
                     use a smaller kernel or dilation",
                    index + 2,
                    room + span
                )));
            }
            axes.push(self.axis(index, kernel, [len, output.max(0)], pads)?);
        }
        Ok(axes)
    }

    /// The axes of the convolution that has outputs of these extents. Its input is the transpose's result.
    pub fn spread(
        &self,
        outputs: &[usize],
        kernel: &[usize],
        output_padding: &[i64],
        output_shape: &[i64],
    ) -> Result<Dims<Axis>> {
        let (padding, mut axes) = (self.check(kernel)?, Dims::new());
        check_list("output_padding", output_padding, kernel.len(), 0)?;
        check_list("output_shape", output_shape, kernel.len(), 0)?;
        for (index, &output) in outputs.iter().enumerate() {
            let (Given { stride, span, mut pads }, count) = (self.given(index, kernel), output as i128);
            let full = (count - 1) * stride + span + i128::from(*output_padding.get(index).unwrap_or(&0));
            let wanted = output_shape.get(index).map(|&extent| i128::from(extent));
            if let Some(wanted) = wanted.or(padding.is_same().then_some(count * stride)) {
                // What the windows do not reach is at the end, as if it were `output_padding`.
                let before = padding.before((full - wanted).max(0));
                pads = [before, full - wanted - before];
            }
            let len = if output == 0 && wanted.is_none() { 0 } else { full - pads[0] - pads[1] };
            if len < 0 {
                return Err(Error::shape(format!(
                    "`pads` is {:?}, but axis {} of the result has only {full} elements to crop; use less",
                    self.pads,
                    index + 2
                )));
            }
            axes.push(self.axis(index, kernel, [len, count], pads)?);
        }
        Ok(axes)
    }

    fn check(&self, kernel: &[usize]) -> Result<Padding> {
        use Padding::*;
        if kernel.contains(&0) {
            return Err(Error::shape(format!("the kernel is {kernel:?}, but each extent must be 1 or more")));
        }
        check_list("strides", self.strides, kernel.len(), 1)?;
        check_list("dilations", self.dilations, kernel.len(), 1)?;
        check_list("pads", self.pads, 2 * kernel.len(), 0)?;
        let choices =
            [("NOTSET", Explicit), ("VALID", Valid), ("SAME_UPPER", SameUpper), ("SAME_LOWER", SameLower)];
        let padding = choose("auto_pad", self.auto_pad, &choices)?;
        if padding != Explicit && self.pads.iter().any(|&pad| pad != 0) {
            return Err(bad_argument(format!(
                "`pads` is {:?}, but `auto_pad` is {:?}; give only one of them",
                self.pads, self.auto_pad
            )));
        }
        Ok(padding)
    }

    fn given(&self, index: usize, kernel: &[usize]) -> Given {
        let value = |list: &[i64], index: usize, default| i128::from(*list.get(index).unwrap_or(&default));
        Given {
            stride: value(self.strides, index, 1),
            span: (kernel[index] as i128 - 1) * value(self.dilations, index, 1) + 1,
            pads: [value(self.pads, index, 0), value(self.pads, kernel.len() + index, 0)],
        }
    }

    fn axis(
        &self,
        index: usize,
        kernel: &[usize],
        [input, output]: [i128; 2],
        pads: [i128; 2],
    ) -> Result<Axis> {
        let Given { stride, span, .. } = self.given(index, kernel);
        if input.max(output * stride + span) > MAX_EXTENT {
            return Err(Error::shape(format!(
                "the windows along axis {} cover more than {MAX_EXTENT} elements; use a smaller stride or dilation",
                index + 2
            )));
        }
        Ok(Axis {
            input: input as usize,
            output: output as usize,
            kernel: kernel[index],
            stride: stride as usize,
            dilation: *self.dilations.get(index).unwrap_or(&1) as usize,
            before: pads[0] as isize,
            after: pads[1] as isize,
        })
    }
}
