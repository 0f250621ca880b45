//! The step between two sublayers of a pre-norm transformer.

use opsmith::prelude::*;

/// The RMS norm of `x + residual`, and that sum, which is the next residual.
#[op(rowwise, dtypes(f16, bf16, f32))]
pub fn add_rms_norm<T: Float>(x: Row<T>, residual: Row<T>, weight: Row<T>, eps: f32) -> (Row<T>, Row<T>) {
    let sum = x + residual;
    (sum * weight / ((sum * sum).mean() + eps).sqrt(), sum)
}
