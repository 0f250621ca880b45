//! The text form.

use std::fmt::{self, Write};

use opsmith_core::{Element, Tensor, with_element};
use rustc_hash::FxHashMap;

use super::{Graph, Module, NodeId, NodeKind};

/// A constant of up to this many elements prints them.
const PRINTED_ELEMENTS: usize = 8;

pub(super) fn joined(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn elements(tensor: &Tensor) -> Option<String> {
    // Reading a tensor on a GPU would count as a copy.
    tensor.view().ok().filter(|view| view.len() <= PRINTED_ELEMENTS)?;
    with_element!(tensor.dtype(), E => Some(joined(tensor.to_vec::<E>().ok()?.into_iter().map(E::to_scalar))))
}

/// Prints the name and the parameters.
impl fmt::Display for NodeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument => f.write_str("argument"),
            Self::Constant(tensor) => match elements(tensor) {
                Some(elements) => write!(f, "constant{{{elements}}}"),
                None => f.write_str("constant"),
            },
            Self::Op(call) => call.fmt(f),
            Self::View(view) => view.fmt(f),
            Self::Transfer { .. } => f.write_str("copy"),
            Self::Call(function) => write!(f, "call{{{function}}}"),
            Self::Cond { then, otherwise } => write!(f, "cond{{then = {then}, else = {otherwise}}}"),
            Self::While { condition, body } => {
                write!(f, "while_loop{{condition = {condition}, body = {body}}}")
            }
            Self::Fused(fusion) => {
                write!(f, "fused{{{}}}", joined(fusion.steps.iter().map(|(call, _)| call.op().name())))
            }
            Self::Foreign(region) => {
                write!(f, "fallback{{{}}}", joined(region.names().into_iter().map(str::escape_debug)))
            }
            Self::Join => f.write_str("join"),
            Self::Send { channel } => write!(f, "send{{channel = {channel}}}"),
            Self::Receive { channel, .. } => write!(f, "receive{{channel = {channel}}}"),
        }
    }
}

/// Numbers the nameless symbols from 0 as they appear, so that one graph always prints the same.
#[derive(Default)]
pub(super) struct Nameless(FxHashMap<String, usize>);

impl Nameless {
    /// The types of a node's outputs.
    pub fn types(&mut self, graph: &Graph, id: NodeId) -> String {
        let text = joined(graph[id].output_types());
        let mut parts = text.split('?');
        let mut renumbered = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (serial, rest) =
                part.split_at(part.find(|next: char| !next.is_ascii_digit()).unwrap_or(part.len()));
            let count = self.0.len();
            _ = write!(renumbered, "?{}{rest}", self.0.entry(serial.to_owned()).or_insert(count));
        }
        renumbered
    }
}

impl Graph {
    /// A node as a message names it: `%3 (add)`, with its name if it has one.
    pub fn describe(&self, id: NodeId) -> String {
        let node = &self[id];
        let name = node.name().map(|name| format!(" {name:?}")).unwrap_or_default();
        match node.kind().op() {
            Some(op) => format!("{id}{name} ({})", op.name()),
            None => format!("{id}{name} ({})", node.kind()),
        }
    }

    fn print(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &dyn fmt::Display,
        nameless: &mut Nameless,
    ) -> fmt::Result {
        writeln!(f, "function {title} {{")?;
        // A broken graph is when printing is needed most.
        for id in self.order().unwrap_or_else(|_| self.nodes().map(|(id, _)| id).collect()) {
            let (node, types) = (&self[id], nameless.types(self, id));
            write!(f, "  {id} = {}", node.kind())?;
            if !node.inputs().is_empty() {
                write!(f, "({})", joined(node.inputs()))?;
            }
            let notes = [
                (!types.is_empty()).then(|| format!(": {types}")),
                node.name().map(|name| format!("named {name:?}")),
                (!node.control_inputs().is_empty())
                    .then(|| format!("after {}", joined(node.control_inputs()))),
                (!node.request().is_empty()).then(|| format!("asks {}", node.request())),
                node.labels()
                    .next()
                    .map(|_| format!("with {}", joined(node.labels().map(|label| format!("{label:?}"))))),
                node.placement().map(|placement| format!("on {:#} ({})", placement.device, placement.rule)),
            ];
            notes.into_iter().flatten().try_for_each(|note| write!(f, " {note}"))?;
            writeln!(f)?;
        }
        for control in self.control_returns() {
            writeln!(f, "  run {:?} = {}", control.name, control.node)?;
        }
        write!(f, "  return ({})\n}}", joined(self.results()))
    }
}

/// Prints a line for each node, in an order in which they can run.
impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.print(f, &"main", &mut Nameless::default())
    }
}

/// Prints the main function, and then those that it runs.
impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut nameless = Nameless::default();
        self.main.print(f, &"main", &mut nameless)?;
        for id in self.callees().unwrap_or_else(|_| self.library.ids().collect()) {
            f.write_str("\n\n")?;
            self.library[id].print(f, &id, &mut nameless)?;
        }
        Ok(())
    }
}
