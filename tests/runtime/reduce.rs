use opsmith::cpu::with_threads;
use opsmith::prelude::*;

use crate::support::{Random, assert_holds, check, index_of, message, values};

#[op(reduce, dtypes(u8, f16, f32, f64))]
fn total<T: Number>(x: T) -> T {
    Reduce { start: 0, combine: |a, b| a + b }
}

/// Goes wrong if any element gets another's index, or if the count is off.
#[op(reduce, dtypes(u8, f16, f32, f64))]
fn checksum<T: Number>(x: T) -> Elem<i64> {
    Reduce {
        start: (0, 0),
        each: |index| ((x as i64) * index, x as u8),
        combine: |(a, most), (b, other)| (a + b, most.maximum(other)),
        finish: |(sum, most), count| sum + (most as i64) * count,
    }
}

fn check_axes(random: &mut Random, shape: &[usize]) -> Result<()> {
    let dtype = random.pick(&[DType::U8, DType::F16, DType::F32, DType::F32, DType::F64]);
    let axes: Vec<_> = (0..shape.len()).filter(|_| random.below(2) == 0).collect();
    let kept: Vec<_> =
        (0..shape.len()).map(|axis| if axes.contains(&axis) { 1 } else { shape[axis] }).collect();
    let x = random.tensor(dtype, shape)?;
    let mut groups = vec![Vec::new(); kept.iter().product()];
    for (position, value) in values(&x).into_iter().enumerate() {
        let group = index_of(position, shape)
            .iter()
            .zip(&kept)
            .fold(0, |group, (index, extent)| group * extent + index % extent);
        groups[group].push(value);
    }
    let wrap = if dtype == DType::U8 { 256.0 } else { f64::INFINITY };
    assert_holds(
        &total(&x, Keep(&axes))?,
        &kept,
        groups.iter().map(|group| group.iter().sum::<f64>() % wrap),
    );
    let expected = groups.iter().map(|group| {
        let weighted: f64 = group.iter().enumerate().map(|(index, value)| index as f64 * value).sum();
        weighted + group.iter().copied().fold(0.0, f64::max) * group.len() as f64
    });
    let dropped: Vec<_> =
        (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect();
    assert_holds(&checksum(&x, &axes)?, &dropped, expected);
    Ok(())
}

#[test]
fn any_axes_of_any_layout() -> Result<()> {
    check(400, |random| {
        let shape = random.shape(20_000);
        check_axes(random, &shape)
    })
}

#[test]
fn deep_trees_and_threads() -> Result<()> {
    check(24, |random| {
        let shape = random.pick(&[[3, 1, 40_000], [40_000, 1, 3], [5000, 1, 20], [300, 2, 200]]);
        check_axes(random, &shape)
    })
}

#[test]
fn neither_strides_nor_threads_change_a_rounding() -> Result<()> {
    let x = Tensor::from_fn([700, 300], |index| (index as f32).sin())?.transpose(0, 1)?;
    for axes in [vec![0], vec![1], vec![0, 1]] {
        let expected = with_threads(1, || total(x.contiguous()?, &axes))?;
        assert_eq!(values(&with_threads(3, || total(&x, &axes))?), values(&expected));
    }
    Ok(())
}

#[test]
fn a_transposed_input_rounds_as_its_copy() -> Result<()> {
    check(36, |random| {
        let dtype = random.pick(&[DType::F16, DType::F32, DType::F64]);
        let [depth, width] = random.pick(&[[32, 40], [77, 600], [131, 33], [1029, 37], [4100, 32]]);
        let x = Tensor::from_fn([depth, width], |index| 9.0 * (index as f64).sin().abs())?
            .cast(dtype)?
            .transpose(0, 1)?;
        assert_eq!(values(&total(&x, 1)?), values(&total(x.contiguous()?, 1)?));
        assert_eq!(values(&checksum(&x, 1)?), values(&checksum(x.contiguous()?, 1)?));
        Ok(())
    })
}

#[test]
fn the_error_does_not_grow_with_the_length() -> Result<()> {
    for (shape, axis) in [([1, 1 << 20], 1), ([1 << 16, 16], 0)] {
        let sums = total(Tensor::full(0.1f32, shape)?, axis)?;
        let exact = f64::from(0.1f32) * shape[axis] as f64;
        assert!(values(&sums).iter().all(|sum| (sum / exact - 1.0).abs() < 1e-6), "{sums}");
    }
    Ok(())
}

#[test]
fn bad_axes_are_errors() -> Result<()> {
    let x = Tensor::zeros(DType::F32, [2, 3])?;
    assert_eq!(message(total(&x, 2)), "total: axis 2 is out of range: use -2 to 1");
    assert_eq!(message(total(&x, [1, -1])), "total: axis 1 is named twice; name each axis once");
    assert_eq!(message(total(1.0f32, 0)), "total: axis 0 is out of range: a tensor of rank 0 has no axes");
    Ok(())
}
