//! Ops as static data: signatures, kernel tables and the registry.

mod attribute;
mod kernels;
mod registry;
mod signature;
mod table;

pub use crate::eager::Argument;
pub(crate) use attribute::attribute_value;
pub use attribute::{Attribute, FromAttribute};
pub(crate) use kernels::Kernel;
pub use kernels::Kernels;
pub use registry::{KERNELS, OPS, Registration, all};
pub use signature::{AttributeSpec, Form, Kind, Param, Signature, TypeSpec};
pub use table::{Backend, Op, OpDef};
