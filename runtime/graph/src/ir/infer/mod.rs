//! The types that a node gives, from those that it takes.

mod control;
pub(super) mod foreign;
mod op;
mod probe;
mod view;

use opsmith_core::{DType, Result, Tensor};

pub(crate) use self::control::cover;
use super::node::Output;
use super::{Extent, Fusion, Library, NodeKind, Type};
use crate::error;

pub(super) fn outputs(kind: &NodeKind, inputs: &[&Output], library: &Library) -> Result<Vec<Output>> {
    match (kind, inputs) {
        (NodeKind::Constant(tensor), []) => Ok(vec![constant(tensor)]),
        (NodeKind::Op(call), _) => op::outputs(call, inputs).map_err(|error| error.in_op(call.op().name())),
        (NodeKind::View(view), [x, extents @ ..]) => Ok(vec![view::output(view, x, extents)?]),
        (NodeKind::Transfer { .. }, [x]) if !x.ty.is_resource() => Ok(vec![same(x)]),
        (&NodeKind::Call(function), _) => control::call(library, function, inputs),
        (&NodeKind::Cond { then, otherwise }, [choice, rest @ ..]) => {
            control::cond(library, [then, otherwise], choice, rest)
        }
        (&NodeKind::While { condition, body }, _) => control::while_loop(library, condition, body, inputs),
        (NodeKind::Fused(fusion), _) => fused(fusion, inputs),
        (NodeKind::Join, []) | (NodeKind::Send { .. }, [] | [_]) => Ok(Vec::new()),
        _ => {
            let types = super::print::joined(inputs.iter().map(|input| &input.ty));
            Err(error!(
                Graph,
                "a `{kind}` node cannot be added with the inputs ({types}); see `NodeKind` for what it takes"
            ))
        }
    }
}

fn same(value: &Output) -> Output {
    Output::new(value.ty.clone(), value.holds.clone())
}

pub(super) fn constant(tensor: &Tensor) -> Output {
    let is_extent = tensor.dtype() == DType::I64 && tensor.rank() == 0;
    let extent = is_extent.then(|| usize::try_from(*tensor.as_slice::<i64>().ok()?.first()?).ok()).flatten();
    Output::new(Type::of(tensor), extent.map(Extent::Fixed))
}

fn fused(fusion: &Fusion, inputs: &[&Output]) -> Result<Vec<Output>> {
    let mut values: Vec<_> = inputs.iter().map(|input| same(input)).collect();
    let missing = |number| {
        error!(
            Graph,
            "a fusion has no value {number} at that point; number its inputs first, then its results"
        )
    };
    for (call, numbers) in &fusion.steps {
        let signature = call.op().signature();
        if signature.kind == opsmith_core::op::Kind::General
            || signature.traits.stateful
            || call.updates() > 0
        {
            return Err(error!(Graph, "`{}` cannot be fused; keep it as a node of its own", signature.name));
        }
        let inputs = numbers.iter().map(|&number| values.get(number).ok_or_else(|| missing(number)));
        let results = op::outputs(call, &inputs.collect::<Result<Vec<_>>>()?)?;
        values.extend(results);
    }
    fusion.outputs.iter().map(|&number| values.get(number).map(same).ok_or_else(|| missing(number))).collect()
}
