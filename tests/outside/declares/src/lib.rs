//! Ops from both front ends, under the strictest lints that a user would set.
#![forbid(unsafe_code)]
#![deny(missing_docs, missing_debug_implementations, clippy::pedantic)]

use opsmith::prelude::*;

opsmith::include_ops!();

/// Mish activation.
#[op(elementwise, dtypes(f16, bf16, f32, f64))]
pub fn mish<T: Float>(x: T) -> T {
    x * x.exp().ln_1p().tanh()
}

/// Root-mean-square normalisation over the last axis.
#[op(rowwise, dtypes(f16, bf16, f32))]
pub fn rms_norm<T: Float>(x: Row<T>, weight: Row<T>, eps: f32) -> Row<T> {
    x * weight / ((x * x).mean() + eps).sqrt()
}

/// The standard `add`, as a user would write it.
#[op(elementwise, dtypes(f32))]
pub fn plus<T: Float>(a: T, b: T) -> T {
    a + b
}

/// Gives 0, so that a kernel from elsewhere shows.
#[op(elementwise, dtypes(i32, f32, f64))]
pub fn marker<T: Number>(x: T) -> T {
    x * 0
}

/// Gives back its inputs. `extends` exempts it.
#[op(general, forwards)]
pub fn forward_handles(handles: &[Tensor]);
