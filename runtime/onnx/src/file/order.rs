use opsmith::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Graph;
use crate::error;

/// Keeps the nodes that the outputs need, in an order that can run, and finds the free names.
pub(super) fn arrange(mut graph: Graph) -> Result<Graph> {
    let (order, free_names) = needed(&graph)?;
    let mut nodes: Vec<_> = graph.nodes.drain(..).map(Some).collect();
    Ok(Graph {
        nodes: order.into_iter().filter_map(|index| nodes[index].take()).collect(),
        free_names,
        ..graph
    })
}

/// The node that gives each name, or `None` for an input or an initializer.
fn makers(graph: &Graph) -> Result<FxHashMap<&String, Option<usize>>> {
    let inputs = graph.inputs.iter().filter(|input| !input.has_default).map(|input| &input.name);
    let given = inputs.chain(graph.initializers.iter().map(|(name, _)| name)).map(|name| (name, None));
    let made = graph
        .nodes
        .iter()
        .enumerate()
        .flat_map(|(index, node)| node.outputs.iter().map(move |name| (name, Some(index))));
    let mut makers = FxHashMap::default();
    match given.chain(made).find(|&(name, maker)| !name.is_empty() && makers.insert(name, maker).is_some()) {
        Some((name, _)) => Err(error!(File, "the model gives the value {name:?} twice; export it again")),
        None => Ok(makers),
    }
}

fn needed(graph: &Graph) -> Result<(Vec<usize>, Vec<String>)> {
    let makers = makers(graph)?;
    let (mut is_needed, mut free, mut seen) =
        (vec![false; graph.nodes.len()], Vec::new(), FxHashSet::default());
    let mut wanted: Vec<_> = graph.outputs.iter().map(|output| &output.name).collect();
    while let Some(name) = wanted.pop() {
        match makers.get(name) {
            Some(&Some(index)) if !std::mem::replace(&mut is_needed[index], true) => {
                wanted.extend(graph.nodes[index].reads())
            }
            None if seen.insert(name) => free.push(name.clone()),
            _ => {}
        }
    }
    // The file's order is kept wherever it can run.
    let (mut order, mut is_open, mut is_done) =
        (Vec::new(), vec![false; is_needed.len()], vec![false; is_needed.len()]);
    let before = |index: usize| graph.nodes[index].reads().filter_map(|name| *makers.get(name)?);
    for root in (0..is_needed.len()).filter(|&index| is_needed[index]) {
        let mut path = Vec::from_iter((!is_done[root]).then(|| (root, before(root))));
        while let Some((index, earlier)) = path.last_mut() {
            let index = *index;
            is_open[index] = true;
            match earlier.find(|&earlier| !is_done[earlier]) {
                Some(next) if is_open[next] => {
                    let node = &graph.nodes[next];
                    return Err(error!(
                        File,
                        "the node {:?} ({}) depends on itself; export the model again",
                        node.label(),
                        node.full_type()
                    ));
                }
                Some(next) => path.push((next, before(next))),
                None => {
                    is_done[index] = true;
                    order.push(index);
                    path.pop();
                }
            }
        }
    }
    Ok((order, free))
}
