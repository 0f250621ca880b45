//! Where an op runs, why, and what that costs in copies.
//!
//! A [`Context`] has the devices and the options. A [`Scope`] adds what one thread has asked for,
//! and chooses a handler for each call in two stages: [`by_arguments`](Scope::by_arguments), and if
//! that is undecided, [`by_definition`](Scope::by_definition).

mod context;
mod copies;
mod refusal;
mod report;
mod request;
mod scope;
mod select;

pub use context::{Context, ContextBuilder, Counters, Strictness};
pub(crate) use copies::Mover;
pub use copies::{CopyPolicy, Transfer};
pub use report::{Event, Report, report};
pub use scope::{NotAFuture, Scope, with_copy_policy, with_device, with_device_async};
pub(crate) use select::is_small;
pub use select::{Handler, MAX_PINNED_ELEMENTS, Placement, Rule};
