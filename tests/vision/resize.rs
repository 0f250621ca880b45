//! `resize`, against its definition as a weighted sum over the whole input.

use crate::*;

const TRANSFORMATIONS: [&str; 7] = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];
const ROI: [f64; 2] = [0.25, 1.25];
const OUTSIDE: f64 = 9.0;
const A: f64 = -0.5;

#[derive(Debug)]
struct Modes {
    mode: &'static str,
    transformation: &'static str,
    nearest: &'static str,
    antialias: bool,
    excludes: bool,
}

impl Modes {
    fn coordinate(&self, at: f64, input: f64, output: f64, scale: f64) -> f64 {
        let coordinate = match (self.transformation, output > 1.0) {
            ("pytorch_half_pixel" | "align_corners", false) => 0.0,
            ("half_pixel" | "pytorch_half_pixel", _) => (at + 0.5) / scale - 0.5,
            ("half_pixel_symmetric", _) => {
                input / 2.0 * (1.0 - output / (scale * input)) + (at + 0.5) / scale - 0.5
            }
            ("align_corners", _) => at / (output - 1.0) * (input - 1.0),
            ("asymmetric", _) => at / scale,
            ("tf_half_pixel_for_nn", _) => (at + 0.5) / scale,
            (_, false) => (ROI[0] + ROI[1]) / 2.0 * (input - 1.0),
            (_, true) => (ROI[0] + at / (output - 1.0) * (ROI[1] - ROI[0])) * (input - 1.0),
        };
        // What rounding has moved off a whole number, or a half, goes back.
        let snapped = (2.0 * coordinate).round() / 2.0;
        if (coordinate - snapped).abs() < 1e-9 { snapped } else { coordinate }
    }

    /// The weight of an input that is `offset` after the coordinate.
    fn weight(&self, offset: f64, scale: f64) -> f64 {
        let d = offset.abs() * if self.antialias { scale.min(1.0) } else { 1.0 };
        match (self.mode, self.nearest) {
            ("linear", _) => (1.0 - d).max(0.0),
            ("cubic", _) if d <= 1.0 => (A + 2.0) * d.powi(3) - (A + 3.0) * d * d + 1.0,
            ("cubic", _) if d < 2.0 => A * (d.powi(3) - 5.0 * d * d + 8.0 * d - 4.0),
            ("cubic", _) => 0.0,
            (_, "floor") => f64::from(-1.0 < offset && offset <= 0.0),
            (_, "ceil") => f64::from((0.0..1.0).contains(&offset)),
            (_, "round_prefer_floor") => f64::from((-0.5..0.5).contains(&offset)),
            _ => f64::from(-0.5 < offset && offset <= 0.5),
        }
    }

    /// Resizes one axis. NaN marks what is outside.
    fn along(&self, x: &Tensor, axis: usize, output: usize, scale: f64) -> Result<Tensor> {
        let (elements, mut shape, input) = (values(x)?, x.shape().to_vec(), x.shape()[axis] as i64);
        shape[axis] = output;
        if output == x.shape()[axis] && scale == 1.0 && self.transformation != "tf_crop_and_resize" {
            return Ok(x.clone());
        }
        Tensor::from_fn(&shape, |at| {
            let mut index = unravel(at, &shape);
            let centre = self.coordinate(index[axis] as f64, input as f64, output as f64, scale);
            if self.transformation == "tf_crop_and_resize" && centre > (input - 1) as f64 {
                return NAN;
            }
            let (mut sum, mut total) = (0.0, 0.0);
            let margin = if self.excludes && self.mode != "nearest" { 0 } else { 2 * input + 2 };
            for tap in -margin..input + margin {
                let weight = self.weight(tap as f64 - centre, scale);
                index[axis] = tap.clamp(0, input - 1) as usize;
                sum += weight * elements[ravel(&index, x.shape())];
                total += weight;
            }
            sum / total
        })
    }
}

