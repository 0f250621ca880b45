//! The CUDA backend of opsmith. It knows no op by name.
//!
//! [`source`] and [`launch`] need nothing of CUDA. The feature `driver` adds the rest, and with it real GPUs
//! appear in every context.

pub mod launch;
pub mod source;

/// Gives items to the feature `driver`.
macro_rules! with_driver {
    ($($item:item)*) => {$(
        #[cfg(feature = "driver")]
        $item
    )*};
}

#[cfg(feature = "driver")]
mod compile;
#[cfg(feature = "driver")]
mod driver;
#[cfg(feature = "driver")]
mod libraries;
#[cfg(feature = "driver")]
mod runtime;

with_driver! {
    pub use compile::Nvrtc;
    pub use driver::{GpuInfo, MemoryUse};
    pub use libraries::Paths;
    pub use runtime::{Counters, counters, gpus, memory_use, set_graphs, set_pool_limit, with_tf32};

    /// The target of the events that go to `tracing`.
    const LOG_TARGET: &str = "opsmith::cuda";

    /// Builds an [`Error`](opsmith_core::Error) of a kind.
    macro_rules! error {
        ($kind:ident, $($format:tt)*) => {
            opsmith_core::Error::new(opsmith_core::ErrorKind::$kind, format!($($format)*))
        };
    }
    pub(crate) use error;
}
