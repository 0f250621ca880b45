//! Tensors, SIMD lanes, op tables and the eager runtime of opsmith.
//!
//! Programs depend on the `opsmith` crate, which re-exports this one and adds the standard ops.

// Generated code names the runtime `::opsmith`, here as in any other crate.
extern crate self as opsmith;

#[doc(hidden)]
#[path = "expansion.rs"]
pub mod __private;
pub mod accelerator;
mod body;
pub mod cpu;
mod device;
mod eager;
mod element;
mod error;
pub mod fallback;
pub mod gpu;
pub mod memory;
mod mode;
pub mod op;
pub mod ops;
pub mod placement;
mod resource;
pub mod simd;
pub mod ssa;
pub mod staging;
mod tensor;
mod value;
pub mod view;

pub use device::{Device, DeviceSet, IntoDeviceSpec};
pub use eager::{AsOperand, Axes, Axis, AxisList, IntoShape, IntoShapes, Keep, Operand, OptionalOperand};
pub use element::{Element, Float, Integer, Logical, Number, Scalar};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use opsmith_types::{DType, DeviceSpec, DeviceSpecError, DeviceType, limits};
pub use placement::{Context, with_device, with_device_async};
pub use resource::Resource;
#[cfg(feature = "safetensors")]
pub use tensor::file;
pub use tensor::{Destination, Dim, Extents, Shape, Tensor, TensorRef};
pub use value::{Domain, Plain, Value};

/// Helpers for shape functions.
pub mod shape {
    pub use crate::tensor::layout::{Dims, broadcast_shapes, element_count, resolve_axis};

    /// An extent that depends on data or on state. Only an op that has a `run` function can give one.
    pub const UNKNOWN: usize = usize::MAX;
}

/// Declares the ops that `opsmith_codegen::build` generated from this crate's `ops.toml`.
#[macro_export]
macro_rules! include_ops {
    () => {
        include!(concat!(env!("OUT_DIR"), "/opsmith_ops.rs"));
    };
}

/// Lets ops of any crate run apart from the resources that they are given: `colocation_exempt!(other::forward)`.
#[macro_export]
macro_rules! colocation_exempt {
    ($($op:path),+ $(,)?) => {$(
        const _: () = {
            #[$crate::__private::linkme::distributed_slice($crate::__private::EXEMPTIONS)]
            #[linkme(crate = $crate::__private::linkme)]
            static EXEMPTION: $crate::__private::Exemption = $crate::__private::Exemption {
                op: <$op>::def,
                source: ::core::concat!(::core::file!(), ":", ::core::line!()),
            };
        };
    )+};
}
