use opsmith_core::op::{Attribute, Form, Kind, Param};
use opsmith_core::shape::resolve_axis;
use opsmith_core::{DType, Element, Result, ops};

use super::{probe, same};
use crate::error;
use crate::ir::node::Output;
use crate::ir::print::joined;
use crate::ir::{Extent, OpCall, Symbol, Type};

pub(super) fn outputs(call: &OpCall, inputs: &[&Output]) -> Result<Vec<Output>> {
    let signature = call.op().signature();
    if call.arities().sum::<usize>() != inputs.len() {
        return Err(error!(
            Graph,
            "the call takes {} inputs, not {}",
            call.arities().sum::<usize>(),
            inputs.len()
        ));
    }
    if signature.traits.forwards {
        return Ok(inputs.iter().map(|input| same(input)).collect());
    }
    let params: Vec<&Param> = call.positions().map(|position| &signature.inputs[position]).collect();
    if let Some((param, input)) =
        params.iter().zip(inputs).find(|(param, input)| param.is_resource() != input.ty.is_resource())
    {
        let wanted = if param.is_resource() { "a resource" } else { "what you read from the resource" };
        return Err(error!(Argument, "`{}` is {}; pass {wanted}", param.name, input.ty));
    }
    let types: Vec<&Type> = inputs.iter().map(|input| &input.ty).collect();
    let mut results = match signature.kind {
        _ if types.iter().all(|ty| ty.fixed_len().is_some()) => probe::result_types(call, &types)?,
        Kind::Elementwise => elementwise(call, &params, &types)?,
        Kind::Rowwise => rowwise(call, &types)?,
        Kind::Reduce => reduce(call, types[0])?,
        Kind::General => probe::result_types(call, &types)?,
    };
    let updated = params.iter().zip(&types).filter(|(param, _)| param.form == Form::InPlace);
    let known = updated
        .map(|(_, &ty)| Some(ty.clone()))
        .chain(signature.results().iter().map(|param| param.is_resource().then(Type::resource)));
    for (result, known) in results.iter_mut().zip(known) {
        *result = known.unwrap_or_else(|| result.clone());
    }
    let holds = extent_arithmetic(call, inputs);
    Ok(results.into_iter().map(|ty| Output::new(ty, holds.clone())).collect())
}

/// The types of the results when each input keeps only its last `rank` axes.
fn on_last_axes(call: &OpCall, types: &[&Type], rank: usize) -> Result<Vec<Type>> {
    let last = |ty: &&Type| ty.with_shape(ty.shape()[ty.rank().saturating_sub(rank)..].iter().cloned());
    probe::result_types(call, &types.iter().map(last).collect::<Vec<_>>().iter().collect::<Vec<_>>())
}

fn elementwise(call: &OpCall, params: &[&Param], types: &[&Type]) -> Result<Vec<Type>> {
    let shape = broadcast(&types.iter().map(|ty| ty.shape()).collect::<Vec<_>>())?;
    let model = types
        .iter()
        .find(|ty| ty.shape() == shape)
        .map_or_else(|| types[0].with_shape(shape), |&ty| ty.clone());
    for (param, ty) in params.iter().zip(types).filter(|(param, _)| param.form == Form::InPlace) {
        if !ty.may_equal(&model.with_dtype(ty.dtype())) {
            return Err(error!(
                Shape,
                "`{}` is {ty}, but the inputs broadcast to {model}; make them agree", param.name
            ));
        }
    }
    Ok(on_last_axes(call, types, 0)?.iter().map(|result| model.with_dtype(result.dtype())).collect())
}

fn rowwise(call: &OpCall, types: &[&Type]) -> Result<Vec<Type>> {
    let leading =
        broadcast(&types.iter().map(|ty| &ty.shape()[..ty.rank().saturating_sub(1)]).collect::<Vec<_>>())?;
    let rows = on_last_axes(call, types, 1)?;
    Ok(rows.iter().map(|row| row.with_shape(leading.iter().chain(row.shape()).cloned())).collect())
}

