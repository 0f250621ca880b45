//! The nodes that cannot be imported, gathered so that one error lists them all.

use std::collections::BTreeMap;
use std::fmt::Write;

use opsmith::Result;
use rustc_hash::FxHashSet;

use super::registry::{EARLIEST_OPSET, LATEST_OPSET, fillers, is_built_in};
use crate::error;
use crate::file::{File, Graph, Node, Opsets};

/// More kinds than this are counted, not listed.
const MOST_LISTED: usize = 50;

#[derive(Default)]
pub(super) struct Refusals {
    /// By type and reason: how many nodes, and the first one's name.
    groups: BTreeMap<(String, String), (usize, String)>,
    /// A node in a loop or a function is met more than once.
    seen: FxHashSet<usize>,
    excused: FxHashSet<usize>,
}

/// Why nothing can fill the node, if that can be said without its inputs.
pub(super) fn lacks_filler(file: &File, node: &Node, opsets: &Opsets) -> Result<Option<String>> {
    let [domain, op_type, _] = &node.kind;
    if file.functions.contains_key(&node.kind) {
        return Ok(None);
    }
    let Some(&opset) = opsets.get(domain) else {
        return Ok(Some("the model names no opset for its domain".to_owned()));
    };
    let all = fillers(domain, op_type)?;
    Ok(match all {
        _ if is_built_in(domain, op_type, opset)
            || all.iter().any(|filler| filler.binding.opsets.contains(&opset)) =>
        {
            None
        }
        [] if !is_built_in(domain, op_type, LATEST_OPSET) => Some("no op is bound to it".to_owned()),
        _ if domain.is_empty() && !(EARLIEST_OPSET..=LATEST_OPSET).contains(&opset) => Some(format!(
            "it is not known in opset {opset}; convert the model to one of {EARLIEST_OPSET} to {LATEST_OPSET} with `onnx.version_converter`"
        )),
        _ => Some(format!("it is not known in opset {opset}")),
    })
}

impl Refusals {
    pub fn add(&mut self, node: &Node, reason: String) {
        if self.seen.insert(node.address()) {
            self.groups
                .entry((node.full_type(), reason))
                .or_insert_with(|| (0, node.label().to_owned()))
                .0 += 1;
        }
    }

    /// Says that the fallback has taken the node.
    pub fn excuse(&mut self, node: &Node) {
        self.excused.insert(node.address());
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Adds every other node that can run and has no filler, also those that the import never reached.
    pub fn survey(&mut self, file: &File) -> Result<()> {
        let (mut pending, mut visited): (Vec<(&Graph, &Opsets)>, _) =
            (vec![(&file.graph, &file.opsets)], FxHashSet::default());
        while let Some((graph, opsets)) = pending.pop() {
            for node in &graph.nodes {
                if self.excused.contains(&node.address()) {
                    continue;
                }
                lacks_filler(file, node, opsets)?.into_iter().for_each(|reason| self.add(node, reason));
                pending.extend(node.subgraphs().map(|inner| (inner, opsets)));
                let is_shadowed =
                    fillers(&node.kind[0], &node.kind[1])?.iter().any(|filler| !filler.is_standard);
                let function =
                    file.functions.get(&node.kind).filter(|_| !is_shadowed && visited.insert(&node.kind));
                pending.extend(function.map(|function| (&function.body, &function.opsets)));
            }
        }
        Ok(())
    }

    /// `obstacle` is why the fallback could not be asked.
    pub fn into_result(self, obstacle: Option<&str>) -> Result<()> {
        let Some(((example, _), _)) = self.groups.first_key_value() else { return Ok(()) };
        let mut text = String::new();
        for ((op_type, reason), (count, first)) in self.groups.iter().take(MOST_LISTED) {
            let nodes =
                if *count == 1 { format!("{first:?}") } else { format!("{count} nodes, such as {first:?}") };
            _ = write!(text, "\n  {op_type} ({nodes}): {}", reason.lines().next().unwrap_or_default());
        }
        if let Some(more @ 1..) = self.groups.len().checked_sub(MOST_LISTED) {
            _ = write!(text, "\n  and {more} more");
        }
        let obstacle = obstacle
            .map(|cause| format!("\nThe fallback cannot run them, since {cause}"))
            .unwrap_or_default();
        Err(error!(
            Unsupported,
            "the model has nodes that are not supported:{text}\nTo fill one, declare an op with `onnx = \"{example}\"`, in #[op(..)] or in \
             ops.toml. If another crate declares it, make sure that it is linked: `use that_crate as _;`{obstacle}"
        ))
    }
}
