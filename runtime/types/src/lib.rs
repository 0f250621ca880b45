//! The vocabulary that opsmith's generator and runtime share.

mod dtype;
pub mod limits;

pub use dtype::DType;
