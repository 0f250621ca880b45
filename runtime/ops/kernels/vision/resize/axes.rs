//! The extents of a resized tensor, and where each of its elements falls in the input.

use crate::kernels::vision::{bad_argument, choose};
use crate::shape::{Dims, resolve_axis};
use crate::{Error, Result};

/// Every whole number up to this is an `f64`.
const MAX_EXTENT: f64 = (1u64 << 53) as f64;

#[derive(Clone, Copy, PartialEq)]
enum Transformation {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    HalfPixelForNearest,
    Crop,
}

const TRANSFORMATIONS: [(&str, Transformation); 7] = [
    ("half_pixel", Transformation::HalfPixel),
    ("half_pixel_symmetric", Transformation::HalfPixelSymmetric),
    ("pytorch_half_pixel", Transformation::PytorchHalfPixel),
    ("align_corners", Transformation::AlignCorners),
    ("asymmetric", Transformation::Asymmetric),
    ("tf_half_pixel_for_nn", Transformation::HalfPixelForNearest),
    ("tf_crop_and_resize", Transformation::Crop),
];

#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub input: usize,
    pub output: usize,
    /// The scale as a fraction, so that a coordinate that should be whole, or a half, is exactly that.
    ratio: [f64; 2],
    transformation: Transformation,
    roi: [f64; 2],
}

impl Axis {
    fn unchanged(len: usize) -> Self {
        let transformation = Transformation::Asymmetric;
        Self { input: len, output: len, ratio: [1.0; 2], transformation, roi: [0.0, 1.0] }
    }

    pub fn is_unchanged(&self) -> bool {
        self.input == self.output && self.ratio[0] == self.ratio[1] && self.roi == [0.0, 1.0]
    }

    pub fn scale(&self) -> f64 {
        self.ratio[0] / self.ratio[1]
    }

    /// Where an output falls. Past either end by more than an element, it is held there.
    pub fn coordinate(&self, index: usize) -> f64 {
        self.unbounded(index).clamp(-1.0, self.input as f64)
    }

    /// The outputs that get the extrapolation value.
    pub fn outside(&self) -> impl Iterator<Item = usize> {
        let count = if self.transformation == Transformation::Crop { self.output } else { 0 };
        (0..count).filter(|&index| !(0.0..=self.input as f64 - 1.0).contains(&self.unbounded(index)))
    }

    fn unbounded(&self, index: usize) -> f64 {
        let (at, input, output) = (index as f64, self.input as f64, self.output as f64);
        let (unscaled, [start, end]) = (|length: f64| length * self.ratio[1] / self.ratio[0], self.roi);
        match self.transformation {
            _ if self.is_unchanged() => at,
            Transformation::PytorchHalfPixel | Transformation::AlignCorners if self.output == 1 => 0.0,
            Transformation::HalfPixel | Transformation::PytorchHalfPixel => unscaled(at + 0.5) - 0.5,
            Transformation::HalfPixelSymmetric => unscaled(at + 0.5 - output / 2.0) + (input - 1.0) / 2.0,
            Transformation::AlignCorners => at * (input - 1.0) / (output - 1.0),
            Transformation::Asymmetric => unscaled(at),
            Transformation::HalfPixelForNearest => unscaled(at + 0.5),
            Transformation::Crop if self.output == 1 => (start + end) * (input - 1.0) / 2.0,
            // The last is exact, so that a region that ends at the edge never rounds past it.
            Transformation::Crop if index + 1 == self.output => end * (input - 1.0),
            Transformation::Crop => {
                start * (input - 1.0) + at * (end - start) * (input - 1.0) / (output - 1.0)
            }
        }
    }
}

/// An extent times a scale, rounded down. Models hold scales as `f32`, in which 0.7 is a little less, so
/// a product that is whole in that precision counts as whole.
fn scaled(extent: usize, scale: f64) -> f64 {
    let exact = extent as f64 * scale;
    if exact as f32 == exact.ceil() as f32 && exact < f64::from(1 << 20) {
        exact.ceil()
    } else {
        exact.floor()
    }
}

