//! The standard passes. None knows an op by name: they read kinds and traits.
#![expect(unsafe_code, reason = "linkme puts each pass in a link section")]

mod cse;
mod dce;
mod fold;
mod fuse;
mod gather_fallbacks;
mod inline;
mod simplify;
