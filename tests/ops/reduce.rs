//! Reductions.

use opsmith::cpu::with_threads;
use opsmith::op::OpDef;
use opsmith::prelude::*;
use proptest::prelude::{Just, Strategy, prop};

use crate::support::*;

/// The elements that go into each output, in row-major order.
fn groups(x: &Tensor, axes: &[usize]) -> Result<(Vec<usize>, Vec<Vec<f64>>)> {
    let kept: Vec<_> = (0..x.rank()).filter(|axis| !axes.contains(axis)).collect();
    let shape: Vec<_> = kept.iter().map(|&axis| x.shape()[axis]).collect();
    let mut groups = vec![Vec::new(); shape.iter().product()];
    for (position, value) in values(x)?.into_iter().enumerate() {
        let index = unravel(position, x.shape());
        groups[kept.iter().fold(0, |group, &axis| group * x.shape()[axis] + index[axis])].push(value);
    }
    Ok((shape, groups))
}

/// Compares an op with a plain fold, over random views and axes. `value` makes an element.
fn check(
    def: &'static OpDef,
    op: fn(Tensor, Vec<usize>) -> Result<Tensor>,
    value: fn(&mut fastrand::Rng) -> f64,
    ulps: f64,
    exact: fn(&[f64]) -> f64,
) {
    let with_axes = |shape: Vec<usize>| {
        let all: Vec<_> = (0..shape.len()).collect();
        (prop::sample::subsequence(all, 0..=shape.len()), Just(shape))
    };
    for_all(80, (shape(0..5).prop_flat_map(with_axes), dtype_of(def)), |((axes, shape), dtype), random| {
        let x = random.view(*dtype, shape, value)?;
        let (shape, groups) = groups(&x, axes)?;
        let found = op(x, axes.clone())?;
        assert_eq!(found.shape(), shape);
        assert_close(&found, &groups.iter().map(|group| exact(group)).collect::<Vec<_>>(), ulps, 0.0);
        Ok(())
    });
}

/// Few values, so that there are ties, and now and then one that is not finite.
fn tying(random: &mut fastrand::Rng) -> f64 {
    *[NAN, INF, -INF].get(random.usize(..100)).unwrap_or(&random.i8(-20..20).into())
}

/// The first NaN, or else the first element that no other beats.
fn winner(group: &[f64], beats: fn(&f64, &f64) -> bool) -> Option<usize> {
    let best =
        (0..group.len()).reduce(|best, next| if beats(&group[next], &group[best]) { next } else { best });
    group.iter().position(|value| value.is_nan()).or(best)
}

#[test]
fn sums_and_products() {
    let small = |random: &mut fastrand::Rng| random.i8(-3..5).into();
    check(ops::sum::def(), ops::sum, small, 0.0, |group| group.iter().sum());
    check(ops::mean::def(), ops::mean, small, 0.0, |group| group.iter().sum::<f64>() / group.len() as f64);
    let factor = |random: &mut fastrand::Rng| *[2.0, -1.0, -1.0].get(random.usize(..300)).unwrap_or(&1.0);
    check(ops::prod::def(), ops::prod, factor, 0.0, |group| group.iter().product());
}

#[test]
fn extremes() {
    check(ops::max::def(), ops::max, tying, 0.0, |group| winner(group, f64::gt).map_or(-INF, |at| group[at]));
    check(ops::min::def(), ops::min, tying, 0.0, |group| winner(group, f64::lt).map_or(INF, |at| group[at]));
}

#[test]
fn indices_of_extremes() {
    check(ops::argmax::def(), ops::argmax, tying, 0.0, |group| {
        winner(group, f64::gt).map_or(-1.0, |at| at as f64)
    });
    check(ops::argmin::def(), ops::argmin, tying, 0.0, |group| {
        winner(group, f64::lt).map_or(-1.0, |at| at as f64)
    });
}

#[test]
fn any_and_all() {
    check(
        ops::any::def(),
        ops::any,
        |random| (random.u8(..20) == 0).into(),
        0.0,
        |group| group.contains(&1.0).into(),
    );
    check(
        ops::all::def(),
        ops::all,
        |random| (random.u8(..20) > 0).into(),
        0.0,
        |group| (!group.contains(&0.0)).into(),
    );
}

