//! A step of training.

use opsmith::prelude::*;

/// One step of Adam, which updates the weight and both moments in place.
///
/// At step `t`, counted from 1, `bias1` is `1 - beta1^t` and `bias2` is `1 - beta2^t`.
#[op(elementwise, dtypes(f32, f64))]
pub fn adam<T: Float>(
    weight: &mut T,
    mean: &mut T,
    variance: &mut T,
    gradient: T,
    rate: f64,
    beta1: f64,
    beta2: f64,
    eps: f64,
    bias1: f64,
    bias2: f64,
) {
    *mean = beta1 * *mean + (1.0 - beta1) * gradient;
    *variance = beta2 * *variance + (1.0 - beta2) * gradient * gradient;
    *weight -= rate / bias1 * *mean / ((*variance * bias2.recip()).sqrt() + eps);
}
