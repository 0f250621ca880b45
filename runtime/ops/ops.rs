//! The standard ops.

pub use opsmith_core::ops::*;

#[cfg(feature = "attention")]
pub use crate::kernels::attention::rotary::rotary_embedding;
#[cfg(feature = "extras")]
pub use crate::kernels::extras::{einsum::einsum, norms::*};
#[cfg(feature = "indexing")]
pub use crate::kernels::parts::{chunk, split, stack};
#[cfg(feature = "quantized")]
pub use crate::kernels::quantized::{linear::*, packed::pack_integer_weight};
#[cfg(any(feature = "attention", feature = "recurrent"))]
pub use crate::kernels::tie::tie_extents;
#[cfg(feature = "vision")]
pub use crate::kernels::vision::gemm::gemm;

crate::include_ops!();