#[test]
fn nan_wins_and_the_first_of_equals() {
    at_each_level(|| {
        for dtype in FLOATS {
            let x = vector(dtype, &[1.0, NAN, 3.0, NAN])?;
            for op in [ops::max, ops::min, ops::sum, ops::mean, ops::prod] {
                assert_exact(&op(&x, 0)?, &[NAN]);
            }
            for op in [ops::argmax, ops::argmin] {
                assert_exact(&op(x.clone(), 0)?, &[1.0]);
                for same in [-INF, INF, 0.0] {
                    assert_exact(&op(vector(dtype, &[same; 70])?, 0)?, &[0.0]);
                }
            }
        }
        Ok(())
    });
}

#[test]
fn half_types_sum_in_single_precision() {
    at_each_level(|| {
        for dtype in [DType::F16, DType::BF16] {
            let ones = Tensor::ones(dtype, [4096, 2])?;
            assert_exact(&ops::sum(&ones, 0)?, &[4096.0; 2]);
            assert_exact(&ops::sum(ones.reshape([2, 4096])?, 1)?, &[4096.0; 2]);
            assert_exact(&ops::mean(&ones, ..)?, &[1.0]);
        }
        Ok(())
    });
}

#[test]
fn a_mean_survives_a_sum_that_overflows() {
    at_each_level(|| {
        for (dtype, large) in [(DType::F16, 6e4), (DType::F32, 3e38), (DType::F64, 1.7e308)] {
            assert_close(&ops::mean(vector(dtype, &[large; 100])?, 0)?, &[large], 4.0, 0.0);
            assert_exact(&ops::mean(vector(dtype, &[large, -INF, large])?, 0)?, &[-INF]);
        }
        Ok(())
    });
}

#[test]
fn integers_wrap_and_keep_their_width() {
    at_each_level(|| {
        assert_eq!(ops::sum(Tensor::from_slice(&[i32::MAX, 1]), 0)?.item::<i32>()?, i32::MIN);
        assert_eq!(ops::prod(Tensor::from_slice(&[1 << 16, 1 << 16]), 0)?.item::<i32>()?, 0);
        let large = Tensor::from_slice(&[1i64 << 53, (1 << 53) + 1]);
        assert_eq!(ops::sum(&large, 0)?.item::<i64>()?, (1 << 54) + 1);
        assert_eq!(ops::argmax(&large, 0)?.item::<i64>()?, 1);
        Ok(())
    });
}

#[test]
fn long_sums_stay_accurate_along_any_axis_and_repeat() {
    let tenths = Tensor::full(0.1f32, [1 << 17, 3]).unwrap();
    at_each_level(|| {
        let exact = f64::from(0.1f32) * f64::from(1 << 17);
        for (x, axis) in [(tenths.clone(), 0), (tenths.reshape([3, 1 << 17])?, 1)] {
            let found = with_threads(1, || ops::sum(&x, axis))?;
            assert_close(&found, &[exact; 3], 32.0, 0.0);
            assert_exact(&with_threads(3, || ops::sum(&x, axis))?, &values(&found)?);
        }
        Ok(())
    });
}

#[test]
fn a_sum_counts_past_the_precision_of_its_dtype() -> Result<()> {
    let ones = Tensor::ones(DType::F32, [1 << 12])?.expand([1 << 13, 1 << 12])?;
    assert_eq!(ops::sum(ones, ..)?.item::<f32>()?, 33_554_432.0);
    Ok(())
}

#[test]
fn kept_axes_broadcast_against_the_input() -> Result<()> {
    let x = Tensor::from_fn([2, 3], |position| position as f32)?;
    assert_exact(&(&x - ops::mean(&x, Keep(-1))?)?, &[-1.0, 0.0, 1.0, -1.0, 0.0, 1.0]);
    Ok(())
}

/// In two passes, from the first element, which takes out a large mean exactly.
fn variance(group: &[f64], correction: f64) -> f64 {
    let (distances, count) = (group.iter().map(|value| value - group[0]), group.len() as f64);
    let mean = distances.clone().sum::<f64>() / count;
    distances.map(|distance| (distance - mean).powi(2)).sum::<f64>() / (count - correction).max(0.0)
}

/// `variance` or `std_dev`, with axes as a reduce op takes them.
fn over(
    op: fn(Tensor, &[i64], f64, bool) -> Result<Tensor>,
    x: Tensor,
    axes: &[usize],
    correction: f64,
) -> Result<Tensor> {
    match axes {
        [] => op(x.unsqueeze(-1)?, &[-1], correction, false),
        _ => op(x, &axes.iter().map(|&axis| axis as i64).collect::<Vec<_>>(), correction, false),
    }
}

