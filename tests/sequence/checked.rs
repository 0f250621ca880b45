//! Each general op of these features goes through the checker.

use opsmith::check::{Check, Sample};
use opsmith::op::{self, Attribute, Kind, OpDef};
use opsmith::prelude::*;

use crate::support::*;
use crate::{attention, quantized, recurrent};

/// A sample within ±`limit`. With infinities, whether a result is NaN would depend on what underflows.
fn tame(sample: &mut Sample, shape: &[usize], limit: f64) -> Result<Tensor> {
    let tamed = values(&sample.tensor(shape)?)?
        .into_iter()
        .map(|x| if x.abs() <= 4.0 { x / 4.0 * limit } else { 0.0 });
    Tensor::from_vec(tamed.collect(), shape)?.cast(sample.dtype())
}

/// The sample's size, but for the largest, which would take minutes with these references.
fn size(sample: &Sample) -> usize {
    sample.size().min(700)
}

fn layer(op: &'static OpDef, gates: usize) -> Check<'static> {
    let inputs = move |sample: &mut Sample| {
        let shapes = [[2, size(sample).min(5), 2], [1, gates * 2, 2], [1, gates * 2, 2]];
        shapes.iter().map(|shape| tame(sample, shape, 1.0)).collect()
    };
    Check::new(op)
        .inputs(inputs)
        .reference(move |call| recurrent::Case::of(gates, three(&call.inputs)).exact())
}

fn three(inputs: &[Tensor]) -> [Tensor; 3] {
    std::array::from_fn(|index| inputs[index].clone())
}

fn check_of(op: &'static OpDef) -> Option<Check<'static>> {
    Some(match op.name() {
        "attention" => Check::new(op)
            .inputs(|sample| {
                let shapes = [[1, 2, size(sample), 2], [1, 1, 5, 2], [1, 1, 5, 3]];
                shapes.iter().map(|shape| tame(sample, shape, 2.0)).collect()
            })
            .reference(|call| Ok(vec![attention::Case::of(three(&call.inputs)).exact()?])),
        "rnn" => layer(op, 1),
        "gru" => layer(op, 3),
        "lstm" => layer(op, 4),
        "matmul_integer" => Check::new(op)
            .inputs(|sample| {
                let (a, b) = (sample.tensor([2, 5])?, sample.tensor_of(DType::I8, [5, size(sample)])?);
                Ok(vec![a, b, sample.tensor([2])?, sample.tensor_of(DType::I8, [size(sample)])?])
            })
            .reference(|call| {
                let zeros = [2, 3].map(|index| call.inputs.get(index));
                Ok(vec![quantized::exact_product(&call.inputs[0], &call.inputs[1], zeros)?])
            }),
        "linear_integer" => Check::new(op)
            .inputs(|sample| {
                let b = sample.tensor_of(DType::I8, [5, size(sample)])?;
                let (weight, zeros) =
                    ops::pack_integer_weight(&b, Some(&sample.tensor_of(DType::I8, [size(sample)])?))?;
                let (scale, bias) =
                    (sample.tensor_of(DType::F32, [size(sample)])?, sample.tensor_of(DType::F32, [])?);
                Ok(vec![sample.tensor([2, 5])?, sample.tensor([])?, weight, zeros, scale, bias])
            })
            .reference(|call| {
                let [x, x_zero, weight, zeros, scale, bias] = &call.inputs[..] else { unreachable!() };
                let b = weight.permute([1, 3, 0, 2])?.reshape([6, 16 * weight.shape()[0]])?;
                let b = b.narrow(0, 0, 5)?.narrow(1, 0, zeros.len())?;
                let sums = quantized::exact_product(x, &b, [Some(x_zero), Some(zeros)])?;
                Ok(vec![(sums.cast(scale.dtype())? * scale + bias)?])
            }),
        "trilu" => Check::new(op)
            .inputs(|sample| Ok(vec![sample.tensor([3, size(sample)])?, Tensor::scalar(1i64)]))
            .reference(|call| {
                let (x, columns) = (&call.inputs[0], call.inputs[0].shape()[1]);
                let is_kept = Tensor::from_fn(x.shape(), |at| at % columns > at / columns)?;
                Ok(vec![ops::select(is_kept, x, Tensor::zeros(x.dtype(), [])?)?])
            }),
        "local_response_norm" => Check::new(op)
            .attributes([Attribute::from(3usize), 3.0.into(), 0.5.into(), 1.0.into()])
            .inputs(|sample| Ok(vec![sample.tensor([1, 2, size(sample)])?]))
            .reference(|call| {
                let sums = ops::sum(ops::square(&call.inputs[0])?, Keep(1))?;
                Ok(vec![ops::div(&call.inputs[0], ops::sqrt(ops::add(sums, 1.0)?)?)?])
            }),
        _ => return None,
    })
}

fn check_feature(name: &str) {
    let ops: Vec<_> =
        op::all().into_iter().filter(|op| feature(op) == Some(name) && !op.works_on_tensors()).collect();
    assert!(SEQUENCE_FEATURES.contains(&name) && !ops.is_empty());
    for op in ops {
        let check = if op.signature().kind == Kind::General { check_of(op) } else { Some(Check::new(op)) };
        let check =
            check.unwrap_or_else(|| panic!("`{}` has no check; give it inputs and a reference", op.name()));
        run_check(op, &check);
    }
}

#[test]
fn attention() {
    check_feature("attention");
}

#[test]
fn extras() {
    check_feature("extras");
}

#[test]
fn quantized() {
    check_feature("quantized");
}

#[test]
fn recurrent() {
    check_feature("recurrent");
}
