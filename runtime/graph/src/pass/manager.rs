//! Runs the passes of a pipeline, and holds each to account.

use std::mem;
use std::time::Instant;

use opsmith_core::Result;
use rustc_hash::FxHashSet;

use super::audit::{Interface, Stamp, check_control_returns, rename_control_returns};
use super::context::Notes;
use super::option::Options;
use super::pipeline::Step;
use super::registry::Run;
use super::{Changed, Config, PartitionContext, Pass, PassContext, PassReport, PassRow, Piece, Stage};
use crate::error;
use crate::exec::check_cancelled;
use crate::ir::{FunctionId, Graph, Module};
use crate::place::{Target, insert_copies, link, partition, place};

/// Is given the name of each step that changed the function, and a module that can run.
type Watcher<'a> = &'a mut dyn FnMut(&str, &Module) -> Result<()>;

/// Runs the pipeline, and gives a module that is placed and whose copies are explicit.
pub(crate) fn optimize(module: &Module, config: &Config, target: &Target) -> Result<(Module, PassReport)> {
    optimize_watched(module, config, target, None)
}

pub(super) fn optimize_watched<'a>(
    module: &Module,
    config: &'a Config,
    target: &'a Target,
    watcher: Option<Watcher<'a>>,
) -> Result<(Module, PassReport)> {
    let mut manager = Manager {
        module: module.clone(),
        interface: Interface::of(&module.main),
        config,
        target,
        watcher,
        has_placed: false,
        splits: Vec::new(),
        notes: Notes::new(),
        report: PassReport::default(),
    };
    let (steps, mut last) = (config.steps()?, Vec::new());
    for step in &steps {
        match step {
            Step::Pass(pass, options) if pass.stage == Stage::PostPartition => last.push((*pass, options)),
            Step::Pass(pass, options) => manager.run(pass, options)?,
            Step::Place => manager.place()?,
        }
    }
    manager.place()?;
    manager.partition(!last.is_empty())?;
    last.into_iter().try_for_each(|(pass, options)| manager.run_on_pieces(pass, options))?;
    Ok((manager.module, manager.report))
}

struct Manager<'a> {
    module: Module,
    interface: Interface,
    config: &'a Config,
    target: &'a Target,
    watcher: Option<Watcher<'a>>,
    has_placed: bool,
    /// Once the graphs are split, `module` holds what their pieces link to.
    splits: Vec<Split>,
    /// Those of the pass that is running.
    notes: Notes,
    report: PassReport,
}

struct Split {
    function: Option<FunctionId>,
    original: Graph,
    pieces: Vec<Piece>,
}

fn graph_of(module: &mut Module, function: Option<FunctionId>) -> &mut Graph {
    function.map_or(&mut module.main, |id| &mut module.library[id])
}

/// The graphs that can run, each after those that it runs.
fn functions(module: &Module) -> Result<impl Iterator<Item = Option<FunctionId>> + use<>> {
    Ok(module.callees()?.into_iter().map(Some).chain([None]))
}

