use opsmith_core::fallback::ValueType;
use opsmith_core::{DType, Result, Tensor};

use crate::error;
use crate::ir::node::Output;
use crate::ir::print::joined;
use crate::ir::{Extent, Type, ViewOp};

pub(super) fn output(view: &ViewOp, x: &Output, given: &[&Output]) -> Result<Output> {
    let (name, wanted) = (view.name(), view.extents().iter().filter(|extent| extent.is_none()).count());
    if x.ty.is_resource() {
        return Err(error!(
            Argument,
            "a handle to a resource has no elements for `{name}`; read the resource first"
        ));
    }
    if given.len() != wanted || given.iter().any(|extent| extent.ty != Type::new(DType::I64, [])) {
        return Err(error!(
            Graph,
            "this `{name}` takes a tensor and {wanted} extents, each an i64 of rank 0"
        ));
    }
    let mut given = given.iter().map(|extent| extent.holds.clone().unwrap_or_else(Extent::unknown));
    let extents: Vec<_> = view
        .extents()
        .iter()
        .filter_map(|extent| extent.map(Extent::Fixed).or_else(|| given.next()))
        .collect();
    match (x.ty.foreign(), view) {
        (None, _) => {}
        (Some(&ValueType::Tensor { dtype, .. }), ViewOp::Reshape(_)) => {
            return Ok(Output::new(Type::new(dtype, extents), None));
        }
        (Some(foreign), _) => {
            return Err(error!(
                DType,
                "`{name}` cannot view {foreign}; pass it to its own runtime, or `reshape` a tensor whose rank is not known"
            ));
        }
    }
    let shape = shape(view, &x.ty, extents)?;
    let holds = x.holds.clone().filter(|_| shape.is_empty());
    Ok(Output::new(x.ty.with_shape(shape), holds))
}

/// The eager method's own check and result, on numbers in place of the symbols.
fn tried(view: &ViewOp, x: &Type, stand_in: impl Fn(usize) -> usize) -> Result<Tensor> {
    let shape: Vec<_> = x
        .shape()
        .iter()
        .enumerate()
        .map(|(axis, extent)| extent.fixed().unwrap_or_else(|| stand_in(axis)))
        .collect();
    view.apply(&Tensor::phantom(x.dtype(), &shape)?, &vec![0; view.extents().len()])
}

fn shape(view: &ViewOp, x: &Type, extents: Vec<Extent>) -> Result<Vec<Extent>> {
    let mut shape = x.shape().to_vec();
    match *view {
        ViewOp::Reshape(_) => {
            let new = x.with_shape(extents.iter().cloned());
            if let Some((own, theirs)) = x.fixed_shape().zip(new.fixed_shape()) {
                Tensor::phantom(x.dtype(), &own)?.reshape(theirs)?;
            }
            return Ok(extents);
        }
        ViewOp::Expand(_) => {
            let grows = |(old, new): (&Extent, &Extent)| old.may_equal(new) || *old == Extent::Fixed(1);
            if shape.len() > extents.len() || !shape.iter().rev().zip(extents.iter().rev()).all(grows) {
                let (old, new) = (joined(&shape), joined(&extents));
                return Err(error!(
                    Shape,
                    "cannot expand [{old}] to [{new}]: only an axis of extent 1 can grow"
                ));
            }
            return Ok(extents);
        }
        ViewOp::Permute(ref order) => {
            shape = tried(view, x, |_| 1).map(|_| order.iter().map(|&axis| shape[axis].clone()).collect())?
        }
        ViewOp::Slice { axis, start, end, step } => {
            let sliced = tried(view, x, |_| 1)?;
            let is_whole = matches!((start, end, step), (0, i64::MAX, 1) | (-1, i64::MIN, -1));
            shape[axis] = match &shape[axis] {
                Extent::Fixed(_) => Extent::Fixed(sliced.shape()[axis]),
                symbol if is_whole => symbol.clone(),
                symbol => {
                    let end = if end == i64::MAX { String::new() } else { end.to_string() };
                    Extent::formula(&format!("slice({symbol},{start}:{end}:{step})"))
                }
            };
        }
        ViewOp::Narrow { axis, .. } => {
            let end =
                extents.iter().fold(0usize, |end, extent| end.saturating_add(extent.fixed().unwrap_or(0)));
            tried(view, x, |other| if other == axis { end } else { 1 })?;
            shape[axis] = extents[1].clone();
        }
        ViewOp::Index { axis, index } => {
            tried(view, x, |other| if other == axis { index.unsigned_abs().saturating_add(1) } else { 1 })?;
            shape.remove(axis);
        }
        ViewOp::Unsqueeze { axis } => tried(view, x, |_| 1).map(|_| shape.insert(axis, Extent::Fixed(1)))?,
        ViewOp::Squeeze { axis } => _ = tried(view, x, |_| 1).map(|_| shape.remove(axis))?,
        ViewOp::Contiguous => {}
    }
    Ok(shape)
}
