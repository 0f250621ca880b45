//! Elementwise ops.
#![expect(unsafe_code)]

mod driver;
mod kernel;

pub(crate) use driver::run;
pub(crate) use kernel::{Entry, kernel};
