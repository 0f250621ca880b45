//! Maths and activations.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use opsmith::prelude::*;

use crate::support::*;

struct Unary {
    name: &'static str,
    op: fn(&Tensor) -> Result<Tensor>,
    exact: fn(f64) -> f64,
    /// The error that is allowed at an input.
    ulps: fn(f64) -> f64,
}

macro_rules! unary {
    ($($name:ident $(($attribute:expr))?: $exact:expr, $ulps:expr;)*) => {
        [$(Unary {
            name: stringify!($name),
            op: |x| ops::$name(x $(, $attribute)?),
            exact: $exact,
            ulps: $ulps,
        }),*]
    };
}

fn sigmoid(x: f64) -> f64 {
    x.min(0.0).exp() / (1.0 + (-x.abs()).exp())
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

fn hard_sigmoid(x: f64) -> f64 {
    ((x + 3.0) / 6.0).clamp(0.0, 1.0)
}

/// `x * gate`, with its limit at -∞.
fn gated(x: f64, gate: f64) -> f64 {
    if gate == 0.0 { -0.0 } else { x * gate }
}

fn gelu(x: f64) -> f64 {
    gated(x, 0.5 * libm::erfc(-x * FRAC_1_SQRT_2))
}

fn gelu_tanh_gate(x: f64) -> f64 {
    2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)
}

/// The size of `x` where it is negative, up to where every tail has underflowed.
fn depth(x: f64) -> f64 {
    (-x).clamp(0.0, 3000.0)
}

// Down an exponential tail, rounding the exponent costs as many ULP as the exponent is large.
const UNARY: [Unary; 37] = unary! {
    abs: f64::abs, |_| 0.0;
    sign: |x| if x == 0.0 { x } else { x.signum() }, |_| 0.0;
    sqrt: f64::sqrt, |_| 0.0;
    rsqrt: |x| x.sqrt().recip(), |_| 2.0;
    recip: f64::recip, |_| 0.0;
    floor: f64::floor, |_| 0.0;
    ceil: f64::ceil, |_| 0.0;
    round: f64::round_ties_even, |_| 0.0;
    trunc: f64::trunc, |_| 0.0;
    square: |x| x * x, |_| 0.0;
    exp2: f64::exp2, |_| 4.0;
    log2: f64::log2, |_| 4.0;
    log10: f64::log10, |_| 4.0;
    tan: f64::tan, |_| 4.0;
    asin: f64::asin, |_| 4.0;
    acos: f64::acos, |_| 4.0;
    atan: f64::atan, |_| 4.0;
    sinh: f64::sinh, |_| 4.0;
    cosh: f64::cosh, |_| 4.0;
    elu(0.5): |x| if x < 0.0 { 0.5 * x.exp_m1() } else { x }, |_| 4.0;
    hard_sigmoid: hard_sigmoid, |_| 2.0;
    hard_swish: |x| gated(x, hard_sigmoid(x)), |_| 3.0;
    mish: |x| gated(x, softplus(x).tanh()), |x| if x < -87.0 { depth(x) } else { 6.0 };
    exp: f64::exp, |_| 4.0;
    exp_m1: f64::exp_m1, |_| 4.0;
    ln: f64::ln, |_| 4.0;
    ln_1p: f64::ln_1p, |_| 4.0;
    sin: f64::sin, |_| 4.0;
    cos: f64::cos, |_| 4.0;
    erf: libm::erf, |_| 4.0;
    tanh: f64::tanh, |_| 4.0;
    relu: |x| if x <= 0.0 { 0.0 } else { x }, |_| 0.0;
    leaky_relu(0.1): |x| if x < 0.0 { 0.1 * x } else { x }, |_| 1.0;
    sigmoid: sigmoid, |_| 4.0;
    softplus: softplus, |_| 4.0;
    // Below -87 the sigmoid is subnormal, and `x` multiplies its rounding error.
    silu: |x| gated(x, sigmoid(x)), |x| if x < -87.0 { depth(x) } else { 4.0 };
    gelu_tanh: |x| gated(x, sigmoid(gelu_tanh_gate(x))), |x| 6.0 + 6.0 * depth(gelu_tanh_gate(x));
};

