//! Inputs and a reference for each op of the `vision` feature.

#[path = "reference.rs"]
pub mod reference;

use opsmith::check::{Check, Sample};
use opsmith::op::{Attribute, OpDef};
use opsmith::prelude::*;

use self::reference::{Fit, Slide};
use crate::support::values;

const NONE: Attribute<'static> = Attribute::Ints(&[]);

/// The checker's longest row would take seconds for each op, and `threads` has shapes that divide better.
fn len(sample: &Sample) -> usize {
    sample.size().min(300)
}

/// The check of an op, if it is one of this feature's.
pub fn check(op: &'static OpDef) -> Option<Check<'static>> {
    products(op).or_else(|| pools(op)).or_else(|| others(op))
}

fn products(op: &'static OpDef) -> Option<Check<'static>> {
    let slide = || Slide::plain(&[3], 2, 1);
    let window = [Attribute::Ints(&[2]), Attribute::Ints(&[1, 1]), NONE, 1.into(), "NOTSET".into()];
    let activation = ["leaky_relu".into(), 0.5.into(), 0.0.into(), 2.0.into(), 1.0.into()];
    let activated = |sums: Tensor| Ok(vec![((ops::leaky_relu(sums, 0.5)? * 2.0)? + 1.0)?]);
    let conv = move |inputs: &[Tensor], transposed: Option<(&[usize], &[Fit])>| {
        reference::conv([&inputs[0], &inputs[1]], Some(&inputs[2]), &slide(), 1, transposed)
    };
    let check = Check::new(op).tolerance(64.0).inputs(|sample| {
        Ok(vec![sample.tensor([1, 1, len(sample)])?, sample.tensor([1, 1, 3])?, sample.tensor([1])?])
    });
    Some(match op.name() {
        "conv" => check.attributes(window).reference(move |call| Ok(vec![conv(&call.inputs, None)?])),
        "conv_activated" => check
            .attributes([window, activation].concat())
            .reference(move |call| activated(conv(&call.inputs, None)?)),
        "conv_transpose" => check.attributes(window.into_iter().chain([NONE; 2])).reference(move |call| {
            let windows = call.inputs[0].shape()[2];
            let fit = Fit { windows, before: 1, after: 1 };
            Ok(vec![conv(&call.inputs, Some((&[(2 * windows).saturating_sub(1)], &[fit])))?])
        }),
        "linear_activated" => check
            .attributes(activation)
            .inputs(|sample| Ok(vec![sample.tensor([1, 2])?, sample.tensor([len(sample), 2])?]))
            .reference(move |call| activated(ops::linear(&call.inputs[0], &call.inputs[1], None)?)),
        _ => return None,
    })
}

fn pools(op: &'static OpDef) -> Option<Check<'static>> {
    type Summary = fn(&[(usize, f64)], usize) -> f64;
    let pool = |x: &Tensor, summary: Summary| reference::pool(x, &Slide::plain(&[3], 3, 1), false, summary);
    let with = |last: Option<Attribute<'static>>| {
        let lists = [&[3][..], &[3], &[1, 1], &[]].map(Attribute::Ints);
        Check::new(op)
            .attributes(lists.into_iter().chain(["NOTSET".into(), false.into()]).chain(last))
            .inputs(|sample| Ok(vec![sample.tensor([1, 1, len(sample)])?]))
    };
    let greatest = move |x: &Tensor| pool(x, |window, _| reference::greatest(window).1)?.cast(x.dtype());
    Some(match op.name() {
        "max_pool" => with(None).reference(move |call| Ok(vec![greatest(&call.inputs[0])?])),
        "max_pool_with_indices" => with(Some(false.into())).reference(move |call| {
            let indices = pool(&call.inputs[0], |window, _| reference::greatest(window).0)?;
            Ok(vec![greatest(&call.inputs[0])?, indices.cast(DType::I64)?])
        }),
        "average_pool" => {
            with(Some(true.into())).reference(move |call| Ok(vec![pool(&call.inputs[0], reference::mean)?]))
        }
        "lp_pool" => with(Some(2.into()))
            .reference(move |call| Ok(vec![pool(&call.inputs[0], |window, _| reference::norm(window, 2))?])),
        _ => return None,
    })
}

fn others(op: &'static OpDef) -> Option<Check<'static>> {
    let check = Check::new(op);
    Some(match op.name() {
        "max_unpool" => check
            .attributes([NONE, NONE, NONE, Attribute::Ints(&[1, 1, 9])])
            .inputs(|sample| {
                Ok(vec![sample.tensor([1, 1, len(sample)])?, sample.indices([1, 1, len(sample)], 9)?])
            })
            .reference(|call| {
                let (x, indices) = (values(&call.inputs[0])?, call.inputs[1].to_vec::<i64>()?);
                let last = |at: usize| indices.iter().rposition(|&index| index == at as i64);
                Ok(vec![Tensor::from_fn([1, 1, 9], |at| last(at).map_or(0.0, |source| x[source]))?])
            }),
        "batch_norm" => check
            .inputs(|sample| {
                let shapes = [&[1, 2, len(sample) / 2][..], &[2], &[2], &[2]];
                let variance = Tensor::from_slice(&[0.5, 3.0]).cast(sample.dtype());
                shapes.into_iter().map(|shape| sample.tensor(shape)).chain([variance]).collect()
            })
            .reference(|call| {
                let all = call.inputs.iter().map(values).collect::<Result<Vec<_>>>()?;
                Ok(vec![Tensor::from_fn(call.inputs[0].shape(), |at| {
                    let [scale, bias, mean, variance] =
                        [1, 2, 3, 4].map(|input| all[input][2 * at / all[0].len()]);
                    (all[0][at] - mean) / (variance + 1e-5).sqrt() * scale + bias
                })?])
            }),
        "resize" => {
            let modes = ["linear", "half_pixel", "floor", "stretch"].map(Attribute::Text);
            let rest = [false.into(), false.into(), 0.0.into(), Attribute::Floats(&[]), 0.0.into()];
            check
                .attributes([Attribute::Floats(&[0.5]), NONE, NONE].into_iter().chain(modes).chain(rest))
                .inputs(|sample| Ok(vec![sample.tensor([len(sample)])?]))
                .reference(|call| {
                    let x = values(&call.inputs[0])?;
                    Ok(vec![Tensor::from_fn([x.len() / 2], |at| (x[2 * at] + x[2 * at + 1]) / 2.0)?])
                })
        }
        _ => return None,
    })
}
