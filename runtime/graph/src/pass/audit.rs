//! Finds out what a pass did, whatever it says, and whether it was allowed to.

use opsmith_core::Result;

use crate::error;
use crate::ir::{ControlReturn, Graph, Module, Type};

/// Enough of a graph to tell that it was edited or replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    edits: usize,
    len: usize,
    /// A replacement may have the same counts, but it is made while the old graph holds its memory.
    address: Option<usize>,
}

impl Stamp {
    pub fn of(graph: &Graph) -> Self {
        let address = graph.nodes().next_back().map(|(_, node)| std::ptr::from_ref(node).addr());
        Self { edits: graph.edits(), len: graph.len(), address }
    }

    /// The main graph's, and then those of the whole library.
    pub fn all(module: &Module) -> Vec<Self> {
        [&module.main]
            .into_iter()
            .chain(module.library.ids().map(|id| &module.library[id]))
            .map(Self::of)
            .collect()
    }

    /// How many edits lie between two lists of stamps.
    pub fn edits_between(before: &[Self], after: &[Self]) -> usize {
        let edits = |(index, new): (usize, &Self)| match before.get(index) {
            Some(old) if old == new => 0,
            Some(old) if old.edits < new.edits => new.edits - old.edits,
            _ => new.len.max(1),
        };
        after.iter().enumerate().map(edits).sum::<usize>() + before.len().saturating_sub(after.len())
    }
}

/// The types that callers of a verified graph rely on.
pub(super) struct Interface([Vec<Type>; 2]);

impl Interface {
    pub fn of(graph: &Graph) -> Self {
        let arguments = graph.arguments().iter().flat_map(|&id| graph[id].output_types().cloned()).collect();
        Self([arguments, graph.results().iter().map(|&value| graph.type_of(value).clone()).collect()])
    }

    pub fn check(&self, graph: &Graph) -> Result<()> {
        for ((old, new), what) in self.0.iter().zip(&Self::of(graph).0).zip(["arguments", "results"]) {
            if old.len() != new.len() || !old.iter().zip(new).all(|(old, new)| old.may_equal(new)) {
                let [old, new] =
                    [old, new].map(|types| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", "));
                return Err(error!(
                    Graph,
                    "the function's {what} were ({old}), and are now ({new}); keep their types"
                ));
            }
        }
        Ok(())
    }
}

/// Fails unless the control returns are as they were.
pub(super) fn check_control_returns(
    pass: &str,
    before: &[ControlReturn],
    after: &[ControlReturn],
) -> Result<()> {
    if before == after {
        return Ok(());
    }
    let what = match before.iter().find(|old| !after.contains(old)) {
        Some(lost) => format!("lost the control return {:?}", lost.name),
        None => "changed the control returns".to_owned(),
    };
    Err(error!(
        Graph,
        "the pass `{pass}` {what}; only the function pass may, and it must return `Changed::ControlReturns`"
    ))
}

/// Gives each control return the name of its node, where that has one.
pub(super) fn rename_control_returns(graph: &mut Graph) {
    let rename = |old: &ControlReturn| {
        let name = graph.get(old.node).and_then(|node| node.name()).unwrap_or(&old.name);
        ControlReturn { name: name.to_owned(), node: old.node }
    };
    graph.set_control_returns(graph.control_returns().iter().map(rename).collect());
}
