//! Other runtimes, for what has no native kernel.
//!
//! [`op`] calls one of their ops by name. A declared op with no kernel for a dtype gets there through the
//! placer. Either way the results are [`FallbackTensor`]s, and the call is [counted](crate::Context::fallbacks).

mod call;
mod foreign_op;
mod prepared;
mod registry;
mod runtime;
mod tensor;
mod types;

pub(crate) use call::run_declared;
pub use foreign_op::{ForeignOp, Setting, op};
pub use prepared::Prepared;
pub(crate) use registry::Fallbacks;
pub use registry::{MOST_CACHED, Usage};
#[doc(hidden)]
pub use registry::{OPSMITH_0_1_RUNTIMES as RUNTIMES, forbidden};
pub use runtime::{Equivalent, Inferred, Input, Program, Region, Runtime, Step};
pub use tensor::{Contents, FallbackTensor, Handle};
pub use types::{OpaqueType, Size, ValueType};
