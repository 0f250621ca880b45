//! Holds each op against its formula in plain `f64` Rust, at every SIMD level.

use opsmith::cpu::with_level;
use opsmith::prelude::*;
use opsmith::simd::SimdLevel;
use real_ops::*;

fn at_every_level(test: impl Fn() -> Result<()>) -> Result<()> {
    SimdLevel::available().try_for_each(|level| with_level(level, &test))
}

/// Values in [-4, 4), which differ with the seed.
fn sample(shape: &[usize], seed: u64) -> Result<Tensor> {
    Tensor::from_fn(shape, |index| {
        let mixed = (index as u64 + (seed << 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as f32 / (1 << 21) as f32 - 4.0
    })
}

fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    tensor.cast(DType::F64)?.to_vec()
}

#[track_caller]
fn assert_close(found: &Tensor, expected: &[f64], tolerance: f64) -> Result<()> {
    assert_eq!(found.len(), expected.len());
    for (index, (value, &wanted)) in values(found)?.into_iter().zip(expected).enumerate() {
        let is_close = (value - wanted).abs() <= tolerance * wanted.abs().max(1.0) && wanted.is_finite();
        let is_same = value == wanted || value.is_nan() && wanted.is_nan();
        assert!(is_close || is_same, "element {index} of {:?} is {value}, not {wanted}", found.shape());
    }
    Ok(())
}

#[test]
fn rope_turns_halves_and_pairs() -> Result<()> {
    at_every_level(|| {
        for (dtype, tolerance) in [(DType::F32, 1e-5), (DType::F16, 1e-3), (DType::BF16, 1e-2)] {
            for half in [0, 1, 3, 8, 17, 32, 40, 64, 75] {
                // As it comes from a projection: [B, S, H, D], viewed as [B, H, S, D].
                let x = sample(&[2, 5, 3, 2 * half], 1)?.cast(dtype)?.transpose(1, 2)?;
                let (cos, sin) = (sample(&[5, half], 2)?.cast(dtype)?, sample(&[5, half], 3)?.cast(dtype)?);
                let (xs, cosines, sines) = (values(&x)?, values(&cos)?, values(&sin)?);
                let turned = |step: usize, distance: usize| {
                    let mut turned = xs.clone();
                    for (row, i) in (0..30).flat_map(|row| (0..half).map(move |i| (row, i))) {
                        let (a, angle) = (row * 2 * half + i * step, row % 5 * half + i);
                        turned[a] = xs[a] * cosines[angle] - xs[a + distance] * sines[angle];
                        turned[a + distance] = xs[a] * sines[angle] + xs[a + distance] * cosines[angle];
                    }
                    turned
                };
                assert_close(&rope(&x, &cos, &sin)?, &turned(1, half), tolerance)?;
                assert_close(&rope_interleaved(&x, &cos, &sin)?, &turned(2, 1), tolerance)?;
            }
        }
        Ok(())
    })
}

#[test]
fn an_image_becomes_normalised_planes() -> Result<()> {
    let (mean, deviation) = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]);
    at_every_level(|| {
        for [height, width] in [[0, 4], [1, 1], [5, 7], [9, 8], [131, 257]] {
            let bytes: Vec<_> =
                (0..height * width * 3).map(|index| (index * 7 + index / 256) as u8).collect();
            let planes = preprocess(&TensorRef::new(&bytes, [height, width, 3])?, mean, deviation)?;
            assert!(planes.shape() == [3, height, width] && planes.is_contiguous());
            let plane = |channel: usize| {
                let (mean, deviation) = (f64::from(mean[channel]), f64::from(deviation[channel]));
                bytes.chunks(3).map(move |pixel| (f64::from(pixel[channel]) / 255.0 - mean) / deviation)
            };
            assert_close(&planes, &(0..3).flat_map(plane).collect::<Vec<_>>(), 1e-6)?;
        }
        Ok(())
    })
}

fn dequantized(codes: &Tensor, scales: &Tensor) -> Result<Vec<f64>> {
    let (codes, scales) = (codes.to_vec::<u32>()?, values(scales)?);
    let weight =
        |index: usize| scales[index / 32] * (f64::from(codes[index / 8] >> (index % 8 * 4) & 15) - 8.0);
    Ok((0..codes.len() * 8).map(weight).collect())
}

#[test]
fn quantising_moves_a_weight_by_one_step_at_most() -> Result<()> {
    let weights = sample(&[7, 96], 1)?;
    let (codes, scales) = q4_quantize(&weights)?;
    let (steps, found) = (values(&scales)?, dequantized(&codes, &scales)?);
    for (index, weight) in values(&weights)?.into_iter().enumerate() {
        // Only a weight that would need the code for +8 is further than half a step.
        let step = steps[index / 32];
        assert!((found[index] - weight).abs() <= step.abs() * if weight / step > 7.0 { 1.01 } else { 0.51 });
    }
    let (codes, scales) = q4_quantize(Tensor::zeros(DType::F32, [1, 32])?)?;
    assert_eq!(dequantized(&codes, &scales)?, [0.0; 32]);
    Ok(())
}

