//! Ops as static data: signatures, kernel tables and the registry.

mod attribute;
mod kernels;
mod registry;
mod signature;
mod table;
mod tensor_call;
mod traits;

pub use crate::eager::Argument;
pub(crate) use attribute::attribute_value;
pub use attribute::{Attribute, FromAttribute};
pub(crate) use kernels::Kernel;
pub use kernels::Kernels;
pub use registry::{EXEMPTIONS, Exemption, KERNELS, OPS, Registration, all, colocation_exemptions};
pub use signature::{AttributeSpec, Form, Kind, Param, Signature, TypeSpec};
pub(crate) use table::refuse_tie;
pub use table::{Backend, Op, OpDef};
pub(crate) use tensor_call::Handles;
pub use tensor_call::{Results, States, TensorCall};
pub use traits::Traits;
