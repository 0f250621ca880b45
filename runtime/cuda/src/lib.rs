//! The CUDA backend of opsmith. It knows no op by name.

pub mod launch;
pub mod source;
