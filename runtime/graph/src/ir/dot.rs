//! The Graphviz form.

use std::fmt::Write;

use opsmith_core::Device;

use super::print::Nameless;
use super::{Graph, Module};

/// Graphviz's `set312` scheme has this many colours, and they then repeat.
const COLOURS: usize = 12;

/// Lines of text as one label. Whatever is in them stays text.
fn label(lines: impl IntoIterator<Item = String>) -> String {
    let escaped = |line: String| {
        // Graphviz reads entities even in a plain string.
        line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
    };
    format!(
        "label=\"{}\"",
        lines.into_iter().filter(|line| !line.is_empty()).map(escaped).collect::<Vec<_>>().join("\\n")
    )
}

impl Module {
    /// The module in Graphviz's language. Each device has a colour, and control edges are dashed.
    pub fn to_dot(&self) -> String {
        let callees = self.callees().unwrap_or_else(|_| self.library.ids().collect());
        let graphs = [("main".to_owned(), &self.main)]
            .into_iter()
            .chain(callees.iter().map(|&id| (id.to_string(), &self.library[id])));
        let mut dot = Dot::default();
        for (number, (title, graph)) in graphs.enumerate() {
            dot.cluster(number, title, graph);
        }
        format!(
            "digraph {{\n  node [shape=box, style=filled, fillcolor=white, colorscheme=set312];\n{}}}\n",
            dot.text
        )
    }
}

#[derive(Default)]
struct Dot {
    text: String,
    devices: Vec<Device>,
    nameless: Nameless,
}

impl Dot {
    fn colour(&mut self, device: Device) -> usize {
        let position = self.devices.iter().position(|&known| known == device).unwrap_or(self.devices.len());
        self.devices.extend((position == self.devices.len()).then_some(device));
        1 + position % COLOURS
    }

    fn cluster(&mut self, number: usize, title: String, graph: &Graph) {
        let name = |id: super::NodeId| format!("n{number}_{}", id.index());
        _ = writeln!(self.text, "  subgraph cluster_{number} {{\n    {};", label([title]));
        for (id, node) in graph.nodes() {
            let device = node.placement().map(|placement| placement.device);
            let lines = [
                format!("{id} {}", node.kind()),
                node.name().unwrap_or_default().to_owned(),
                self.nameless.types(graph, id),
                device.map_or_else(|| node.request().to_string(), |device| format!("{device:#}")),
            ];
            let colour =
                device.map(|device| format!(", fillcolor={}", self.colour(device))).unwrap_or_default();
            _ = writeln!(self.text, "    {} [{}{colour}];", name(id), label(lines));
            for input in node.inputs() {
                _ = writeln!(self.text, "    {} -> {};", name(input.node), name(id));
            }
            for &before in node.control_inputs() {
                _ = writeln!(self.text, "    {} -> {} [style=dashed];", name(before), name(id));
            }
        }
        _ = writeln!(self.text, "    return{number} [label=\"return\", shape=oval];");
        for result in graph.results() {
            _ = writeln!(self.text, "    {} -> return{number};", name(result.node));
        }
        for control in graph.control_returns() {
            _ = writeln!(
                self.text,
                "    {} -> return{number} [style=dashed, {}];",
                name(control.node),
                label([control.name.clone()])
            );
        }
        self.text.push_str("  }\n");
    }
}
