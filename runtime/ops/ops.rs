//! The standard ops.

pub use opsmith_core::ops::*;

crate::include_ops!();
