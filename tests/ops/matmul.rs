//! `matmul` and `linear`. The elements are mostly small integers, so every order of summing is exact.

use opsmith::cpu::with_threads;
use opsmith::prelude::*;
use proptest::prelude::{any, prop};

use crate::support::*;

/// The products of `[batch.., rows, depth]` and `[batch.., depth, columns]`.
fn exact(a: &Tensor, b: &Tensor, batch: &[usize], [rows, depth, columns]: [usize; 3]) -> Result<Vec<f64>> {
    let a = values(&a.expand([batch, &[rows, depth]].concat())?)?;
    let b = values(&b.expand([batch, &[depth, columns]].concat())?)?;
    let mut sums = vec![0.0; batch.iter().product::<usize>() * rows * columns];
    for (row, sums) in sums.chunks_mut(columns.max(1)).enumerate() {
        for step in 0..depth {
            let (left, right) = (a[row * depth + step], &b[(row / rows * depth + step) * columns..]);
            sums.iter_mut().zip(right).for_each(|(sum, right)| *sum += left * right);
        }
    }
    Ok(sums)
}

fn with_bias(sums: &[f64], bias: &Tensor) -> Result<Vec<f64>> {
    Ok(sums.iter().zip(values(bias)?.iter().cycle()).map(|(sum, bias)| sum + bias).collect())
}

/// Leaves NaN in the buffer that the next output of this size is likely to get.
fn poison(dtype: DType, len: usize) -> Result<()> {
    vector(dtype, &[NAN])?.expand([len])?.contiguous().map(drop)
}

#[test]
fn batches_of_any_views_broadcast() {
    let batch = prop::collection::vec(prop::sample::select(&[0, 1, 2, 2, 2, 3, 3][..]), 0..3);
    let cases = (batch, [extent(), extent(), extent()], dtype_of(ops::matmul::def()));
    for_all(300, cases, |(batch, [rows, depth, columns], dtype), random| {
        let batches = [random.narrowed(batch), random.narrowed(batch)];
        let a = random.integers(*dtype, &[&batches[0][..], &[*rows, *depth]].concat())?;
        let b = random.integers(*dtype, &[&batches[1][..], &[*depth, *columns]].concat())?;
        let batch = opsmith::shape::broadcast_shapes(batches.iter().map(Vec::as_slice))?;
        let exact = exact(&a, &b, &batch, [*rows, *depth, *columns])?;
        poison(*dtype, exact.len())?;
        let found = ops::matmul(a, b)?;
        assert_eq!((found.shape(), found.dtype()), (&[&batch[..], &[*rows, *columns]].concat()[..], *dtype));
        assert_exact(&found, &exact);
        Ok(())
    });
}

#[test]
fn linear_takes_any_views() {
    let cases = (shape(0..3), extent(), extent(), any::<bool>(), dtype_of(ops::linear::def()));
    for_all(150, cases, |(leading, inputs, outputs, has_bias, dtype), random| {
        let x = random.integers(*dtype, &[&leading[..], &[*inputs]].concat())?;
        let (weight, bias) =
            (random.integers(*dtype, &[*outputs, *inputs])?, random.integers(*dtype, &[*outputs])?);
        let rows = leading.iter().product();
        let sums =
            exact(&x.reshape([rows, *inputs])?, &weight.transpose(0, 1)?, &[], [rows, *inputs, *outputs])?;
        poison(*dtype, sums.len())?;
        let found = ops::linear(x, weight, has_bias.then_some(&bias))?;
        assert_eq!(found.shape(), [&leading[..], &[*outputs]].concat());
        assert_exact(&found, &if *has_bias { with_bias(&sums, &bias)? } else { sums });
        Ok(())
    });
}

#[test]
fn a_vector_is_a_row_on_the_left_and_a_column_on_the_right() {
    for_all(40, ([extent(), extent()], dtype_of(ops::matmul::def())), |&([len, other], dtype), random| {
        let (v, m) = (random.integers(dtype, &[len])?, random.integers(dtype, &[2, len, other])?);
        let (row, column) = (v.unsqueeze(0)?, v.unsqueeze(1)?);
        for found in [ops::matmul(&v, &m)?, ops::matmul(m.transpose(1, 2)?, &v)?] {
            assert_eq!(found.shape(), [2, other]);
            assert_exact(&found, &exact(&row, &m, &[2], [1, len, other])?);
        }
        let found = ops::matmul(&v, &v)?;
        assert_eq!(found.rank(), 0);
        assert_exact(&found, &exact(&row, &column, &[], [1, len, 1])?);
        Ok(())
    });
}

/// Sizes past the block limits of each way to multiply, with edges that fill no tile.
const LARGE: [[usize; 3]; 12] = [
    [201, 260, 259],
    [5, 600, 141],
    [16, 300, 259],
    [1, 530, 301],
    [3, 259, 270],
    [7, 530, 131],
    [37, 140, 103],
    [150, 20, 70],
    [9, 1030, 5],
    [301, 530, 1],
    [2, 33_000, 3],
    [9, 260, 259],
];

