//! Runs the passes of a pipeline, and holds each to account.

use std::mem;
use std::time::Instant;

use opsmith_core::Result;
use rustc_hash::FxHashSet;

use super::audit::{Interface, Stamp, check_control_returns, rename_control_returns};
use super::context::Notes;
use super::option::Options;
use super::registry::Run;
use super::{Changed, Config, Pass, PassContext, PassReport, PassRow, Stage};
use crate::error;
use crate::exec::check_cancelled;
use crate::ir::{FunctionId, Module};
use crate::place::{Target, place};

/// Runs the pipeline, and gives a module that is placed and whose copies are explicit.
pub(crate) fn optimize(module: &Module, config: &Config, target: &Target) -> Result<(Module, PassReport)> {
    let mut manager = Manager {
        module: module.clone(),
        interface: Interface::of(&module.main),
        config,
        target,
        notes: Notes::new(),
        report: PassReport::default(),
    };
    for pass in super::all()?.iter().filter(|pass| pass.stage < Stage::PostPartition) {
        manager.run(pass, &Options::default())?;
    }
    manager.place()?;
    Ok((manager.module, manager.report))
}

struct Manager<'a> {
    module: Module,
    interface: Interface,
    config: &'a Config,
    target: &'a Target,
    /// Those of the pass that is running.
    notes: Notes,
    report: PassReport,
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
        let context = self.target.scope.context();
        let (devices, config, notes) = (context.devices(), self.config, &mut self.notes);
        let changed =
            run(&mut PassContext { graph, library, function, context, devices, config, notes }, options)?;
        match changed {
            Changed::ControlReturns if pass.stage == Stage::Function => rename_control_returns(graph),
            Changed::ControlReturns => return Err(frozen(pass)),
            _ => check_control_returns(pass.name, &control_returns, graph)?,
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

    /// Places the nodes that have no device yet, if there are any.
    fn place(&mut self) -> Result<()> {
        let is_placed =
            self.module.graphs()?.all(|(_, graph)| graph.nodes().all(|(_, node)| node.placement().is_some()));
        if is_placed {
            return Ok(());
        }
        self.step("place", |manager| place(&mut manager.module, manager.target).map(|()| Changed::No))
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
        Ok(())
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
