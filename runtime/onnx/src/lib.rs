//! Imports ONNX models as opsmith functions, so that your own ops, rewrites and passes apply to them.
//!
//! ```no_run
//! # use opsmith::prelude::*;
//! # let (chunk, state) = (Tensor::zeros(DType::F32, [1, 576])?, Tensor::zeros(DType::F32, [2, 1, 128])?);
//! let vad = opsmith_onnx::load("silero_vad.onnx")?.bind("sr", Tensor::scalar(16000i64))?;
//! let outputs = vad.run([("input", &chunk), ("state", &state)])?;
//! println!("{}", outputs["output"]);
//! # opsmith::Result::<()>::Ok(())
//! ```

// `adapter!` names this crate the same here as in any other.
extern crate self as opsmith_onnx;

mod adapters;
mod file;
mod import;
mod model;
mod outputs;
pub mod test_data;

pub use file::{MAX_NESTING, Port, Size, read_tensor};
pub use import::{Int, LATEST_OPSET, Node, Support, supported};
pub use model::{Model, from_bytes, load};
pub use outputs::Outputs;

/// All that [`adapter!`] refers to. It is no stable interface.
#[doc(hidden)]
pub mod __private {
    pub use linkme;

    pub use crate::import::{ADAPTERS, Adapter};
}

/// Builds an [`Error`](opsmith::Error) of a kind.
macro_rules! error {
    ($kind:ident, $($format:tt)*) => {
        opsmith::Error::new(opsmith::ErrorKind::$kind, format!($($format)*))
    };
}
pub(crate) use error;

/// Compiles and runs the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/models.md")]
mod manual {}
