use opsmith::prelude::*;

use crate::support::{address, assert_holds, check, message, values};

#[op(elementwise, dtypes(u8, i64, f16, bf16, f32, f64))]
fn blend<T: Number>(a: T, b: T, mask: Elem<bool>) -> (T, Elem<bool>) {
    (if mask { a * b } else { a + b }, a > b)
}

#[op(elementwise, dtypes(f32))]
fn swap<T: Float>(a: T, b: T) -> (T, T) {
    (b, a)
}

#[test]
fn any_layouts_broadcast() -> Result<()> {
    check(400, |random| {
        let dtype = random.pick(&[
            DType::U8,
            DType::I64,
            DType::F16,
            DType::BF16,
            DType::F32,
            DType::F32,
            DType::F64,
        ]);
        let shape = random.shape(20_000);
        let shapes = [random.narrowed(&shape), shape.clone(), random.narrowed(&shape)];
        let (a, b) = (random.tensor(dtype, &shapes[0])?, random.tensor(dtype, &shapes[1])?);
        let mask = random.tensor(DType::Bool, &shapes[2])?;
        let [x, y, m] = [&a, &b, &mask].map(|tensor| values(&tensor.expand(&shape).unwrap()));
        let (blended, greater) =
            if random.below(2) == 0 { blend(a, b, mask)? } else { blend(&a, &b, &mask)? };
        assert_holds(
            &blended,
            &shape,
            (0..x.len()).map(|i| if m[i] == 1.0 { x[i] * y[i] } else { x[i] + y[i] }),
        );
        assert_holds(&greater, &shape, (0..x.len()).map(|i| f64::from(x[i] > y[i])));
        Ok(())
    })
}

#[test]
fn large_tensors_are_shared_among_threads() -> Result<()> {
    check(12, |random| {
        let shape = random.pick(&[[331, 401], [40_000, 3], [2, 70_001]]);
        let (a, b) = (random.tensor(DType::F32, &shape)?, random.tensor(DType::F32, &shape)?);
        assert_holds(&(&a - &b)?, &shape, values(&a).iter().zip(values(&b)).map(|(a, b)| a - b));
        Ok(())
    })
}

#[test]
fn every_cast_matches_the_scalar_rule() -> Result<()> {
    check(500, |random| {
        let (from, to, shape) =
            (random.pick(&DType::ELEMENTS), random.pick(&DType::ELEMENTS), random.shape(3000));
        let x = random.tensor(from, &shape)?;
        assert_holds(&ops::cast(&x, to)?, &shape, values(&x));
        Ok(())
    })
}

#[test]
fn casts_saturate_and_round_once() -> Result<()> {
    let x = Tensor::from_slice(&[f32::NAN, 1e10, -1e10, -1.9, 0.0].repeat(9));
    assert_eq!(x.cast(DType::I32)?.to_vec::<i32>()?, [0, i32::MAX, i32::MIN, -1, 0].repeat(9));
    assert_eq!(x.cast(DType::Bool)?.to_vec::<bool>()?, [true, true, true, true, false].repeat(9));
    // Just above the tie between two f16 values, by less than an f32 can hold.
    let above_tie = Tensor::scalar(1.0 + 2f64.powi(-11) + 2f64.powi(-40));
    assert_eq!(above_tie.cast(DType::F16)?.item::<f16>()?.to_f64(), 1.0 + 2f64.powi(-10));
    Ok(())
}

#[test]
fn casts_near_the_limits_match_the_scalar_rule() -> Result<()> {
    // The first are all within `i32`, where whole registers convert.
    let within =
        [0.0, -0.9, 1.5, 127.9, 128.0, -129.0, 255.5, 256.0, -32769.0, 65536.0, 2147483520.0, -2147483520.0];
    let beyond = [2147483647.0, 2147483648.0, -2147483649.0, 5e9, -1e19, 2e19, f64::INFINITY, f64::NAN];
    check(6, |_| {
        for numbers in [within.repeat(50), [&within[..], &beyond].concat().repeat(30)] {
            for (from, to) in
                DType::ELEMENTS.into_iter().flat_map(|from| DType::ELEMENTS.map(|to| (from, to)))
            {
                let x = Tensor::from_slice(&numbers).cast(from)?;
                let expected = opsmith::with_element!(from, E => opsmith::with_element!(to, U => {
                    Tensor::from_slice(&x.as_slice::<E>()?.iter().map(|x| x.cast()).collect::<Vec<U>>())
                }));
                assert_eq!(x.cast(to)?.to_bytes()?, expected.to_bytes()?, "{from} to {to}");
            }
        }
        Ok(())
    })
}

#[test]
fn a_cast_to_a_half_rounds_once_beside_every_tie() -> Result<()> {
    let f16s = Tensor::from_fn([0x7c00], |bits| f16::from_bits(bits as u16))?;
    let bf16s = Tensor::from_fn([0x7f80], |bits| bf16::from_bits(bits as u16))?;
    check(6, |_| {
        for halves in [&f16s, &bf16s] {
            let (all, mut numbers, mut expected) = (values(halves), Vec::new(), Vec::new());
            for (bits, pair) in all.windows(2).enumerate() {
                let tie = pair[0].midpoint(pair[1]);
                numbers.extend([tie.next_down(), tie, -tie.next_up()]);
                expected.extend([pair[0], pair[bits % 2], -pair[1]]);
            }
            assert_eq!(values(&Tensor::from_slice(&numbers).cast(halves.dtype())?), expected);
        }
        let tie = (1i64 << 60) + (1 << 52);
        let found = Tensor::from_slice(&[tie, tie + 1, -tie - 1, 1 - tie]).cast(DType::BF16)?;
        assert_eq!(values(&found), [128.0, 129.0, -129.0, -128.0].map(|steps| steps * 2f64.powi(53)));
        let nans = Tensor::from_slice(&[0x7f80_0001, 0xffff_ffff].map(f32::from_bits).repeat(40));
        assert!(values(&nans.cast(DType::BF16)?).iter().all(|value| value.is_nan()));
        Ok(())
    })
}

