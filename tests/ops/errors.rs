//! What each kind of bad call says.

use opsmith::ErrorKind::{self, Argument, Index, Memory, Shape};
use opsmith::prelude::*;

use crate::support::{fails, mentions};

fn zeros(shape: &[usize]) -> Tensor {
    Tensor::zeros(DType::F32, shape).unwrap()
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

#[test]
fn gathers_and_scatters() {
    let (mut x, indices) = (zeros(&[2, 3]), |shape: &[usize]| Tensor::zeros(DType::I64, shape).unwrap());
    mentions(ops::gather_elements(&x, indices(&[2]), 0), Shape, &["[2]", "[2, 3]", "same rank"]);
    mentions(ops::gather_elements(&x, indices(&[2, 4]), 0), Shape, &["larger only along axis 0"]);
    mentions(ops::gather_elements(&x, zeros(&[2, 3]), 0), ErrorKind::DType, &["i32 or i64"]);
    mentions(ops::gather_elements(zeros(&[]), 0, 0), Shape, &["rank 0"]);
    mentions(ops::gather_elements(zeros(&[0]), indices(&[1]), 0), Index, &["it is empty"]);
    mentions(ops::gather_nd(&x, 0, 0), Shape, &["unsqueeze"]);
    mentions(ops::gather_nd(&x, indices(&[3]), 0), Shape, &["holds 3 indices", "has 2 axes"]);
    mentions(ops::gather_nd(&x, indices(&[0]), 0), Shape, &["at least one index"]);
    mentions(ops::gather_nd(&x, indices(&[3, 1]), 1), Shape, &["`batch_axes`"]);
    mentions(ops::gather_nd(&x, indices(&[2, 1]), usize::MAX), Shape, &["`batch_axes`"]);
    mentions(ops::gather_nd(&x, Tensor::from_slice(&[1, i64::MIN]), 0), Index, &["axis 1", "use -3 to 2"]);
    mentions(
        ops::scatter_elements(&mut x, indices(&[1, 3]), zeros(&[2, 3]), 0),
        Shape,
        &["`updates`", "[1, 3]"],
    );
    mentions(ops::scatter_nd(&mut x, indices(&[4, 1]), zeros(&[4, 2])), Shape, &["`updates`", "[4, 3]"]);
    mentions(
        ops::scatter_add(&mut x, indices(&[1, 3]), indices(&[1, 3]), 0),
        ErrorKind::DType,
        &["f32", "i64"],
    );
}

#[test]
fn slices_parts_and_pads() {
    let mut x = zeros(&[2, 3]);
    mentions(ops::assign_slice(&mut x, 1, &[0], &[], &[], &[]), Argument, &["[1, 0, 0, 0]"]);
    mentions(ops::assign_slice(&mut x, 1, &[0], &[1], &[], &[0]), Argument, &["step cannot be 0"]);
    mentions(ops::assign_slice(&mut x, 1, &[0, 0], &[1, 1], &[1, -1], &[]), Argument, &["twice"]);
    mentions(ops::assign_slice(&mut x, 1, &[0; 3], &[1; 3], &[], &[]), Shape, &["axis 2"]);
    mentions(ops::assign_slice(&mut x, zeros(&[2, 3]), &[0], &[1], &[], &[]), Shape, &["`values`", "[1, 3]"]);
    mentions(ops::split(&x, &[1, 1], 1), Shape, &["add up to 3"]);
    mentions(ops::split(&x, &[usize::MAX, 4], 1), Shape, &["add up to 3"]);
    mentions(ops::chunk(&x, 0, 1), Argument, &["1 or more"]);
    mentions(ops::chunk(&x, usize::MAX, 1), Memory, &["fewer"]);
    mentions(ops::stack(&[&x, &zeros(&[3, 2])], 0), Shape, &["part 1", "[3, 2]", "[2, 3]"]);
    mentions(ops::stack(&[] as &[Tensor], 0), Argument, &["at least one"]);
    mentions(ops::pad(&x, 0, &[1, 1]), Argument, &["needs 4 numbers"]);
    mentions(ops::pad(&x, 0, &[0, -1, 0, 0]), Argument, &["0 or more"]);
    mentions(ops::pad(&x, &x, &[0; 4]), Shape, &["one element"]);
    mentions(ops::pad_edge(&x, &[i64::MAX; 4]), Memory, &["overflows"]);
    mentions(ops::pad_reflect(zeros(&[0]), &[1, 0]), Shape, &["no edge"]);
    mentions(ops::tile(&x, &[-1]), Argument, &["`repeats`"]);
    mentions(ops::tile(&x, &[i64::MAX]), Memory, &["overflows"]);
}

#[test]
fn sorts_and_scans() {
    mentions(ops::top_k(zeros(&[2, 3]), 3, 0, true), Argument, &["at most 2"]);
    mentions(ops::sort(zeros(&[2, 3]), 2, false), Shape, &["use -2 to 1"]);
    mentions(ops::variance(zeros(&[2, 3]), &[1, -1], 1.0, false), Shape, &["twice"]);
    mentions(ops::cumsum(zeros(&[]), 0), Shape, &["rank 0"]);
}

#[test]
fn making_tensors() {
    mentions(ops::fill(1, &[2, -1]), Argument, &["`shape`"]);
    mentions(ops::fill(zeros(&[0]), &[2]), Shape, &["one element"]);
    mentions(ops::range(0.0, 1.0, 0.0, DType::F32), Argument, &["step cannot be 0"]);
    mentions(ops::range(0.0, f64::NAN, 1.0, DType::F32), Argument, &["finite"]);
    mentions(ops::range(0.0, 1e300, 1.0, DType::F32), Memory, &["overflows"]);
    for (start, end, step, dtype) in
        [(0.0, 257.0, 1.0, DType::U8), (0.0, 1.2, 0.5, DType::I32), (1e16, 2e16, 1e15, DType::I64)]
    {
        mentions(ops::range(start, end, step, dtype), ErrorKind::DType, &["whole number", dtype.name()]);
    }
    mentions(ops::random_uniform(&[2], 0.0, 1.0, 0, DType::I32), ErrorKind::DType, &["float"]);
    mentions(ops::random_uniform(&[2], 1.0, 1.0001, 0, DType::F16), Argument, &["`low` below `high`"]);
    mentions(ops::random_uniform(&[2], 0.0, 1e5, 0, DType::F16), Argument, &["finite"]);
    mentions(ops::random_normal(&[2], 0.0, -1.0, 0, DType::F32), Argument, &["0 or more"]);
}