fn check_large(dtype: DType) {
    let mut random = Random::new(2);
    for size @ [rows, depth, columns] in LARGE {
        let [a, b, bias] = [&[rows, depth][..], &[depth, columns], &[columns]]
            .map(|shape| Tensor::from_fn(shape, |_| random.0.i8(-3..5)).unwrap().cast(dtype).unwrap());
        let sums = exact(&a, &b, &[], size).unwrap();
        let weight = b.transpose(0, 1).unwrap();
        // Rows of `b` that are slices, then columns; on one thread, then on several.
        let layouts =
            [(weight.clone(), 1, false), (weight.clone(), 3, true), (weight.contiguous().unwrap(), 3, true)];
        at_each_level(|| {
            for (weight, threads, has_bias) in &layouts {
                poison(dtype, sums.len())?;
                let found = with_threads(*threads, || ops::linear(&a, weight, has_bias.then_some(&bias)))?;
                assert_exact(&found, &if *has_bias { with_bias(&sums, &bias)? } else { sums.clone() });
            }
            Ok(())
        });
    }
}

#[test]
fn large_products_of_f32() {
    check_large(DType::F32);
}

#[test]
fn large_products_of_f64() {
    check_large(DType::F64);
}

#[test]
fn large_products_of_half_types() {
    check_large(DType::F16);
    check_large(DType::BF16);
}

#[test]
fn the_library_takes_any_strides() -> Result<()> {
    let mut random = Random::new(3);
    for size @ [rows, depth, columns] in [[20, 257, 270], [257, 520, 130]] {
        let a = random.integers(DType::F32, &[rows, depth])?.flip(0)?;
        let b = random.integers(DType::F32, &[depth, columns])?.flip(1)?;
        assert_exact(&with_threads(2, || ops::matmul(&a, &b))?, &exact(&a, &b, &[], size)?);
    }
    Ok(())
}

#[test]
fn threads_do_not_change_the_rounding() -> Result<()> {
    let mut random = Random::new(4);
    for [batch, rows, depth, columns] in
        [[1, 2, 300, 500], [1, 20, 300, 200], [5, 40, 33, 50], [1, 270, 300, 230]]
    {
        let a = random.reals(DType::F32, &[batch, rows, depth])?;
        let b = Tensor::from_fn([batch, depth, columns], |_| random.0.f32())?;
        for b in [b.transpose(1, 2)?.contiguous()?.transpose(1, 2)?, b] {
            let alone = with_threads(1, || ops::matmul(&a, &b))?;
            assert_exact(&with_threads(3, || ops::matmul(&a, &b))?, &values(&alone)?);
        }
    }
    Ok(())
}

#[test]
fn long_products_stay_accurate() {
    at_each_level(|| {
        for dtype in [DType::F16, DType::BF16] {
            let ones = Tensor::ones(dtype, [4096])?;
            assert_exact(&ops::matmul(&ones, &ones)?, &[4096.0]);
        }
        let depth = 1 << 17;
        let (tenths, ones) = (Tensor::full(0.1f32, [depth])?, Tensor::ones(DType::F32, [depth, 2])?);
        for b in [ones.reshape([2, depth])?.transpose(0, 1)?, ones] {
            // One running sum would be off by 15,000 ULP.
            assert_close(&ops::matmul(&tenths, b)?, &[f64::from(0.1f32) * depth as f64; 2], 600.0, 0.0);
        }
        Ok(())
    });
}

#[test]
fn a_nan_or_an_infinity_reaches_only_its_own_row() {
    at_each_level(|| {
        for (rows, columns) in [(3, 5), (7, 90), (19, 3)] {
            let x = Tensor::from_fn([rows, 21], |at| {
                [(20, NAN), (41, INF)].iter().find(|bad| bad.0 == at).map_or(1.0, |bad| bad.1)
            })?;
            let found = ops::linear(x.cast(DType::F32)?, Tensor::ones(DType::F32, [columns, 21])?, None)?;
            let exact: Vec<_> =
                (0..rows * columns).map(|at| *[NAN, INF].get(at / columns).unwrap_or(&21.0)).collect();
            assert_exact(&found, &exact);
        }
        Ok(())
    });
}

#[test]
fn an_empty_depth_gives_zeros() -> Result<()> {
    poison(DType::F32, 6)?;
    let found = ops::matmul(Tensor::zeros(DType::F32, [2, 0])?, Tensor::zeros(DType::F32, [0, 3])?)?;
    assert_eq!(found.shape(), [2, 3]);
    assert_exact(&found, &[0.0; 6]);
    Ok(())
}

#[test]
fn integers_wrap_and_keep_their_width() {
    at_each_level(|| {
        let found = ops::matmul(Tensor::from_slice(&[i32::MAX, 1]), Tensor::from_slice(&[2, 5]))?;
        assert_eq!(found.item::<i32>()?, 3);
        let found = ops::matmul(Tensor::from_slice(&[1i64 << 53, 1]), Tensor::from_slice(&[1i64, 1]))?;
        assert_eq!(found.item::<i64>()?, (1 << 53) + 1);
        Ok(())
    });
}
