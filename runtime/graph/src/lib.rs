//! Functions, graph passes, device assignment and the planned executor of opsmith.
//!
//! Programs use this crate as `opsmith::graph`.

// Generated code names the runtime `::opsmith`, here as in any other crate.
extern crate self as opsmith;

#[doc(hidden)]
#[path = "expansion.rs"]
pub mod __private;
mod exec;
mod function;
pub mod ir;
pub mod pass;
#[allow(unsafe_code, reason = "linkme puts each pass in a link section")]
mod passes;
#[allow(unsafe_code, reason = "linkme puts each pass in a link section")]
mod place;
#[allow(unsafe_code, reason = "linkme puts each pass in a link section")]
mod rewrite;
mod trace;

pub use exec::{Profile, ProfileRow, profile, with_cancel_flag};
pub use function::Function;
pub use trace::{Arg, ExtentSpec, Values, always_equal, colocate, cond, folding, while_loop};

/// Makes `::opsmith::graph::__private` a path in this crate too.
mod graph {
    #[allow(unused_imports)]
    pub(crate) use crate::__private;
}

/// Builds an [`Error`](opsmith_core::Error) of a kind.
macro_rules! error {
    ($kind:ident, $($format:tt)*) => {
        opsmith_core::Error::new(opsmith_core::ErrorKind::$kind, format!($($format)*))
    };
}
pub(crate) use error;
