//! Reduce ops.
#![expect(unsafe_code)]

mod driver;
mod kernel;

pub(crate) use driver::{LEAF_ALONG, run};
pub(crate) use kernel::{Entry, Sink, Source, Task, kernel, kernel_in};