impl Manager<'_> {
    fn run(&mut self, pass: &'static Pass, options: &Options) -> Result<()> {
        if matches!(pass.stage, Stage::PostPlacement | Stage::PostRewrite) {
            self.place()?;
        }
        self.step(pass.name, |manager| {
            if pass.stage == Stage::Function {
                return manager.visit(pass, options, None);
            }
            let mut visited = FxHashSet::default();
            let mut changed = manager.visit_callees(pass, options, &mut visited)?;
            changed = changed.max(manager.visit(pass, options, None)?);
            Ok(changed.max(manager.visit_callees(pass, options, &mut visited)?))
        })
    }

    /// Visits the functions that can run, and then those that can because of these visits.
    fn visit_callees(
        &mut self,
        pass: &Pass,
        options: &Options,
        visited: &mut FxHashSet<FunctionId>,
    ) -> Result<Changed> {
        let mut changed = Changed::No;
        loop {
            let mut pending = self.module.callees().map_err(|cause| broken(pass.name, cause))?;
            pending.retain(|&id| visited.insert(id));
            if pending.is_empty() {
                return Ok(changed);
            }
            for id in pending {
                changed = changed.max(self.visit(pass, options, Some(id))?);
            }
        }
    }

    fn visit(&mut self, pass: &Pass, options: &Options, function: Option<FunctionId>) -> Result<Changed> {
        let Run::Graph(run) = pass.run else { return Ok(Changed::No) };
        let Module { main, library } = &mut self.module;
        let mut callee = function.map(|id| mem::take(&mut library[id]));
        let graph = callee.as_mut().unwrap_or(main);
        let (control_returns, functions) = (graph.control_returns().to_vec(), library.ids().len());
        let (context, invites_gpu) = (self.target.scope.context(), self.target.invites_gpu());
        let (devices, config, notes) = (context.devices(), self.config, &mut self.notes);
        let changed = run(
            &mut PassContext { graph, library, function, context, devices, config, invites_gpu, notes },
            options,
        )?;
        match changed {
            Changed::ControlReturns if pass.stage == Stage::Function => rename_control_returns(graph),
            Changed::ControlReturns => return Err(frozen(pass)),
            _ => check_control_returns(pass.name, &control_returns, graph.control_returns())?,
        }
        if let Some((id, callee)) = function.zip(callee) {
            if library.ids().len() < functions {
                return Err(broken(
                    pass.name,
                    "the library lost functions while one was visited; edit it in place",
                ));
            }
            library[id] = callee;
        }
        Ok(changed)
    }

    /// Runs the placer, unless it has run and every node has a device.
    fn place(&mut self) -> Result<()> {
        let is_placed = |graph: &Graph| graph.nodes().all(|(_, node)| node.placement().is_some());
        if mem::replace(&mut self.has_placed, true)
            && self.module.graphs()?.all(|(_, graph)| is_placed(graph))
        {
            return Ok(());
        }
        self.step("place", |manager| place(&mut manager.module, manager.target).map(|()| Changed::No))
    }

    /// Makes the copies explicit. That needs no pieces unless a pass is to see them.
    fn partition(&mut self, keeps_pieces: bool) -> Result<()> {
        self.step("partition", |manager| {
            for function in functions(&manager.module)? {
                let graph = graph_of(&mut manager.module, function);
                if keeps_pieces {
                    let pieces = partition(graph)?;
                    let linked = link(graph, pieces.clone())?;
                    manager.splits.push(Split { function, original: mem::replace(graph, linked), pieces });
                } else {
                    insert_copies(graph)?;
                }
            }
            Ok(Changed::No)
        })
    }

    fn run_on_pieces(&mut self, pass: &'static Pass, options: &Options) -> Result<()> {
        let Run::Pieces(run) = pass.run else { return Ok(()) };
        let stamps =
            |pieces: &[Piece]| pieces.iter().map(|piece| Stamp::of(&piece.graph)).collect::<Vec<_>>();
        let controls = |pieces: &[Piece]| -> Vec<_> {
            pieces.iter().flat_map(|piece| piece.graph.control_returns()).cloned().collect()
        };
        let mut edits = 0;
        self.step(pass.name, |Self { module, splits, config, target, notes, .. }| {
            let (context, mut claimed) = (target.scope.context(), Changed::No);
            for &mut Split { function, ref original, ref mut pieces } in splits {
                let (before, control_returns) = (stamps(pieces), controls(pieces));
                let (library, devices) = (&module.library, context.devices());
                let changed = run(
                    &mut PartitionContext { pieces, library, function, context, devices, config, notes },
                    options,
                )?;
                if changed == Changed::ControlReturns {
                    return Err(frozen(pass));
                }
                check_control_returns(pass.name, &control_returns, &controls(pieces))?;
                let own = Stamp::edits_between(&before, &stamps(pieces));
                if own > 0 || changed == Changed::Yes {
                    let verified = pieces.iter().try_for_each(|piece| piece.graph.verify(library));
                    let linked = verified.and_then(|()| link(original, pieces.clone()));
                    *graph_of(module, function) = linked.map_err(|cause| broken(pass.name, cause))?;
                }
                (edits, claimed) = (edits + own, claimed.max(changed));
            }
            Ok(claimed)
        })?;
        // The step saw only that whole graphs were replaced.
        if let Some(row) = self.report.rows.last_mut() {
            row.edits = edits;
        }
        Ok(())
    }

    /// Shows the watcher the function. Between placement and partition, it lacks its copies.
    fn show(&mut self, name: &str) -> Result<()> {
        let Some(watcher) = &mut self.watcher else { return Ok(()) };
        let has_placement = |graph: &Graph| graph.nodes().any(|(_, node)| node.placement().is_some());
        let mut module = self.module.clone();
        if self.splits.is_empty() && self.module.graphs()?.any(|(_, graph)| has_placement(graph)) {
            place(&mut module, self.target)?;
            functions(&module)?.try_for_each(|function| insert_copies(graph_of(&mut module, function)))?;
        }
        watcher(name, &module)
    }

    /// Does `work`, verifies what it edited, and adds its row to the report.
    fn step(&mut self, name: &'static str, work: impl FnOnce(&mut Self) -> Result<Changed>) -> Result<()> {
        check_cancelled()?;
        let (start, before) = (Instant::now(), Stamp::all(&self.module));
        let nodes_before = self.report.rows.last().map_or_else(|| self.nodes(), |row| Ok(row.nodes_after))?;
        let claimed = work(self)?;
        let edits = Stamp::edits_between(&before, &Stamp::all(&self.module));
        let changed = edits > 0 || claimed != Changed::No;
        let mut nodes_after = nodes_before;
        if changed {
            let checked = self.module.verify().and_then(|()| self.interface.check(&self.module.main));
            checked.map_err(|cause| broken(name, cause))?;
            nodes_after = self.nodes()?;
        }
        let (time, notes) = (start.elapsed(), mem::take(&mut self.notes).into_iter().collect());
        self.report.rows.push(PassRow { name, time, changed, edits, nodes_before, nodes_after, notes });
        if changed { self.show(name) } else { Ok(()) }
    }

    fn nodes(&self) -> Result<usize> {
        Ok(self.module.graphs()?.map(|(_, graph)| graph.len()).sum())
    }
}

fn broken(pass: &str, cause: impl std::fmt::Display) -> opsmith_core::Error {
    error!(Graph, "the pass `{pass}` left a broken graph: {cause}")
}

fn frozen(pass: &Pass) -> opsmith_core::Error {
    error!(
        Graph,
        "the pass `{}` reported new control returns, but they are frozen after the function pass; keep them, and return `Changed::Yes`",
        pass.name
    )
}
