//! Runs a placed graph.
//!
//! A [`Plan`] is made once for a function and its devices, and holds no shape. It cuts each graph
//! into stages: a `Segment` of plain ops on one CPU device or real GPU, or a `Single` node of any other kind.
//! A segment binds itself to each new set of shapes as a tape, and keeps the tape.

mod claims;
mod foreign;
mod plan;
mod routine;
mod schedule;
mod segment;
mod single;
mod watch;

pub(crate) use claims::Parameters;
pub(crate) use plan::{Effects, Plan};
pub(crate) use routine::Values as Tensors;
pub use watch::{Profile, ProfileRow, profile, with_cancel_flag};
pub(crate) use watch::{check_cancelled, timed};