#[test]
fn variances_and_deviations() {
    let (def, large) = (ops::variance::def(), |random: &mut fastrand::Rng| 40000.0 + random.f64());
    check(def, |x, axes| over(ops::variance, x, &axes, 0.0), tying, 200.0, |group| variance(group, 0.0));
    check(def, |x, axes| over(ops::variance, x, &axes, 1.0), large, 200.0, |group| variance(group, 1.0));
    check(
        def,
        |x, axes| over(ops::std_dev, x, &axes, 1.0),
        tying,
        200.0,
        |group| variance(group, 1.0).sqrt(),
    );
}

#[test]
fn long_variances_do_not_depend_on_threads() -> Result<()> {
    let mut random = Random::new(1);
    for shape in [[2, 70_001, 1], [2, 4500, 19], [3, 3000, 16]] {
        let x = random.view(DType::F32, &shape, |random| 1e5 + random.f64())?;
        let exact: Vec<_> = groups(&x, &[1])?.1.iter().map(|group| variance(group, 1.0)).collect();
        let found = with_threads(3, || ops::variance(&x, &[1], 1.0, true))?;
        assert_eq!(found.shape(), [shape[0], 1, shape[2]]);
        assert_close(&found, &exact, 1.0, 0.0);
        let x = x.cast(DType::F64)?;
        let on = |threads| with_threads(threads, || ops::variance(&x, &[1], 1.0, false));
        assert_exact(&on(3)?, &values(&on(1)?)?);
    }
    assert_eq!(
        ops::variance(Tensor::from_fn([2, 2], |at| at as f32)?, &[], 0.0, false)?.item::<f32>()?,
        1.25
    );
    assert_exact(&ops::variance(2.0, &[], 0.0, true)?, &[0.0]);
    Ok(())
}

#[test]
fn variance_survives_a_large_mean_and_large_squares() {
    at_each_level(|| {
        for (dtype, mean) in
            [(DType::F16, 2000.0), (DType::F32, 40000.0), (DType::F32, 1.6e7), (DType::F64, 9e15)]
        {
            let x = vector(dtype, &[0.0, 1.0, 2.0, 3.0].map(|step| mean + step))?;
            assert_close(&ops::variance(&x, &[0], 0.0, false)?, &[1.25], 2.0, 0.0);
            assert_close(&ops::std_dev(&x, &[0], 1.0, false)?, &[(5.0f64 / 3.0).sqrt()], 2.0, 0.0);
            assert_exact(&ops::variance(&x, &[0], 5.0, false)?, &[INF]);
        }
        for size in [3e38, 1e-40] {
            let x = vector(DType::F32, &[size, -size])?;
            assert_close(&ops::std_dev(x, &[0], 0.0, false)?, &[size], 1.0, 0.0);
        }
        let alternating = |size: f64| Tensor::from_fn([100], |at| if at % 2 == 0 { size } else { -size });
        assert_close(&ops::variance(alternating(1e154)?, &[0], 0.0, false)?, &[1e308], 16.0, 0.0);
        assert_exact(&ops::variance(alternating(f64::MAX)?, &[0], 0.0, false)?, &[INF]);
        Ok(())
    });
}

#[test]
fn log_sum_exp_of_any_view() {
    let exact = |group: &[f64]| group.iter().map(|value| value.exp()).sum::<f64>().ln();
    // Positive elements keep the result away from 0, where the plain formula is the less accurate.
    check(ops::log_sum_exp::def(), ops::log_sum_exp, |random| tying(random) + 21.0, 8.0, exact);
}

#[test]
fn log_sum_exp_neither_overflows_nor_cancels() {
    let ln_2 = std::f64::consts::LN_2;
    at_each_level(|| {
        for dtype in FLOATS {
            let x = [1024.0, 1024.0, -1024.0, -1024.0, 0.0, -8.0, -INF, -INF, INF, INF, INF, NAN];
            let found = ops::log_sum_exp(vector(dtype, &x)?.reshape([6, 2])?, 1)?;
            let exact = [1024.0 + ln_2, ln_2 - 1024.0, (-8.0f64).exp().ln_1p(), -INF, INF, NAN];
            assert_close(&found, &exact, 4.0, 0.0);
        }
        Ok(())
    });
}
