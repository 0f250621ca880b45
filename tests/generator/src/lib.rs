//! Every feature of the language, declared once by attribute and once by manifest.
//!
//! The lints are part of the test: generated code must pass them in a user's crate.
#![forbid(unsafe_code)]
#![warn(clippy::pedantic, unreachable_pub, unused_qualifications, unused_results, elided_lifetimes_in_paths)]

pub mod attributes;
mod kernels;

/// The ops of `ops.toml`.
pub mod manifest {
    opsmith::include_ops!();
}

/// A constant for bodies to read.
const OFFSET: f32 = 0.25;
