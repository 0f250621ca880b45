//! All that generated code refers to, as `::opsmith::__private`. It is no stable interface.

pub use half::{bf16, f16};
pub use linkme;

pub use crate::body::*;
pub use crate::cpu::{Call, Cpu, CpuKernel, Simd};
pub use crate::eager::*;
pub use crate::gpu::{CUDA_KERNELS, CudaKernel, Gpu, GpuCall, GpuView, check_entry};
pub use crate::op::{
    Attribute, AttributeSpec, Backend, EXEMPTIONS, Exemption, Form, KERNELS, Kernels, Kind, OPS, Op, OpDef,
    Param, Registration, Results, Signature, States, TensorCall, Traits, TypeSpec,
};
pub use crate::simd::Isa;
pub use crate::ssa::{Program, trace_elementwise, trace_reduce, trace_rowwise};
pub use crate::value::{constant, float, int, select};
pub use crate::view::{AnyOutput, AnyView, Output, View};
pub use crate::{
    DType, Destination, Domain, Element, Float, Integer, Number, Plain, Resource, Result, Tensor, Value,
};
