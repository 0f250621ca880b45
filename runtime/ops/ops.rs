//! The standard ops.

pub use opsmith_core::ops::*;

#[cfg(feature = "indexing")]
pub use crate::kernels::parts::{chunk, split, stack};

crate::include_ops!();
