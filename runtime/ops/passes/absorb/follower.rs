//! Recognises the ops that a layer can take over.

use crate::graph::ir::{Graph, Node, NodeKind, ValueId};
use crate::op::{FromAttribute, OpDef};
use crate::{DType, Device, Result, Tensor, ops, with_device};

/// `scale * x + shift`. Each has one value, or one for each channel.
#[derive(Clone)]
pub(super) struct Affine {
    pub scale: Vec<f64>,
    pub shift: Vec<f64>,
}

impl Affine {
    pub fn identity() -> Self {
        Self { scale: vec![1.0], shift: vec![0.0] }
    }

    /// This, and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        let scaled = |list: &[f64]| combined(list, &next.scale, |a, b| a * b);
        Self { scale: scaled(&self.scale), shift: combined(&scaled(&self.shift), &next.shift, |a, b| a + b) }
    }
}

/// `formula` for each channel.
fn combined(a: &[f64], b: &[f64], formula: fn(f64, f64) -> f64) -> Vec<f64> {
    (0..a.len().max(b.len())).map(|channel| formula(a[channel % a.len()], b[channel % b.len()])).collect()
}

/// The `activation`, `alpha` and `beta` of `conv_activated`.
pub(super) type Activation = (&'static str, f64, f64);

pub(super) enum Follower {
    Affine(Affine),
    Activation(Activation),
}

impl Follower {
    /// What `node` does to `x`, which it reads once. `x` has a fixed number of channels, at least one.
    pub fn of(graph: &Graph, node: &Node, x: ValueId, channel_axis: usize) -> Result<Option<Self>> {
        let NodeKind::Op(call) = node.kind() else { return Ok(None) };
        let (op, is_first, ty) = (call.op(), node.inputs()[0] == x, graph.type_of(x));
        let is_batch_norm = op == ops::batch_norm::def();
        // Anything more than a value for each channel would differ within one, or broadcast `x`.
        let is_per_channel = |constant: &&Tensor| {
            let mut extents = constant.shape().iter().rev().zip((0..ty.rank()).rev());
            let fits = |(&extent, axis): (&usize, usize)| {
                extent == 1 || (axis == channel_axis && ty.shape()[axis].fixed() == Some(extent))
            };
            if is_batch_norm { channel_axis == 1 } else { extents.all(fits) }
        };
        let mut constants = Vec::new();
        for &input in node.inputs().iter().filter(|&&input| input != x) {
            let Some(constant) = graph.constant(input).filter(is_per_channel) else { return Ok(None) };
            constants.push(numbers(constant)?);
        }

        let attribute = call.attributes().first().copied().and_then(f64::from_attribute).unwrap_or(0.0);
        let affine =
            |scale: &[f64], shift: &[f64]| Self::Affine(Affine { scale: scale.into(), shift: shift.into() });
        let each = |list: &[f64], formula: &dyn Fn(f64) -> f64| {
            list.iter().copied().map(formula).collect::<Vec<_>>()
        };
        Ok(Some(match &constants[..] {
            [] if is_activation(op) => Self::Activation((op.name(), attribute, 0.0)),
            #[cfg(feature = "math")]
            [low, high] if op == ops::clamp::def() && is_first && low.len() == 1 && high.len() == 1 => {
                Self::Activation((op.name(), low[0], high[0]))
            }
            [other] if op == ops::add::def() => affine(&[1.0], other),
            [other] if op == ops::sub::def() && is_first => affine(&[1.0], &each(other, &|shift| -shift)),
            [other] if op == ops::sub::def() => affine(&[-1.0], other),
            [other] if op == ops::mul::def() => affine(other, &[0.0]),
            [other] if op == ops::div::def() && is_first => affine(&each(other, &f64::recip), &[0.0]),
            [scale, bias, mean, variance] if is_batch_norm && is_first => {
                let scale =
                    combined(scale, &each(variance, &|variance| (variance + attribute).sqrt()), |a, b| a / b);
                affine(&scale, &combined(bias, &combined(mean, &scale, |a, b| a * b), |a, b| a - b))
            }
            _ => return Ok(None),
        }))
    }
}

/// Whether `conv_activated` knows this op of one input, by its name.
fn is_activation(op: &'static OpDef) -> bool {
    let ops = [
        ops::relu::def(),
        ops::leaky_relu::def(),
        ops::sigmoid::def(),
        ops::silu::def(),
        ops::hard_sigmoid::def(),
        ops::hard_swish::def(),
        ops::gelu::def(),
        ops::gelu_tanh::def(),
        ops::tanh::def(),
    ];
    ops.contains(&op)
}

/// The elements of a constant.
pub(super) fn numbers(constant: &Tensor) -> Result<Vec<f64>> {
    with_device(Device::HOST, || constant.to_device(Device::HOST)?.cast(DType::F64)?.to_vec())
}
