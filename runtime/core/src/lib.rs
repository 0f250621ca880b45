//! Tensors, SIMD lanes, op tables and the eager runtime of opsmith.
#![allow(dead_code, unused_imports)]
mod element;
mod error;
pub mod simd;
pub mod ssa;
mod value;
pub use element::{Element, Float, Integer, Logical, Number, Scalar};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use opsmith_types::{DType, limits};
pub use value::{Domain, Plain, Value};
