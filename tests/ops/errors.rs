//! What each kind of bad call says.

use opsmith::ErrorKind::{self, Argument, Index, Memory, Shape};
use opsmith::prelude::*;

fn zeros(shape: &[usize]) -> Tensor {
    Tensor::zeros(DType::F32, shape).unwrap()
}

#[track_caller]
fn fails(result: Result<Tensor>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.to_string().as_str()), (kind, message));
}

/// For the runtime's messages, whose whole text is pinned by its own tests.
#[track_caller]
fn mentions(result: Result<Tensor>, kind: ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

#[test]
fn matmul() {
    fails(
        ops::matmul(zeros(&[2, 3]), zeros(&[4, 5])),
        Shape,
        "matmul: cannot multiply [2, 3] by [4, 5]: the last axis of `a` (3) must equal the second to last \
         axis of `b` (4); transpose or reshape one",
    );
    fails(
        ops::matmul(zeros(&[2]), 2.0),
        Shape,
        "matmul: cannot multiply [2] by []: each needs at least one axis; to scale by a number, use `mul`",
    );
    fails(
        ops::matmul(zeros(&[2, 1, 1]), zeros(&[3, 1, 1])),
        Shape,
        "matmul: cannot multiply [2, 1, 1] by [3, 1, 1]: the batch shapes [2] and [3] do not broadcast: \
         counting from the last axis, extents must be equal or 1",
    );
    mentions(ops::matmul(zeros(&[1 << 40, 0]), zeros(&[0, 1 << 40])), Memory, &["matmul", "overflows"]);
}

#[test]
fn linear() {
    fails(
        ops::linear(zeros(&[2, 3]), zeros(&[3, 4]), None),
        Shape,
        "linear: `x` is [2, 3], but its last axis must be 4, since `weight` is [3, 4] and is read as \
         [outputs, inputs]",
    );
    fails(
        ops::linear(zeros(&[3]), zeros(&[3]), None),
        Shape,
        "linear: `weight` is [3], but it must be [outputs, inputs]; for a batch of weights, use `matmul`",
    );
    fails(
        ops::linear(zeros(&[3]), zeros(&[4, 3]), Some(&zeros(&[3]))),
        Shape,
        "linear: `bias` is [3], but it must be [4], one value for each row of `weight`",
    );
}

#[test]
fn gather() {
    for index in [3, -4, i64::MAX, i64::MIN] {
        let message = format!("gather: index {index} is out of range for axis 1 of [2, 3]: use -3 to 2");
        fails(ops::gather(zeros(&[2, 3]), Tensor::from_slice(&[0, index]), -1), Index, &message);
    }
    fails(
        ops::gather(zeros(&[0]), 0, 0),
        Index,
        "gather: index 0 is out of range for axis 0 of [0]: it is empty",
    );
    mentions(ops::gather(zeros(&[2, 0]), 2, 0), Index, &["index 2"]);
    fails(
        ops::gather(zeros(&[2]), zeros(&[1]), 0),
        ErrorKind::DType,
        "gather: `indices` must be i32 or i64, but it is f32; convert it with `cast`",
    );
    mentions(ops::gather(zeros(&[2]), 0, 1), Shape, &["gather", "axis 1 is out of range"]);
    mentions(ops::gather(zeros(&[]), 0, 0), Shape, &["rank 0"]);
}

#[test]
fn concat() {
    fails(ops::concat(&[] as &[Tensor], 0), Argument, "concat: `parts` needs at least one tensor");
    fails(
        ops::concat(&[zeros(&[2, 3]), zeros(&[2, 4])], 0),
        Shape,
        "concat: part 1 is [2, 4], but part 0 is [2, 3]; they may differ only along axis 0",
    );
    mentions(ops::concat(&[zeros(&[2, 3]), zeros(&[2])], 1), Shape, &["part 1 is [2]"]);
    mentions(ops::concat(&vec![zeros(&[1 << 59, 0]); 64], 0), Memory, &["overflows"]);
}

#[test]
fn dtypes_never_change_silently() {
    let (single, double, bytes) = (zeros(&[1]), Tensor::from_slice(&[0f64]), Tensor::from_slice(&[0u8]));
    mentions(ops::maximum(&single, &double), ErrorKind::DType, &["maximum", "f32", "f64"]);
    mentions(ops::matmul(&single, &double), ErrorKind::DType, &["matmul", "f32", "f64"]);
    mentions(ops::linear(&single, zeros(&[1, 1]), Some(&double)), ErrorKind::DType, &["`bias`", "f64"]);
    mentions(ops::concat(&[&single, &double], 0), ErrorKind::DType, &["concat", "f32", "f64"]);
    mentions(ops::select(&single, 1, 2), ErrorKind::DType, &["`condition`", "bool", "f32"]);
    mentions(ops::exp(&bytes), ErrorKind::DType, &["exp", "u8", "f32"]);
    mentions(ops::mean(&bytes, 0), ErrorKind::DType, &["mean", "u8"]);
    mentions(ops::any(&bytes, 0), ErrorKind::DType, &["any", "u8", "bool"]);
    mentions(ops::clamp(&bytes, 0, 300), ErrorKind::DType, &["`high`", "300", "u8"]);
}

#[test]
fn rows_and_axes_must_fit() {
    mentions(ops::rms_norm(zeros(&[2, 3]), zeros(&[4]), 1e-5), Shape, &["rms_norm", "3", "4"]);
    mentions(ops::layer_norm(zeros(&[2, 3]), zeros(&[3]), zeros(&[2]), 1e-5), Shape, &["layer_norm"]);
    mentions(ops::sum(zeros(&[2, 3]), 2), Shape, &["sum", "axis 2"]);
}
