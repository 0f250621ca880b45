//! Control flow that works eagerly and in a trace.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use opsmith_core::{DType, Dim, Result, Tensor};

use super::Values;
use super::tracer::{Region, Tracer};
use crate::ir::{Module, NodeKind, Type, cover};
use crate::{error, exec};

/// The value of a condition.
pub(crate) fn is_true(condition: &Tensor) -> Result<bool> {
    if condition.dtype() != DType::Bool || condition.len() != 1 {
        return Err(error!(
            DType,
            "the condition is {}; give one `bool`, as from a comparison or from `any`",
            Type::of(condition)
        ));
    }
    condition.item()
}

/// Runs `then` if `condition`, which is one `bool`, is true, and else `otherwise`.
///
/// In a trace both are recorded, and each call runs one. They must give the same dtypes and ranks.
pub fn cond<R: Values>(
    condition: &Tensor,
    then: impl Fn() -> Result<R>,
    otherwise: impl Fn() -> Result<R>,
) -> Result<R> {
    let Some(tracer) = Tracer::current() else {
        return if is_true(condition)? { then() } else { otherwise() };
    };
    let first = tracer.region(&[], &[], |_| Ok(then()?.into_tensors()))?;
    let second = tracer.region(&[], &first.captures, |_| Ok(otherwise()?.into_tensors()))?;
    let (mut state, captures) = (tracer.0.borrow_mut(), second.captures.clone());
    let inputs = [&[state.value(condition)?], &captures[..]].concat();
    let kind =
        NodeKind::Cond { then: state.finish(first, &captures), otherwise: state.finish(second, &captures) };
    state.add(kind, &inputs, None).map(R::from_tensors).map_err(|error| error.in_op("cond"))
}

/// Replaces `state` by what `body` makes of it, for as long as `condition` gives a true `bool`.
///
/// In a trace, the body keeps each dtype and rank, and may change extents. It is traced again
/// whenever it turns out to change one more.
pub fn while_loop<S: Values + Clone>(
    mut state: S,
    condition: impl Fn(&S) -> Result<Tensor>,
    body: impl Fn(S) -> Result<S>,
) -> Result<S> {
    let Some(tracer) = Tracer::current() else {
        while is_true(&condition(&state)?)? {
            exec::check_cancelled()?;
            state = body(state)?;
        }
        return Ok(state);
    };
    let start = state
        .into_tensors()
        .iter()
        .map(|tensor| tracer.0.borrow_mut().value(tensor))
        .collect::<Result<Vec<_>>>()?;
    let mut types: Vec<_> =
        start.iter().map(|&value| tracer.0.borrow_mut().graph().type_of(value).clone()).collect();
    // An extent that has been freed equals no other, so it is not freed again, and this ends.
    let mut is_free: Vec<_> = types.iter().map(|ty| vec![false; ty.rank()]).collect();
    let step = loop {
        let step = tracer.region(&types, &[], |state| Ok(body(S::from_tensors(state))?.into_tensors()))?;
        if !free_changed_extents(&step, &mut types, &mut is_free)? {
            break step;
        }
    };
    let test =
        tracer.region(&types, &step.captures, |state| Ok(vec![condition(&S::from_tensors(state))?]))?;
    let (mut state, captures) = (tracer.0.borrow_mut(), test.captures.clone());
    let kind =
        NodeKind::While { condition: state.finish(test, &captures), body: state.finish(step, &captures) };
    state
        .add(kind, &[start, captures].concat(), None)
        .map(S::from_tensors)
        .map_err(|error| error.in_op("while_loop"))
}

/// Says whether there was one.
fn free_changed_extents(step: &Region, types: &mut [Type], is_free: &mut [Vec<bool>]) -> Result<bool> {
    let (results, mut has_changed) = (step.graph.results(), false);
    if results.len() != types.len() {
        return Err(error!(
            Shape,
            "the loop starts with {} tensors, but its body gives {}",
            types.len(),
            results.len()
        )
        .in_op("while_loop"));
    }
    for ((ty, is_free), &result) in types.iter_mut().zip(is_free).zip(results) {
        // Another dtype or rank is reported when the node is added.
        let Some(covered) = cover(ty, step.graph.type_of(result)) else { return Ok(false) };
        let axes = ty.shape().iter().zip(covered.shape()).zip(is_free);
        let shape = axes.map(|((old, new), is_free)| {
            let changes = old != new && !std::mem::replace(is_free, true);
            has_changed |= changes;
            if changes { new } else { old }.clone()
        });
        *ty = ty.with_shape(shape.collect::<Vec<_>>());
    }
    Ok(has_changed)
}

/// In a trace, gives the ops that `work` calls a label: those of one label, in one graph, are placed
/// on one device. Eager calls ignore it.
pub fn colocate<R>(label: &str, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let Some(tracer) = Tracer::current() else { return work() };
    tracer.0.borrow_mut().labels.push(label.into());
    finally(work, || _ = tracer.0.borrow_mut().labels.pop())
}

/// In a trace, runs at once those of the ops in `work` that have only small real tensors as inputs and
/// results. So Rust code can read what they give, as an importer must.
pub fn folding<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let Some(tracer) = Tracer::current() else { return work() };
    let before = std::mem::replace(&mut tracer.0.borrow_mut().folds, true);
    finally(work, || tracer.0.borrow_mut().folds = before)
}

fn finally<R>(work: impl FnOnce() -> R, undo: impl FnOnce()) -> R {
    let result = catch_unwind(AssertUnwindSafe(work));
    undo();
    result.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Whether two extents are known to be equal in every call. `false` does not say that they differ.
pub fn always_equal(a: Dim, b: Dim) -> bool {
    let symbol = |dim: Dim| Tracer::current()?.0.borrow().extent_in(&dim.to_tensor().ok()?);
    match (a.known(), b.known()) {
        (None, None) => symbol(a).is_some_and(|own| Some(own) == symbol(b)),
        (a, b) => a == b,
    }
}

/// Records a call of a function, if this thread is tracing.
pub(crate) fn call(module: &Arc<Module>, inputs: &[&Tensor]) -> Option<Result<Vec<Tensor>>> {
    let tracer = Tracer::current()?;
    let mut state = tracer.0.borrow_mut();
    let inputs = inputs.iter().map(|input| state.value(input)).collect::<Result<Vec<_>>>();
    let function = state.import(module);
    Some(inputs.and_then(|inputs| state.add(NodeKind::Call(function), &inputs, None)))
}
