//! The functions that a graph runs, and a graph together with them.

use std::fmt;
use std::ops::{Index, IndexMut};

use opsmith_core::Result;

use super::Graph;
use crate::error;

/// How deeply calls, conditions and loops may nest.
pub const MAX_CALL_DEPTH: usize = 64;

/// A function in one [`Library`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);

impl FunctionId {
    /// Its position in the library.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for FunctionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.0)
    }
}

/// The functions that `Call`, `Cond` and `While` nodes run. `library[id]` is one of them.
#[derive(Clone, Debug, Default)]
pub struct Library(Vec<Graph>);

impl Library {
    /// Adds a function.
    pub fn add(&mut self, graph: Graph) -> FunctionId {
        self.0.push(graph);
        FunctionId(self.0.len() as u32 - 1)
    }

    /// The function, if the id is of this library.
    pub fn get(&self, id: FunctionId) -> Option<&Graph> {
        self.0.get(id.index())
    }

    /// Every id, also of functions that nothing runs any more.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = FunctionId> + use<> {
        (0..self.0.len() as u32).map(FunctionId)
    }

    /// Adds a module's functions, and gives the id of its main one.
    pub(crate) fn import(&mut self, module: &Module) -> FunctionId {
        let first = self.0.len() as u32;
        for mut graph in module.library.0.iter().chain([&module.main]).cloned() {
            let callers: Vec<_> = graph
                .nodes()
                .filter(|(_, node)| !node.kind().callees().is_empty())
                .map(|(id, _)| id)
                .collect();
            callers.into_iter().for_each(|id| graph.map_callees(id, |callee| FunctionId(first + callee.0)));
            self.0.push(graph);
        }
        FunctionId(self.0.len() as u32 - 1)
    }
}

impl Index<FunctionId> for Library {
    type Output = Graph;

    fn index(&self, id: FunctionId) -> &Graph {
        &self.0[id.index()]
    }
}

impl IndexMut<FunctionId> for Library {
    fn index_mut(&mut self, id: FunctionId) -> &mut Graph {
        &mut self.0[id.index()]
    }
}

/// A whole function: its graph, and the library that it calls into.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// What a call runs.
    pub main: Graph,
    /// What its nodes run.
    pub library: Library,
}

impl Module {
    /// The functions that the main one runs, at any depth. Each comes after those that it runs itself.
    ///
    /// # Errors
    /// If one is missing, runs itself, or is nested past [`MAX_CALL_DEPTH`].
    pub fn callees(&self) -> Result<Vec<FunctionId>> {
        let (mut found, mut heights) = (Vec::new(), vec![None; self.library.0.len()]);
        self.visit(&self.main, 0, &mut heights, &mut found).map(|_| found)
    }

    /// Gives how deep the calls in `graph` go.
    fn visit(
        &self,
        graph: &Graph,
        depth: usize,
        heights: &mut [Option<usize>],
        found: &mut Vec<FunctionId>,
    ) -> Result<usize> {
        let too_deep = || {
            error!(
                Graph,
                "functions nest more than {MAX_CALL_DEPTH} deep, or one runs itself; use `while_loop`"
            )
        };
        let mut height = 0;
        for id in graph.nodes().flat_map(|(_, node)| node.kind().callees()) {
            let callee = self
                .library
                .get(id)
                .ok_or_else(|| error!(Graph, "the library has no function {id}; add it"))?;
            if heights[id.index()].is_none() && depth < MAX_CALL_DEPTH {
                heights[id.index()] = Some(self.visit(callee, depth + 1, heights, found)?);
                found.push(id);
            }
            height = height.max(1 + heights[id.index()].ok_or_else(too_deep)?);
        }
        if depth + height > MAX_CALL_DEPTH { Err(too_deep()) } else { Ok(height) }
    }

    /// The main graph, and then those of [`callees`](Self::callees), which have an id.
    pub(crate) fn graphs(&self) -> Result<impl Iterator<Item = (Option<FunctionId>, &Graph)>> {
        Ok([(None, &self.main)]
            .into_iter()
            .chain(self.callees()?.into_iter().map(|id| (Some(id), &self.library[id]))))
    }
}
