//! The definitions of the sliding ops, an element at a time.

use opsmith::prelude::*;

use crate::support::{indices_of, values};

/// A window's attributes. No list is empty.
#[derive(Clone, Debug)]
pub struct Slide {
    pub kernel: Vec<i64>,
    pub strides: Vec<i64>,
    pub pads: Vec<i64>,
    pub dilations: Vec<i64>,
    pub auto_pad: &'static str,
}

/// The number of windows along an axis, and its padding.
#[derive(Clone, Copy)]
pub struct Fit {
    pub windows: usize,
    pub before: i64,
    pub after: i64,
}

impl Slide {
    pub fn plain(kernel: &[i64], stride: i64, pad: i64) -> Self {
        let (rank, kernel) = (kernel.len(), kernel.to_vec());
        let (strides, pads) = (vec![stride; rank], vec![pad; 2 * rank]);
        Self { kernel, strides, pads, dilations: vec![1; rank], auto_pad: "NOTSET" }
    }

    pub fn span(&self, axis: usize) -> i64 {
        (self.kernel[axis] - 1) * self.dilations[axis] + 1
    }

    /// The part of some padding that goes first.
    pub fn leading(&self, total: i64) -> i64 {
        if self.auto_pad == "SAME_UPPER" { total / 2 } else { total - total / 2 }
    }

    /// Counts the windows one by one.
    pub fn fit(&self, extents: &[usize], ceil_mode: bool) -> Vec<Fit> {
        let fit = |(axis, &len): (usize, &usize)| {
            let (len, stride, span) = (len as i64, self.strides[axis], self.span(axis));
            if self.auto_pad.starts_with("SAME") {
                let windows = (0..len).step_by(stride as usize).count();
                let total = ((windows as i64 - 1) * stride + span - len).max(0);
                return Fit { windows, before: self.leading(total), after: total - self.leading(total) };
            }
            let (before, after) = (self.pads[axis], self.pads[extents.len() + axis]);
            let overhangs = ceil_mode && self.auto_pad == "NOTSET";
            let end = len + after + if overhangs { stride - 1 } else { 0 };
            let windows = (-before..=end - span).step_by(stride as usize).count();
            let is_late = overhangs && windows > 0 && (windows as i64 - 1) * stride - before >= len;
            Fit { windows: windows - usize::from(is_late), before, after }
        };
        extents.iter().enumerate().map(fit).collect()
    }

    /// For each window, the tap and the position of each of its elements in the input, and how many
    /// taps it has in the padded input.
    pub fn windows(&self, extents: &[usize], fits: &[Fit]) -> Vec<(Vec<(usize, usize)>, usize)> {
        let counts: Vec<_> = fits.iter().map(|fit| fit.windows).collect();
        let window = |index: Vec<usize>| {
            let (mut inside, mut padded) = (vec![(0, 0)], 1);
            for (axis, (&len, fit)) in extents.iter().zip(fits).enumerate() {
                let (start, kernel) =
                    (index[axis] as i64 * self.strides[axis] - fit.before, self.kernel[axis]);
                let taps = (0..kernel).map(|tap| (tap as usize, start + tap * self.dilations[axis]));
                padded *= taps.clone().filter(|tap| tap.1 < len as i64 + fit.after).count();
                let taps = taps.filter(|tap| (0..len as i64).contains(&tap.1));
                let extend = |(outer, at): (usize, usize)| {
                    taps.clone().map(move |tap| (outer * kernel as usize + tap.0, at * len + tap.1 as usize))
                };
                inside = inside.into_iter().flat_map(extend).collect();
            }
            (inside, padded)
        };
        indices_of(&counts).map(window).collect()
    }
}

fn shape_of(batch: usize, channels: usize, fits: &[Fit]) -> Vec<usize> {
    [batch, channels].into_iter().chain(fits.iter().map(|fit| fit.windows)).collect()
}

