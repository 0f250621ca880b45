//! The ops of `ops.toml`, as attributes.

use opsmith::prelude::*;

use crate::kernels;

#[helper]
fn softplus<T: Float>(x: T) -> T {
    x.exp().ln_1p()
}

#[helper]
fn ordered<T: Number>(a: T, b: T) -> (T, T) {
    if a < b { (a, b) } else { (b, a) }
}

/// Mish.
///
/// It calls a helper.
#[op(elementwise, dtypes(floats))]
pub fn mish<T: Float>(x: T) -> T {
    x * softplus(x).tanh()
}

#[op(elementwise, dtypes(f32))]
pub fn leaky_mish<T: Float>(x: T, #[default(-0.5)] slope: f32) -> T {
    if x > 0.0 { mish(x) } else { slope * x }
}

#[op(elementwise, dtypes(i32, f32))]
pub fn sorted<T: Number>(a: T, b: T) -> (T, T, bool) {
    let (low, high) = ordered(a, b);
    (low, high, ordered(a, 0).0 == a && !(a == b))
}

#[op(elementwise, dtypes(u8, bool))]
pub fn r#where<T: Element>(mask: Elem<bool>, yes: T, no: T) -> T {
    if mask { yes } else { no }
}

#[op(elementwise, dtypes(i32))]
pub fn scramble<T: Integer>(x: T, by: u8) -> T {
    (x << by | x >> 1) ^ !x & 0xff
}

#[op(elementwise, dtypes(f64))]
pub fn grouping<T: Float>(a: T, b: T) -> T {
    a - (b - 1) - -(a + b) * (a / (b * 2.0)) + (a % b).abs() + (-a).powi(2)
}

#[op(elementwise)]
pub fn dequantize(q: Elem<u8>, scale: Elem<f16>, zero: i32) -> f32 {
    (q as i32 - zero) as f32 * scale as f32
}

#[op(elementwise, dtypes(f16, f32))]
pub fn finite<T: Float>(x: T) -> T {
    if x.is_nan() { crate::OFFSET + std::f32::consts::PI } else { x.clamp(T::MIN, T::MAX) }
}

#[op(elementwise, dtypes(f16))]
pub fn finite_negation<T: Float>(x: T) -> T {
    finite(-x)
}

#[op(elementwise, dtypes(f32))]
pub fn uniforms<T: Float>(x: T, power: i32, count: usize, shift: isize, wide: f64, negate: bool) -> T {
    let y: T = x.powi(power) * count + shift + wide;
    if negate { -y } else { y }
}

/// Its names are those that generated code would like to use.
#[op(elementwise, dtypes(f32))]
pub fn clash<D: Float>(cx: D, at: D, output: f32, clash: f32) -> D {
    let v5 = cx + at;
    let v5 = v5 * output;
    v5 + clash
}

#[op(rowwise, dtypes(bf16, f32))]
pub fn rms_norm<T: Float>(x: Row<T>, weight: Row<T>, eps: f32) -> Row<T> {
    x * weight / ((x * x).mean() + eps).sqrt()
}

#[op(rowwise, dtypes(f32))]
pub fn softmax<T: Float>(x: Row<T>, scale: T) -> (Row<T>, T) {
    let e = ((x - x.max()) * scale).exp();
    let total = e.sum();
    (e / total, total)
}

#[op(rowwise, dtypes(f32))]
pub fn ramp<T: Float>(x: Row<T>, keep: Row<bool>) -> (Row<T>, i64) {
    let (low, high) = ordered(x, x.position() as T / x.len());
    (if keep { low - low.min() } else { high }, (keep as i64).sum())
}

#[op(rowwise, dtypes(f32))]
pub fn rotate<T: Float>(x: Row<T>) -> (Row<T>, Row<T>) {
    let (a, b) = x.halves();
    let (even, odd) = softplus(x).pairs();
    (Row::from_halves(-b, a), Row::from_pairs(odd - even.sum(), even))
}

#[op(reduce, dtypes(i32, f32))]
pub fn total<T: Number>(x: T) -> T {
    Reduce { start: 0, combine: |a, b| a + b }
}

#[op(reduce, dtypes(f32))]
pub fn power_mean<T: Float>(x: T, p: f32) -> T {
    let inverse = p.recip();
    Reduce {
        start: 0.0,
        each: x.powf(p),
        combine: |a, b| a + b,
        finish: |sum, count| (sum / count).powf(inverse),
    }
}

#[op(reduce, dtypes(f32))]
pub fn argmax<T: Float>(x: T) -> i64 {
    Reduce {
        start: (T::LOWEST, i64::MAX),
        each: |index| (x, index),
        combine: |a, b| if b.0 > a.0 || (b.0 == a.0 && b.1 < a.1) { b } else { a },
        finish: |(_, index)| index,
    }
}

#[op(reduce)]
pub fn any(x: Elem<bool>) -> bool {
    Reduce { start: false, combine: |a, b| a || b }
}

#[op(general, shape = kernels::convert_shape, cpu = kernels::convert, overwrites)]
pub fn convert(x: Tensor, #[default(DType::F32)] to: DType) -> Tensor<to>;

#[op(general, dtypes(f16, f32), shape = kernels::accumulate_shape, cpu = kernels::accumulate)]
pub fn accumulate<T: Float>(total: &mut Tensor<T>, bias: Option<Tensor<T>>, parts: &[Tensor<T>]);

#[op(general, shape = kernels::describe_shape, cpu = kernels::describe)]
pub fn describe(
    x: Tensor<u8>,
    maybe: Option<Tensor>,
    others: &[Tensor],
    #[default(&[-1, 2])] ints: &[i64],
    floats: &[f64],
    #[default("a \"b\"")] text: &str,
) -> (Tensor<i64>, Tensor<f64>);

#[op(general, shape = kernels::steps_shape, cpu = kernels::steps)]
pub fn steps(count: usize) -> Tensor<i64>;

#[op(general, dtypes(f32), shape = kernels::same_shape)]
pub fn unfinished<T: Float>(x: Tensor<T>) -> Tensor<T>;

#[op(general, run = kernels::new_counter)]
pub fn new_counter(start: i64) -> Resource<i64>;

#[op(general, shape = kernels::same_shape, cpu = kernels::count, devices("cpu", "gpu"), host_memory(step, output))]
pub fn count(counter: Resource<i64>, step: Tensor<i64>) -> Tensor<i64>;

#[op(general, forwards, colocation_exempt)]
pub fn pass_on(inputs: &[Tensor]);

#[op(general, shape = kernels::same_shape, run = kernels::blank, metadata_only, stateful)]
pub fn blank(x: Tensor) -> Tensor<u8>;

#[op(elementwise, dtypes(i32), prefer = "cpu", commutative, unpinnable)]
pub fn plus<T: Integer>(a: T, b: T) -> T {
    a + b
}
