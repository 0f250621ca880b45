//! `trilu`, `non_zero` and the norms.

use opsmith::ErrorKind::{Argument, DType as WrongDType, Shape};
use opsmith::prelude::*;

use crate::support::*;
use crate::{Array, random_cases};

fn random_shape(random: &mut Random, least_rank: usize) -> Vec<usize> {
    (0..random.0.usize(least_rank..5)).map(|_| random.pick(&[0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 6])).collect()
}

#[test]
fn triangles() {
    random_cases(60, |random| {
        let (shape, dtype, upper) = (random_shape(random, 2), random.pick(&DType::ELEMENTS), random.0.bool());
        let (x, k) = (random.integers(dtype, &shape)?, random.pick(&[i64::MIN, -2, -1, 0, 1, 3, i64::MAX]));
        let exact = indices_of(&shape).zip(values(&x)?).map(|(at, value)| {
            let diagonal = at[at.len() - 1] as i64 - at[at.len() - 2] as i64;
            if diagonal == k || (diagonal > k) == upper { value } else { 0.0 }
        });
        assert_exact(&ops::trilu(&x, k, upper)?, &exact.collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn indices_of_what_is_not_zero() -> Result<()> {
    random_cases(60, |random| {
        let (shape, dtype) = (random_shape(random, 0), random.pick(&DType::ELEMENTS));
        let x = random.integers(dtype, &shape)?;
        let places: Vec<_> = indices_of(&shape).zip(values(&x)?).filter(|(_, value)| *value != 0.0).collect();
        let found = ops::non_zero(&x)?;
        assert_eq!(found.shape(), [shape.len(), places.len()]);
        assert_exact(
            &found.transpose(0, 1)?,
            &places.iter().flat_map(|(at, _)| at).map(|&at| at as f64).collect::<Vec<_>>(),
        );
        Ok(())
    });
    assert_exact(&ops::non_zero(vector(DType::F32, &[-0.0, NAN, 1e-40])?)?, &[1.0, 2.0]);
    Ok(())
}

/// `formula` of each element's index, its value and the values that `are_together` with it.
fn normalised(
    x: &Tensor,
    are_together: impl Fn(&[usize], &[usize]) -> bool,
    formula: impl Fn(&[usize], f64, &[f64]) -> f64,
) -> Vec<f64> {
    let all: Vec<_> = indices_of(x.shape()).zip(values(x).unwrap()).collect();
    let group = |at: &[usize]| {
        all.iter().filter(|other| are_together(at, &other.0)).map(|other| other.1).collect::<Vec<_>>()
    };
    all.iter().map(|(at, value)| formula(at, *value, &group(at))).collect()
}

/// Whether two indices differ only along `axes`.
fn along(axes: &[usize]) -> impl Fn(&[usize], &[usize]) -> bool {
    |a, b| (0..a.len()).all(|axis| axes.contains(&axis) || a[axis] == b[axis])
}

fn mean(group: &[f64], of: impl Fn(f64) -> f64) -> f64 {
    group.iter().map(|&value| of(value)).sum::<f64>() / group.len() as f64
}

fn variance(group: &[f64]) -> f64 {
    let centre = mean(group, |x| x);
    mean(group, |x| (x - centre).powi(2))
}

const EPS: f64 = 0.01;

fn standard(value: f64, group: &[f64]) -> f64 {
    (value - mean(group, |x| x)) / (variance(group) + EPS).sqrt()
}

#[track_caller]
fn assert_norm(found: Result<Tensor>, x: &Tensor, exact: &[f64]) {
    let found = found.unwrap();
    assert_eq!((found.dtype(), found.shape()), (x.dtype(), x.shape()));
    assert_close(&found, exact, 64.0, 4.0);
}

#[test]
fn norms_over_the_last_axes() {
    random_cases(60, |random| {
        let (shape, dtype) = (random_shape(random, 1), random.pick(&FLOATS));
        let (x, first) = (random.reals(dtype, &shape)?, random.0.usize(..shape.len()));
        let [weight, bias] =
            [(); 2].map(|()| random.narrowed(&shape)).map(|shape| random.reals(dtype, &shape).unwrap());
        let (axes, axis, [w, b]) =
            ((first..shape.len()).collect::<Vec<_>>(), first as isize, [&weight, &bias].map(Array::of));
        let exact =
            normalised(&x, along(&axes), |at, value, group| standard(value, group) * w.at(at) + b.at(at));
        assert_norm(ops::layer_norm_from(&x, &weight, Some(&bias), axis, EPS), &x, &exact);
        let exact = normalised(&x, along(&axes), |at, value, group| standard(value, group) * w.at(at));
        assert_norm(ops::layer_norm_from(&x, &weight, None, axis, EPS), &x, &exact);
        let exact = normalised(&x, along(&axes), |at, value, group| {
            value / (mean(group, |x| x * x) + EPS).sqrt() * w.at(at)
        });
        assert_norm(ops::rms_norm_from(&x, &weight, axis, EPS), &x, &exact);

        let (centre, inverse) = ops::layer_norm_statistics(&x, axis, EPS)?;
        assert_close(
            &centre.expand(&shape)?,
            &normalised(&x, along(&axes), |_, _, group| mean(group, |x| x)),
            8.0,
            4.0,
        );
        let exact = normalised(&x, along(&axes), |_, _, group| (variance(group) + EPS).powf(-0.5));
        assert_close(&inverse.expand(&shape)?, &exact, 16.0, 1.0);
        Ok(())
    });
}

#[test]
fn norms_over_channels() {
    random_cases(50, |random| {
        let (shape, dtype) = (random_shape(random, 2), random.pick(&FLOATS));
        let (x, channels) = (random.reals(dtype, &shape)?, shape[1]);
        let [weight, bias] = [(); 2].map(|()| random.reals(dtype, &[channels]).unwrap());
        let [w, b] = [&weight, &bias].map(Array::of);
        let in_runs = |run: usize| {
            let are_together = |a: &[usize], b: &[usize]| a[0] == b[0] && a[1] / run == b[1] / run;
            normalised(&x, are_together, |at, value, group| {
                standard(value, group) * w.at(&at[..2]) + b.at(&at[..2])
            })
        };
        assert_norm(ops::instance_norm(&x, &weight, &bias, EPS), &x, &in_runs(1));
        let groups = if channels % 2 == 0 { 2 } else { 1 };
        assert_norm(ops::group_norm(&x, &weight, &bias, groups, EPS), &x, &in_runs(channels / groups));

        let (size, beta) = (random.pick(&[1, 2, 3, 4, 1 << 40]), random.pick(&[0.75, 0.4]));
        let is_near = |a: &[usize], b: &[usize]| {
            along(&[1])(a, b) && b[1] + (size - 1) / 2 >= a[1] && b[1] <= a[1] + size / 2
        };
        let exact = normalised(&x, is_near, |_, value, group| {
            value / (2.0 + 0.5 / size as f64 * group.iter().map(|x| x * x).sum::<f64>()).powf(beta)
        });
        assert_norm(ops::local_response_norm(&x, size, 0.5, beta, 2.0), &x, &exact);
        Ok(())
    });
}

#[test]
fn norms_over_any_axes() {
    random_cases(50, |random| {
        let (shape, dtype) = (random_shape(random, 1), random.pick(&FLOATS));
        let (x, axis, p) =
            (random.reals(dtype, &shape)?, random.0.usize(..shape.len()), random.pick(&[1, 2]));
        let exact = normalised(&x, along(&[axis]), |_, value, group| {
            value / group.iter().map(|x| x.abs().powi(p)).sum::<f64>().powf(1.0 / f64::from(p))
        });
        assert_norm(ops::lp_normalize(&x, axis as isize, p as usize), &x, &exact);

        let axes: Vec<usize> = (0..shape.len()).filter(|_| random.0.bool()).collect();
        let are_together = |a: &[usize], b: &[usize]| axes.is_empty() || along(&axes)(a, b);
        let exact = normalised(&x, are_together, |_, value, group| {
            (value - mean(group, |x| x)) / (variance(group).sqrt() + EPS)
        });
        assert_norm(
            ops::mean_variance_norm(&x, &axes.iter().map(|&axis| axis as i64).collect::<Vec<_>>(), EPS),
            &x,
            &exact,
        );
        Ok(())
    });
}

#[test]
fn norms_survive_extremes() -> Result<()> {
    let x = vector(DType::F32, &[3e30, 4e30, 0.0, 0.0, -3e-30, 4e-30])?.reshape([3, 2])?;
    assert_close(&ops::lp_normalize(&x, 1, 2)?, &[0.6, 0.8, 0.0, 0.0, -0.6, 0.8], 4.0, 0.0);
    let x = vector(DType::F32, &[16_000_000.0, 16_000_001.0])?;
    assert_close(&ops::mean_variance_norm(&x, &[], 0.0)?, &[-1.0, 1.0], 4.0, 0.0);
    Ok(())
}

#[test]
fn bad_arguments() -> Result<()> {
    let (x, row) = (Tensor::ones(DType::F32, [2, 3])?, Tensor::ones(DType::F32, [3])?);
    mentions(ops::trilu(&row, 0, true), Shape, &["two axes"]);
    mentions(ops::trilu(&x, Tensor::from_slice(&[0i64, 1]), true), Shape, &["`k` is [2]"]);
    mentions(ops::local_response_norm(&x, 0, 1.0, 1.0, 1.0), Argument, &["`size` is 0"]);
    mentions(ops::local_response_norm(&row, 1, 1.0, 1.0, 1.0), Shape, &["channels"]);
    mentions(ops::instance_norm(&row, &row, &row, EPS), Shape, &["channels"]);
    mentions(ops::instance_norm(&x, &row, &x, EPS), Shape, &["`bias` is [2, 3]"]);
    mentions(ops::group_norm(&x, &row.cast(DType::F16)?, &row, 1, EPS), WrongDType, &["`weight` is f16"]);
    for groups in [0, 2] {
        mentions(ops::group_norm(&x, &row, &row, groups, EPS), Argument, &["a divisor"]);
    }
    mentions(ops::lp_normalize(&x, 0, 3), Argument, &["1 or 2"]);
    mentions(ops::lp_normalize(&x.cast(DType::I32)?, 0, 1), WrongDType, &["i32"]);
    mentions(ops::layer_norm_from(&x, &row, None, 2, EPS), Shape, &["axis 2"]);
    Ok(())
}
