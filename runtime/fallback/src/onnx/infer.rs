//! The types of a region's outputs.

use opsmith_core::Result;
use opsmith_core::fallback::{Input, Region, Step, ValueType, op};
use opsmith_onnx_format::proto::Type;

use super::engine::Engine;
use super::program::open;
use super::session::Purpose;

pub(super) fn output_types(
    engine: &'static Engine,
    region: &Region,
    inputs: &[Input],
) -> Result<Vec<ValueType>> {
    let mut types = open(engine, region, inputs, Purpose::Types)?.output_types;
    for (ty, &output) in types.iter_mut().zip(&region.outputs) {
        if matches!(ty, ValueType::Opaque(opaque) if opaque.name.starts_with("seq(tensor"))
            && let Ok(item) = item_type(engine, region, inputs, output)
        {
            *ty = item.in_sequence().to_value_type();
        }
    }
    Ok(types)
}

/// The library forgets the shape of a sequence's items between nodes, but not inside a function. Without it,
/// what is taken from the sequence would have no rank, and no native op could follow.
fn item_type(engine: &'static Engine, region: &Region, inputs: &[Input], sequence: usize) -> Result<Type> {
    let position = inputs.len() + region.steps.iter().map(|step| step.results).sum::<usize>();
    let taking = [
        Step { op: op("onnx.Constant").with("value_int", 0), inputs: Vec::new(), results: 1 },
        Step { op: op("onnx.SequenceAt"), inputs: vec![sequence, position], results: 1 },
    ];
    let probe = Region { steps: [&region.steps[..], &taking].concat(), outputs: vec![position + 1] };
    Type::of(&open(engine, &probe, inputs, Purpose::TypesInFunction)?.output_types[0])
}
