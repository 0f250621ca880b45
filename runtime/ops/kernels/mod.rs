//! The shape functions and kernels of the general ops.

#[cfg(feature = "indexing")]
pub(crate) mod concat;
#[cfg(feature = "indexing")]
pub(crate) mod gather;
#[cfg(feature = "linalg")]
pub(crate) mod matmul;
