//! Takes the calls of a tape, and checks each as an eager call would.

use std::ops::Range;

use smallvec::SmallVec;

use super::Tape;
use super::device::DeviceCall;
use crate::accelerator::Recipe;
use crate::cpu::Cpu;
use crate::cpu::rowwise::Measurement;
use crate::eager::Geometry;
use crate::error::error;
use crate::op::{Backend, Form, Kernel, Kind};
use crate::shape::Dims;
use crate::staging::{OpCall, ViewOp};
use crate::{DType, Device, Result, Tensor};

/// A value on the tape that a [`TapeBuilder`] is building.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub(super) usize);

/// Whose memory a value is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Input(usize),
    Constant(usize),
    /// The buffer that was made for this slot.
    Buffer(usize),
}

#[derive(Debug)]
pub(super) struct Value {
    pub owner: Owner,
    /// A phantom, whose address is the distance from the owner's first element.
    pub layout: Tensor,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every step is an op")]
pub(super) enum Work {
    Copy,
    Op { call: OpCall, kernel: Kernel, detail: Detail },
    Device(Box<DeviceCall>),
}

impl Work {
    pub fn on_device(&self) -> Option<&DeviceCall> {
        if let Self::Device(call) = self { Some(call) } else { None }
    }
}

#[derive(Debug)]
pub(super) enum Detail {
    None,
    /// The length of each input's row.
    Rows(Dims, Measurement),
    Axes(Dims),
}

#[derive(Debug)]
pub(super) struct Pending {
    pub tag: usize,
    pub work: Work,
    pub inputs: SmallVec<[Slot; 4]>,
    pub outputs: SmallVec<[Slot; 2]>,
}

/// Builds a [`Tape`]. A slot from another builder is a panic, or stands for another value.
#[derive(Debug)]
pub struct TapeBuilder {
    pub(super) device: Device,
    pub(super) cpu: Cpu,
    pub(super) inputs: Vec<Tensor>,
    pub(super) constants: Vec<Tensor>,
    pub(super) values: Vec<Value>,
    pub(super) pending: Vec<Pending>,
    /// Runs of `pending` to fuse, in order.
    pub(super) groups: Vec<Range<usize>>,
    tag: usize,
}

impl TapeBuilder {
    /// An empty tape.
    ///
    /// # Errors
    /// If `device` is a simulated GPU.
    pub fn new(device: Device) -> Result<Self> {
        if device.is_simulated() {
            return Err(error!(Device, "a tape runs on a CPU or a real GPU, not on {device:#}"));
        }
        let (inputs, constants, values, pending, groups) = Default::default();
        Ok(Self { device, cpu: Cpu::current()?, inputs, constants, values, pending, groups, tag: 0 })
    }

    /// Whether a tape can hold the call: it has a kernel over views, no state, and no input that it updates.
    pub fn supports(call: &OpCall) -> bool {
        let (op, signature) = (call.op(), call.op().signature());
        !op.works_on_tensors()
            && !signature.traits.stateful
            && signature.inputs.iter().all(|input| input.form != Form::InPlace)
    }

    /// Whether a tape on a real GPU can hold it too, if the inputs that it reads on the host are constants.
    pub fn supports_on_gpu(call: &OpCall, key: DType) -> bool {
        let (op, signature) = (call.op(), call.op().signature());
        Self::supports(call)
            && signature.traits.host_outputs == 0
            && (signature.traits.host_inputs == 0 || signature.kind == Kind::General)
            && matches!(op.accelerated(key), Ok(Some(_)))
    }

    /// Whether a value of a tape on a real GPU is in host memory.
    pub(super) fn is_on_host(&self, slot: Slot) -> bool {
        matches!(self.values[slot.0].owner, Owner::Constant(index) if self.constants[index].home() != self.device.home())
    }

    /// Sets the number by which [`Tape::run`] names the steps that are added from now on.
    pub fn tag(&mut self, tag: usize) {
        self.tag = tag;
    }

    /// A phantom with the dtype and layout of a value.
    pub fn layout(&self, slot: Slot) -> &Tensor {
        &self.values[slot.0].layout
    }

    fn push(&mut self, owner: Owner, layout: Tensor) -> Slot {
        self.values.push(Value { owner, layout });
        Slot(self.values.len() - 1)
    }

    fn buffer(&mut self, dtype: DType, shape: &[usize]) -> Result<Slot> {
        Ok(self.push(Owner::Buffer(self.values.len()), Tensor::phantom(dtype, shape)?))
    }

    /// The next input, which in each run is laid out as `model` is.
    pub fn input(&mut self, model: &Tensor) -> Slot {
        self.inputs.push(model.to_phantom());
        self.push(Owner::Input(self.inputs.len() - 1), model.to_phantom())
    }

    /// A value that is the same in every run.
    ///
    /// # Errors
    /// If it is not on the tape's device. A tape on a real GPU takes those of the host too.
    pub fn constant(&mut self, tensor: &Tensor) -> Result<Slot> {
        if tensor.home() != self.device.home()
            && !(self.device.is_real_gpu() && tensor.home() == Device::HOST.home())
        {
            return Err(error!(Device, "a constant of the tape is not on {:#}; copy it there", self.device));
        }
        self.constants.push(tensor.clone());
        Ok(self.push(Owner::Constant(self.constants.len() - 1), tensor.to_phantom()))
    }

