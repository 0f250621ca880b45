//! The integer product and linear quantisation.

use opsmith::ErrorKind::{DType as WrongDType, Shape};
use opsmith::cpu::with_threads;
use opsmith::prelude::*;

use crate::support::*;
use crate::{Array, random_cases};

const BYTES: [DType; 2] = [DType::U8, DType::I8];

fn range(dtype: DType) -> (f64, f64) {
    (rounded(dtype, -INF), rounded(dtype, INF))
}

/// Any values of an integer dtype.
fn integers(random: &mut Random, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let (low, high) = range(dtype);
    random.view(dtype, shape, |random| random.i64(low as i64..=high as i64) as f64)
}

/// The product of the differences, by the `f64` product, which is exact for them.
pub fn exact_product(a: &Tensor, b: &Tensor, zeros: [Option<&Tensor>; 2]) -> Result<Tensor> {
    let less = |x: &Tensor, zero: Option<Tensor>| match zero {
        Some(zero) => ops::sub(x.cast(DType::F64)?, zero.cast(DType::F64)?)?.reshape(x.shape()),
        None => x.cast(DType::F64),
    };
    let a_zero =
        zeros[0].map(|zero| if zero.rank() == 1 { zero.unsqueeze(1).unwrap() } else { zero.clone() });
    ops::matmul(less(a, a_zero)?, less(b, zeros[1].cloned())?)?.cast(DType::I32)
}

#[test]
fn integer_products() {
    random_cases(120, |random| {
        let [rows, depth, columns] = [(); 3].map(|()| random.pick(&[0, 1, 2, 3, 5, 7, 16, 17, 67]));
        let [a_batch, b_batch] = [(); 2].map(|()| random.narrowed(&[2, 2]));
        let mut operand = |batch: &[usize], matrix: [usize; 2], lines: [usize; 2]| -> Result<_> {
            let (dtype, is_vector) = (random.pick(&BYTES), random.0.u8(..8) == 0);
            let shape = if is_vector { vec![depth] } else { [batch, &matrix].concat() };
            let zero_shape = match random.0.u8(..3) {
                _ if is_vector => vec![],
                0 => vec![lines[0] * lines[1]],
                1 => [batch, &lines].concat(),
                _ => vec![],
            };
            Ok((
                integers(random, dtype, &shape)?,
                random.maybe(|random| integers(random, dtype, &zero_shape))?,
            ))
        };
        let (a, a_zero) = operand(&a_batch, [rows, depth], [rows, 1])?;
        let (b, b_zero) = operand(&b_batch, [depth, columns], [1, columns])?;
        let found = ops::matmul_integer(&a, &b, a_zero.as_ref(), b_zero.as_ref())?;
        let exact = exact_product(&a, &b, [a_zero.as_ref(), b_zero.as_ref()])?;
        assert_eq!((found.shape(), found.to_vec::<i32>()?), (exact.shape(), exact.to_vec()?));
        Ok(())
    });
}

#[test]
fn products_of_several_blocks_on_several_threads() {
    at_each_level(|| {
        let random = &mut Random::new(1);
        for [rows, depth, columns] in [[5, 1027, 130], [197, 9, 70]] {
            let (a, b) = (
                integers(random, DType::U8, &[rows, depth])?,
                integers(random, DType::I8, &[depth, columns])?,
            );
            let zeros = [integers(random, DType::U8, &[rows])?, integers(random, DType::I8, &[columns])?];
            let found = with_threads(3, || ops::matmul_integer(&a, &b, &zeros[0], &zeros[1]))?;
            assert_eq!(
                found.to_vec::<i32>()?,
                exact_product(&a, &b, zeros.each_ref().map(Some))?.to_vec::<i32>()?
            );
        }
        Ok(())
    });
}

#[test]
fn extremes_do_not_saturate_and_long_sums_wrap() {
    at_each_level(|| {
        for (depth, columns) in [(64, 64), (40_000, 1)] {
            let (a, b) = (Tensor::full(255u8, [1, depth])?, Tensor::full(-128i8, [depth, columns])?);
            let found = ops::matmul_integer(a, b, None, &Tensor::scalar(127i8))?;
            assert_eq!(found.to_vec::<i32>()?, vec![(-255 * 255i32).wrapping_mul(depth as i32); columns]);
        }
        Ok(())
    });
}

/// The names of the integer products that are left in a function.
fn products_in(function: &Function) -> Result<Vec<&'static str>> {
    let graph = function.optimize()?.0.main;
    Ok(graph
        .nodes()
        .filter_map(|(_, node)| Some(node.kind().op()?.name()))
        .filter(|name| name.ends_with("_integer"))
        .collect())
}

fn small_weights(random: &mut Random, shape: [usize; 2]) -> Result<Tensor> {
    let odds = random.pick(&[u32::MAX, 2000]);
    Tensor::from_fn(shape, |_| if random.0.u32(..odds) == 0 { 127 } else { random.0.i8(-64..=64) })
}

