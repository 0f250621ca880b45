//! SIMD: the levels, and values that span several registers.

mod halves;
mod isa;
mod lanes;
mod level;
pub(crate) mod math;
mod one_lane;
mod prefetch;
mod tail;
mod wide;

pub use isa::Isa;
pub(crate) use isa::{Baseline, BaselineToken, Best, Middle, baseline_token};
pub use lanes::Lanes;
pub(crate) use lanes::{load, store};
pub use level::SimdLevel;
pub use prefetch::prefetch;
