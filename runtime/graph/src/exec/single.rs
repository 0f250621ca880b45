//! A node that no tape can hold, which runs by itself on whole tensors.

use opsmith_core::op::Results;
use opsmith_core::placement::{Placement, Rule, Scope};
use opsmith_core::{Device, DeviceSpec, Result, Tensor, staging};
use smallvec::SmallVec;

use super::claims::Claims;
use super::foreign::Foreign;
use super::plan::Run;
use super::routine::Values;
use crate::ir::{FunctionId, Graph, NodeId, NodeKind, OpCall, ViewOp};
use crate::trace::is_true;

#[derive(Debug)]
pub(super) struct Single {
    kind: NodeKind,
    /// `None` leaves it to the eager placer.
    placement: Option<Placement>,
    /// What it asks that placer for.
    request: DeviceSpec,
    claims: Option<Box<Claims>>,
    foreign: Option<Box<Foreign>>,
}

/// The extents that a view is given.
pub(super) fn extents<'a>(given: impl Iterator<Item = &'a Tensor>) -> Result<SmallVec<[i64; 6]>> {
    given.map(Tensor::item).collect()
}

impl Single {
    pub fn new(graph: &Graph, id: NodeId) -> Result<Self> {
        let node = &graph[id];
        // Only the handle itself knows for certain where a resource lives.
        let follows_resource = !node.kind().is_colocation_exempt()
            && node.inputs().iter().any(|&input| graph.type_of(input).is_resource());
        let request = if node.placement().is_some() { DeviceSpec::default() } else { node.request().clone() };
        let placement = node.placement().filter(|_| !follows_resource);
        let foreign = match node.kind() {
            NodeKind::Foreign(region) => Some(Box::new(Foreign::new(graph, id, region)?)),
            _ => None,
        };
        Ok(Self { kind: node.kind().clone(), placement, request, claims: Claims::of(graph, id), foreign })
    }

    /// Whether its results may have memory of their own.
    pub fn makes_memory(&self) -> bool {
        !matches!(&self.kind, NodeKind::View(view) if !matches!(view, ViewOp::Reshape(_) | ViewOp::Contiguous))
    }

    /// `charged` is what the inputs count against the run's limit.
    pub fn run(&self, run: &mut Run<'_>, inputs: Values, charged: usize) -> Result<Values> {
        if !self.request.is_empty() && !matches!(self.kind, NodeKind::Transfer { .. }) {
            return Scope::current().on_device(&self.request)?.enter(|| self.run_here(run, inputs, charged));
        }
        self.run_here(run, inputs, charged)
    }

    fn run_here(&self, run: &mut Run<'_>, inputs: Values, charged: usize) -> Result<Values> {
        if !self.kind.callees().is_empty() {
            // The callee counts its arguments itself.
            run.held -= charged;
            return self.control(run, inputs, charged > 0).inspect(|_| run.held += charged);
        }
        let start = run.watch.as_ref().and_then(|watch| watch.start());
        let results = self.compute(run, inputs)?;
        if let Some(watch) = &run.watch {
            watch.book(start, || match &self.kind {
                NodeKind::Op(call) if self.placement == Some(Placement::FALLBACK) => {
                    format!("fallback{{{}}}", call.op().name())
                }
                kind => super::segment::profile_name(kind),
            });
            watch.check()?;
        }
        Ok(results)
    }

