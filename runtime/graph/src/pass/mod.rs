//! Passes, their registries, and the manager that runs them.

use opsmith_core::Result;

use crate::ir::Module;
use crate::place::{Target, place};

/// Which passes a function runs.
#[derive(Clone, Debug, Default)]
pub struct Config {}

/// What each pass did.
#[derive(Clone, Debug, Default)]
pub struct PassReport {}

/// Runs the pipeline, and gives a module that is placed and whose copies are explicit.
pub(crate) fn optimize(module: &Module, _: &Config, target: &Target) -> Result<(Module, PassReport)> {
    let mut module = module.clone();
    place(&mut module, target).map(|()| (module, PassReport {}))
}
