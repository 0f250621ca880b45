//! Checks the calls between the entries of one manifest. rustc would report most of these too, but
//! in the generated file.

use std::collections::HashMap;

use syn::ext::IdentExt;

use crate::body::{Node, Operation};
use crate::model::{Definition, Kind, Op};
use crate::report::{Report, counted};

pub(super) fn check(ops: &[Op], report: &mut Report) {
    let by_name: HashMap<_, _> =
        ops.iter().enumerate().map(|(index, op)| (op.signature.name.unraw(), index)).collect();
    let calls: Vec<Vec<(&Node, usize)>> = ops
        .iter()
        .map(|op| {
            let Definition::Body(graph) = &op.definition else { return Vec::new() };
            let callee = |node: &Node| match &node.operation {
                Operation::Call(path, _) => by_name.get(&path.get_ident()?.unraw()).copied(),
                _ => None,
            };
            graph.nodes.iter().filter_map(|node| Some((node, callee(node)?))).collect()
        })
        .collect();

    for (caller, own) in calls.iter().enumerate() {
        for &(node, index) in own {
            let callee = &ops[index].signature;
            let (name, expected) = (&callee.name, callee.parameters.len());
            let message = if !matches!(callee.kind, Kind::Elementwise | Kind::Helper) {
                format!(
                    "`{name}` is {}, and a body can call only elementwise ops and helpers; write it out here",
                    callee.kind.phrase()
                )
            } else if node.operands.len() != expected {
                format!("`{name}` takes {}, not {}", counted(expected, "argument"), node.operands.len())
            } else if leads_to(&calls, index, caller) {
                format!(
                    "`{name}` calls `{}` in turn, and both sides of an `if` always run; remove one call",
                    ops[caller].signature.name
                )
            } else {
                continue;
            };
            report.at(node.span, message);
        }
    }
}

fn leads_to(calls: &[Vec<(&Node, usize)>], from: usize, to: usize) -> bool {
    let (mut seen, mut pending) = (vec![false; calls.len()], vec![from]);
    while let Some(next) = pending.pop() {
        if !std::mem::replace(&mut seen[next], true) {
            pending.extend(calls[next].iter().map(|&(_, callee)| callee));
        }
    }
    seen[to]
}
