use opsmith::graph::pass;
use opsmith::op::{self, Backend, OpDef};
use opsmith::{DType, Result};
use serde_json::{Value, json};

use super::{find_ops, identity, node_types};
use crate::arguments::Ops;
use crate::terminal::{self, table};

pub fn ops(Ops { name, json, emit_cuda }: &Ops) -> Result<()> {
    let ops = find_ops(name.as_deref())?;
    if let Some(folder) = emit_cuda {
        return super::emit::cuda(&ops, name.is_none(), folder);
    }
    terminal::print(&match (json, name) {
        (true, Some(_)) => {
            format!("{:#}", json!({ "ops": ops.into_iter().map(to_json).collect::<Vec<_>>() }))
        }
        (true, None) => format!("{:#}", everything_as_json(&ops)?),
        (false, Some(_)) => ops.into_iter().map(describe).collect::<Vec<_>>().join("\n\n"),
        (false, None) => everything(&ops)?,
    })
}

fn dtypes(op: &OpDef, backend: Backend) -> Vec<&'static str> {
    op.dtypes(backend).into_iter().map(DType::name).collect()
}

fn short_dtypes(op: &OpDef, backend: Backend) -> String {
    match op.dtypes(backend).len() {
        0 => "none".to_owned(),
        count if count == DType::ELEMENTS.len() => "all".to_owned(),
        _ if backend == Backend::Gpu && op.dtypes(backend) == op.dtypes(Backend::Cpu) => {
            "the same".to_owned()
        }
        count if count == DType::ELEMENTS.len() - 1 && !op.has_kernel(backend, DType::Bool) => {
            "all but bool".to_owned()
        }
        _ => dtypes(op, backend).join(" "),
    }
}

fn traits(op: &OpDef) -> Vec<&'static str> {
    let traits = &op.signature().traits;
    let all = [
        ("stateful", traits.stateful),
        ("colocation_exempt", op.is_colocation_exempt()),
        ("commutative", traits.commutative),
        ("forwards", traits.forwards),
        ("metadata_only", traits.metadata_only),
    ];
    all.into_iter().filter_map(|(name, has)| has.then_some(name)).collect()
}

fn first_line(doc: &str) -> String {
    doc.lines().next().unwrap_or_default().to_owned()
}

fn describe(op: &OpDef) -> String {
    let signature = op.signature();
    let facts = [
        ("kind", signature.kind.to_string()),
        ("declared", format!("in {}, at {}", signature.crate_name(), signature.source)),
        ("CPU", short_dtypes(op, Backend::Cpu)),
        ("simulated GPU", short_dtypes(op, Backend::Gpu)),
        ("traits", traits(op).join(", ")),
        ("ONNX", signature.onnx.join("; ")),
    ];
    let facts = facts
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| [name.to_owned(), value]);
    format!("{signature}\n\n{}\n\n{}", signature.doc, table(facts))
}

fn everything(ops: &[&'static OpDef]) -> Result<String> {
    fn section<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
        table([header.map(str::to_owned)].into_iter().chain(rows))
    }
    let op_row = |op: &&OpDef| {
        let mut nodes: Vec<_> = node_types(op).collect();
        nodes.dedup();
        [
            identity(op),
            op.signature().kind.to_string(),
            short_dtypes(op, Backend::Cpu),
            short_dtypes(op, Backend::Gpu),
            nodes.join(" "),
        ]
    };
    let passes = pass::all()?.iter().map(|pass| {
        [pass.name.to_owned(), pass.stage.to_string(), pass.phase.to_string(), first_line(pass.doc)]
    });
    let rewrites = pass::rewrites()
        .into_iter()
        .map(|rule| [rule.name.to_owned(), rule.replace.split_whitespace().collect::<Vec<_>>().join(" ")]);
    let exemptions =
        op::colocation_exemptions().into_iter().map(|(op, sources)| [identity(op), sources.join(", ")]);
    let sections = [
        section(["op", "kind", "CPU", "simulated GPU", "ONNX"], ops.iter().map(op_row)),
        section(["pass", "stage", "phase", ""], passes),
        section(["rewrite", "gives"], rewrites),
        section(["exempt from colocation", "at"], exemptions),
    ];
    Ok(sections.join("\n\n"))
}

fn to_json(op: &OpDef) -> Value {
    let signature = op.signature();
    json!({
        "name": op.name(), "crate": signature.crate_name(), "kind": signature.kind.to_string(), "signature": signature.to_string(),
        "doc": signature.doc, "source": signature.source, "traits": traits(op), "onnx": signature.onnx,
        "dtypes": { "cpu": dtypes(op, Backend::Cpu), "gpu": dtypes(op, Backend::Gpu) },
    })
}

fn everything_as_json(ops: &[&'static OpDef]) -> Result<Value> {
    let passes = pass::all()?.iter().map(|pass| {
        let options: Vec<_> = pass.options.iter().map(|option| option.name).collect();
        json!({ "name": pass.name, "stage": pass.stage.to_string(), "phase": pass.phase, "options": options, "doc": pass.doc, "source": pass.source })
    });
    let rewrites = pass::rewrites().into_iter().map(|rule| {
        json!({ "name": rule.name, "match": rule.matches, "replace": rule.replace, "guard": rule.guard, "source": rule.source })
    });
    let exemptions = op::colocation_exemptions()
        .into_iter()
        .map(|(op, sources)| json!({ "op": identity(op), "sources": sources }));
    let nodes = opsmith_onnx::supported()?.into_iter().map(|support| {
        let last = Some(*support.opsets.end()).filter(|&last| last < i64::MAX);
        json!({ "domain": support.domain, "type": support.op_type, "first_opset": support.opsets.start(), "last_opset": last, "op": support.op.map(identity) })
    });
    Ok(json!({
        "ops": ops.iter().map(|op| to_json(op)).collect::<Vec<_>>(), "passes": passes.collect::<Vec<_>>(),
        "rewrites": rewrites.collect::<Vec<_>>(), "exemptions": exemptions.collect::<Vec<_>>(), "onnx": nodes.collect::<Vec<_>>(),
    }))
}
