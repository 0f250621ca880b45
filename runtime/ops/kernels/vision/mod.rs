//! Convolution, pooling and resizing, and products with an activation folded in.
//!
//! Each computes in `f64` or, for every other dtype, in `f32`.
#![expect(clippy::too_many_arguments, reason = "a kernel takes each attribute of its op")]

pub(crate) mod activation;
pub(crate) mod argmax_pool;
pub(crate) mod batch_norm;
pub(crate) mod conv;
pub(crate) mod gemm;
pub(crate) mod linear;
pub(crate) mod pool;
pub(crate) mod pool_gpu;
pub(crate) mod resize;
mod window;

use crate::{Error, ErrorKind, Result};

fn bad_argument(message: String) -> Error {
    Error::new(ErrorKind::Argument, message)
}

/// The choice that the attribute `name` makes by its text.
fn choose<T: Copy>(name: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|choice| choice.0 == text).map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        bad_argument(format!("`{name}` is {text:?}, but it must be one of {names:?}"))
    })
}