#[test]
fn packed_weights_are_exact_on_both_sides_of_saturation() {
    at_each_level(|| {
        for pair in
            [[64i8, 64], [64, 65], [-64, -64], [-65, -64], [127, 1], [127, 2], [-128, 0], [-128, -128]]
        {
            let (weight, zeros) =
                ops::pack_integer_weight(&Tensor::from_fn([6, 17], |at| pair[at / 17 % 2])?, None)?;
            let found = ops::linear_integer(Tensor::full(255u8, [5, 6])?, 3, weight, zeros, 1.0, None)?;
            assert_eq!(found.to_vec::<f32>()?, [3.0 * 252.0 * (f32::from(pair[0]) + f32::from(pair[1])); 85]);
        }
        Ok(())
    });
}

#[test]
fn a_constant_factor_is_packed_and_gives_the_same_bits() {
    random_cases(80, |random| {
        let [rows, depth, columns] = [&[0, 1, 5, 8, 200][..], &[0, 1, 7, 64, 515], &[1, 15, 16, 70, 130]]
            .map(|sizes| random.pick(sizes));
        let [left, right] = [(); 2].map(|()| random.pick(&BYTES));
        let (x, b) = (
            integers(random, left, &[rows, depth])?,
            integers(random, right, &[depth, columns])?.contiguous()?,
        );
        // Weights within 64 take a faster loop, and one pair beyond that does not.
        let b =
            if right == DType::I8 && random.0.bool() { small_weights(random, [depth, columns])? } else { b };
        let [b_zero, scale, bias] = [(); 3].map(|()| random.narrowed(&[1, columns]));
        let (x_zero, b_zero) = (
            random.maybe(|random| integers(random, left, &[]))?,
            random.maybe(|random| integers(random, right, &b_zero))?,
        );
        let (scale, bias) =
            (random.reals(DType::F32, &scale)?, random.maybe(|random| random.reals(DType::F32, &bias))?);
        let dequantizes = random.0.bool();
        let layer = |[x, scale]: [Tensor; 2]| {
            let sums = ops::matmul_integer(x, &b, x_zero.as_ref(), b_zero.as_ref())?;
            let product =
                if dequantizes { ops::dequantize(sums, scale, 0) } else { scale * sums.cast(DType::F32)? }?;
            bias.as_ref().map_or(Ok(product.clone()), |bias| bias + product)
        };
        let function = Function::trace([Arg::like(&x), Arg::like(&scale)], layer)?;
        assert_eq!(products_in(&function)?, ["linear_integer"]);
        let [found] = with_threads(3, || function.call([&x, &scale]))?;
        let expected = layer([x, scale])?;
        assert_eq!((found.shape(), found.to_bytes()?), (expected.shape(), expected.to_bytes()?));
        Ok(())
    });
}

#[test]
fn a_product_that_is_scaled_by_rows_or_on_a_gpu_stays() -> Result<()> {
    let b = Tensor::ones(DType::I8, [4, 4])?;
    let scaled = |shape: [usize; 2]| {
        let layer =
            |[x, scale]: [Tensor; 2]| ops::matmul_integer(x, &b, None, None)?.cast(DType::F32)? * scale;
        products_in(&Function::trace([Arg::new(DType::U8, [4, 4]), Arg::f32(shape)], layer)?)
    };
    assert_eq!((scaled([1, 4])?, scaled([4, 1])?), (vec!["linear_integer"], vec!["matmul_integer"]));
    let on_gpu =
        Context::builder().simulated_gpus(1).build()?.enter(|| with_device("gpu", || scaled([1, 4])))?;
    assert_eq!(on_gpu, ["matmul_integer"]);
    Ok(())
}

#[test]
fn linear_quantisation_per_tensor_axis_and_block() {
    random_cases(90, |random| {
        let shape: [usize; 3] = [(); 3].map(|()| random.pick(&[0, 1, 2, 3, 3, 5, 5, 18]));
        let (axis, float) = (random.0.usize(..3), random.pick(&FLOATS[..3]));
        let (dtype, block) = (
            random.pick(&[DType::U8, DType::I8, DType::U16, DType::I16]),
            random.pick(&[0, 0, 2, 3, usize::MAX]),
        );
        let mut own = shape.to_vec();
        own[axis] = shape[axis].div_ceil(block.max(1));
        let own = if random.0.u8(..4) == 0 {
            vec![]
        } else if block == 0 {
            vec![shape[axis]]
        } else {
            own
        };
        let (x, zero) = (random.reals(float, &shape)?, integers(random, dtype, &own)?);
        let scale = random.view(float, &own, |random| 0.01 + 0.1 * random.f64())?;
        let quantized = ops::quantize_linear(&x, &scale, Some(&zero), axis as isize - 3, block)?;
        let restored = ops::dequantize_linear(&quantized, &scale, Some(&zero), axis as isize, block)?;
        assert_eq!((quantized.dtype(), restored.dtype(), restored.shape()), (dtype, float, &shape[..]));

        let ([x, scale, zero], (low, high)) = ([&x, &scale, &zero].map(Array::of), range(dtype));
        let exact = indices_of(&shape).map(|at| {
            let mut place = if block == 0 { vec![at[axis]] } else { at.clone() };
            if let Some(index) = at[axis].checked_div(block) {
                place[axis] = index;
            }
            let (scale, zero) = (scale.at(&place), zero.at(&place));
            let level = (rounded(DType::F32, x.at(&at) / scale).round_ties_even() + zero).clamp(low, high);
            (level, (level - zero) * scale)
        });
        let (levels, reals): (Vec<_>, Vec<_>) = exact.unzip();
        assert_exact(&quantized, &levels);
        assert_close(&restored, &reals, 1.0, 0.0);
        Ok(())
    });
}