fn reduce(call: &OpCall, input: &Type) -> Result<Vec<Type>> {
    let (axes, keeps) = (call.axes().of_rank(input.rank())?, call.axes().keeps());
    let single = input.with_shape(input.shape().iter().map(|_| Extent::Fixed(1)));
    let extent = |(axis, extent): (usize, &Extent)| {
        if axes.contains(&axis) { keeps.then_some(Extent::Fixed(1)) } else { Some(extent.clone()) }
    };
    let results = probe::result_types(call, &[&single])?;
    Ok(results
        .iter()
        .map(|result| result.with_shape(input.shape().iter().enumerate().filter_map(extent)))
        .collect())
}

/// NumPy's rule. A symbol beside a number other than 1 must be 1 or that number, so the number wins.
fn broadcast(shapes: &[&[Extent]]) -> Result<Vec<Extent>> {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let along = |axis: usize| {
        let extents = shapes.iter().filter_map(|shape| shape.get((axis + shape.len()).checked_sub(rank)?));
        let mut extents: Vec<_> = extents.filter(|extent| **extent != Extent::Fixed(1)).collect();
        // Numbers sort before symbols.
        extents.sort_unstable();
        extents.dedup();
        match extents[..] {
            [] => Ok(Extent::Fixed(1)),
            [Extent::Fixed(_), Extent::Fixed(_), ..] => {
                let shapes = shapes
                    .iter()
                    .map(|shape| format!("[{}]", joined(*shape)))
                    .collect::<Vec<_>>()
                    .join(" and ");
                Err(error!(
                    Shape,
                    "shapes {shapes} do not broadcast: counting from the last axis, extents must be equal or 1"
                ))
            }
            [extent] | [extent @ Extent::Fixed(_), ..] => Ok(extent.clone()),
            _ => Ok(union(&extents)),
        }
    };
    (0..rank).map(along).collect()
}

/// What several symbols broadcast to: `n|m`, in which order and repetition do not matter.
fn union(extents: &[&Extent]) -> Extent {
    let texts: Vec<_> = extents.iter().map(ToString::to_string).collect();
    let mut members = Vec::new();
    for text in &texts {
        // Any other formula has its operands in parentheses.
        let mut depth = 0;
        members.extend(text.split(|next| {
            depth += i32::from(next == '(') - i32::from(next == ')');
            next == '|' && depth == 0
        }));
    }
    members.sort_unstable();
    members.dedup();
    Extent::formula(&members.join("|"))
}

/// The extent that the result equals, if the op reads one or is arithmetic on two.
fn extent_arithmetic(call: &OpCall, inputs: &[&Output]) -> Option<Extent> {
    if let ([x], [Attribute::Scalar(axis)]) = (inputs, &call.attributes()[..])
        && call.op() == ops::extent::def()
    {
        return Some(x.ty.shape()[resolve_axis(i64::from_scalar(*axis) as isize, x.ty.rank()).ok()?].clone());
    }
    let [a, b] = *<&[_; 2]>::try_from(inputs).ok()?;
    let signs =
        [(ops::add::def(), '+'), (ops::sub::def(), '-'), (ops::mul::def(), '*'), (ops::div::def(), '/')];
    let sign = signs.into_iter().find(|(op, _)| *op == call.op() && a.ty.dtype() == DType::I64)?.1;
    let (mut a, mut b) = (a.holds.as_ref()?, b.holds.as_ref()?);
    if call.op().signature().traits.commutative && (a.fixed().is_some(), a) > (b.fixed().is_some(), b) {
        (a, b) = (b, a);
    }
    let operand = |extent: &Extent| match extent {
        Extent::Symbolic(symbol) if is_formula(symbol) => format!("({extent})"),
        _ => extent.to_string(),
    };
    match (a.fixed(), sign, b.fixed()) {
        (Some(_), _, Some(_)) => None,
        (_, '+' | '-', Some(0)) | (_, '*' | '/', Some(1)) => Some(a.clone()),
        _ => Some(Extent::formula(&format!("{}{sign}{}", operand(a), operand(b)))),
    }
}

fn is_formula(symbol: &Symbol) -> bool {
    symbol.as_str().contains(['+', '-', '*', '/', '|'])
}