/// The attributes that decide the axes.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub scales: &'a [f64],
    pub sizes: &'a [i64],
    pub axes: &'a [i64],
    pub transformation: &'a str,
    pub policy: &'a str,
    pub roi: &'a [f64],
}

impl Request<'_> {
    /// One for each axis of `x`.
    pub fn resolve(&self, x: &[usize]) -> Result<Dims<Axis>> {
        let transformation = choose("coordinate_transformation_mode", self.transformation, &TRANSFORMATIONS)?;
        let policies = [("stretch", None), ("not_larger", Some(false)), ("not_smaller", Some(true))];
        let keeps_largest = choose("keep_aspect_ratio_policy", self.policy, &policies)?;
        let chosen = self.chosen_axes(x.len())?;
        self.check_lists(chosen.len(), transformation)?;

        let ratio = |index: usize| match self.sizes.get(index) {
            Some(&size) => [size as f64, x[chosen[index]] as f64],
            None => [self.scales[index], 1.0],
        };
        let common = keeps_largest.and_then(|largest| {
            let ratios = (0..self.sizes.len()).map(ratio).filter(|ratio| ratio[1] > 0.0);
            ratios.reduce(|a, b| if (b[0] * a[1] > a[0] * b[1]) == largest { b } else { a })
        });
        let mut axes: Dims<Axis> = x.iter().map(|&len| Axis::unchanged(len)).collect();
        for (index, &axis) in chosen.iter().enumerate() {
            let (input, ratio) = (x[axis], common.unwrap_or_else(|| ratio(index)));
            let output = match (common, self.sizes.get(index)) {
                (Some(_), _) => (input as f64 * ratio[0] / ratio[1]).round(),
                (None, Some(&size)) => size as f64,
                (None, None) => scaled(input, ratio[0]),
            };
            if output > MAX_EXTENT || (input == 0 && output > 0.0) {
                let most = if input == 0 { 0.0 } else { MAX_EXTENT };
                return Err(Error::shape(format!(
                    "cannot resize axis {axis} of `x`, {x:?}, to {output} elements; ask for at most {most}"
                )));
            }
            let is_cropped = transformation == Transformation::Crop && !self.roi.is_empty();
            let roi = if is_cropped { [self.roi[index], self.roi[chosen.len() + index]] } else { [0.0, 1.0] };
            axes[axis] = Axis { input, output: output as usize, ratio, transformation, roi };
        }
        Ok(axes)
    }

    fn chosen_axes(&self, rank: usize) -> Result<Dims> {
        let mut chosen = Dims::new();
        for &axis in self.axes {
            let axis = resolve_axis(axis as isize, rank)?;
            if chosen.contains(&axis) {
                return Err(bad_argument(format!("`axes` is {:?}; name axis {axis} only once", self.axes)));
            }
            chosen.push(axis);
        }
        Ok(if chosen.is_empty() { (0..rank).collect() } else { chosen })
    }

    fn check_lists(&self, count: usize, transformation: Transformation) -> Result<()> {
        let Self { scales, sizes, roi, .. } = *self;
        let is_roi =
            |roi: &[f64]| roi.len() == 2 * count && roi.iter().all(|&bound| (bound as f32).is_finite());
        let message = if ![[count, 0], [0, count]].contains(&[scales.len(), sizes.len()]) {
            format!(
                "`scales` is {scales:?} and `sizes` is {sizes:?}; give {count} value(s) in one, and none in the other"
            )
        } else if !scales.iter().all(|scale| scale.is_finite() && *scale > 0.0) {
            format!("`scales` is {scales:?}, but each must be finite and above 0")
        } else if sizes.iter().any(|&size| size < 0) {
            format!("`sizes` is {sizes:?}, but each must be 0 or more")
        } else if transformation == Transformation::Crop && !roi.is_empty() && !is_roi(roi) {
            format!(
                "`roi` is {roi:?}, but it must have {count} finite start(s) and then as many ends, or be empty"
            )
        } else {
            return Ok(());
        };
        Err(bad_argument(message))
    }
}
