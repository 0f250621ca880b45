//! Traced functions give what the eager calls give.

mod control;
mod executor;
mod fusion;
mod large;
mod passes;
mod programs;
mod random;
mod state;
mod support;
mod tracing;
