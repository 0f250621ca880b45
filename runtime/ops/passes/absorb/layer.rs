//! A convolution or a matrix product, with what it has taken over.

use std::collections::HashMap;

use super::follower::{Activation, Affine, Follower, numbers};
use crate::graph::ir::{Graph, Node, NodeId, NodeKind, OpCall, ValueId};
use crate::op::Attribute;
use crate::staging::address_of;
use crate::{DType, Device, Result, Tensor, ops, with_device};

/// The contiguous copy of each weight, by its memory: each use of a tensor is a constant of its own.
pub(super) type Packed = HashMap<(usize, DType, Vec<usize>, Vec<isize>), ValueId>;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Conv,
    ConvTranspose,
    Linear,
    /// It becomes `linear`.
    Matmul,
}

pub(super) struct Layer {
    kind: Kind,
    call: OpCall,
    inputs: Vec<ValueId>,
    dtype: DType,
    pub channel_axis: usize,
    channels: usize,
    /// If it is a constant that can be copied: the weight, with the axes that the new op reads.
    weight: Option<Tensor>,
    /// If it is absent or a constant: the bias.
    bias: Option<Vec<f64>>,
    /// What goes into the weight and the bias,
    before: Affine,
    activation: Option<Activation>,
    /// and what follows the activation.
    after: Affine,
}

impl Layer {
    pub fn of(graph: &Graph, node: &Node) -> Result<Option<Self>> {
        let kinds = [
            (ops::conv::def(), Kind::Conv),
            (ops::conv_transpose::def(), Kind::ConvTranspose),
            (ops::linear::def(), Kind::Linear),
            (ops::matmul::def(), Kind::Matmul),
        ];
        let (NodeKind::Op(call), Some(ty)) = (node.kind(), node.output_types().next()) else {
            return Ok(None);
        };
        let Some((_, kind)) = kinds.into_iter().find(|kind| kind.0 == call.op()) else { return Ok(None) };
        let inputs = node.inputs().to_vec();
        // A broadcast constant can be far larger than its memory.
        let is_real = |weight: &&Tensor| weight.is_contiguous() || !weight.strides().contains(&0);
        let mut weight = graph
            .constant(inputs[1])
            .filter(|weight| weight.device() == Device::HOST)
            .filter(is_real)
            .cloned();
        if kind == Kind::Matmul {
            let Some(matrix) = weight.filter(|weight| weight.rank() == 2) else { return Ok(None) };
            weight = Some(matrix.transpose(0, 1)?);
        }
        let channel_axis = if matches!(kind, Kind::Linear | Kind::Matmul) { ty.rank() - 1 } else { 1 };
        let (Some(channels @ 1..), true) = (ty.shape()[channel_axis].fixed(), ty.dtype().is_float()) else {
            return Ok(None);
        };
        let bias = match inputs.get(2) {
            Some(&bias) => graph.constant(bias).map(numbers).transpose()?,
            None => Some(vec![0.0]),
        };
        let (call, dtype, before, after) = (call.clone(), ty.dtype(), Affine::identity(), Affine::identity());
        Ok(Some(Self {
            kind,
            call,
            inputs,
            dtype,
            channel_axis,
            channels,
            weight,
            bias,
            before,
            activation: None,
            after,
        }))
    }

    /// Takes over one more op, if that keeps the result.
    pub fn absorb(&mut self, follower: Follower) -> bool {
        match follower {
            Follower::Activation(_) if self.activation.is_some() || self.kind == Kind::ConvTranspose => {
                return false;
            }
            Follower::Activation(activation) => self.activation = Some(activation),
            Follower::Affine(next) if self.activation.is_some() => {
                let after = self.after.then(&next);
                if after.scale.len() > 1 || after.shift.len() > 1 || !is_moderate(&after) {
                    return false;
                }
                self.after = after;
            }
            Follower::Affine(next) => {
                let before = self.before.then(&next);
                let is_half = self.dtype != self.dtype.compute();
                // A half type would round each scaled weight, and a sum of two biases.
                let fits = match scales(&before) {
                    true => self.weight.is_some() && !is_half,
                    false => !is_half || (self.inputs.len() == 2 && !shifts(&self.before)),
                };
                if !fits || self.bias.is_none() || !is_moderate(&before) {
                    return false;
                }
                self.before = before;
            }
        }
        true
    }

