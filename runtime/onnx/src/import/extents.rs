//! Follows shapes through the nodes that exporters compute them with, one integer at a time. So a
//! `Reshape` knows which of its extents are fixed, and which are which symbol.

use std::rc::Rc;

use opsmith::shape::broadcast_shapes;
use opsmith::{DType, Result, Tensor, ops};

use super::Node;
use super::value::{Content, Int, Ints, MOST_FOLLOWED, Value};
use crate::file::dtype_of;

/// The node's outputs, if it is such a node. `run` imports it as usual, on other inputs.
pub(super) fn follow(
    node: &Node<'_>,
    run: impl Fn(&Node<'_>) -> Result<Vec<Tensor>>,
) -> Result<Option<Vec<Content>>> {
    let present = || node.values().iter().flatten();
    let is_constant = |value: &Value| matches!(&value.content, Content::Tensor(tensor) if !tensor.is_traced() && is_small_integer(tensor));
    let is_followed = |value: &Value| matches!(value.content, Content::Ints(_));
    let results = match node.op_type() {
        "Shape" => vec![shape(node)?],
        "Size" => {
            let count = node
                .input(0)?
                .all_extents()?
                .into_iter()
                .fold(1.into(), |count: opsmith::Dim, extent| count * extent);
            vec![Ints { dtype: DType::I64, shape: Vec::new(), items: vec![count.into()] }]
        }
        _ if !present().any(is_followed)
            || !present().all(|value| is_followed(value) || is_constant(value)) =>
        {
            return Ok(None);
        }
        "Concat" => rearrange(node, |_| true, run)?,
        "Where" if present().next().is_some_and(is_constant) => {
            rearrange(node, |position| position > 0, run)?
        }
        "Gather" | "Slice" | "Unsqueeze" | "Squeeze" | "Reshape" | "Identity" | "Transpose" | "Flatten"
        | "Split"
            if present().skip(1).all(is_constant) =>
        {
            rearrange(node, |position| position == 0, run)?
        }
        "Add" | "Sub" | "Mul" | "Div" | "Equal" => Vec::from_iter(combine(node)?),
        "Cast" if matches!(node.int("to")?.map(dtype_of), Some(Ok(DType::I32 | DType::I64))) => {
            Vec::from_iter(cast(node)?)
        }
        _ => return Ok(None),
    };
    let is_usable = !results.is_empty() && results.iter().all(|ints| ints.items.len() <= MOST_FOLLOWED);
    is_usable.then(|| results.into_iter().map(Ints::into_content).collect()).transpose()
}

fn is_small_integer(tensor: &Tensor) -> bool {
    matches!(tensor.dtype(), DType::I32 | DType::I64 | DType::Bool) && tensor.len() <= MOST_FOLLOWED
}

fn ints(node: &Node<'_>, position: usize) -> Result<Rc<Ints>> {
    node.value(position)?.to_ints()?.ok_or_else(|| node.unsupported("its shapes are too long"))
}

fn shape(node: &Node<'_>) -> Result<Ints> {
    let extents = node.input(0)?.all_extents()?;
    let rank = extents.len() as i64;
    let bound = |axis: i64| (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize;
    let (start, end) = (bound(node.int("start")?.unwrap_or(0)), bound(node.int("end")?.unwrap_or(rank)));
    let items: Vec<Int> = extents[start..end.max(start)].iter().map(|&extent| extent.into()).collect();
    Ok(Ints { dtype: DType::I64, shape: vec![items.len()], items })
}

/// A node that only moves elements is run on their positions.
fn rearrange(
    node: &Node<'_>,
    is_data: impl Fn(usize) -> bool,
    run: impl Fn(&Node<'_>) -> Result<Vec<Tensor>>,
) -> Result<Vec<Ints>> {
    let (mut items, mut dtype, mut inputs) = (Vec::new(), DType::I64, node.values().to_vec());
    for (position, input) in inputs.iter_mut().enumerate().filter(|(position, _)| is_data(*position)) {
        let data = ints(node, position)?;
        *input = Some(Tensor::from_fn(&data.shape, |index| (items.len() + index) as i64)?.into());
        dtype = data.dtype;
        items.extend(data.items.iter().cloned());
    }
    let picked = |positions: &Tensor| {
        let items =
            positions.to_vec::<i64>()?.into_iter().map(|position| items[position as usize].clone()).collect();
        Ok(Ints { dtype, shape: positions.shape().to_vec(), items })
    };
    node.on_other_inputs(inputs, run)?.iter().map(picked).collect()
}

/// Extents fit an `i32` in any model that casts them to one. Other values may wrap, so they are left to the op.
fn cast(node: &Node<'_>) -> Result<Option<Ints>> {
    let (x, dtype) = (ints(node, 0)?, dtype_of(node.int("to")?.unwrap_or_default())?);
    ["saturate", "round_mode"].into_iter().for_each(|name| node.ignore(name));
    let survives = |item: &Int| {
        matches!(item, Int::Extent(_)) || item.known().is_some_and(|value| i32::try_from(value).is_ok())
    };
    Ok((dtype == DType::I64 || x.items.iter().all(survives)).then(|| Ints {
        dtype,
        shape: x.shape.clone(),
        items: x.items.clone(),
    }))
}

fn combine(node: &Node<'_>) -> Result<Option<Ints>> {
    let (a, b) = (ints(node, 0)?, ints(node, 1)?);
    let shape = broadcast_shapes([&a.shape[..], &b.shape])?.to_vec();
    if a.dtype != b.dtype || a.dtype == DType::Bool {
        return Ok(None);
    }
    let spread = |x: &Ints| Tensor::from_fn(&x.shape, |index| index as u64)?.expand(&shape)?.to_vec::<u64>();
    let pairs = spread(&a)?.into_iter().zip(spread(&b)?);
    let items = pairs
        .map(|(i, j)| apply(node.op_type(), &a.items[i as usize], &b.items[j as usize]))
        .collect::<Result<_>>()?;
    Ok(Some(Ints { dtype: if node.op_type() == "Equal" { DType::Bool } else { a.dtype }, shape, items }))
}

fn apply(op_type: &str, a: &Int, b: &Int) -> Result<Int> {
    let as_extent = |x: &Int| match *x {
        Int::Known(value) => usize::try_from(value).ok().map(Into::into),
        Int::Extent(dim) => Some(dim),
        Int::Data(_) => None,
    };
    let is_symbolic = a.known().is_none() || b.known().is_none();
    let is_negative = |x: &Int| x.known().is_some_and(i64::is_negative);
    Ok(match (op_type, as_extent(a), as_extent(b)) {
        ("Add", Some(a), Some(b)) if is_symbolic => (a + b).into(),
        ("Mul", Some(a), Some(b)) if is_symbolic => (a * b).into(),
        ("Div", Some(a), Some(b)) if is_symbolic && b.known() != Some(0) => (a / b).into(),
        // PyTorch asks whether each extent of an `expand` is -1.
        ("Equal", Some(_), None) if is_negative(b) => Int::Known(0),
        ("Equal", None, Some(_)) if is_negative(a) => Int::Known(0),
        _ => Int::compute([a, b], |[a, b]| match op_type {
            "Add" => a + b,
            "Sub" => a - b,
            "Mul" => a * b,
            "Div" => a / b,
            _ => ops::equal(a, b),
        })?,
    })
}
