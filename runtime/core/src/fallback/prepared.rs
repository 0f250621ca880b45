//! A compiled region, with all that makes its runs visible.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::registry::{Tally, intern};
use super::{Input, Program, Region, forbidden};
use crate::error::error;
use crate::placement::{Mover, Placement};
use crate::{Context, Result, Tensor};

/// A [`Region`] that is ready to run. Its runs are counted in the context that it was made in.
pub struct Prepared {
    program: Box<dyn Program>,
    /// Keeps alive what a cache knows by its address.
    region: Region,
    /// Of each step.
    names: Vec<&'static str>,
    tally: Arc<Tally>,
}

impl Prepared {
    /// Compiles `region` in this thread's context.
    ///
    /// # Errors
    /// If the context forbids fallbacks, or the runtime is missing or cannot run the ops.
    pub fn new(region: &Region, inputs: &[Input]) -> Result<Self> {
        let context = Context::current();
        if !context.allows_fallback() {
            return Err(forbidden(&region.names()));
        }
        let program = region.runtime().and_then(|runtime| runtime.compile(region, inputs));
        Ok(Self {
            program: program.map_err(|error| region.blame(error))?,
            region: region.clone(),
            names: region.steps.iter().map(|step| intern(step.op.name())).collect(),
            tally: context.fallback_state().tally(region.names().join(", ")),
        })
    }

    /// Runs it on the inputs that are not constants, which are on the host, and tells the reports of each op.
    pub fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let results = self.run_quietly(inputs).map_err(|error| self.region.blame(error))?;
        self.names.iter().for_each(|name| Mover::new(name, Placement::FALLBACK).finish());
        Ok(results)
    }

    pub(super) fn run_quietly(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let start = Instant::now();
        let results = self.program.run(inputs)?;
        self.tally.add(start.elapsed());
        match (self.region.outputs.len(), results.len()) {
            (wanted, found) if wanted == found => Ok(results),
            (wanted, found) => Err(error!(Fallback, "its runtime must give {wanted} results, not {found}")),
        }
    }

    /// The name of its first op.
    pub(super) fn name(&self) -> &'static str {
        self.names[0]
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.region.names().join(", "))
    }
}
