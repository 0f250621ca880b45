//! Tensors, and the drivers that run each kind of op on any layout.

#[cfg(feature = "ndarray")]
mod arrays;
mod borrowed;
mod elementwise;
#[cfg(feature = "safetensors")]
mod files;
mod general;
mod lanes;
mod reduce;
mod rowwise;
mod support;
mod tensors;
mod threads;
