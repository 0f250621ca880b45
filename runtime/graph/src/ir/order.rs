use opsmith_core::Result;

use super::{Graph, NodeId};
use crate::error;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    Open,
    Done,
}

impl Graph {
    /// Every node, each after its inputs and control inputs, and otherwise in the order of creation.
    ///
    /// # Errors
    /// If there is a cycle, or an edge from a node that was removed.
    pub fn order(&self) -> Result<Vec<NodeId>> {
        let (mut order, mut marks) = (Vec::with_capacity(self.len()), vec![Mark::Unseen; self.id_bound()]);
        // Each open node, with how many of its edges have been followed.
        let mut path = Vec::new();
        for (root, _) in self.nodes() {
            path.extend((marks[root.index()] == Mark::Unseen).then_some((root, 0)));
            while let Some((id, followed)) = path.last_mut() {
                let (id, node) = (*id, &self[*id]);
                marks[id.index()] = Mark::Open;
                let next = match node.inputs.get(*followed) {
                    Some(input) => Some(input.node),
                    None => node.control.get(*followed - node.inputs.len()).copied(),
                };
                *followed += 1;
                match next.map(|next| (next, self.get(next).map(|_| marks[next.index()]))) {
                    Some((next, None)) => {
                        return Err(error!(
                            Graph,
                            "{} needs {next}, which was removed; replace its uses first",
                            self.describe(id)
                        ));
                    }
                    Some((_, Some(Mark::Open))) => {
                        return Err(error!(
                            Graph,
                            "{} depends on itself; break the cycle",
                            self.describe(id)
                        ));
                    }
                    Some((next, Some(Mark::Unseen))) => path.push((next, 0)),
                    Some((_, Some(Mark::Done))) => {}
                    None => {
                        marks[id.index()] = Mark::Done;
                        order.push(id);
                        path.pop();
                    }
                }
            }
        }
        Ok(order)
    }
}
