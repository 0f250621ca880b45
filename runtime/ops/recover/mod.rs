//! What finds norms, activations, attention and lookups in the forms that exporters write: the guards of the
//! manifest's rewrites, and a pass where a pattern cannot say it.

#[cfg(feature = "attention")]
mod attention;
#[cfg(feature = "extras")]
mod lookup;

use crate::graph::pass::Bound;
use crate::{DType, bf16, f16};

/// Whether `constant` is `exact` as an exporter rounds it. The tolerance is relative: one step of a half
/// type, 1e-6 for `f32`, which allows for seven digits in a source file, and 1e-12 for `f64`.
pub(crate) fn rounds(constant: Bound<'_>, exact: f64) -> bool {
    let tolerance = match constant.dtype() {
        DType::F16 => f16::EPSILON.to_f64(),
        DType::BF16 => bf16::EPSILON.to_f64(),
        DType::F32 => 1e-6,
        _ => 1e-12,
    };
    (constant.number() - exact).abs() <= tolerance * exact.abs()
}

/// Whether `k (x + c x³)` is the argument of `tanh` in GELU.
pub(crate) fn is_gelu_cubic(k: Bound<'_>, c: Bound<'_>) -> bool {
    rounds(k, (2.0 / std::f64::consts::PI).sqrt()) && rounds(c, 0.044715)
}

/// Whether `parameter` is one row for all of `x`, or one number. A larger one could have the norm repeat its work.
pub(crate) fn spans(x: Bound<'_>, parameter: Bound<'_>) -> bool {
    let Some((last, leading)) = parameter.shape().split_last() else { return true };
    leading.iter().all(|extent| extent.fixed() == Some(1))
        && (last.fixed() == Some(1) || x.shape().last() == Some(last))
}
