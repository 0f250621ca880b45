//! Elementwise ops.
#![expect(unsafe_code)]

mod driver;
mod kernel;

pub(crate) use driver::{drive, run};
pub(crate) use kernel::{Entry, kernel};
