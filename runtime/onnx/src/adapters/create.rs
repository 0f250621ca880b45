//! Nodes that make a tensor from nothing, or from a shape.

use std::hash::{BuildHasher, RandomState};

use opsmith::{DType, Dim, Random, Result, Tensor, ops};

use super::views::spread;
use super::{axis_of, positions};
use crate::{Int, Node, adapter, error};

adapter! {
    "Constant" => constant,
    "ConstantOfShape(opsets 9..)" => constant_of_shape,
    "Range(opsets 11..)" => range,
    "EyeLike(opsets 9..)" => eye_like,
    "OneHot(opsets 9..)" => one_hot,
    "RandomUniform" => random_uniform,
    "RandomNormal" => |node| random_normal(node, node.required("shape", Node::ints)?, DType::F32),
    "RandomNormalLike" => |node| {
        let shape: Vec<_> = node.fixed_shape(0)?.into_iter().map(|extent| extent as i64).collect();
        random_normal(node, &shape, node.input(0)?.dtype())
    },
}

fn constant(node: &Node<'_>) -> Result<Tensor> {
    let floats =
        |list: Vec<f64>| Tensor::from_slice(&list.into_iter().map(|value| value as f32).collect::<Vec<_>>());
    let forms = [
        node.tensor("value")?,
        node.int("value_int")?.map(Tensor::scalar),
        node.ints("value_ints")?.map(Tensor::from_slice),
        node.float("value_float")?.map(|value| Tensor::scalar(value as f32)),
        node.floats("value_floats")?.map(floats),
    ];
    match &forms.into_iter().flatten().collect::<Vec<_>>()[..] {
        [value] => Ok(value.clone()),
        _ => Err(node.unsupported("it does not hold one dense tensor of numbers")),
    }
}

fn constant_of_shape(node: &Node<'_>) -> Result<Tensor> {
    let value = node.tensor("value")?.unwrap_or(Tensor::scalar(0f32)).reshape([])?;
    let shape = node.integers(0)?.ok_or_else(|| error!(File, "it lacks its shape"))?;
    spread(&value, shape.iter().map(Int::to_dim).collect::<Result<_>>()?)
}

fn range(node: &Node<'_>) -> Result<Tensor> {
    let dtype = node.input(0)?.dtype();
    // Each element is computed in `f64` and rounded once, which no `stash_type` betters.
    node.ignore("stash_type");
    if dtype.is_float() {
        let [start, limit, step] =
            [0, 1, 2].map(|position| node.input(position)?.reshape([])?.cast(DType::F64));
        let (start, step) = (start?, step?);
        let count =
            Int::of(&ops::maximum(ops::ceil((((limit? - &start)?) / &step)?)?, 0.0)?.cast(DType::I64)?)?;
        return (positions(count.to_dim()?)?.cast(DType::F64)? * step + start)?.cast(dtype);
    }
    let one = |position| match node.integers(position)?.as_deref() {
        Some([value]) => Ok(value.clone()),
        _ => Err(error!(Shape, "its input {position} is not one number")),
    };
    let (start, limit, step) = (one(0)?, one(1)?, one(2)?);
    let count = match (start.known(), &limit, step.known()) {
        (_, _, Some(0)) => return Err(error!(Argument, "its step is 0")),
        (Some(0), &Int::Extent(count), Some(1)) => return positions(count)?.cast(dtype),
        // The quotient, rounded up.
        _ => Int::compute([&start, &limit, &step], |[start, limit, step]| {
            ops::maximum(((limit - start + &step - ops::sign(&step)?)? / step)?, 0)
        })?,
    };
    (positions(count.to_dim()?)? * step.to_tensor()? + start.to_tensor()?)?.cast(dtype)
}

fn eye_like(node: &Node<'_>) -> Result<Tensor> {
    let x = node.input(0)?;
    let [rows, columns] = x.extents()?;
    let offsets = (positions(columns)? - positions(rows)?.unsqueeze(1))?;
    ops::equal(offsets, node.int("k")?.unwrap_or(0))?.cast(node.dtype("dtype")?.unwrap_or(x.dtype()))
}

fn one_hot(node: &Node<'_>) -> Result<Tensor> {
    let (indices, values) = (node.input(0)?.cast(DType::I64)?, node.input(2)?.reshape([2])?);
    let depth = Int::of(&node.input(1)?.cast(DType::I64)?)?;
    let axis = axis_of(node.int("axis")?.unwrap_or(-1), indices.rank() + 1)?;
    let counts_back = node.opset() >= 11;
    let indices = if counts_back {
        ops::select(ops::less(&indices, 0)?, (&indices + depth.to_tensor()?)?, &indices)?
    } else {
        indices
    };
    let depth: Dim = depth.to_dim()?;
    let classes = (axis..indices.rank()).try_fold(positions(depth)?, |classes, _| classes.unsqueeze(-1))?;
    ops::select(
        ops::equal(indices.unsqueeze(axis as isize)?, classes)?,
        values.index(0, 1)?,
        values.index(0, 0)?,
    )
}

/// It lives as long as the function, so each run draws new values.
fn generator(node: &Node<'_>) -> Result<Random> {
    let seed = node.float("seed")?.map_or_else(|| RandomState::new().hash_one(()), f64::to_bits);
    opsmith::staging::quietly(|| Random::new(seed))
}

fn random_uniform(node: &Node<'_>) -> Result<Tensor> {
    let (low, high) = (node.float("low")?.unwrap_or(0.0), node.float("high")?.unwrap_or(1.0));
    generator(node)?.uniform(
        node.required("shape", Node::ints)?,
        low,
        high,
        node.dtype("dtype")?.unwrap_or(DType::F32),
    )
}

fn random_normal(node: &Node<'_>, shape: &[i64], dtype: DType) -> Result<Tensor> {
    let (mean, deviation) = (node.float("mean")?.unwrap_or(0.0), node.float("scale")?.unwrap_or(1.0));
    generator(node)?.normal(shape, mean, deviation, node.dtype("dtype")?.unwrap_or(dtype))
}
