//! Softmax and the norms.

use opsmith::prelude::*;

use crate::support::*;

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn log_softmax(row: &[f64]) -> Vec<f64> {
    let peak = row.iter().copied().fold(-INF, f64::max);
    let total: f64 = row.iter().map(|x| (x - peak).exp()).sum();
    row.iter().map(|x| x - peak - total.ln()).collect()
}

fn rms_norm(row: &[f64], eps: f64) -> Vec<f64> {
    let size = (mean(row.iter().map(|x| x * x)) + eps).sqrt();
    row.iter().map(|x| x / size).collect()
}

fn layer_norm(row: &[f64], eps: f64) -> Vec<f64> {
    let centre = mean(row.iter().map(|x| x - row[0]));
    rms_norm(&row.iter().map(|x| x - row[0] - centre).collect::<Vec<_>>(), eps)
}

fn by_rows(x: &Tensor, exact: impl Fn(&[f64]) -> Vec<f64>) -> Result<Vec<f64>> {
    Ok(values(x)?.chunks(x.shape()[x.rank() - 1].max(1)).flat_map(exact).collect())
}

/// `layer_norm` with a weight of 1 and no bias.
fn plain_layer_norm(x: &Tensor) -> Result<Tensor> {
    ops::layer_norm(x, Tensor::ones(x.dtype(), x.shape())?, Tensor::zeros(x.dtype(), x.shape())?, 1e-5)
}

#[test]
fn softmax_of_any_view() {
    for_all(80, (shape(1..4), dtype_of(ops::softmax::def())), |(shape, dtype), random| {
        let x = random.reals(*dtype, shape)?;
        let (logs, found) = (by_rows(&x, log_softmax)?, ops::softmax(&x)?);
        assert_eq!((found.shape(), found.dtype()), (&shape[..], *dtype));
        assert_close(&found, &logs.iter().map(|log| log.exp()).collect::<Vec<_>>(), 32.0, 0.0);
        assert_close(&ops::log_softmax(x)?, &logs, 8.0, 1.0);
        Ok(())
    });
}

#[test]
fn norms_of_any_view() {
    for_all(80, (shape(1..4), dtype_of(ops::layer_norm::def())), |(shape, dtype), random| {
        let (x, row) = (random.reals(*dtype, shape)?, &shape[shape.len() - 1..]);
        let (weight, bias) = (random.reals(*dtype, row)?, random.reals(*dtype, row)?);
        let (weights, biases) = (values(&weight)?, values(&bias)?);
        let scaled = |row: Vec<f64>| row.into_iter().zip(&weights).map(|(x, weight)| x * weight);
        let exact = by_rows(&x, |row| scaled(rms_norm(row, 1e-3)).collect())?;
        assert_close(&ops::rms_norm(&x, &weight, 1e-3)?, &exact, 16.0, 0.0);
        let exact =
            by_rows(&x, |row| scaled(layer_norm(row, 1e-3)).zip(&biases).map(|(x, b)| x + b).collect())?;
        assert_close(&ops::layer_norm(x, weight, bias, 1e-3)?, &exact, 16.0, 4.0);
        Ok(())
    });
}

#[test]
fn softmax_takes_masks_and_large_values() {
    at_each_level(|| {
        for dtype in FLOATS {
            let masked = vector(dtype, &[-INF, 6e4, -INF, 6e4])?;
            assert_exact(&ops::softmax(&masked)?, &[0.0, 0.5, 0.0, 0.5]);
            assert_close(&ops::log_softmax(&masked)?, &[-INF, 0.5f64.ln(), -INF, 0.5f64.ln()], 4.0, 0.0);
            assert_exact(&ops::log_softmax(vector(dtype, &[-1024.0, 1024.0])?)?, &[-2048.0, 0.0]);
            // Lanes past the end of a row must not count as zeros.
            assert_exact(&ops::softmax(vector(dtype, &[-6e4; 2])?)?, &[0.5; 2]);
            for row in [[-INF, -INF], [1.0, NAN], [1.0, INF]] {
                assert_exact(&ops::softmax(vector(dtype, &row)?)?, &[NAN; 2]);
            }
        }
        Ok(())
    });
}

#[test]
fn an_empty_axis_keeps_its_shape() -> Result<()> {
    let (x, none) = (Tensor::zeros(DType::F32, [2, 0])?, Tensor::zeros(DType::F32, [0])?);
    for found in [ops::softmax(&x), ops::log_softmax(&x), ops::rms_norm(&x, none, 1e-5), plain_layer_norm(&x)]
    {
        assert_eq!(found?.shape(), [2, 0]);
    }
    Ok(())
}

#[test]
fn a_scalar_is_a_row_of_one() -> Result<()> {
    let x = Tensor::scalar(-3.0f32);
    for (found, exact) in [
        (ops::softmax(&x)?, 1.0),
        (ops::log_softmax(&x)?, 0.0),
        (ops::rms_norm(&x, 2.0, 0.0)?, -2.0),
        (plain_layer_norm(&x)?, 0.0),
    ] {
        assert_eq!(found.rank(), 0);
        assert_close(&found, &[exact], 1.0, 0.0);
    }
    Ok(())
}

#[test]
fn variance_survives_a_large_mean() {
    at_each_level(|| {
        let found = plain_layer_norm(&vector(DType::F32, &[40000.0, 40001.0, 40002.0, 40003.0])?)?;
        assert_close(&found, &[-1.34164, -0.44721, 0.44721, 1.34164], 100.0, 1.0);
        // Here the mean itself is not an `f32`.
        let mut random = Random::new(1);
        for (centre, len) in [(4e4, 7), (1e6, 385), (-3e5, 5000)] {
            let x = random.view(DType::F32, &[len], |random| centre + random.f64())?;
            assert_close(&plain_layer_norm(&x)?, &by_rows(&x, |row| layer_norm(row, 1e-5))?, 16.0, 1.0);
        }
        Ok(())
    });
}

#[test]
fn norms_do_not_overflow_on_the_way() {
    let row = [1.0, -0.5, 1.0, 0.25, 0.75];
    at_each_level(|| {
        for dtype in FLOATS {
            let sizes =
                [13, 15, 46, 47, 64, 100, 127, 494, 496, 600, 1023].map(|power| libm::ldexp(1.0, power));
            for size in sizes.into_iter().filter(|&size| rounded(dtype, size).is_finite()) {
                let (x, eps) = (vector(dtype, &row.map(|x| x * size))?, 1e-5 / size / size);
                assert_close(&plain_layer_norm(&x)?, &layer_norm(&row, eps), 8.0, 1.0);
                assert_close(
                    &ops::rms_norm(&x, Tensor::ones(dtype, [5])?, 1e-5)?,
                    &rms_norm(&row, eps),
                    8.0,
                    0.0,
                );
                assert_exact(&plain_layer_norm(&vector(dtype, &[size; 5])?)?, &[0.0; 5]);
            }
            assert_exact(&plain_layer_norm(&vector(dtype, &[1.0, NAN])?)?, &[NAN; 2]);
        }
        Ok(())
    });
}