#[test]
fn random_resizes() -> Result<()> {
    for seed in 0..400 {
        let random = &mut Random::new(seed);
        let modes = Modes {
            mode: random.pick(&["nearest", "linear", "cubic"]),
            transformation: random.pick(&TRANSFORMATIONS),
            nearest: random.pick(&["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
            antialias: random.0.bool(),
            excludes: random.0.bool(),
        };
        let shape: Vec<_> = (0..random.0.usize(1..4)).map(|_| random.0.usize(1..7)).collect();
        let mut axes: Vec<_> = (0..shape.len()).collect();
        random.0.shuffle(&mut axes);
        axes.truncate(random.0.usize(1..3));
        let mut scales: Vec<_> =
            axes.iter().map(|_| random.pick(&[0.375, 0.5, 0.75, 1.0, 1.5, 2.0, 2.0, 3.0, 4.0])).collect();
        let mut sizes: Vec<_> =
            axes.iter().zip(&scales).map(|(&axis, scale)| (shape[axis] as f64 * scale) as i64).collect();
        let (dtype, by_size) = (random.float(), random.0.bool());
        println!("{modes:?}: axes {axes:?} of {shape:?} by {scales:?}, or with {by_size} to {sizes:?}");

        let x = random.reals(dtype, &shape)?;
        let mut exact = x.clone();
        for ((&axis, &size), &scale) in axes.iter().zip(&sizes).zip(&scales) {
            exact = modes.along(
                &exact,
                axis,
                size as usize,
                if by_size { size as f64 / shape[axis] as f64 } else { scale },
            )?;
        }
        let marked =
            values(&exact)?.iter().map(|&value| if value.is_nan() { OUTSIDE } else { value }).collect();

        if by_size {
            scales.clear()
        } else {
            sizes.clear()
        }
        let roi = ROI.map(|bound| vec![bound; axes.len()]).concat();
        let axes: Vec<_> =
            axes.iter().map(|&axis| axis as i64 - random.pick(&[0, shape.len() as i64])).collect();
        let Modes { mode, transformation, nearest, antialias, excludes } = modes;
        let found = ops::resize(
            &x,
            &scales,
            &sizes,
            &axes,
            mode,
            transformation,
            nearest,
            "stretch",
            antialias,
            excludes,
            A,
            &roi,
            OUTSIDE,
        );
        assert_like(&found?, &Tensor::from_vec(marked, exact.shape())?, 32.0);
    }
    Ok(())
}

pub fn resize(
    x: &Tensor,
    scales: &[f64],
    sizes: &[i64],
    axes: &[i64],
    mode: &str,
    policy: &str,
) -> Result<Tensor> {
    ops::resize(x, scales, sizes, axes, mode, "align_corners", "floor", policy, false, false, A, &[], 0.0)
}

#[test]
fn a_policy_keeps_the_aspect_ratio() -> Result<()> {
    let x = Tensor::zeros(DType::F32, [3, 4, 10])?;
    for (policy, shape) in [("stretch", [3, 5, 5]), ("not_larger", [3, 2, 5]), ("not_smaller", [3, 5, 13])] {
        assert_eq!(resize(&x, &[], &[5, 5], &[1, 2], "linear", policy)?.shape(), shape);
    }
    Ok(())
}

#[test]
fn a_scale_of_32_bits_gives_the_intended_extent() -> Result<()> {
    let x = Tensor::zeros(DType::F32, [10, 10])?;
    assert_eq!(resize(&x, &[0.7f32.into(), 0.699], &[], &[], "nearest", "stretch")?.shape(), [7, 6]);
    Ok(())
}

#[test]
fn an_output_on_an_input_ignores_an_infinite_neighbour() -> Result<()> {
    let found = resize(&vector(DType::F32, &[1.0, INF])?, &[], &[3], &[], "linear", "stretch")?;
    assert_exact(&found, &[1.0, INF, INF]);
    Ok(())
}
