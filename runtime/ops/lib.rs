//! Declare a tensor op once; get a typed function, SIMD kernels and a static dispatch table.

// Generated code names the runtime `::opsmith`, here as in any other crate.
extern crate self as opsmith;

pub mod check;
mod kernels;
pub mod ops;
#[cfg(feature = "graph")]
mod passes;
#[cfg(all(feature = "graph", feature = "nn"))]
mod recover;
#[cfg(feature = "variables")]
mod state;

pub use opsmith_core::*;
#[cfg(feature = "cuda")]
pub use opsmith_cuda as cuda;
pub use opsmith_macros::{device, helper, kernel, op};
#[cfg(feature = "variables")]
pub use state::{random::Random, variable::Variable};
#[cfg(feature = "graph")]
pub use {opsmith_graph as graph, opsmith_macros::pass};

pub mod fallback {
    //! Other runtimes, for what has no native kernel: [`op`] calls one of their ops by name.
    //!
    //! The features `onnxruntime` and `tensorflow` each add one to every context.

    pub use opsmith_core::fallback::*;
    #[cfg(any(feature = "onnxruntime", feature = "tensorflow"))]
    pub use opsmith_fallback::*;
}

/// What most programs need: `use opsmith::prelude::*;`.
pub mod prelude {
    pub use opsmith_core::cpu::{Cpu, Simd};
    pub use opsmith_core::gpu::{Gpu, GpuView, Grid};
    pub use opsmith_core::simd::{Isa, Lanes};
    pub use opsmith_core::view::{AnyOutput, AnyView, Output, View};
    pub use opsmith_core::{
        Context, DType, Device, DeviceSpec, Element, Float, Integer, Keep, Number, Resource, Result, Tensor,
        TensorRef, Value, bf16, f16, with_device,
    };
    pub use opsmith_macros::{helper, kernel, op};

    #[cfg(feature = "variables")]
    pub use crate::Variable;
    #[cfg(feature = "graph")]
    pub use crate::graph::{Arg, Function};
    pub use crate::{fallback, ops, shape};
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
        cuda "docs/cuda.md",
        cuda_kernels "docs/cuda-kernels.md",
        functions "docs/functions.md",
        graph_placement "docs/graph-placement.md",
        kernels "docs/kernels.md",
        passes "docs/passes.md",
        manifest "docs/manifest.md",
        placement "docs/placement.md",
        tensors "docs/tensors.md",
        writing_ops "docs/writing-ops.md",
    }
}