/// A convolution, or with `transposed` the transpose of the one that has those inputs and those fits.
pub fn conv(
    [x, weight]: [&Tensor; 2],
    bias: Option<&Tensor>,
    slide: &Slide,
    group: usize,
    transposed: Option<(&[usize], &[Fit])>,
) -> Result<Tensor> {
    let (batch, filters, depth) = (x.shape()[0], weight.shape()[0], weight.shape()[1]);
    let own = if transposed.is_none() { slide.fit(&x.shape()[2..], false) } else { Vec::new() };
    let (extents, fits) = transposed.unwrap_or((&x.shape()[2..], &own));
    let (windows, plane) = (slide.windows(extents, fits), extents.iter().product::<usize>());
    let (shape, len) = match transposed {
        Some(_) => ([&[batch, depth * group], extents].concat(), plane),
        None => (shape_of(batch, filters, fits), windows.len()),
    };
    let bias = bias.map_or(Ok(vec![0.0; shape[1]]), values)?;
    let mut sums: Vec<f64> = (0..batch * shape[1] * len).map(|at| bias[at / len % shape[1]]).collect();
    let (taps, x, weight) = (slide.kernel.iter().product::<i64>() as usize, values(x)?, values(weight)?);
    for index in indices_of(&[batch, filters, depth]) {
        let (image, filter, channel) = (index[0], index[1], index[2]);
        let wide = ((image * group + filter / (filters / group)) * depth + channel) * plane;
        let weight = &weight[(filter * depth + channel) * taps..][..taps];
        // Padding is zeros, so it makes NaN of a weight that is not finite.
        let poison = |inside: &[(usize, usize)]| {
            (0..taps)
                .filter(|&tap| inside.iter().all(|own| own.0 != tap))
                .map(|tap| 0.0 * weight[tap])
                .sum::<f64>()
        };
        let is_finite = weight.iter().all(|weight| weight.is_finite());
        for (narrow, (inside, _)) in ((image * filters + filter) * windows.len()..).zip(&windows) {
            for &(tap, at) in inside {
                let (to, from) = if transposed.is_some() { (wide + at, narrow) } else { (narrow, wide + at) };
                sums[to] += weight[tap] * x[from];
            }
            if !is_finite && transposed.is_none() {
                sums[narrow] += poison(inside);
            }
        }
    }
    Tensor::from_vec(sums, shape)
}

/// `summary` gets the position and the value of each element of a window, and its taps with the padding.
pub fn pool(
    x: &Tensor,
    slide: &Slide,
    ceil_mode: bool,
    summary: impl Fn(&[(usize, f64)], usize) -> f64,
) -> Result<Tensor> {
    let (extents, elements) = (&x.shape()[2..], values(x)?);
    let (fits, plane) = (slide.fit(extents, ceil_mode), extents.iter().product::<usize>());
    let windows = slide.windows(extents, &fits);
    Tensor::from_fn(shape_of(x.shape()[0], x.shape()[1], &fits), |at| {
        let (start, (inside, padded)) = (at / windows.len() * plane, &windows[at % windows.len()]);
        summary(
            &inside.iter().map(|tap| (start + tap.1, elements[start + tap.1])).collect::<Vec<_>>(),
            *padded,
        )
    })
}

/// The position and the value of the first NaN, or else of the first greatest element.
pub fn greatest(window: &[(usize, f64)]) -> (f64, f64) {
    let top = window.iter().map(|element| element.1).fold(f64::NEG_INFINITY, f64::max);
    let found =
        window.iter().find(|element| element.1.is_nan()).or(window.iter().find(|element| element.1 == top));
    found.map_or((-1.0, top), |element| (element.0 as f64, element.1))
}

pub fn mean(window: &[(usize, f64)], count: usize) -> f64 {
    window.iter().map(|element| element.1).sum::<f64>() / count as f64
}

pub fn norm(window: &[(usize, f64)], p: u32) -> f64 {
    window.iter().map(|element| element.1.abs().powi(p as i32)).sum::<f64>().powf(1.0 / f64::from(p))
}
