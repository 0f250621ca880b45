//! What a pass is given, and what it answers.

use std::collections::BTreeMap;

use opsmith_core::{Context, DeviceSet};

use super::{Config, Piece};
use crate::ir::{FunctionId, Graph, Library};

/// What a pass says it did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changed {
    /// Nothing.
    No,
    /// It edited the graph or the library.
    Yes,
    /// It also set the main graph's control returns, which only the function pass may. Each whose node
    /// has a name then takes that as its public name.
    ControlReturns,
}

impl From<bool> for Changed {
    fn from(changed: bool) -> Self {
        if changed { Self::Yes } else { Self::No }
    }
}

/// How often each remark was made.
pub(super) type Notes = BTreeMap<String, usize>;

/// One graph, for a pass to edit.
#[derive(Debug)]
pub struct PassContext<'a> {
    /// The graph that is being visited.
    pub graph: &'a mut Graph,
    /// The functions that it can run. While one of them is visited, its own place there is empty.
    pub library: &'a mut Library,
    /// Which function the graph is. The main one has no id.
    pub function: Option<FunctionId>,
    /// The context that the function will run in.
    pub context: &'a Context,
    /// That context's devices.
    pub devices: &'a DeviceSet,
    /// The function's configuration.
    pub config: &'a Config,
    pub(crate) invites_gpu: bool,
    pub(super) notes: &'a mut Notes,
}

/// The pieces of one graph, for a `post_partition` pass to edit.
#[derive(Debug)]
pub struct PartitionContext<'a> {
    /// One for each device that has nodes, in the order of the devices.
    pub pieces: &'a mut [Piece],
    /// The functions that they can run.
    pub library: &'a Library,
    /// Which function they are pieces of. The main one has no id.
    pub function: Option<FunctionId>,
    /// The context that the function will run in.
    pub context: &'a Context,
    /// That context's devices.
    pub devices: &'a DeviceSet,
    /// The function's configuration.
    pub config: &'a Config,
    pub(super) notes: &'a mut Notes,
}

macro_rules! shared_methods {
    ($($context:ident),*) => {$(
        impl $context<'_> {
            /// Whether this is the main graph, and not a function of the library.
            pub fn is_main(&self) -> bool {
                self.function.is_none()
            }

            /// Adds a remark to the pass's row of the report, which counts those that are equal.
            pub fn note(&mut self, remark: impl Into<String>) {
                *self.notes.entry(remark.into()).or_default() += 1;
            }
        }
    )*};
}

shared_methods!(PassContext, PartitionContext);
