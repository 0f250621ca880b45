//! One piece of work for a GPU, as an eager call and a tape both describe it.

use smallvec::SmallVec;

use super::{Kept, Sink};
use crate::eager::{AxisList, Geometry};
use crate::gpu::{GpuCall, GpuInput, GpuView};
use crate::op::{Attribute, Form, Kind, OpDef};
use crate::shape::Dims;
use crate::view::AnyView;
use crate::{DType, Result, Tensor};

/// A kernel with its operands. Outputs are contiguous, and apart from the inputs, unless one is the
/// very same elements as an input of a body that reads each element only for its own position.
#[derive(Debug)]
#[expect(missing_docs, reason = "each field is the parameter of that name")]
pub enum Job<'a> {
    /// A copy of any layout.
    Copy { from: &'a GpuView, to: &'a GpuView },
    /// The operands are the inputs, which broadcast, and then the outputs.
    Elementwise { kernel: &'a Kept, operands: &'a [GpuView], attributes: &'a [Attribute<'a>] },
    /// Likewise, each with the length of its row.
    Rowwise { kernel: &'a Kept, operands: &'a [(GpuView, usize)], attributes: &'a [Attribute<'a>] },
    /// The axes are in rising order.
    Reduce {
        kernel: &'a Kept,
        input: &'a GpuView,
        axes: &'a [usize],
        output: &'a GpuView,
        attributes: &'a [Attribute<'a>],
    },
    /// A hand-written kernel, whose outputs may need to be zeroed first.
    General { kernel: &'a Kept, call: &'a GpuCall<'a>, starts_from_zeros: bool },
}

/// One op of a fused chain.
#[derive(Debug)]
pub struct Link {
    /// An elementwise or rowwise op.
    pub op: &'static OpDef,
    /// Its type parameter.
    pub key: DType,
    /// The number of the value that each of its inputs is.
    pub inputs: SmallVec<[usize; 4]>,
}

/// What a job needs beside its kernel and its operands.
#[derive(Clone, Debug)]
pub(crate) enum Recipe {
    Elementwise,
    /// The length of each operand's row, and whether the body reads an element for another position.
    Rowwise {
        lengths: Dims,
        shifts: bool,
    },
    Reduce(Dims),
    /// How many tensors each input takes.
    General(&'static OpDef, Dims),
}

/// The operands of a call.
#[derive(Default)]
pub(crate) struct Operands<'a> {
    /// The inputs on the GPU, and then the outputs.
    pub views: SmallVec<[GpuView; 6]>,
    /// The inputs that a general op keeps in host memory.
    pub on_host: SmallVec<[AnyView<'a>; 2]>,
}

impl Recipe {
    /// For a call whose shapes have been checked.
    pub fn new(
        op: &'static OpDef,
        inputs: &[&Tensor],
        arities: impl Iterator<Item = usize>,
        axes: &AxisList,
    ) -> Result<Self> {
        let signature = op.signature();
        Ok(match signature.kind {
            Kind::Elementwise => Self::Elementwise,
            Kind::Rowwise => {
                let Geometry { mut lengths, measurement, .. } =
                    Geometry::new(signature, op.measure(), inputs)?;
                lengths.extend_from_slice(&measurement.outputs[..signature.outputs.len()]);
                Self::Rowwise { lengths, shifts: measurement.shifts }
            }
            Kind::Reduce => Self::Reduce(axes.resolve(inputs[0].shape())?.0),
            Kind::General => Self::General(op, arities.collect()),
        })
    }

    /// Whether the only output may be written over an input of its dtype and shape.
    pub fn writes_in_step(&self) -> bool {
        matches!(self, Self::Elementwise | Self::Rowwise { shifts: false, .. })
    }

    /// Gives the job to `sink`.
    pub fn submit(
        &self,
        name: &'static str,
        kernel: &Kept,
        Operands { views, on_host }: &Operands<'_>,
        attributes: &[Attribute<'_>],
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        match self {
            Self::Elementwise => sink(name, &Job::Elementwise { kernel, operands: views, attributes }),
            Self::Rowwise { lengths, .. } => {
                let operands: SmallVec<[_; 6]> = views.iter().cloned().zip(lengths.iter().copied()).collect();
                sink(name, &Job::Rowwise { kernel, operands: &operands, attributes })
            }
            Self::Reduce(axes) => {
                sink(name, &Job::Reduce { kernel, input: &views[0], axes, output: &views[1], attributes })
            }
            Self::General(op, arities) => {
                let (signature, mut views, mut on_host) =
                    (op.signature(), &views[..], on_host.iter().copied());
                let mut inputs = SmallVec::<[_; 4]>::new();
                for (index, (param, &count)) in signature.inputs.iter().zip(arities).enumerate() {
                    let mut take = || views.split_off(..count).expect("the inputs have been counted");
                    inputs.push(match param.form {
                        _ if signature.traits.is_host_input(index) => {
                            on_host.by_ref().take(count).last().map_or(GpuInput::Absent, GpuInput::Host)
                        }
                        Form::Variadic => GpuInput::Many(take().to_vec()),
                        _ => take().first().cloned().map_or(GpuInput::Absent, GpuInput::One),
                    });
                }
                let call = &GpuCall { inputs: &inputs, outputs: views, attributes };
                sink(name, &Job::General { kernel, call, starts_from_zeros: !op.overwrites })
            }
        }
    }
}
