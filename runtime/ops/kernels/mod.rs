//! The shape functions and kernels of the general ops.
//!
//! A kernel is instantiated for every dtype and SIMD level, so it does little itself. The work is in
//! functions that are compiled once, or once for each element size.
//!
//! A launch function serves every dtype. The CUDA C that it launches is in `../cuda`.

#[cfg(any(feature = "create", feature = "indexing"))]
pub(crate) mod arguments;
#[cfg(feature = "indexing")]
pub(crate) mod assign;
#[cfg(feature = "attention")]
pub(crate) mod attention;
#[cfg(feature = "indexing")]
pub(crate) mod concat;
#[cfg(feature = "create")]
pub(crate) mod create;
#[cfg(feature = "reduce")]
pub(crate) mod cumsum;
#[cfg(feature = "extras")]
pub(crate) mod extras;
#[cfg(feature = "indexing")]
pub(crate) mod gather;
#[cfg(feature = "indexing")]
mod indices;
#[cfg(feature = "indexing")]
pub(crate) mod indices_gpu;
#[cfg(feature = "linalg")]
pub(crate) mod matmul;
#[cfg(any(feature = "indexing", feature = "sort"))]
mod movement;
#[cfg(feature = "indexing")]
pub(crate) mod pad;
#[cfg(feature = "indexing")]
pub(crate) mod pad_gpu;
#[cfg(feature = "indexing")]
pub(crate) mod parts;
#[cfg(feature = "quantized")]
pub(crate) mod quantized;
#[cfg(feature = "create")]
pub(crate) mod random;
#[cfg(any(feature = "attention", feature = "recurrent"))]
mod real;
#[cfg(feature = "recurrent")]
pub(crate) mod recurrent;
#[cfg(feature = "indexing")]
pub(crate) mod scatter;
#[cfg(feature = "sort")]
pub(crate) mod sort;
#[cfg(any(feature = "attention", feature = "recurrent"))]
pub(crate) mod tie;
#[cfg(feature = "reduce")]
pub(crate) mod variance;
#[cfg(feature = "vision")]
pub(crate) mod vision;
#[cfg(feature = "indexing")]
mod walk;
#[cfg(feature = "linalg")]
mod widen;
