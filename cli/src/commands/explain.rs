use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use opsmith::Result;
use opsmith::graph::ir::{Graph, NodeKind};
use opsmith::graph::profile;
use opsmith::placement::Rule;
use opsmith_onnx::Model;

use super::invent;
use crate::arguments::Setup;
use crate::files::{self, Named};
use crate::terminal;

#[derive(Default)]
struct Totals {
    by_device: BTreeMap<opsmith::Device, usize>,
    copies: usize,
    relaxed: usize,
    fallbacks: usize,
    /// Why each op of the fallback is there.
    reasons: BTreeMap<String, BTreeSet<String>>,
}

pub fn explain(setup: &Setup) -> Result<()> {
    setup.enter(|| {
        let model = super::load(setup)?;
        let inputs = files::read_inputs(&setup.inputs, &model)?;
        let ((module, _), mut totals) = (super::optimize(&model, &inputs)?, Totals::default());
        terminal::print(&nodes(&module.main, &mut totals)?)?;
        for id in module.callees()? {
            terminal::print(&format!("\nfunction {id}\n{}", nodes(&module.library[id], &mut totals)?))?;
        }
        let Totals { by_device, copies, relaxed, fallbacks, reasons } = totals;
        let devices: String =
            by_device.iter().map(|(device, count)| format!("nodes on {device:#}: {count}\n")).collect();
        terminal::print(&format!("\n{devices}copies: {copies}\nrelaxed: {relaxed}\nfallbacks: {fallbacks}"))?;
        if fallbacks == 0 {
            return Ok(());
        }
        let ranking = rank_fallbacks(setup, &model, inputs, &reasons);
        terminal::print(
            &ranking.unwrap_or_else(|cause| format!("\nThe fallbacks could not be timed: {cause}")),
        )
    })
}

/// Times a run in which each op of the fallback is apart from its neighbours.
fn rank_fallbacks(
    setup: &Setup,
    model: &Model,
    inputs: Named,
    reasons: &BTreeMap<String, BTreeSet<String>>,
) -> Result<String> {
    let _progress = terminal::spinner("timing the fallbacks");
    let model = model.with_config(setup.config()?.without("gather-fallbacks")?);
    // This has run the model once, so the next run compiles nothing.
    let inputs = invent::complete(&model, inputs, &[])?;
    let (outcome, profile) = profile(|| model.run(super::by_name(&inputs)));
    let total = outcome.map(|_| profile.total().max(Duration::from_nanos(1)))?;
    let rows = profile.rows.iter().filter(|row| row.is_fallback()).map(|row| {
        let why: Vec<_> = reasons.get(&row.name).into_iter().flatten().cloned().collect();
        let share = format!("{:.1}%", 100.0 * row.time.div_duration_f64(total));
        [format!("{:.1?}", row.time), share, row.calls.to_string(), row.name.clone(), why.join("; ")]
    });
    let header = ["time", "share", "calls", "op", "why"].map(str::to_owned);
    Ok(format!(
        "\nThe fallbacks in one run, the slowest first:\n{}",
        terminal::table([header].into_iter().chain(rows))
    ))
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
            NodeKind::Foreign(region) => {
                let mut why = BTreeSet::new();
                for op in region.steps.iter().map(|step| &step.op) {
                    let reason = op.reason().unwrap_or("it is called by name");
                    let row = format!("fallback{{{}}}", op.name().escape_debug());
                    totals.reasons.entry(row).or_default().insert(reason.to_owned());
                    why.insert(reason);
                }
                (node.kind().to_string(), Vec::from_iter(why).join("; "))
            }
            NodeKind::Op(call) => (call.op().name().to_owned(), placement.rule.to_string()),
            NodeKind::View(view) => (view.name().to_owned(), "a view is where its tensor is".to_owned()),
            other => (other.to_string(), placement.rule.to_string()),
        };
        *totals.by_device.entry(placement.device).or_default() += 1;
        totals.relaxed += usize::from(placement.rule.is_relaxed());
        totals.fallbacks += match node.kind() {
            NodeKind::Foreign(region) => region.steps.len(),
            _ => usize::from(placement.rule == Rule::Fallback),
        };
        rows.push([id.to_string(), name, format!("{:#}", placement.device), why]);
    }
    Ok(terminal::table(rows))
}
