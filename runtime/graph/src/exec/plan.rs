use std::rc::Rc;

use opsmith_core::op::Results;
use opsmith_core::{Result, Tensor, staging};

use super::routine::{Routine, Values};
use super::schedule::schedule;
use super::watch::Watch;
use crate::error;
use crate::ir::{FunctionId, Module, OpCall};

/// A module, ready to run on any shapes, from any number of threads.
#[derive(Debug)]
pub(crate) struct Plan {
    main: Routine,
    /// By function. One that nothing runs has none.
    library: Vec<Option<Routine>>,
}

/// Stands between a run and its stateful ops, so that they can be logged or replayed.
pub(crate) trait Effects {
    /// Gives the op's results. `run` really calls it.
    fn apply(
        &mut self,
        call: &OpCall,
        inputs: Vec<Tensor>,
        run: &dyn Fn(Vec<Tensor>) -> Result<Results>,
    ) -> Result<Results>;
}

/// One call of a function.
pub(super) struct Run<'a> {
    pub plan: &'a Plan,
    pub watch: Option<Rc<Watch>>,
    pub effects: Option<&'a mut dyn Effects>,
    /// Whether a placement report wants to hear of every op.
    pub is_reported: bool,
    pub memory_limit: Option<usize>,
    /// The bytes of the values that the run has made and still holds.
    pub held: usize,
}

impl Plan {
    /// A node that has no placement is placed at each call, as an eager one would be.
    pub fn new(module: &Module) -> Result<Self> {
        super::foreign::check_available(module)?;
        let mut library: Vec<_> = module.library.ids().map(|_| None).collect();
        for id in module.callees()? {
            library[id.index()] = Some(schedule(&module.library[id])?);
        }
        Ok(Self { main: schedule(&module.main)?, library })
    }

    /// The inputs have been checked against the function's arguments.
    pub fn run<'a>(
        &'a self,
        inputs: &[&Tensor],
        memory_limit: Option<usize>,
        effects: Option<&'a mut dyn Effects>,
    ) -> Result<Values> {
        let mut run = Run {
            plan: self,
            watch: Watch::current(),
            effects,
            is_reported: staging::is_watched(),
            memory_limit,
            held: 0,
        };
        self.main.run(&mut run, inputs.iter().map(|&input| input.clone()), false)
    }
}

impl<'a> Run<'a> {
    pub fn routine(&self, id: FunctionId) -> &'a Routine {
        self.plan.library[id.index()].as_ref().expect("every callee is planned")
    }

    #[inline]
    pub fn check_cancelled(&self) -> Result<()> {
        self.watch.as_ref().map_or(Ok(()), |watch| watch.check())
    }

    /// Fails if the run may not take `bytes` more.
    #[inline]
    pub fn reserve(&self, bytes: impl FnOnce() -> Result<usize>) -> Result<()> {
        let Some(limit) = self.memory_limit else { return Ok(()) };
        match self.held.saturating_add(bytes()?) {
            needed if needed > limit => Err(error!(
                Memory,
                "the function needs {needed} bytes, but the context's limit is {limit}; use smaller inputs, or raise `memory_limit`"
            )),
            _ => Ok(()),
        }
    }
}
