//! Borrowed elements, as kernels see them.

mod input;
mod output;

pub use input::{AnyView, Contiguous, View};
pub use output::{AnyOutput, Output};

use crate::error::error;
use crate::{DType, Result};

#[inline]
fn check_dtype(found: DType, wanted: DType) -> Result<()> {
    if found == wanted {
        return Ok(());
    }
    Err(error!(
        DType,
        "the elements are {found}, not {wanted}; read them as {found}, or cast the tensor first"
    ))
}

pub(crate) fn dims<const RANK: usize>(shape: &[usize]) -> Result<[usize; RANK]> {
    shape.try_into().map_err(|_| error!(Shape, "expected {RANK} axes, but the shape is {shape:?}"))
}