#[test]
fn rounding_and_limits() -> Result<()> {
    let x = vector(DType::F32, &[0.5, 1.5, 2.5, -0.5, 1e30, -INF, NAN])?;
    let (one, zero) = (Tensor::scalar(1.0f32), Tensor::scalar(3i8));
    assert_exact(
        &ops::quantize_linear(&x, &one, Some(&zero), 1, 0)?,
        &[3.0, 5.0, 5.0, 3.0, 127.0, -128.0, 3.0],
    );
    assert_eq!(ops::quantize_linear(&x, &one, None, 1, 0)?.to_vec::<u8>()?, [0, 2, 2, 0, 255, 0, 0]);
    Ok(())
}

#[test]
fn dynamic_quantisation() -> Result<()> {
    let cases: [(&[f64], &[u8], f64, u8); 6] = [
        (&[-51.0, 0.0, 76.5], &[0, 102, 255], 0.5, 102),
        (&[2.0, 510.0], &[1, 255], 2.0, 0),
        (&[-255.0, -5.0], &[0, 250], 1.0, 255),
        (&[-1e38, 3e38], &[0, 255], 4e38 / 255.0, 64),
        (&[0.0], &[0], 1.0, 0),
        (&[], &[], 1.0, 0),
    ];
    for (x, levels, scale, zero) in cases {
        let found = ops::dynamic_quantize_linear(&vector(DType::F32, x)?)?;
        assert_eq!((&found.0.to_vec::<u8>()?[..], found.2.item::<u8>()?), (levels, zero));
        assert_close(&found.1, &[scale], 2.0, 0.0);
    }
    Ok(())
}

#[test]
fn quantised_products() {
    random_cases(20, |random| {
        let ([rows, depth, columns], dtype) = ([(); 3].map(|()| random.0.usize(1..6)), random.pick(&BYTES));
        let (a, b) =
            (integers(random, dtype, &[2, rows, depth])?, integers(random, DType::I8, &[depth, columns])?);
        let (a_zero, b_zero) = (integers(random, dtype, &[rows])?, integers(random, DType::I8, &[columns])?);
        // Powers of two, so that the scaling is exact.
        let mut scales =
            |shape: &[usize]| random.view(DType::F32, shape, |random| 0.5f64.powi(random.i32(5..8)));
        let (a_scale, b_scale, scale, zero) =
            (scales(&[rows])?, scales(&[columns])?, scales(&[1])?, integers(random, dtype, &[1])?);
        let found = ops::qlinear_matmul([&a, &a_scale, &a_zero], [&b, &b_scale, &b_zero], [&scale, &zero])?;
        let sums = exact_product(&a, &b, [Some(&a_zero), Some(&b_zero)])?;
        let ([sums, a_scale, b_scale, scale, zero], (low, high)) =
            ([&sums, &a_scale, &b_scale, &scale, &zero].map(Array::of), range(dtype));
        let exact = indices_of(found.shape()).map(|at| {
            let real = sums.at(&at) * a_scale.at(&at[..2]) * b_scale.at(&at) / scale.at(&at);
            (real.round_ties_even() + zero.at(&at)).clamp(low, high)
        });
        assert_eq!((found.dtype(), values(&found)?), (dtype, exact.collect()));
        Ok(())
    });
}

#[test]
fn bad_arguments() -> Result<()> {
    let (bytes, floats) = (Tensor::ones(DType::U8, [3, 3])?, Tensor::ones(DType::F32, [3, 3])?);
    let (two, scales) = (Tensor::ones(DType::U8, [2])?, Tensor::ones(DType::F32, [2])?);
    mentions(ops::matmul_integer(&bytes, &floats, None, None), WrongDType, &["`b` is f32"]);
    mentions(
        ops::matmul_integer(&bytes, &bytes, None, &Tensor::scalar(0i8)),
        WrongDType,
        &["`b_zero_point` is i8"],
    );
    mentions(ops::matmul_integer(&bytes, &bytes, &two, None), Shape, &["each row"]);
    mentions(ops::matmul_integer(&bytes, &bytes, None, &bytes), Shape, &["each column"]);
    mentions(ops::quantize_linear(&floats, &scales, None, 1, 0), Shape, &["`scale` is [2]", "must be [3]"]);
    mentions(ops::quantize_linear(&floats, &floats, None, 1, 2), Shape, &["must be [3, 2]"]);
    mentions(ops::dequantize_linear(&bytes, &scales, None, 2, 0), Shape, &["axis 2"]);
    mentions(ops::dynamic_quantize_linear(&floats.cast(DType::F64)?), WrongDType, &["f64", "`cast`"]);
    Ok(())
}
