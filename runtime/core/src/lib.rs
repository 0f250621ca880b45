//! Tensors, SIMD lanes, op tables and the eager runtime of opsmith.
//!
//! Programs depend on the `opsmith` crate, which re-exports this one and adds the standard ops.

// Generated code names the runtime `::opsmith`, here as in any other crate.
extern crate self as opsmith;

#[doc(hidden)]
#[path = "expansion.rs"]
pub mod __private;
mod body;
pub mod cpu;
mod eager;
mod element;
mod error;
pub mod memory;
pub mod op;
pub mod ops;
pub mod simd;
pub mod ssa;
mod tensor;
mod value;
pub mod view;

pub use eager::{AsOperand, Axes, Axis, IntoShape, IntoShapes, Keep, Operand, OptionalOperand};
pub use element::{Element, Float, Integer, Logical, Number, Scalar};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use opsmith_types::{DType, limits};
#[cfg(feature = "safetensors")]
pub use tensor::file;
pub use tensor::{Destination, Tensor, TensorRef};
pub use value::{Domain, Plain, Value};

/// Helpers for shape functions.
pub mod shape {
    pub use crate::tensor::layout::{Dims, broadcast_shapes, element_count, resolve_axis};
}

/// Declares the ops that `opsmith_codegen::build` generated from this crate's `ops.toml`.
#[macro_export]
macro_rules! include_ops {
    () => {
        include!(concat!(env!("OUT_DIR"), "/opsmith_ops.rs"));
    };
}
