//! Ops from real models, written with nothing but opsmith's public API. `benches/run` times them.
//!
//! | op | kind | shows |
//! |---|---|---|
//! | [`rope()`], [`rope_interleaved()`] | rowwise | splitting and joining rows; tables that broadcast |
//! | [`normalize_pixel()`] | elementwise | mixed dtypes and a change of layout in one pass |
//! | [`q4_matvec()`] | general | lanes, threads and scratch |
//! | [`log_sum_exp()`] | reduce | a state of two values |
//! | [`add_rms_norm()`] | rowwise | two outputs |
//! | [`adam()`] | elementwise | updating arguments in place |

mod image;
mod norm;
mod optimizer;
mod quantized;
mod rotary;
mod softmax;

pub use image::{normalize_pixel, preprocess};
pub use norm::add_rms_norm;
pub use optimizer::adam;
pub use quantized::{q4_matvec, q4_quantize};
pub use rotary::{rope, rope_interleaved};
pub use softmax::log_sum_exp;