    /// A view of a value, after a copy where the eager method would make one.
    pub fn view(&mut self, view: &ViewOp, mut x: Slot, given: &[i64]) -> Result<Slot> {
        if view.copies(self.layout(x), given)? {
            if self.is_on_host(x) {
                return Err(error!(
                    Device,
                    "a tape on {:#} cannot copy on the host; make the view first", self.device
                ));
            }
            let model = self.layout(x).clone();
            let copy = self.buffer(model.dtype(), model.shape())?;
            let (inputs, outputs) = ([x].into_iter().collect(), [copy].into_iter().collect());
            self.pending.push(Pending { tag: self.tag, work: Work::Copy, inputs, outputs });
            x = copy;
        }
        Ok(self.push(self.values[x.0].owner, view.apply(self.layout(x), given)?))
    }

    /// The results of a call that the tape [`supports`](Self::supports).
    pub fn call(&mut self, call: &OpCall, inputs: &[Slot]) -> Result<SmallVec<[Slot; 2]>> {
        let op = call.op();
        if !Self::supports(call) {
            return Err(error!(Argument, "a tape cannot hold this op; call it by itself").in_op(op.name()));
        }
        self.add_call(call, inputs).map_err(|error| error.in_op(op.name()))
    }

    fn add_call(&mut self, call: &OpCall, inputs: &[Slot]) -> Result<SmallVec<[Slot; 2]>> {
        let (op, signature) = (call.op(), call.op().signature());
        let layouts: SmallVec<[_; 4]> = inputs.iter().map(|&slot| self.layout(slot).clone()).collect();
        let (key, types) = call.result_types(&layouts)?;
        let outputs: SmallVec<_> =
            types.iter().map(|(dtype, shape)| self.buffer(*dtype, shape)).collect::<Result<_>>()?;
        if self.device.is_real_gpu() {
            let work = self.device_work(call, key, inputs)?;
            self.pending.push(Pending {
                tag: self.tag,
                work,
                inputs: inputs.into(),
                outputs: outputs.clone(),
            });
            return Ok(outputs);
        }
        let kernel = *op.kernel(Backend::Cpu, key)?;
        let mut inputs = SmallVec::from_slice(inputs);
        // A hand-written kernel that stands in for a body gets its inputs broadcast.
        let mut expand = |this: &mut Self, shape: &dyn Fn(usize) -> Dims| -> Result<()> {
            for (index, input) in
                inputs.iter_mut().enumerate().filter(|_| matches!(kernel, Kernel::General(_)))
            {
                let input: &mut Slot = input;
                *input = this.push(this.values[input.0].owner, layouts[index].expand(shape(index))?);
            }
            Ok(())
        };
        let detail = match signature.kind {
            Kind::Elementwise => expand(self, &|_| types[0].1.clone()).map(|()| Detail::None)?,
            Kind::Rowwise => {
                let rows =
                    Geometry::new(signature, op.measure(), &layouts.iter().collect::<SmallVec<[_; 4]>>())?;
                expand(self, &|index| rows.shape_with(rows.lengths[index]))?;
                Detail::Rows(rows.lengths, rows.measurement)
            }
            Kind::Reduce => Detail::Axes(call.axes().resolve(layouts[0].shape())?.0),
            Kind::General => Detail::None,
        };
        let work = Work::Op { call: call.clone(), kernel, detail };
        self.pending.push(Pending { tag: self.tag, work, inputs, outputs: outputs.clone() });
        Ok(outputs)
    }

    fn device_work(&self, call: &OpCall, key: DType, inputs: &[Slot]) -> Result<Work> {
        let (op, mut places) = (call.op(), call.positions().zip(inputs));
        let are_in_place = places
            .all(|(position, &slot)| self.is_on_host(slot) == op.signature().traits.is_host_input(position));
        let kernel = op.accelerated(key)?.filter(|_| are_in_place && Self::supports_on_gpu(call, key));
        let kernel = kernel
            .ok_or_else(|| error!(Argument, "a tape on a GPU cannot hold this call; make it by itself"))?;
        let layouts: SmallVec<[_; 4]> = inputs.iter().map(|&slot| self.layout(slot)).collect();
        let recipe = Recipe::new(op, &layouts, call.arities(), call.axes())?;
        Ok(Work::Device(Box::new(DeviceCall { call: call.clone(), key, kernel, recipe })))
    }

    /// Runs the calls that `add` makes together, a tile at a time, where their kinds and shapes allow it.
    pub fn fused<T>(&mut self, add: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (start, groups) = (self.pending.len(), self.groups.len());
        let result = add(self)?;
        self.groups.truncate(groups);
        self.groups.push(start..self.pending.len());
        Ok(result)
    }

    /// The tape that gives `outputs`.
    pub fn finish(self, outputs: &[Slot]) -> Result<Tape> {
        super::lower::lower(self, outputs)
    }
}