#[test]
fn a_float_remainder_is_exact() -> Result<()> {
    check(12, |random| {
        for dtype in [DType::F32, DType::F64] {
            let b = Tensor::from_fn([999], |_| (random.below(2000) as f64 - 1000.5) / 77.0)?.cast(dtype)?;
            // Beside a multiple, the quotient rounds up to it. Large quotients take another path.
            let most = random.pick(&[10, 1 << 20, 1 << 50, 1 << 60]);
            let a = (Tensor::from_fn([999], |_| random.below(most) as f64 - 3.0)?.cast(dtype)? * &b)?;
            let expected = values(&a).into_iter().zip(values(&b)).map(|(a, b)| (a % b).to_bits());
            assert!(values(&(&a % &b)?).into_iter().map(f64::to_bits).eq(expected));
        }
        Ok(())
    })
}

#[test]
fn a_tensor_passed_by_value_becomes_the_output() -> Result<()> {
    for len in [8, 100_000] {
        let (a, b) = (Tensor::full(1.0f32, [len])?, Tensor::full(2.0f32, [len])?);
        let (first, second) = (address(&a), address(&b));
        let sum = (&a + b)?;
        assert_eq!(address(&sum), second);
        let (x, y) = swap(a, sum)?;
        assert_eq!((address(&x), address(&y)), (first, second));
        assert_holds(&x, &[len], vec![3.0; len]);
        assert_holds(&y, &[len], vec![1.0; len]);
    }
    Ok(())
}

#[test]
fn shared_elements_are_never_overwritten() -> Result<()> {
    let x = Tensor::full(1.0f32, [4, 4])?;
    for shared in [x.clone(), x.reshape([16])?, x.index(0, 1)?] {
        assert!(values(&(shared + 1.0)?).iter().all(|&value| value == 2.0));
    }
    let view = x.index(0, 0)?;
    (x + 5.0)?;
    assert_holds(&view, &[4], [1.0; 4]);
    Ok(())
}

#[test]
fn a_scalar_takes_the_tensors_dtype() -> Result<()> {
    let big = Tensor::scalar((1i64 << 53) + 1);
    assert_eq!((&big + 1)?.item::<i64>()?, (1 << 53) + 2);
    let halves = Tensor::full(f16::ONE, [600, 3])?;
    assert_holds(&(2.0 - (&halves * 0.25)?)?, &[600, 3], [1.75; 1800]);
    assert_holds(&(10 / Tensor::from_slice(&[3u8, 0]))?, &[2], [3.0, 0.0]);
    assert_eq!(message(&halves / 1e5), "div: `b` is 100000.0, which f16 cannot hold; cast the tensor first");
    assert_eq!(message(&halves * 1e-8), "mul: `b` is 1e-8, which f16 cannot hold; cast the tensor first");
    assert_eq!(swap(0.5, 1)?.0.item::<f32>()?, 1.0);
    assert_eq!(message(&big * 2.5), "mul: `b` is 2.5, which i64 cannot hold; cast the tensor first");
    assert_eq!(
        message(Tensor::scalar(1u8) + 256),
        "add: `b` is 256, which u8 cannot hold; cast the tensor first"
    );
    assert_eq!(message(&big + f64::NAN), "add: `b` is NaN, which i64 cannot hold; cast the tensor first");
    Ok(())
}

#[test]
fn integers_never_trap() -> Result<()> {
    let (a, b) = (Tensor::from_slice(&[i32::MIN, 8, -7, 1]), Tensor::from_slice(&[-1, -3, 2, 0]));
    assert_eq!((&a / &b)?.to_vec::<i32>()?, [i32::MIN, -2, -3, 0]);
    assert_eq!((&a % &b)?.to_vec::<i32>()?, [0, 2, -1, 0]);
    assert_eq!((-a)?.to_vec::<i32>()?, [i32::MIN, -8, 7, -1]);
    Ok(())
}

#[test]
fn errors_name_the_op_the_cause_and_the_fix() -> Result<()> {
    let (x, doubles) = (Tensor::zeros(DType::F32, [2, 3])?, Tensor::zeros(DType::F64, [2, 3])?);
    assert_eq!(
        message(&x + x.transpose(0, 1)?),
        "add: shapes [2, 3] and [3, 2] do not broadcast: counting from the last axis, extents must be equal or 1"
    );
    assert_eq!(
        message(&x + &doubles),
        "add: `b` is f64, but an earlier input made `T` f32 in `add(a: T, b: T) -> T`; convert one with `cast`"
    );
    assert_eq!(
        message(blend(&x, &x, &x)),
        "blend: `mask` must be bool, but it is f32; convert it with `cast`"
    );
    assert_eq!(
        message(swap(&doubles, &doubles)),
        "swap: no kernel for f64 (it has: f32); cast the input, or add one with #[kernel]"
    );
    Ok(())
}
