use opsmith_core::Result;

use super::{Graph, Library, Module, NodeKind, infer};
use crate::error;

impl Module {
    /// Checks every function that can run: see [`Graph::verify`].
    pub fn verify(&self) -> Result<()> {
        self.graphs()?.try_for_each(|(id, graph)| match (id, graph.verify(&self.library)) {
            (Some(id), Err(cause)) => Err(error!(Graph, "in the function {id}: {cause}")),
            (_, result) => result,
        })
    }
}

impl Graph {
    /// Checks that no edge, result or control return dangles, that there is no cycle, and that each
    /// node which runs a function still agrees with it.
    ///
    /// The types along edges need no check, since every edit that could break them is refused.
    pub fn verify(&self, library: &Library) -> Result<()> {
        for id in self.order()? {
            let node = &self[id];
            let find = |&input| {
                self.find_output(input).ok_or_else(|| {
                    error!(
                        Graph,
                        "{} reads {input}, which is gone; replace its uses first",
                        self.describe(id)
                    )
                })
            };
            if node.kind().callees().is_empty() {
                node.inputs().iter().try_for_each(|input| find(input).map(drop))?;
                if matches!(node.kind(), NodeKind::Constant(tensor) if tensor.is_traced()) {
                    return Err(error!(Graph, "the constant {id} is a traced tensor; give it a real one"));
                }
                continue;
            }
            let inputs = node.inputs().iter().map(find).collect::<Result<Vec<_>>>()?;
            let given = infer::outputs(node.kind(), &inputs, library)
                .map_err(|cause| error!(Graph, "{}: {cause}", self.describe(id)))?;
            if given.len() != node.outputs.len()
                || !given.iter().zip(&node.outputs).all(|(given, own)| given.ty.may_equal(&own.ty))
            {
                return Err(error!(
                    Graph,
                    "the function of {} now gives other results; replace the node too",
                    self.describe(id)
                ));
            }
            if !node.is_stateful()
                && node.kind().callees().into_iter().any(|callee| library[callee].has_effects())
            {
                return Err(error!(
                    Graph,
                    "the function of {} now has effects; replace the node, so that it keeps its order",
                    self.describe(id)
                ));
            }
        }
        if let Some((index, value)) =
            self.results().iter().enumerate().find(|(_, value)| self.find_output(**value).is_none())
        {
            return Err(error!(Graph, "result {index} is {value}, which is gone; replace its uses first"));
        }
        match self.control_returns().iter().find(|control| self.get(control.node).is_none()) {
            Some(lost) => Err(error!(
                Graph,
                "the control return {:?} is {}, which was removed; keep the node", lost.name, lost.node
            )),
            None => Ok(()),
        }
    }
}
