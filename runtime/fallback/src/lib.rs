//! ONNX Runtime and TensorFlow as fallback runtimes of opsmith.
//!
//! Programs use this crate as `opsmith::fallback`, with the features `onnxruntime` and `tensorflow`. Neither
//! library is linked: each is loaded when it is first needed.
#![cfg(any(feature = "onnxruntime", feature = "tensorflow"))]

mod library;
#[cfg(feature = "onnxruntime")]
pub mod onnx;
mod owned;
#[cfg(feature = "tensorflow")]
pub mod tensorflow;

/// Builds an [`Error`](opsmith_core::Error) of a kind.
macro_rules! error {
    ($kind:ident, $($format:tt)*) => {
        opsmith_core::Error::new(opsmith_core::ErrorKind::$kind, format!($($format)*))
    };
}
pub(crate) use error;

/// Gives every context a runtime, in its default form.
macro_rules! register {
    ($runtime:ty) => {
        #[linkme::distributed_slice(opsmith_core::fallback::RUNTIMES)]
        static DEFAULT: fn() -> std::sync::Arc<dyn opsmith_core::fallback::Runtime> =
            || std::sync::Arc::new(<$runtime>::default());
    };
}
pub(crate) use register;

/// The extents of a tensor, as both libraries take them.
fn signed(shape: &[usize]) -> opsmith_core::shape::Dims<i64> {
    shape.iter().map(|&extent| extent as i64).collect()
}
