//! Inputs for a model that was given none.

use opsmith::{DType, Error, Result, Tensor, ops};
use opsmith_onnx::{Model, Port, Size};

use crate::error;
use crate::files::Named;

/// What is tried for dynamic extents, until the model takes one. The first of each input is a batch, and 1.
const SIZES: [usize; 7] = [128, 224, 256, 512, 32, 16, 1];

/// Adds the inputs that `given` lacks: random floats in 0..1, and otherwise ones, which suit masks and indices.
pub fn complete(model: &Model, given: Named, shapes: &[(String, Vec<usize>)]) -> Result<Named> {
    let is_missing = |input: &&Port| !input.has_default && given.iter().all(|(name, _)| *name != input.name);
    let missing: Vec<_> = model.inputs().iter().filter(is_missing).collect();
    if let Some((name, _)) = shapes.iter().find(|(name, _)| missing.iter().all(|input| input.name != *name)) {
        let names: Vec<_> = missing.iter().map(|input| &input.name).collect();
        return Err(error!(Argument, "no input named {name:?} is invented; `--shape` can name {names:?}"));
    }
    let shape_of = |input: &Port, size: usize| match shapes.iter().rfind(|(name, _)| *name == input.name) {
        Some((_, shape)) => Ok(shape.clone()),
        None => declared_shape(input, size),
    };
    let (mut first_failure, mut tried) = (None::<Error>, Vec::new());
    for size in SIZES {
        let chosen = missing.iter().map(|input| shape_of(input, size)).collect::<Result<Vec<_>>>()?;
        if tried.contains(&chosen) {
            continue;
        }
        let invented =
            missing.iter().zip(&chosen).map(|(input, shape)| Ok((input.name.clone(), tensor(input, shape)?)));
        let inputs = given.iter().cloned().map(Ok).chain(invented).collect::<Result<Named>>()?;
        match model.run(super::by_name(&inputs)) {
            Ok(_) => return Ok(inputs),
            Err(cause) if missing.is_empty() => return Err(cause),
            Err(cause) => _ = first_failure.get_or_insert(cause),
        }
        tried.push(chosen);
    }
    let cause = first_failure.expect("a size has been tried");
    Err(Error::new(
        cause.kind(),
        format!(
            "the model refuses invented inputs; give `--shape` or `--inputs`. The first try failed with: {cause}"
        ),
    ))
}

fn declared_shape(input: &Port, size: usize) -> Result<Vec<usize>> {
    if input.opaque.is_some() {
        return Err(error!(
            Unsupported,
            "{:?} is a {input}, which no file holds; run the model from a program", input.name
        ));
    }
    let declared = input.shape.as_ref().ok_or_else(|| {
        error!(Argument, "the model declares no shape for {:?}; give one with `--shape`", input.name)
    })?;
    // The first free axis is the batch, unless a batch of 1 is fixed before it.
    let batch = declared.iter().position(|size| matches!(size, Size::Dynamic(_) | Size::Fixed(1)));
    let extent = |(axis, declared): (usize, &Size)| match *declared {
        Size::Fixed(extent) => extent,
        Size::Dynamic(_) => {
            if Some(axis) == batch {
                1
            } else {
                size
            }
        }
    };
    Ok(declared.iter().enumerate().map(extent).collect())
}

fn tensor(input: &Port, shape: &[usize]) -> Result<Tensor> {
    /// A file can declare any size.
    const MOST_ELEMENTS: usize = 1 << 28;
    if opsmith::shape::element_count(shape)? > MOST_ELEMENTS {
        return Err(error!(
            Memory,
            "{:?} would be {shape:?}, which is over {MOST_ELEMENTS} elements; give it with `--inputs`",
            input.name
        ));
    }
    let extents: Vec<_> = shape.iter().map(|&extent| extent as i64).collect();
    match input.dtype.unwrap_or(DType::F32) {
        dtype if dtype.is_float() => {
            opsmith::staging::quietly(|| ops::random_uniform(&extents, 0.0, 1.0, 1, dtype))
        }
        DType::String => Tensor::from_strings(std::iter::repeat_n("a word", shape.iter().product()), shape),
        dtype => Tensor::ones(dtype, shape),
    }
}
