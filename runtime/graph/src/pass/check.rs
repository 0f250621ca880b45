//! Runs a function after each pass, to find the one that changes what it does.

use std::borrow::Borrow;
use std::slice;

use opsmith_core::op::Results;
use opsmith_core::{Result, Tensor, staging};

use super::Tolerance;
use super::manager::optimize_watched;
use crate::exec::{Effects, Plan};
use crate::ir::{Module, OpCall};
use crate::place::Target;
use crate::{Function, error};

impl Function {
    /// Runs the function as it was traced, and again after each pass that changes it. Gives the results
    /// of the first run.
    ///
    /// Effects happen once, as in any call: the later runs are answered from a log of the first.
    ///
    /// # Errors
    /// As for a call, and if a pass changes a result, or the order or the inputs of the stateful ops.
    /// The error names the first such pass.
    pub fn check_passes(&self, inputs: &[impl Borrow<Tensor>], tolerance: Tolerance) -> Result<Vec<Tensor>> {
        if staging::is_recording() {
            return Err(error!(Trace, "`check_passes` needs real inputs; call it outside the trace"));
        }
        let inputs: Vec<&Tensor> = inputs.iter().map(Borrow::borrow).collect();
        self.parameters().check(&inputs)?;
        let target = Target::new(self.module(), inputs.iter().map(|input| input.device()).collect())?;
        let mut log = Log(Vec::new());
        let limit = opsmith_core::Context::current().memory_limit();
        let expected = Plan::new(self.module())?.run(&inputs, limit, Some(&mut log))?.into_vec();

        let mut watch = |pass: &str, module: &Module| {
            let mut replay = Replay { pending: log.0.iter(), position: 0, tolerance, mismatch: None };
            let results = Plan::new(module).and_then(|plan| plan.run(&inputs, limit, Some(&mut replay)));
            let change = match (replay.mismatch, results, replay.pending.next()) {
                (Some(mismatch), ..) => Some(mismatch),
                (_, Err(cause), _) if cause.kind() == opsmith_core::ErrorKind::Cancelled => {
                    return Err(cause);
                }
                (_, Err(cause), _) => Some(format!("it now fails: {cause}")),
                (.., Some(lost)) => {
                    Some(format!("effect {}, `{}`, no longer happens", replay.position, lost.call))
                }
                (_, Ok(results), _) => first_difference("result", &expected, &results, tolerance)?,
            };
            change.map_or(Ok(()), |change| {
                Err(error!(Graph, "the pass `{pass}` changed what the function does: {change}"))
            })
        };
        optimize_watched(self.module(), self.config(), &target, Some(&mut watch))?;
        Ok(expected)
    }
}

fn first_difference(
    what: &str,
    old: &[Tensor],
    new: &[Tensor],
    tolerance: Tolerance,
) -> Result<Option<String>> {
    for (index, (old, new)) in old.iter().zip(new).enumerate() {
        if let Some(difference) = tolerance.difference(old, new)? {
            return Ok(Some(format!("{what} {index} {difference}")));
        }
    }
    Ok(None)
}

/// One call of a stateful op. While it holds its tensors, nothing writes over them.
struct Effect {
    call: OpCall,
    inputs: Vec<Tensor>,
    results: Results,
}

struct Log(Vec<Effect>);

impl Effects for Log {
    fn apply(
        &mut self,
        call: &OpCall,
        inputs: Vec<Tensor>,
        run: &dyn Fn(Vec<Tensor>) -> Result<Results>,
    ) -> Result<Results> {
        let results = run(inputs.clone())?;
        self.0.push(Effect { call: call.clone(), inputs, results: results.clone() });
        Ok(results)
    }
}

struct Replay<'a> {
    pending: slice::Iter<'a, Effect>,
    position: usize,
    tolerance: Tolerance,
    /// What stopped the run.
    mismatch: Option<String>,
}

impl Effects for Replay<'_> {
    fn apply(
        &mut self,
        call: &OpCall,
        inputs: Vec<Tensor>,
        _: &dyn Fn(Vec<Tensor>) -> Result<Results>,
    ) -> Result<Results> {
        let position = self.position;
        self.position += 1;
        let mismatch = match self.pending.next() {
            None => format!("effect {position}, `{call}`, is new"),
            Some(old) if old.call != *call => {
                format!("effect {position} was `{}`, and is now `{call}`", old.call)
            }
            Some(old) => match first_difference("input", &old.inputs, &inputs, self.tolerance)? {
                Some(difference) => format!("in effect {position}, `{call}`, {difference}"),
                None => return Ok(old.results.clone()),
            },
        };
        Err(error!(Graph, "{}", self.mismatch.insert(mismatch)))
    }
}
