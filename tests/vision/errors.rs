//! Bad shapes and attributes.

use opsmith::ErrorKind::{Argument, Index, Memory, Shape};

use crate::resize::resize;
use crate::*;

fn zeros(shape: &[usize]) -> Tensor {
    Tensor::scalar(0f32).expand(shape).unwrap()
}

#[test]
fn convolutions() {
    let (x, weight) = (zeros(&[1, 4, 5]), zeros(&[6, 4, 3]));
    let of = |x: &[usize], weight: &[usize], group| {
        ops::conv(zeros(x), zeros(weight), None, &[], &[], &[], group, "NOTSET")
    };
    mentions(of(&[4, 5], &[6, 5], 1), Shape, &["[batch, channels, ..]", "unsqueeze"]);
    mentions(of(&[1; 6], &[1; 6], 1), Shape, &["at most 3 spatial axes"]);
    mentions(of(&[1, 4, 5], &[6, 4, 3], 0), Argument, &["`group` is 0"]);
    mentions(of(&[1, 4, 5], &[5, 2, 3], 2), Shape, &["[a multiple of 2, 2, ..]"]);
    mentions(of(&[1, 4, 5], &[6], 1), Shape, &["`weight` is [6]"]);
    mentions(of(&[1, 4, 5], &[6, 4, 0], 1), Shape, &["the kernel is [0]"]);
    mentions(of(&[1, 4, 5], &[6, 4, 6], 1), Shape, &["covers 6 elements", "axis 2 of `x` has 5"]);

    let with = |strides, pads, dilations, auto_pad| {
        ops::conv(&x, &weight, None, strides, pads, dilations, 1, auto_pad)
    };
    mentions(with(&[0], &[], &[], "NOTSET"), Argument, &["`strides` is [0]"]);
    mentions(with(&[], &[1], &[], "NOTSET"), Argument, &["`pads` is [1]", "2 value(s)"]);
    mentions(with(&[], &[-1, 0], &[], "NOTSET"), Argument, &["`pads` is [-1, 0]"]);
    mentions(with(&[], &[], &[i64::MAX], "NOTSET"), Argument, &["`dilations`", "2147483647"]);
    mentions(with(&[], &[], &[], "SAME"), Argument, &["`auto_pad` is \"SAME\"", "SAME_UPPER"]);
    mentions(with(&[], &[1, 1], &[], "VALID"), Argument, &["only one"]);
    mentions(ops::conv(&x, &weight, Some(&zeros(&[4])), &[], &[], &[], 1, "NOTSET"), Shape, &["must be [6]"]);
    mentions(
        ops::conv_transpose(&x, &weight, None, &[], &[], &[], 1, "NOTSET", &[], &[]),
        Shape,
        &["[4, outputs / 1"],
    );
    mentions(
        ops::linear_activated(&x, zeros(&[2, 5]), None, "swish", 0.0, 0.0, 1.0, 0.0),
        Argument,
        &["silu"],
    );
}

#[test]
fn absurd_sizes() {
    let (long, most) = (zeros(&[1, 1, 1 << 50]), i32::MAX.into());
    let spread = ops::conv_transpose(&long, zeros(&[1; 3]), None, &[most], &[], &[], 1, "NOTSET", &[], &[]);
    mentions(spread, Shape, &["cover more than"]);
    mentions(
        ops::conv(zeros(&[1; 3]), &long, None, &[], &[], &[most], 1, "SAME_UPPER"),
        Shape,
        &["cover more than"],
    );
    mentions(
        ops::max_pool(zeros(&[1; 5]), &[1; 3], &[], &[most; 6], &[], "NOTSET", false),
        Memory,
        &["overflows"],
    );
    mentions(resize(&long, &[1e300], &[], &[2], "linear", "stretch"), Shape, &["at most"]);
}

#[test]
fn poolings_and_norms() {
    let x = zeros(&[1, 2, 4]);
    mentions(
        ops::max_pool(&x, &[2, 2], &[], &[], &[], "NOTSET", false),
        Argument,
        &["`kernel_shape` is [2, 2]"],
    );
    mentions(ops::lp_pool(&x, &[2], &[], &[], &[], "NOTSET", false, 0), Argument, &["`p` is 0"]);
    let indices = Tensor::full(16i64, [1, 2, 4]).unwrap();
    mentions(ops::max_unpool(&x, &indices, &[2], &[2], &[], &[]), Index, &["index 16", "[1, 2, 8]"]);
    mentions(ops::max_unpool(&x, &indices, &[2], &[], &[], &[1, 2, -1]), Argument, &["`output_shape`"]);
    let (good, bad) = (zeros(&[2]), zeros(&[4]));
    mentions(ops::batch_norm(&x, &good, &good, &bad, &good, 1e-5), Shape, &["`mean` is [4]", "must be [2]"]);
}

#[test]
fn resizes() {
    let x = zeros(&[2, 0]);
    mentions(resize(&x, &[], &[], &[], "linear", "stretch"), Argument, &["give 2 value(s) in one"]);
    mentions(resize(&x, &[1.0], &[1], &[0], "linear", "stretch"), Argument, &["none in the other"]);
    mentions(resize(&x, &[NAN], &[], &[0], "linear", "stretch"), Argument, &["above 0"]);
    mentions(resize(&x, &[], &[-1], &[0], "linear", "stretch"), Argument, &["0 or more"]);
    mentions(resize(&x, &[], &[1, 1], &[0, -2], "linear", "stretch"), Argument, &["only once"]);
    mentions(resize(&x, &[], &[3], &[1], "linear", "stretch"), Shape, &["axis 1", "at most 0"]);
    mentions(resize(&x, &[2.0], &[], &[0], "area", "stretch"), Argument, &["`mode` is \"area\""]);
}

#[test]
fn products() {
    let (a, integers) = (zeros(&[1, 3]), Tensor::full(1i64, [1, 1]).unwrap());
    mentions(ops::gemm(&a, &zeros(&[3]), None, 1.0, 1.0, false, false), Shape, &["gemm", "`matmul`"]);
    mentions(ops::gemm(&a, &a, Some(&zeros(&[2, 1])), 1.0, 1.0, false, true), Shape, &["[2, 1]"]);
    mentions(ops::gemm(&integers, &integers, None, 0.5, 1.0, false, false), Argument, &["whole"]);
}
