//! The generator behind opsmith's attributes and `ops.toml`.
//!
//! Call [`build`] from a build script, and `opsmith::include_ops!()` where the functions should appear:
//!
//! ```no_run
//! opsmith_codegen::build("ops.toml");
//! ```
//!
//! Attributes and manifests are read into one model, which one validator checks and one emitter writes.

#[doc(hidden)]
pub mod attribute;
mod body;
mod emit;
mod manifest;
mod model;
mod nesting;
mod pass;
mod report;
mod rewrite;
mod script;
mod syntax;
mod validate;

pub use manifest::{Diagnostic, Errors, generate};
pub use script::build;
