//! Generated kernels.

use super::*;

/// Every primitive of integers, on operands that reach their limits.
#[op(elementwise, dtypes(i8, u16, i32, u64))]
fn integer_primitives<T: Integer>(a: T, b: T, by: u8) -> (T, T, T, T, T, T, f32, bool) {
    let bits = ((a << b) ^ (a >> b)) | (!a & b);
    (a * b + a - b, a / b, a % b, a.pow(b), bits, (-a).abs() + b.signum() * by as T, a as f32, a <= b)
}

/// Those of floats that no standard op has as they are.
#[op(elementwise, dtypes(f16, f32, f64))]
fn float_primitives<T: Float>(x: T, n: i32, int: f32) -> (T, T, T, i8, u64) {
    (
        x.powi(n),
        x.round() + x.signum() * int,
        if x.is_nan() { T::NAN } else { T::MAX.minimum(x) },
        x as i8,
        x as u64,
    )
}

#[op(rowwise, dtypes(bf16, f32))]
fn turned<T: Float>(x: Row<T>, cos: Row<T>, sin: Row<T>) -> (Row<T>, Row<T>) {
    let ((a, b), (even, odd)) = (x.halves(), (x - x.mean()).pairs());
    (
        Row::from_halves(a * cos - b * sin, a * sin + b * cos),
        Row::from_pairs(odd + odd.position(), even / even.len()),
    )
}

