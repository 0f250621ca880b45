//! The ops and the plain functions of the `extras` feature.

pub(crate) mod einsum;
mod equation;
pub(crate) mod non_zero;
pub(crate) mod norms;
pub(crate) mod response;
pub(crate) mod trilu;
