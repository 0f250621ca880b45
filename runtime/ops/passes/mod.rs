//! The passes that know the standard ops by name.
#![allow(unsafe_code, reason = "linkme puts each pass in a link section")]

#[cfg(feature = "vision")]
mod absorb;
#[cfg(feature = "quantized")]
mod integer_weights;
#[cfg(any(feature = "attention", feature = "extras", feature = "quantized"))]
pub(crate) mod search;
