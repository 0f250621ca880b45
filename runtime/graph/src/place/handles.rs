//! Follows each handle back to where its resource enters the graph.

use opsmith_core::{DeviceSpec, Result};
use rustc_hash::FxHashMap;

use super::only;
use crate::ir::{FunctionId, Graph, Library, NodeId, NodeKind, ValueId};

/// Where a handle that a function returns comes from.
#[derive(Clone, Debug)]
enum Source {
    Argument(usize),
    /// The function makes or holds the resource, and asks this for it.
    Body(DeviceSpec),
}

/// The source of each handle that a function returns, by function and result.
#[derive(Default)]
pub(super) struct Returned(FxHashMap<(FunctionId, usize), Source>);

/// For each handle of a graph, the first value that is the same handle.
pub(super) type Origins = FxHashMap<ValueId, ValueId>;

impl Returned {
    /// Each of `functions` comes after those that it runs.
    pub fn of(library: &Library, functions: &[FunctionId]) -> Result<Self> {
        let mut this = Self::default();
        for &function in functions {
            let graph = &library[function];
            if !graph.results().iter().any(|&result| graph.type_of(result).is_resource()) {
                continue;
            }
            let origins = this.origins(graph, &graph.order()?);
            let positions: FxHashMap<_, _> = graph.arguments().iter().copied().zip(0..).collect();
            for (index, result) in graph.results().iter().enumerate() {
                let Some(&origin) = origins.get(result) else { continue };
                let source = match positions.get(&origin.node) {
                    Some(&position) => Source::Argument(position),
                    None => Source::Body(this.request_for(graph, origin)),
                };
                this.0.insert((function, index), source);
            }
        }
        Ok(this)
    }

    pub fn origins(&self, graph: &Graph, order: &[NodeId]) -> Origins {
        let mut origins = Origins::default();
        for &id in order {
            for handle in graph.outputs(id).filter(|&value| graph.type_of(value).is_resource()) {
                let input = self.passed_input(graph, handle).and_then(|index| graph[id].inputs().get(index));
                let origin = input.and_then(|input| origins.get(input).copied());
                origins.insert(handle, origin.unwrap_or(handle));
            }
        }
        origins
    }

    /// What is asked for the resource of a handle that is its own origin.
    pub fn request_for(&self, graph: &Graph, origin: ValueId) -> DeviceSpec {
        let node = &graph[origin.node];
        match (node.kind(), self.source(graph, origin)) {
            (NodeKind::Constant(handle), _) => only(handle.device()),
            (_, Some(Source::Body(request))) => node.request().overlaid(request),
            _ => graph.device_of(origin).map_or_else(|| node.request().clone(), only),
        }
    }

    /// The position of the input that a node gives back as `handle`.
    fn passed_input(&self, graph: &Graph, handle: ValueId) -> Option<usize> {
        match (graph[handle.node].kind(), self.source(graph, handle)) {
            (NodeKind::Op(call), _) => call.op().signature().traits.forwards.then_some(handle.index()),
            (NodeKind::While { .. }, _) => Some(handle.index()),
            (NodeKind::Call(_), Some(&Source::Argument(position))) => Some(position),
            (NodeKind::Cond { .. }, Some(&Source::Argument(position))) => Some(position + 1),
            _ => None,
        }
    }

    fn source(&self, graph: &Graph, handle: ValueId) -> Option<&Source> {
        match *graph[handle.node].kind() {
            NodeKind::Call(function) | NodeKind::Cond { then: function, .. } => {
                self.0.get(&(function, handle.index()))
            }
            _ => None,
        }
    }
}
