//! The types of a region's outputs.
//!
//! ONNX's shape inference and the library's kernels do not always agree, and a function relies on what it is told.
//! So an extent is kept only if it is copied from an input or is the same for all shapes, and never if a
//! subgraph had a say in it.

use opsmith_core::Result;
use opsmith_core::fallback::{Input, Region, Size, Step, ValueType, op};
use opsmith_onnx_format::Verbatim;
use opsmith_onnx_format::proto::Type;

use super::engine::Engine;
use super::program::open;
use super::session::Purpose;

/// Starts the name that stands for a number. No other starts so.
const NUMBER: char = '#';

pub(super) fn output_types(
    engine: &'static Engine,
    region: &Region,
    inputs: &[Input],
) -> Result<Vec<ValueType>> {
    // Numbers can decide a rank, as in `Squeeze`.
    let mut types = open(engine, region, inputs, Purpose::Types)?.output_types;
    let is_nested =
        region.steps.iter().any(|step| step.op.definition::<Verbatim>().is_some_and(|node| node.is_nested));
    let unnumbered: Vec<_> = inputs.iter().map(without_numbers).collect();
    let general = (!is_nested).then(|| open(engine, region, &unnumbered, Purpose::Types).ok()).flatten();
    for (index, (ty, &output)) in types.iter_mut().zip(&region.outputs).enumerate() {
        let Some(general) = general.as_ref().map(|session| &session.output_types[index]) else {
            *ty = with_extents_of(ty, None)?;
            continue;
        };
        *ty = match ty {
            ValueType::Opaque(opaque)
                if opaque.name.starts_with("seq(tensor")
                    && let Ok(item) = item_type(engine, region, &unnumbered, output) =>
            {
                Type::of(&with_extents_of(&item, Some(&item))?)?.in_sequence().to_value_type()
            }
            _ => with_extents_of(ty, Some(general))?,
        };
    }
    Ok(types)
}

fn without_numbers(input: &Input) -> Input {
    let Input::Given(ValueType::Tensor { dtype, shape: Some(shape) }) = input else { return input.clone() };
    let name = |size: &Size| match size {
        // It broadcasts, which a name would hide.
        Size::Fixed(extent @ (0 | 2..)) => Size::Named(format!("{NUMBER}{extent}").into()),
        other => other.clone(),
    };
    Input::Given(ValueType::Tensor { dtype: *dtype, shape: Some(shape.iter().map(name).collect()) })
}

/// The dtype and the rank of `ty`, with the extents that were found for inputs without numbers.
fn with_extents_of(ty: &ValueType, general: Option<&ValueType>) -> Result<ValueType> {
    let number = |size: &Size| match size {
        Size::Named(name) if let Some(Ok(extent)) = name.strip_prefix(NUMBER).map(str::parse) => {
            Size::Fixed(extent)
        }
        other => other.clone(),
    };
    Ok(match (ty, general) {
        (
            ValueType::Tensor { dtype, shape: Some(own) },
            Some(ValueType::Tensor { shape: Some(shape), .. }),
        ) if own.len() == shape.len() => {
            ValueType::Tensor { dtype: *dtype, shape: Some(shape.iter().map(number).collect()) }
        }
        (ValueType::Tensor { dtype, shape }, _) => ValueType::Tensor {
            dtype: *dtype,
            shape: shape.as_ref().map(|shape| vec![Size::Unknown; shape.len()]),
        },
        (ValueType::Opaque(_), _) => {
            let mut ty = Type::of(ty)?;
            ty.edit_extents(&|extent| *extent = Default::default());
            ty.to_value_type()
        }
    })
}

/// The library forgets the shape of a sequence's items between nodes, but not inside a function. Without it,
/// what is taken from the sequence would have no rank, and no native op could follow.
fn item_type(
    engine: &'static Engine,
    region: &Region,
    inputs: &[Input],
    sequence: usize,
) -> Result<ValueType> {
    let position = inputs.len() + region.steps.iter().map(|step| step.results).sum::<usize>();
    let taking = [
        Step { op: op("onnx.Constant").with("value_int", 0), inputs: Vec::new(), results: 1 },
        Step { op: op("onnx.SequenceAt"), inputs: vec![sequence, position], results: 1 },
    ];
    let probe = Region { steps: [&region.steps[..], &taking].concat(), outputs: vec![position + 1] };
    Ok(open(engine, &probe, inputs, Purpose::TypesInFunction)?.output_types.remove(0))
}