    /// Whether each call would otherwise copy the weight, or read it in a slower order.
    pub fn needs_packing(&self) -> bool {
        self.kind == Kind::Matmul || self.weight.as_ref().is_some_and(|weight| !weight.is_contiguous())
    }

    /// Adds the one node that does it all. `packed` lets layers that shared a weight go on sharing it.
    pub fn add_to(self, graph: &mut Graph, packed: &mut Packed) -> Result<NodeId> {
        let mut inputs = self.inputs.clone();
        if let Some(weight) = &self.weight {
            let key = (address_of(weight), self.dtype, weight.shape().to_vec(), weight.strides().to_vec());
            if scales(&self.before) {
                inputs[1] = graph.add_constant(with_device(Device::HOST, || self.scaled(weight))?);
            } else if let Some(&shared) = packed.get(&key) {
                inputs[1] = shared;
            } else if self.needs_packing() {
                inputs[1] = graph.add_constant(with_device(Device::HOST, || weight.contiguous())?);
                packed.insert(key, inputs[1]);
            }
        }
        let changes_bias = shifts(&self.before) || (scales(&self.before) && inputs.len() > 2);
        if let Some(bias) = self.bias.clone().filter(|_| changes_bias) {
            let bias = Affine { scale: vec![1.0], shift: bias }.then(&self.before).shift;
            let bias = || Tensor::from_slice(&bias).expand([self.channels])?.cast(self.dtype)?.contiguous();
            inputs.truncate(2);
            inputs.push(graph.add_constant(with_device(Device::HOST, bias)?));
        }

        let mut attributes = self.call.attributes();
        if let Some((name, alpha, beta)) = self.activation {
            attributes.push(name.into());
            attributes.extend([alpha, beta, self.after.scale[0], self.after.shift[0]].map(Attribute::from));
        }
        let op = match (self.kind, self.activation) {
            (Kind::Conv, Some(_)) => ops::conv_activated::def(),
            (Kind::Linear | Kind::Matmul, Some(_)) => ops::linear_activated::def(),
            (Kind::Matmul, None) => ops::linear::def(),
            _ => self.call.op(),
        };
        graph.add_op(OpCall::new(op, inputs.len(), .., &attributes)?, &inputs)
    }

    /// The weight, with each output channel's part multiplied by its scale.
    fn scaled(&self, weight: &Tensor) -> Result<Tensor> {
        // As [groups, inputs, outputs, taps]. A filter of any other layer is a group of its own.
        let (groups, outputs, taps) = if self.kind == Kind::ConvTranspose {
            let outputs = weight.shape()[1];
            (self.channels / outputs, outputs, weight.shape()[2..].iter().product())
        } else {
            (self.channels, 1, 1)
        };
        let scale = Tensor::from_slice(&self.before.scale).cast(self.dtype)?.expand([self.channels])?;
        let grouped = weight.reshape([groups, weight.len() / (groups * outputs * taps), outputs, taps])?;
        ops::mul(grouped, scale.reshape([groups, 1, outputs, 1])?)?.reshape(weight.shape())?.contiguous()
    }
}

fn scales(affine: &Affine) -> bool {
    affine.scale.iter().any(|&scale| scale != 1.0)
}

fn shifts(affine: &Affine) -> bool {
    affine.shift.iter().any(|&shift| shift != 0.0)
}

/// Whether it is finite, and too small to make a weight or a partial sum overflow where the result does not.
fn is_moderate(affine: &Affine) -> bool {
    const LIMIT: f64 = (1u64 << 32) as f64;
    affine.scale.iter().chain(&affine.shift).all(|number| number.abs() < LIMIT)
}
