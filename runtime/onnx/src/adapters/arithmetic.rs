//! Elementwise nodes with lists, mixed dtypes or optional inputs.

use opsmith::{DType, Result, Tensor, ops};

use crate::{Node, adapter, error};

adapter! {
    "Sum" => |node| fold(node, ops::add),
    "Max" => |node| fold(node, ops::maximum),
    "Min" => |node| fold(node, ops::minimum),
    "Mean" => |node| fold(node, ops::add)? / node.input_count() as f64,
    "Pow" => pow,
    "Mod(fmod == 0 or absent, opsets 10..)" => unsigned_modulo,
    "Clip" => clip,
    "Cast" => |node| cast(node, node.required("to", Node::dtype)?),
    "CastLike(opsets 15..)" => |node| cast(node, node.input(1)?.dtype()),
    "IsInf(opsets 10..)" => is_infinite,
}

fn fold(node: &Node<'_>, op: fn(Tensor, Tensor) -> Result<Tensor>) -> Result<Tensor> {
    (1..node.input_count()).try_fold(node.input(0)?, |all, position| op(all, node.input(position)?))
}

/// The exponent may have another dtype. The result has that of the base.
fn pow(node: &Node<'_>) -> Result<Tensor> {
    let (base, exponent) = (node.input(0)?, node.input(1)?);
    let dtype = match (base.dtype(), exponent.dtype()) {
        (base, exponent) if base.is_integer() && exponent.is_integer() => DType::I64,
        (DType::F32, DType::F16 | DType::BF16) => DType::F32,
        (base, exponent) if base == exponent => base,
        _ => DType::F64,
    };
    // A constant that the base's dtype holds exactly needs no wider one.
    let narrowed = exponent.cast(base.dtype())?;
    let is_exact = !exponent.is_traced()
        && exponent.len() == 1
        && narrowed.cast(DType::F64)?.item::<f64>()? == exponent.cast(DType::F64)?.item::<f64>()?;
    if is_exact && base.dtype().is_float() {
        return ops::pow(base, narrowed);
    }
    ops::pow(base.cast(dtype)?, exponent.cast(dtype)?)?.cast(base.dtype())
}

fn unsigned_modulo(node: &Node<'_>) -> Result<Tensor> {
    match node.input(0)? {
        a if a.dtype() == DType::U64 => ops::rem(a, node.input(1)?),
        a => Err(node.unsupported(format_args!("it has no kernel for {}", a.dtype()))),
    }
}

fn clip(node: &Node<'_>) -> Result<Tensor> {
    let x = node.input(0)?;
    let bound = |name: &str, position: usize| match node.opset() {
        ..11 => node.float(name)?.map(|bound| Tensor::scalar(bound).cast(x.dtype())).transpose(),
        _ => node.optional(position)?.map(|bound| bound.reshape([])).transpose(),
    };
    match (bound("min", 1)?, bound("max", 2)?) {
        (Some(low), Some(high)) => ops::clamp(x, low, high),
        (Some(low), None) => ops::maximum(x, low),
        (None, Some(high)) => ops::minimum(x, high),
        (None, None) => Ok(x),
    }
}

fn cast(node: &Node<'_>, to: DType) -> Result<Tensor> {
    // These concern only 8-bit floats.
    ["saturate", "round_mode"].into_iter().for_each(|name| node.ignore(name));
    node.input(0)?.cast(to)
}

fn is_infinite(node: &Node<'_>) -> Result<Tensor> {
    let x = node.input(0)?;
    if !x.dtype().is_float() {
        return Err(error!(DType, "its input is {}, not a float", x.dtype()));
    }
    match [node.flag("detect_negative")?, node.flag("detect_positive")?]
        .map(|detects| detects.unwrap_or(true))
    {
        [true, true] => ops::is_infinite(x),
        [true, false] => ops::equal(x, f64::NEG_INFINITY),
        [false, true] => ops::equal(x, f64::INFINITY),
        [false, false] => ops::less(&x, &x),
    }
}