/// Rows of two lengths, a value for each row, and an output of each form.
#[op(rowwise, dtypes(f16, f64))]
fn weighed<T: Float>(x: Row<T>, other: Row<T>, gain: T, floor: f32) -> (Row<T>, T, Row<bool>) {
    let grown = (x * gain).exp();
    (grown / grown.sum() + other.max() * x.position(), other.min() + grown.max(), other > floor)
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn every_primitive_follows_the_cpu() {
    for dtype in [DType::I8, DType::U16, DType::I32, DType::U64] {
        agree(1, 0.0, |_| {
            let edges = [
                i64::MIN,
                i32::MIN.into(),
                -128,
                -7,
                -2,
                -1,
                0,
                1,
                2,
                3,
                9,
                65,
                127,
                i32::MAX.into(),
                i64::MAX,
            ];
            let edges = Tensor::from_slice(&edges).cast(dtype)?;
            Ok(<[_; 8]>::from(integer_primitives(edges.unsqueeze(1)?, &edges, 3)?).into())
        });
    }
    for dtype in [DType::F16, DType::F32, DType::F64] {
        for n in [-3, 0, 1, 2, 3, 4, 7] {
            // The tolerance follows the largest element, so the large ones have a list of their own.
            for x in
                [[0.0, -0.0, 0.5, -2.5, 1.25, -1.0], [300.0, -300.0, f64::INFINITY, f64::NAN, 256.5, 1e30]]
            {
                agree(1, 4.0, |_| {
                    Ok(<[_; 5]>::from(float_primitives(views::vector(dtype, &x)?, n, 0.25)?).into())
                });
            }
        }
    }
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn elementwise_ops_take_any_layout() {
    agree(150, 0.0, |random| {
        let dtype = random.pick(&[DType::U8, DType::F16, DType::F32, DType::F64]);
        // Whole packs and patches, their tails, and more axes than a layout holds.
        let shape = match random.0.u8(..4) {
            0 => vec![random.pick(&[1, 3]), random.pick(&[16, 32, 48]), random.pick(&[32, 64, 96])],
            1 => random.extents(10, 2, 2),
            2 => vec![random.0.usize(..1200)],
            rank => random.extents(rank.into(), 0, 19),
        };
        let narrowed = random.narrowed(&shape);
        let (mut a, b) = (random.integers(dtype, &shape)?, random.integers(dtype, &narrowed)?);
        let made = vec![(&a * &b)?, ops::greater(&b, &a)?, (&a + 2)?, a.cast(DType::I16)?];
        ops::add_assign(&mut a, &b)?;
        Ok([made, vec![a]].concat())
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn rows_of_every_length_and_layout() {
    agree(60, 32.0, |random| {
        let len = random.pick(&[0, 1, 2, 5, 16, 33, 128, 130, 520, 2048, 8192, 8200, 20_001]);
        let mut shape = match len {
            ..=16 if random.0.u8(..4) == 0 => random.extents(9, 2, 2),
            ..=130 => random.extents(2, 0, 7),
            _ => random.extents(1, 1, 2),
        };
        shape.push(len);
        let dtype = random.pick(&FLOATS);
        let [x, weight, bias] = [&shape[..], &[len], &[1]].map(|shape| random.reals(dtype, shape));
        let x = x?;
        Ok(vec![ops::layer_norm(&x, weight?, bias?, 1e-5)?, ops::softmax(x)?])
    });
    agree(24, 16.0, |random| {
        let (dtype, rows) = (random.pick(&[DType::F16, DType::F64]), random.0.usize(1..4));
        let lens = [0; 2].map(|_| random.pick(&[1, 3, 40, 700, 9000]));
        let [x, other, gain] =
            [[rows, lens[0]], [1, lens[1]], [rows, 1]].map(|shape| random.small(dtype, &shape));
        Ok(<[_; 3]>::from(weighed(x?, other?, gain?, 0.25)?).into())
    });
    agree(12, 16.0, |random| {
        let (dtype, half) = (random.pick(&[DType::BF16, DType::F32]), random.pick(&[1, 3, 32, 700]));
        let [x, cos, sin] =
            [&[2, 3, 2 * half][..], &[3, half], &[half]].map(|shape| random.reals(dtype, shape));
        Ok(<[_; 2]>::from(turned(x?, cos?, sin?)?).into())
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn reductions_over_any_axes() {
    agree(120, 16.0, |random| {
        // Few outputs of many elements take several passes.
        let shape = match random.0.u8(..8) {
            0 => vec![random.pick(&[1, 2]), 30_011],
            1 => vec![2500, random.pick(&[2, 12, 37])],
            2 => random.extents(3, 0, 3),
            rank => random.extents(usize::from(rank) / 2, 1, 24),
        };
        let axes: Vec<isize> = (0..shape.len() as isize).filter(|_| random.0.u8(..3) > 0).collect();
        let dtype = random.pick(&[DType::F16, DType::F32, DType::I64]);
        let x = random.integers(dtype, &shape)?;
        let mut made = vec![ops::sum(&x, &axes[..])?, ops::argmax(&x, Keep(&axes[..]))?];
        made.push(ops::max(x.cast(DType::U8)?, &axes[..])?);
        made.extend(dtype.is_float().then(|| ops::log_sum_exp(&x, &axes[..])).transpose()?);
        Ok(made)
    });
    // More axes than a layout holds, none of which can be merged.
    agree(1, 0.0, |random| {
        let x =
            random.integers(DType::I32, &[2; 10])?.contiguous()?.permute([9, 8, 7, 6, 5, 4, 3, 2, 1, 0])?;
        Ok(vec![ops::argmin(&x, [0, 1, 2, 3, 4, 5, 6, 7, 8])?])
    });
}

/// A fused kernel rounds between its members as memory would, so it has the very bits of the calls.
#[test]
#[ignore = "needs g++ or a GPU"]
fn a_fused_chain_gives_the_bits_of_its_calls() -> Result<()> {
    let chain = |x: &Tensor, gain: &Tensor, rowwise: bool| -> Result<[Tensor; 2]> {
        let scaled = ops::leaky_relu(((x * gain)? + 0.1)?, 0.3)?;
        let normed = if rowwise { ops::rms_norm(&scaled, gain, 1e-3)? } else { ops::elu(&scaled, 2.0)? };
        Ok([ops::select(ops::less(&normed, x)?, ops::tanh(&normed)?, &scaled)?, scaled])
    };
    for (dtype, rowwise, len) in
        [(DType::F16, false, 700), (DType::BF16, true, 700), (DType::F32, true, 9000)]
    {
        let arguments = [Arg::new(dtype, [3, len]), Arg::new(dtype, [len])];
        let function = Function::trace(arguments, |[x, gain]| chain(&x, &gain, rowwise))?;
        let (fused, apart): ([_; 2], _) = on_gpu(|| {
            let mut random = Random::new(0);
            let (x, gain) = (random.reals(dtype, &[3, len])?, random.reals(dtype, &[len])?);
            Ok((function.call([&x, &gain])?, chain(&x, &gain, rowwise)?))
        })?;
        fused.iter().zip(&apart).for_each(|(fused, apart)| compare(fused, apart, 0.0));
    }
    Ok(())
}