    fn control(&self, run: &mut Run<'_>, mut inputs: Values, owns_inputs: bool) -> Result<Values> {
        let call = |run: &mut Run<'_>, id: FunctionId, inputs: Values, owns| {
            run.routine(id).run(run, inputs.into_iter(), owns)
        };
        match self.kind {
            NodeKind::Call(function) => {
                run.routine(function).parameters.check(&inputs.iter().collect::<SmallVec<[_; 8]>>())?;
                call(run, function, inputs, owns_inputs)
            }
            NodeKind::Cond { then, otherwise } => {
                let branch = if is_true(&inputs.remove(0))? { then } else { otherwise };
                call(run, branch, inputs, owns_inputs)
            }
            NodeKind::While { condition, body } => {
                let captured: Values = inputs.drain(run.routine(body).results.len()..).collect();
                loop {
                    let held = run.held;
                    if run.memory_limit.is_some() {
                        run.held = inputs.iter().map(Tensor::byte_len).fold(held, usize::saturating_add);
                    }
                    if !is_true(
                        &run.routine(condition).run(run, inputs.iter().chain(&captured).cloned(), false)?[0],
                    )? {
                        run.held = held;
                        return Ok(inputs);
                    }
                    inputs = run.routine(body).run(
                        run,
                        inputs.into_iter().chain(captured.iter().cloned()),
                        false,
                    )?;
                    run.held = held;
                }
            }
            _ => unreachable!("the node runs a function"),
        }
    }

    fn compute(&self, run: &mut Run<'_>, mut inputs: Values) -> Result<Values> {
        let result = match &self.kind {
            NodeKind::Op(call) => {
                let Some(claims) = &self.claims else {
                    return Ok(self.op(run, call, inputs)?.into_iter().collect());
                };
                let shapes: SmallVec<[opsmith_core::shape::Dims; 4]> =
                    inputs.iter().map(|input| input.shape().into()).collect();
                let results = self.op(run, call, inputs)?;
                claims.check(|index| &shapes[index], |index| results[index].shape())?;
                return Ok(results.into_iter().collect());
            }
            NodeKind::Fused(fusion) => {
                for (call, numbers) in &fusion.steps {
                    let results =
                        self.op(run, call, numbers.iter().map(|&number| inputs[number].clone()).collect())?;
                    inputs.extend(results);
                }
                return Ok(fusion.outputs.iter().map(|&number| inputs[number].clone()).collect());
            }
            NodeKind::Foreign(region) => {
                let foreign = self.foreign.as_ref().expect("the region was compiled with the plan");
                if foreign.is_stateful && run.effects.is_some() {
                    let error = crate::error!(
                        Unsupported,
                        "its effect cannot be replayed, so the passes cannot be checked"
                    );
                    return Err(region.blame(error));
                }
                let results = foreign.run(&inputs)?;
                if let Some(claims) = &self.claims {
                    let checked = claims.check(|index| inputs[index].shape(), |index| results[index].shape());
                    checked.map_err(|error| region.blame(error))?;
                }
                return Ok(results);
            }
            NodeKind::View(view) => {
                let may_copy = self.makes_memory() && !inputs[0].is_contiguous();
                run.reserve(|| Ok(if may_copy { inputs[0].byte_len() } else { 0 }))?;
                view.apply(&inputs[0], &extents(inputs[1..].iter())?)?
            }
            &NodeKind::Transfer { input_of } => {
                run.reserve(|| Ok(inputs[0].byte_len()))?;
                match self.placement {
                    Some(placement) => staging::transfer(&inputs[0], placement, input_of)?,
                    None => inputs[0].to_device(&self.request)?,
                }
            }
            _ => unreachable!("the schedule has no stage for other kinds"),
        };
        Ok([result].into_iter().collect())
    }

    fn op(&self, run: &mut Run<'_>, call: &OpCall, inputs: Values) -> Result<Results> {
        // A `run` function's results may be views, or of an unknown size, so they count once they exist.
        if !call.op().works_on_tensors() && call.updates() == 0 {
            run.reserve(|| call.result_bytes(&inputs))?;
        }
        match &mut run.effects {
            Some(effects) if call.op().signature().traits.stateful => {
                effects.apply(call, inputs.into_vec(), &|inputs| call.run(inputs, self.placement))
            }
            _ => call.run(inputs, self.placement),
        }
    }
}

/// A value on the device that it was placed on.
pub(super) fn bring(tensor: &Tensor, device: Device) -> Result<Tensor> {
    staging::transfer(tensor, Placement { device, rule: Rule::Assigned }, None)
}
