//! `fill`, `range` and the random ops.

use std::f64::consts::FRAC_1_SQRT_2;

use opsmith::cpu::with_threads;
use opsmith::prelude::*;

use crate::support::*;

const DRAWS: i64 = 40_001;

#[test]
fn fill_has_the_dtype_of_its_value() -> Result<()> {
    for dtype in DType::ELEMENTS {
        for shape in [&[][..], &[2, 0], &[3, 5]] {
            let found = ops::fill(vector(dtype, &[0.0, 1.0])?.slice(0, 1..)?, shape)?;
            assert_eq!((found.dtype(), found.rank()), (dtype, shape.len()));
            assert_exact(&found, &vec![1.0; shape.iter().product::<i64>() as usize]);
        }
    }
    assert_eq!(
        with_threads(3, || ops::fill(u64::MAX - 1, &[99_999]))?.to_vec::<u64>()?,
        vec![u64::MAX - 1; 99_999]
    );
    Ok(())
}

#[test]
fn range_stops_before_its_end() -> Result<()> {
    assert_eq!(ops::range(3.0, 9.0, 3.0, DType::I32)?.to_vec::<i32>()?, [3, 6]);
    assert_eq!(ops::range(10.0, 3.0, -3.0, DType::U8)?.to_vec::<u8>()?, [10, 7, 4]);
    assert_eq!(ops::range(0.0, 256.0, 1.0, DType::U8)?.len(), 256);
    assert_eq!(ops::range(5.0, 0.0, 1.0, DType::I64)?.shape(), [0]);
    assert_eq!(ops::range(0.0, 1.0, 0.3, DType::F32)?.to_vec::<f32>()?, [0.0, 0.3, 0.6, 0.9]);
    assert_close(&ops::range(-1.5e308, 1.5e308, 1e308, DType::F64)?, &[-1.5e308, -5e307, 5e307], 2.0, 0.0);
    let (start, step) = (1 - (1i64 << 53), (1i64 << 52) + 1);
    let found = ops::range(start as f64, 9e15, step as f64, DType::I64)?;
    assert_eq!(found.to_vec::<i64>()?, [0, 1, 2, 3].map(|position| start + position * step));
    Ok(())
}

#[test]
fn a_long_range_does_not_drift() -> Result<()> {
    let exact: Vec<_> = (0..80_000).map(|position| f64::from(position) * 0.1).collect();
    for dtype in FLOATS {
        assert_exact(&with_threads(3, || ops::range(0.0, 7999.95, 0.1, dtype))?, &exact);
    }
    Ok(())
}

/// Checks the Kolmogorov-Smirnov distance from a distribution, and that neighbours are unrelated.
fn check_distribution(draws: &Tensor, share_below: impl Fn(f64) -> f64) -> Result<()> {
    let mut shares: Vec<_> = values(draws)?.into_iter().map(share_below).collect();
    let count = shares.len() as f64;
    for lag in [1, 2, 4, 512] {
        let products = shares.iter().zip(&shares[lag..]).map(|(a, b)| 12.0 * (a - 0.5) * (b - 0.5));
        assert!(products.sum::<f64>().abs() < 4.0 * count.sqrt(), "at lag {lag} in {}", draws.dtype());
    }
    shares.sort_by(f64::total_cmp);
    let distance =
        (0..).zip(shares).map(|(rank, share)| (f64::from(rank) / count - share).abs()).fold(0.0, f64::max);
    assert!(distance < 2.0 / count.sqrt() + ulp(draws.dtype(), 0.5), "{distance} in {}", draws.dtype());
    Ok(())
}

#[test]
fn draws_have_their_distributions() -> Result<()> {
    for dtype in FLOATS {
        check_distribution(&ops::random_uniform(&[DRAWS], -1.0, 3.0, 7, dtype)?, |x| (x + 1.0) / 4.0)?;
        let normal = ops::random_normal(&[DRAWS], 1.0, 2.0, 7, dtype)?;
        check_distribution(&normal, |x| 0.5 * libm::erfc((1.0 - x) / 2.0 * FRAC_1_SQRT_2))?;
    }
    Ok(())
}

#[test]
fn a_uniform_draw_never_reaches_its_upper_bound() -> Result<()> {
    for dtype in FLOATS {
        let gap = ulp(dtype, 1.0);
        let greatest = if dtype == DType::F64 { f64::MAX } else { 65280.0 };
        for (low, high) in
            [(0.0, 1.0), (1.0, 1.0 + 2.0 * gap), (-1.0 - gap, -1.0), (-1.0, 0.0), (-greatest, greatest)]
        {
            let draws = values(&ops::random_uniform(&[5000], low, high, 1, dtype)?)?;
            assert!(draws.iter().all(|draw| (low..high).contains(draw)), "{low}..{high} in {dtype}");
        }
    }
    Ok(())
}

#[test]
fn a_draw_depends_only_on_the_seed_and_the_position() -> Result<()> {
    for op in [ops::random_uniform, ops::random_normal] {
        for dtype in [DType::F32, DType::F64] {
            let draw = |threads, shape: &[i64], seed| {
                values(&with_threads(threads, || op(shape, 0.0, 1.0, seed, dtype))?)
            };
            let all = draw(1, &[DRAWS], 5)?;
            assert_eq!(draw(3, &[DRAWS], 5)?, all);
            assert_eq!(draw(1, &[3, 171], 5)?, all[..513]);
            assert_eq!(draw(1, &[], 5)?, all[..1]);
            assert!(draw(1, &[2, 0], 5)?.is_empty());
            assert_ne!(draw(1, &[9], 5 + (1 << 63))?, all[..9]);
        }
    }
    Ok(())
}

#[test]
fn no_level_changes_a_draw() -> Result<()> {
    for op in [ops::random_uniform, ops::random_normal] {
        for dtype in [DType::F32, DType::F64] {
            let expected = values(&op(&[1001], 0.0, 1.0, 5, dtype)?)?;
            at_each_level(|| op(&[1001], 0.0, 1.0, 5, dtype).map(|found| assert_exact(&found, &expected)));
        }
    }
    Ok(())
}

#[test]
fn the_uniform_stream_is_that_of_philox() -> Result<()> {
    // Philox4x32-10 of a zero counter and a zero key.
    let words = [0x6627_e8d5u32, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
    let found = ops::random_uniform(&[4], 0.0, 1.0, 0, DType::F32)?;
    assert_exact(&found, &words.map(|word| f64::from(word >> 8) / f64::from(1 << 24)));
    let wide =
        |high: u32, low: u32| ((u64::from(high) << 32 | u64::from(low)) >> 11) as f64 / (1u64 << 53) as f64;
    let found = ops::random_uniform(&[2], 0.0, 1.0, 0, DType::F64)?;
    assert_exact(&found, &[wide(words[0], words[1]), wide(words[2], words[3])]);
    Ok(())
}
