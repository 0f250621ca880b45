//! The numerical rules, on the GPU.

use super::views::{INF, NAN, vector};
use super::*;

#[track_caller]
fn gives(wanted: &[f64], work: impl FnOnce() -> Result<Tensor>) {
    let found = on_gpu(work).unwrap();
    compare(&found.reshape([wanted.len()]).unwrap(), &vector(found.dtype(), wanted).unwrap(), 4.0);
}

fn floats(values: &[f64]) -> Result<Tensor> {
    vector(DType::F32, values)
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn nan_propagates_and_nothing_overflows_on_the_way() {
    let with_nan = || floats(&[1.0, NAN, 3.0]);
    gives(&[NAN], || ops::max(with_nan()?, ..));
    gives(&[1.0], || ops::argmax(with_nan()?, ..));
    gives(&[1.0, NAN, 3.0], || ops::relu(with_nan()?));
    gives(&[NAN], || ops::max_pool(with_nan()?.reshape([1, 1, 3])?, &[3], &[], &[], &[], "NOTSET", false));
    gives(&[1.0], || ops::pow(floats(&[0.0])?, 0.0));
    gives(&[20.0, 50.0, 100.0], || ops::softplus(floats(&[20.0, 50.0, 100.0])?));
    gives(&[11.0, 0.0], || ops::gelu_tanh(floats(&[11.0, -13.24])?));
    let spread = [-3.0, -1.0, 1.0, 3.0].map(|distance| distance / (5.0f64 + 4e-5).sqrt());
    gives(&spread, || ops::layer_norm(floats(&[40000.0, 40001.0, 40002.0, 40003.0])?, 1.0, 0.0, 1e-5));
}

#[op(rowwise, dtypes(f32))]
fn row_total<T: Float>(x: Row<T>) -> T {
    x.sum()
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn long_sums_keep_their_precision() {
    let repeated = |dtype, value, shape: &[usize]| vector(dtype, &[value])?.expand(shape);
    gives(&[4096.0], || ops::sum(repeated(DType::F16, 1.0, &[4096])?, ..));
    gives(&[1.0], || ops::mean(repeated(DType::F16, 1.0, &[4096])?, ..));
    // Added in order, these would be off by a hundredth.
    let (len, exact) = (1 << 20, f64::from(0.1f32) * f64::from(1 << 20));
    gives(&[exact], || ops::sum(repeated(DType::F32, 0.1, &[len])?, ..));
    gives(&[exact], || row_total(repeated(DType::F32, 0.1, &[len])?));
    gives(&[exact / 4.0; 2], || ops::sum(floats(&[0.1, 0.1])?.expand([len / 4, 2])?, 0));
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn every_conversion_has_the_cpus_bits() {
    // Each of the last three is just past a tie of a half type, which a second rounding would lose.
    let just_past =
        [1.0 + 2f64.powi(-11) + 2f64.powi(-40), 1.0 + 2f64.powi(-8) + 2f64.powi(-40), 2f64.powi(-25) + 1e-20];
    let edges =
        [0.0, -0.0, 0.5, -1.5, 127.9, 255.5, -129.0, 65520.0, 3e9, -3e9, 1e19, 1e-42, 1e300, INF, -INF, NAN];
    let reals = Tensor::from_slice(&[&edges[..], &just_past].concat());
    let whole =
        Tensor::from_slice(&[0, -1, 257, 2049, (1 << 40) + (1 << 32) + 1, (1 << 53) + 1, i64::MAX, i64::MIN]);
    for from in DType::ELEMENTS {
        let source = if from.is_float() { &reals } else { &whole }.cast(from).unwrap();
        agree(1, 0.0, |_| DType::ELEMENTS.iter().map(|&to| ops::cast(&source, to)).collect());
    }
}
