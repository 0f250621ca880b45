//! The standard ops against plain `f64`, at each SIMD level that the processor has.

mod checked;
mod create;
mod cumsum;
mod elementwise;
mod errors;
mod huge;
mod indexing;
mod logic;
mod matmul;
mod reduce;
// The page lists every op, so all of them must be linked.
#[cfg(all(
    feature = "attention",
    feature = "extras",
    feature = "quantized",
    feature = "recurrent",
    feature = "vision"
))]
mod reference;
mod reshaping;
mod rowwise;
mod scatter;
mod sort;
mod support;
#[cfg(feature = "vision")]
#[path = "../vision/checks.rs"]
mod vision;
