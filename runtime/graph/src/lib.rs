//! Functions, graph passes, device assignment and the planned executor of opsmith.
//!
//! Programs use this crate as `opsmith::graph`.

// Generated code names the runtime `::opsmith`, here as in any other crate.
extern crate self as opsmith;

mod exec;
mod function;
pub mod ir;
pub mod pass;
mod place;
mod trace;

pub use exec::{Profile, ProfileRow, profile, with_cancel_flag};
pub use function::Function;
pub use trace::{Arg, ExtentSpec, Values, colocate, cond, while_loop};

/// Builds an [`Error`](opsmith_core::Error) of a kind.
macro_rules! error {
    ($kind:ident, $($format:tt)*) => {
        opsmith_core::Error::new(opsmith_core::ErrorKind::$kind, format!($($format)*))
    };
}
pub(crate) use error;