#[test]
fn the_quantised_product_is_that_of_the_dequantised_matrix() -> Result<()> {
    at_every_level(|| {
        for [rows, blocks] in [[0, 1], [2, 0], [1, 1], [3, 3], [5, 8], [2, 16], [130, 19]] {
            let (codes, scales) = q4_quantize(sample(&[rows, 32 * blocks], 1)?)?;
            let x = sample(&[32 * blocks], 2)?;
            let (weights, xs) = (dequantized(&codes, &scales)?, values(&x)?);
            let dot = |row: usize| xs.iter().zip(&weights[row * xs.len()..]).map(|(x, w)| x * w).sum();
            assert_close(&q4_matvec(&codes, &scales, &x)?, &(0..rows).map(dot).collect::<Vec<_>>(), 1e-4)?;
        }
        Ok(())
    })
}

#[test]
fn quantised_ops_refuse_other_shapes() -> Result<()> {
    assert!(q4_quantize(sample(&[2, 40], 1)?).unwrap_err().to_string().contains("a multiple of 32"));
    let (codes, scales) = q4_quantize(sample(&[2, 64], 1)?)?;
    assert!(q4_matvec(&codes, &scales, sample(&[32], 2)?).unwrap_err().to_string().contains("[N, K / 8]"));
    assert!(q4_matvec(&codes, scales.reshape([1, 4])?, sample(&[64], 2)?).is_err());
    Ok(())
}

#[test]
fn log_sum_exp_takes_either_axis_and_does_not_overflow() -> Result<()> {
    at_every_level(|| {
        for len in [1, 7, 64, 1001] {
            // `exp` of these is beyond `f32`, but not `f64`.
            let x = (sample(&[3, len], 1)? + 200.0)?;
            let expected: Vec<_> =
                values(&x)?.chunks(len).map(|row| row.iter().map(|x| x.exp()).sum::<f64>().ln()).collect();
            assert_close(&log_sum_exp(&x, 1)?, &expected, 2e-7)?;
            assert_close(&log_sum_exp(x.transpose(0, 1)?.contiguous()?, 0)?, &expected, 2e-7)?;
        }
        let (infinity, nan) = (f64::INFINITY, f64::NAN);
        for row in
            [&[][..], &[-infinity; 2], &[-infinity, 1.0], &[infinity; 2], &[1.0, nan], &[nan, infinity]]
        {
            let expected = row.iter().map(|x| x.exp()).sum::<f64>().ln();
            assert_close(&log_sum_exp(Tensor::from_slice(row), 0)?, &[expected], 1e-15)?;
        }
        Ok(())
    })
}

#[test]
fn add_rms_norm_gives_the_norm_and_the_sum() -> Result<()> {
    at_every_level(|| {
        for len in [1, 9, 64, 333] {
            let (x, residual, weight) = (sample(&[4, len], 1)?, sample(&[4, len], 2)?, sample(&[len], 3)?);
            let sums: Vec<_> = values(&x)?.iter().zip(values(&residual)?).map(|(x, r)| x + r).collect();
            let mut norms = Vec::new();
            for row in sums.chunks(len) {
                let root = (row.iter().map(|sum| sum * sum).sum::<f64>() / len as f64 + 0.25).sqrt();
                norms.extend(row.iter().zip(values(&weight)?).map(|(sum, weight)| sum / root * weight));
            }
            let (norm, sum) = add_rms_norm(&x, &residual, &weight, 0.25)?;
            assert_close(&norm, &norms, 1e-6)?;
            assert_close(&sum, &sums, 1e-7)?;
        }
        Ok(())
    })
}

#[test]
fn adam_updates_its_three_tensors() -> Result<()> {
    const LEN: usize = 77;
    at_every_level(|| {
        let mut weight = sample(&[LEN], 0)?;
        let (mut mean, mut variance) = (Tensor::zeros(DType::F32, [LEN])?, Tensor::zeros(DType::F32, [LEN])?);
        let (mut w, mut m, mut v) = (values(&weight)?, [0.0; LEN], [0.0; LEN]);
        for step in 1..=5 {
            let gradient = sample(&[LEN], step as u64)?;
            let (bias1, bias2) = (1.0 - 0.9f64.powi(step), 1.0 - 0.999f64.powi(step));
            adam(&mut weight, &mut mean, &mut variance, &gradient, 0.1, 0.9, 0.999, 1e-8, bias1, bias2)?;
            for (i, g) in values(&gradient)?.into_iter().enumerate() {
                (m[i], v[i]) = (0.9 * m[i] + 0.1 * g, 0.999 * v[i] + 0.001 * g * g);
                w[i] -= 0.1 * (m[i] / bias1) / ((v[i] / bias2).sqrt() + 1e-8);
            }
            assert_close(&weight, &w, 1e-5)?;
            assert_close(&mean, &m, 1e-6)?;
            assert_close(&variance, &v, 1e-6)?;
        }
        Ok(())
    })
}

#[test]
fn the_kernels_pass_the_checker() -> Result<(), opsmith::check::Failure> {
    use opsmith::check::Check;
    for op in [real_ops::rope::def(), real_ops::rope_interleaved::def()] {
        let check = Check::new(op).inputs(|sample| {
            let half = sample.size();
            Ok(vec![sample.tensor([2, 2 * half])?, sample.tensor([half])?, sample.tensor([half])?])
        });
        check.run()?;
    }
    let others = [
        real_ops::normalize_pixel::def(),
        real_ops::log_sum_exp::def(),
        real_ops::add_rms_norm::def(),
        real_ops::adam::def(),
    ];
    others.into_iter().try_for_each(|op| Check::new(op).run().map(drop))
}
