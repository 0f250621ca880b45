//! Rowwise ops.
#![expect(unsafe_code)]

mod driver;
mod join;
mod kernel;
mod measure;
mod short;

pub(crate) use driver::{drive, run};
pub(crate) use kernel::{Entry, Rows, Task, kernel, kernel_in};
pub(crate) use measure::{Measure, Measurement, measure};

/// The elements of scratch that a kept row takes, so that every store to it is a whole vector.
#[inline(always)]
fn padded(len: usize) -> usize {
    (len / 64 + 3) * 64
}
