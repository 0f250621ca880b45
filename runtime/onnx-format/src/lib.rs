//! ONNX's messages and types, as opsmith's importer reads them and its fallback writes them.
//!
//! Programs have no use for this crate, and it is no stable interface.

pub mod proto;
mod types;
mod values;
mod verbatim;

pub use types::{ELEMENT_TYPES, ElementType, PREFIX, code_of, dtype_of};
pub use values::{attribute, renamed};
pub use verbatim::{Shared, Verbatim, op};
