//! The eager placer, as a user meets it. `tracing` has a program of its own, `tests/placement_events.rs`.
#![forbid(unsafe_code)]

mod checker;
mod copies;
mod exemptions;
mod fallback;
mod host_memory;
mod messages;
mod names;
mod random_calls;
mod reports;
mod resources;
mod scopes;
mod selection;
mod standard_ops;
mod support;
mod variables;
mod writing;
