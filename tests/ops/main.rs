//! The standard ops against plain `f64`, at each SIMD level that the processor has.

mod elementwise;
mod errors;
mod huge;
mod indexing;
mod logic;
mod matmul;
mod reduce;
mod rowwise;
mod support;
