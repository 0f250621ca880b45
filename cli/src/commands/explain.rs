use std::collections::BTreeMap;

use opsmith::Result;
use opsmith::graph::ir::{Graph, NodeKind};
use opsmith::placement::Rule;

use crate::arguments::Setup;
use crate::terminal;

#[derive(Default)]
struct Totals {
    by_device: BTreeMap<opsmith::Device, usize>,
    copies: usize,
    relaxed: usize,
    fallbacks: usize,
}

pub fn explain(setup: &Setup) -> Result<()> {
    setup.enter(|| {
        let ((module, _), mut totals) = (super::optimize(setup)?, Totals::default());
        terminal::print(&nodes(&module.main, &mut totals)?)?;
        for id in module.callees()? {
            terminal::print(&format!("\nfunction {id}\n{}", nodes(&module.library[id], &mut totals)?))?;
        }
        let Totals { by_device, copies, relaxed, fallbacks } = totals;
        let devices: String =
            by_device.iter().map(|(device, count)| format!("nodes on {device:#}: {count}\n")).collect();
        terminal::print(&format!("\n{devices}copies: {copies}\nrelaxed: {relaxed}\nfallbacks: {fallbacks}"))
    })
}

/// A row for each node that does something.
fn nodes(graph: &Graph, totals: &mut Totals) -> Result<String> {
    let mut rows = vec![["node", "op", "device", "why"].map(str::to_owned)];
    for id in graph.order()? {
        let (node, Some(placement)) = (&graph[id], graph[id].placement()) else { continue };
        let (name, why) = match node.kind() {
            NodeKind::Argument | NodeKind::Constant(_) | NodeKind::Join => continue,
            NodeKind::Transfer { input_of } => {
                let (value, user) =
                    (node.inputs()[0], input_of.map(|(op, _)| format!(", for {}", op.name())));
                let from = graph.device_of(value).map(|device| format!(" from {device:#}"));
                totals.copies += 1;
                (
                    "copy".to_owned(),
                    format!(
                        "{value}, {}{}{}",
                        graph.type_of(value),
                        from.unwrap_or_default(),
                        user.unwrap_or_default()
                    ),
                )
            }
            NodeKind::Op(call) => (call.op().name().to_owned(), placement.rule.to_string()),
            NodeKind::View(view) => (view.name().to_owned(), "a view is where its tensor is".to_owned()),
            other => (other.to_string(), placement.rule.to_string()),
        };
        *totals.by_device.entry(placement.device).or_default() += 1;
        totals.relaxed += usize::from(placement.rule.is_relaxed());
        totals.fallbacks += usize::from(placement.rule == Rule::Fallback);
        rows.push([id.to_string(), name, format!("{:#}", placement.device), why]);
    }
    Ok(terminal::table(rows))
}