/// The special values, every range of exponents, and a fine grid where the functions bend.
fn sweep() -> Vec<f64> {
    let special = [0.0, 0.5, 1.0, 1.5, 2.5, 65504.0, f32::MAX.into(), f64::MAX, INF, NAN];
    let overflows = [88.7, 88.8, 89.4, 89.5, 709.7, 710.4, 710.5];
    let exponents = (-1074..1024).filter(|power| (-150..128).contains(power) || power % 16 == 0);
    let exponents = exponents.map(|power| libm::ldexp(1.37, power));
    let grid = (0..700).map(|step| f64::from(step) * 0.0213).chain((15..110).map(f64::from));
    special.into_iter().chain(overflows).chain(exponents).chain(grid).flat_map(|x| [x, -x]).collect()
}

#[test]
fn unary_ops_are_accurate_over_the_whole_range() {
    at_each_level(|| {
        for dtype in FLOATS {
            let input = vector(dtype, &sweep())?.to_device(test_device())?;
            for Unary { name, op, exact, ulps } in UNARY {
                let output = op(&input)?;
                assert_eq!(output.dtype(), dtype);
                for (x, found) in values(&input)?.into_iter().zip(values(&output)?) {
                    let exact = exact(x);
                    let has_sign = exact != 0.0 || found.is_sign_negative() == exact.is_sign_negative();
                    let is_close = is_close(dtype, found, exact, ulps(x), exact) && has_sign;
                    assert!(is_close, "{name}({x:e}) in {dtype} is {found:e}, not {exact:e}");
                }
            }
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs --release"]
fn unary_ops_are_accurate_on_a_fine_sweep_of_f32() {
    let input =
        Tensor::from_fn([1 << 22], |step| f32::from_bits((step as u32).wrapping_mul(0x9E37_79B1))).unwrap();
    at_each_level(|| {
        for Unary { name, op, exact, ulps } in UNARY {
            for (x, found) in values(&input)?.into_iter().zip(values(&op(&input)?)?) {
                let exact = exact(x);
                let is_close = is_close(DType::F32, found, exact, ulps(x), exact);
                assert!(is_close, "{name}({x:e}) is {found:e}, not {exact:e}");
            }
        }
        Ok(())
    });
}

#[test]
fn whole_powers_and_their_logarithms_are_exact() {
    at_each_level(|| {
        for (dtype, twos, tens) in [(DType::F32, -149..128, 0..11), (DType::F64, -1074..1024, 0..23)] {
            let (exponents, powers): (Vec<_>, Vec<_>) =
                twos.map(|n| (f64::from(n), libm::ldexp(1.0, n))).unzip();
            assert_exact(&ops::exp2(vector(dtype, &exponents)?)?, &powers);
            assert_exact(&ops::log2(vector(dtype, &powers)?)?, &exponents);
            let (exponents, powers): (Vec<_>, Vec<_>) =
                tens.map(|n| (f64::from(n), 10u128.pow(n) as f64)).unzip();
            assert_exact(&ops::log10(vector(dtype, &powers)?)?, &exponents);
        }
        Ok(())
    });
}

#[test]
fn atan2_is_accurate_in_every_quadrant() {
    let sizes = [0.0, 1e-320, 1e-44, 1e-7, 0.3, 0.41, 0.99, 1.0, 2.0, 7.7, 6e4, 3e38, 1e308, INF, NAN];
    let numbers: Vec<_> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
    at_each_level(|| {
        for dtype in FLOATS {
            let tensor = vector(dtype, &numbers)?;
            let (numbers, found) = (values(&tensor)?, ops::atan2(tensor.unsqueeze(1)?, &tensor)?);
            let exact: Vec<_> = numbers.iter().flat_map(|y| numbers.iter().map(|&x| y.atan2(x))).collect();
            assert_close(&found, &exact, 4.0, 0.0);
            assert_signs(&found, &exact);
        }
        Ok(())
    });
}

#[test]
fn modulo_has_the_sign_of_the_divisor() {
    at_each_level(|| {
        for dtype in dtypes(ops::modulo::def()) {
            let (a, b) =
                (vector(dtype, &[7.0, -7.0, 7.0, -7.0, -6.0])?, vector(dtype, &[3.0, 3.0, -3.0, -3.0, 3.0])?);
            assert_exact(&ops::modulo(a, b)?, &[1.0, 2.0, -2.0, -1.0, 0.0]);
        }
        for dtype in FLOATS {
            let a = vector(dtype, &[-6.0, 6.0, -5.5, 1.0, INF, 1.0, -1.0, NAN])?;
            let found = ops::modulo(a, vector(dtype, &[3.0, -3.0, 2.0, 0.0, 2.0, INF, INF, 1.0])?)?;
            let exact = [0.0, -0.0, 0.5, NAN, NAN, 1.0, INF, NAN];
            assert_exact(&found, &exact);
            assert_signs(&found, &exact);
        }
        let (a, b) = ([i64::MIN, 5, (1 << 53) + 1, 1], [-1, 0, 2, i64::MIN]);
        let found = ops::modulo(Tensor::from_slice(&a), Tensor::from_slice(&b))?;
        assert_eq!(found.to_vec::<i64>()?, [0, 0, 1, i64::MIN + 1]);
        assert_eq!(ops::square(Tensor::from_slice(&[-3, 1 << 16]))?.to_vec::<i32>()?, [9, 0]);
        Ok(())
    });
}

#[test]
fn gelu_is_accurate_in_units_of_its_input() {
    at_each_level(|| {
        for dtype in FLOATS {
            let input = vector(dtype, &sweep())?;
            for (x, found) in values(&input)?.into_iter().zip(values(&ops::gelu(&input)?)?) {
                // Far down the tail the result is 0, so the error does not go on growing.
                let unit = if x < -9.0 { 1.0 } else { x };
                assert!(is_close(dtype, found, gelu(x), 4.0, unit), "gelu({x:e}) in {dtype} is {found:e}");
            }
        }
        Ok(())
    });
}

#[test]
fn activations_do_not_overflow_on_the_way() {
    at_each_level(|| {
        for dtype in FLOATS {
            assert_close(
                &ops::softplus(vector(dtype, &[20.0, 50.0, 100.0])?)?,
                &[20.000000002061153, 50.0, 100.0],
                1.0,
                0.0,
            );
            assert_close(&ops::gelu_tanh(vector(dtype, &[11.0, -13.24])?)?, &[11.0, 0.0], 1.0, 1.0);
            for op in [ops::silu, ops::gelu, ops::gelu_tanh, ops::mish, ops::hard_swish] {
                assert_exact(&op(vector(dtype, &[-INF, INF, NAN])?)?, &[0.0, INF, NAN]);
            }
        }
        Ok(())
    });
}

#[test]
fn bounded_functions_stay_in_range() {
    at_each_level(|| {
        let x = Tensor::from_fn([40_000], |step| (step as f32 - 20_000.0) * 1e-3)?;
        for (found, least) in [(ops::tanh(&x)?, -1.0), (ops::erf(&x)?, -1.0), (ops::sigmoid(&x)?, 0.0)] {
            assert!(found.as_slice::<f32>()?.iter().all(|value| (least..=1.0).contains(value)));
        }
        Ok(())
    });
}

#[test]
fn a_view_gives_the_result_of_its_copy() {
    for_all(
        150,
        (shape(0..4), dtype_of(ops::exp::def()), 0..UNARY.len()),
        |(shape, dtype, index), random| {
            let (x, op) = (random.reals(*dtype, shape)?, UNARY[*index].op);
            let found = op(&x)?;
            assert_eq!(found.shape(), shape);
            assert_exact(&found, &values(&op(&x.contiguous()?)?)?);
            Ok(())
        },
    );
}

#[test]
fn extremes_broadcast_in_every_dtype() {
    for_all(80, (shape(0..4), dtype_of(ops::clamp::def())), |(shape, dtype), random| {
        let (low, high) = (random.narrowed(shape), random.narrowed(shape));
        let [x, low, high] = [shape, &low, &high].map(|shape| random.integers(*dtype, shape).unwrap());
        let [xs, lows, highs] =
            [&x, &low, &high].map(|tensor| values(&tensor.expand(shape).unwrap()).unwrap());
        let exact = |value: &dyn Fn(usize) -> f64| (0..xs.len()).map(value).collect::<Vec<_>>();
        assert_exact(&ops::maximum(&x, &low)?, &exact(&|at| xs[at].max(lows[at])));
        assert_exact(&ops::minimum(&high, &x)?, &exact(&|at| xs[at].min(highs[at])));
        assert_exact(&ops::clamp(x, low, high)?, &exact(&|at| xs[at].max(lows[at]).min(highs[at])));
        Ok(())
    });
}

#[test]
fn nan_passes_through_extremes() {
    at_each_level(|| {
        for dtype in FLOATS {
            let (a, b) = (vector(dtype, &[NAN, 1.0, 2.0])?, vector(dtype, &[1.0, NAN, 3.0])?);
            assert_exact(&ops::maximum(&a, &b)?, &[NAN, NAN, 3.0]);
            assert_exact(&ops::minimum(&a, &b)?, &[NAN, NAN, 2.0]);
            assert_exact(&ops::clamp(&a, 0, 1.5)?, &[NAN, 1.0, 1.5]);
            assert_exact(&ops::clamp(0, &a, &b)?, &[NAN, NAN, 2.0]);
        }
        Ok(())
    });
}

#[test]
fn pow_follows_the_standard_library() {
    let numbers = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -2.0, 3.0, -3.0, 0.3, -7.7, 41.0, 1e-3, INF, -INF, NAN];
    at_each_level(|| {
        for dtype in FLOATS {
            let tensor = vector(dtype, &numbers)?;
            let numbers = values(&tensor)?;
            let exact: Vec<_> =
                numbers.iter().flat_map(|base| numbers.iter().map(|&y| base.powf(y))).collect();
            assert_close(&ops::pow(tensor.unsqueeze(1)?, &tensor)?, &exact, 4.0, 0.0);
        }
        Ok(())
    });
}

#[test]
fn integer_powers_and_quotients_match_plain_numbers() {
    let numbers = [0, 1, -1, 2, -2, 3, 7, -9, 31, 64, i32::MAX.into(), i32::MIN.into(), i64::MAX, i64::MIN];
    let pairs = || numbers.into_iter().flat_map(|a| numbers.map(|b| (a, b)));
    at_each_level(|| {
        let (a, b) = (Tensor::from_slice(&numbers).unsqueeze(1)?, Tensor::from_slice(&numbers));
        let expect = |found: Result<Tensor>, exact: fn(i64, i64) -> i64| {
            found?
                .to_vec::<i64>()
                .map(|found| assert_eq!(found, Vec::from_iter(pairs().map(|(a, b)| exact(a, b)))))
        };
        expect(ops::pow(&a, &b), ops::pow::eval)?;
        expect(&a / &b, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) })?;
        expect(&a % &b, |a, b| if b == 0 { 0 } else { a.wrapping_rem(b) })
    });
}

#[test]
fn integers_wrap_and_keep_their_width() {
    at_each_level(|| {
        for dtype in [DType::I8, DType::I16, DType::I32, DType::I64] {
            let (x, least) = (vector(dtype, &[-INF, -5.0, 0.0, 7.0])?, rounded(dtype, -INF));
            assert_exact(&ops::abs(&x)?, &[least, 5.0, 0.0, 7.0]);
            assert_exact(&ops::sign(&x)?, &[-1.0, -1.0, 0.0, 1.0]);
            assert_exact(&ops::relu(&x)?, &[0.0, 0.0, 0.0, 7.0]);
        }
        let found =
            ops::pow(Tensor::from_slice(&[0, 3, 2, -1, 0, 3]), Tensor::from_slice(&[0, 4, -1, -3, -1, 40]))?;
        assert_eq!(found.to_vec::<i32>()?, [1, 81, 0, -1, 0, 3i32.wrapping_pow(40)]);
        assert_eq!(ops::pow(Tensor::scalar(3i64), 39)?.item::<i64>()?, 3i64.pow(39));
        let large = (1i64 << 53) + 1;
        assert_eq!(ops::maximum(Tensor::scalar(large), large - 1)?.item::<i64>()?, large);
        Ok(())
    });
}
