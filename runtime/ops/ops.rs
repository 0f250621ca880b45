//! The standard ops.

pub use opsmith_core::ops::*;

#[cfg(feature = "indexing")]
pub use crate::kernels::parts::{chunk, split, stack};
#[cfg(feature = "vision")]
pub use crate::kernels::vision::gemm::gemm;

crate::include_ops!();
