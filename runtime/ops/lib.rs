//! Declare a tensor op once; get a typed function, SIMD kernels and a static dispatch table.

// Generated code names the runtime `::opsmith`, here as in any other crate.
extern crate self as opsmith;

pub mod check;
mod kernels;
pub mod ops;

pub use opsmith_core::*;
pub use opsmith_macros::{helper, kernel, op};

/// What most programs need: `use opsmith::prelude::*;`.
pub mod prelude {
    pub use opsmith_core::cpu::{Cpu, Simd};
    pub use opsmith_core::simd::{Isa, Lanes};
    pub use opsmith_core::view::{AnyOutput, AnyView, Output, View};
    pub use opsmith_core::{
        DType, Element, Float, Integer, Keep, Number, Result, Tensor, TensorRef, Value, bf16, f16,
    };
    pub use opsmith_macros::{helper, kernel, op};

    pub use crate::ops;
}

/// Compiles and runs the code in the manual.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident $path:literal,)*) => {$(
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*};
    }

    pages! {
        readme "README.md",
        borrowing "docs/borrowing.md",
        checking "docs/checking.md",
        kernels "docs/kernels.md",
        manifest "docs/manifest.md",
        tensors "docs/tensors.md",
        writing_ops "docs/writing-ops.md",
    }
}
