//! Turns the product of one-hot rows and a constant matrix into a lookup of its rows.

use crate::graph::ir::ValueId;
use crate::graph::pass::{Changed, PassContext};
use crate::passes::search::{Search, replace};
use crate::staging::quietly;
use crate::{DType, Device, Result, Tensor, ops, pass};

/// Replaces `matmul(one_hot(i), table)` by `gather(table, i)`. An index that no class has gives zeros.
#[pass(name = "recover-lookup", stage = pre_placement, phase = 35)]
fn recover_lookup(cx: &mut PassContext) -> Result<Changed> {
    let (graph, mut changed) = (&mut *cx.graph, false);
    for root in graph.order()? {
        let is_free = graph.get(root).is_some_and(|node| node.placement().is_none());
        let Some((indices, table)) = is_free.then(|| lookup(&Search { graph, root })).flatten() else {
            continue;
        };
        let classes = table.shape()[0] as i64;
        // A sum of products is never -0 here, and adding 0 sees to that.
        let table = quietly(|| ops::pad(ops::add(&table, 0)?, 0, &[0, 0, 1, 0]))?;
        changed |= replace(graph, root, [indices], |[indices]| {
            let indices = indices.squeeze(-1)?.cast(DType::I64)?;
            let is_class = ops::and(ops::greater_equal(&indices, 0)?, ops::less(&indices, classes)?)?;
            ops::gather(&table, ops::select(is_class, &indices, classes)?, 0)
        })?;
    }
    Ok(changed.into())
}

/// The indices, with a last axis of 1, and the table.
fn lookup(search: &Search<'_>) -> Option<(ValueId, Tensor)> {
    let on_host = |value| search.graph.constant(value).filter(|constant| constant.device() == Device::HOST);
    let [rows, table] = search.inputs(search.graph.outputs(search.root).next()?, ops::matmul::def())?;
    let is_hot = search.inputs(rows, ops::cast::def()).map(|[is_hot]| is_hot).or_else(|| {
        let [is_hot, yes, no] = search.inputs(rows, ops::select::def())?;
        ([yes, no].map(|value| search.number(value)) == [Some(1.0), Some(0.0)]).then_some(is_hot)
    })?;
    let ([a, b], table) = (search.inputs(is_hot, ops::equal::def())?, on_host(table)?);
    // A broadcast constant can be far larger than its memory.
    let (&[classes @ (1..), _], false) = (table.shape(), table.strides().contains(&0)) else { return None };
    let are_classes = |listed: &Tensor| {
        let numbers = || quietly(|| listed.cast(DType::I64)?.to_vec::<i64>());
        listed.dtype().is_integer()
            && listed.len() == classes
            && listed.shape().last() == Some(&classes)
            && numbers().is_ok_and(|numbers| numbers.into_iter().eq(0..classes as i64))
    };
    let (indices, _) = [(a, b), (b, a)].into_iter().find(|&(indices, listed)| {
        search.shape(indices).last().is_some_and(|last| last.fixed() == Some(1))
            && on_host(listed).is_some_and(are_classes)
    })?;
    // The product would spread an infinity or a NaN to every row.
    let is_finite = || quietly(|| ops::all(ops::is_finite(table)?, ..)?.item::<bool>()).is_ok_and(|all| all);
    (!table.dtype().is_float() || is_finite()).then(|| (indices, table.clone()))
}
