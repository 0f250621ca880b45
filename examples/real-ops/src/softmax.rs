//! The normaliser of a softmax.

use opsmith::prelude::*;

/// `ln(sum(exp(x)))`, in one pass and without overflow.
#[op(reduce, dtypes(f32, f64))]
pub fn log_sum_exp<T: Float>(x: T) -> T {
    // The state stands for `sum * exp(max)`.
    Reduce {
        start: (T::NEG_INFINITY, 0.0),
        each: (x, 1.0),
        combine: |(max_a, sum_a), (max_b, sum_b)| {
            // Equal infinities have no difference.
            let ratio = if max_a == max_b { 1.0 } else { (-(max_a - max_b).abs()).exp() };
            if max_a > max_b { (max_a, sum_a + sum_b * ratio) } else { (max_b, sum_b + sum_a * ratio) }
        },
        finish: |(max, sum)| max + sum.ln(),
    }
}
