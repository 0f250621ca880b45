//! The steps of a tape on a real GPU, which the backend may record once and repeat as a whole.
//!
//! The invariant of a [step](super::step) holds, with every operand in the memory of the tape's
//! device, apart from the constants that a general op reads on the host.
#![expect(unsafe_code)]

use std::sync::OnceLock;

use smallvec::SmallVec;

use super::builder::{Pending, Slot, Work};
use super::lower::{Lowering, numbers};
use super::step::{Action, Operand, Step};
use super::{ARENA, FIRST_INPUT, Tape};
use crate::accelerator::{self, Job, Kept, Link, Operands, Recipe, Sink};
use crate::op::Attribute;
use crate::shape::Dims;
use crate::staging::OpCall;
use crate::{DType, Result, Tensor};

/// The most bytes of an input or a result that passes through the arena.
const MOST_RELAYED_BYTES: usize = 1 << 20;

/// A copy through the arena must spare at least this many launches.
const STEPS_PER_RELAY: usize = 4;

/// One call on a real GPU.
#[derive(Debug)]
pub(super) struct DeviceCall {
    pub call: OpCall,
    pub key: DType,
    pub kernel: &'static Kept,
    pub recipe: Recipe,
}

#[derive(Debug)]
pub(super) struct Launch {
    what: What,
    /// The inputs and then the outputs, each with whether it is in host memory.
    operands: Vec<(Operand, bool)>,
}

#[derive(Debug)]
enum What {
    Copy,
    Call(Box<DeviceCall>),
    Chain { kernel: Kept, recipe: Recipe, attributes: Box<[Attribute<'static>]> },
}

/// What a tape on a real GPU has beside its steps.
#[derive(Debug, Default)]
pub(super) struct Replay {
    memo: OnceLock<Kept>,
    /// A recording holds addresses, and those of inputs and results may differ in each run. So small
    /// ones are copied through the end of the arena. Each is a base, its offset there, and its bytes.
    relays: Vec<(usize, usize, usize)>,
}

impl Replay {
    /// `ends` are the inputs and then the kept buffers. The arena grows by what is relayed.
    pub fn new<'a>(ends: impl Iterator<Item = &'a Tensor>, steps: usize, arena_bytes: &mut usize) -> Self {
        let is_small =
            |end: &Tensor| end.is_contiguous() && (1..=MOST_RELAYED_BYTES).contains(&end.byte_len());
        let mut small: Vec<_> = (FIRST_INPUT..).zip(ends).filter(|(_, end)| is_small(end)).collect();
        if small.len() * STEPS_PER_RELAY > steps {
            small.clear();
        }
        let place = |(base, end): (usize, &Tensor)| {
            let offset = arena_bytes.next_multiple_of(256);
            *arena_bytes = offset + end.byte_len();
            (base, offset, end.byte_len())
        };
        Self { memo: OnceLock::new(), relays: small.into_iter().map(place).collect() }
    }
}

/// The launch of one call or copy.
pub(super) fn single(lowering: &Lowering, Pending { work, inputs, outputs, .. }: Pending) -> Launch {
    let operand = |&slot: &Slot| (lowering.operand(slot), lowering.tape.is_on_host(slot));
    let what = if let Work::Device(call) = work { What::Call(call) } else { What::Copy };
    Launch { what, operands: inputs.iter().chain(&outputs).map(operand).collect() }
}

/// A fused kernel that does not yet have its operands.
pub(super) struct Chain {
    what: What,
    inputs: Vec<Slot>,
}

impl Chain {
    /// The kernel for a unit whose values `outputs` are read after it, if the backend can make one.
    pub fn new(lowering: &Lowering, unit: &[Pending], outputs: &[Slot]) -> Option<Self> {
        let width = lowering.tape.layout(*outputs.first()?).shape().last().copied().unwrap_or(1);
        let calls = || unit.iter().filter_map(|pending| Some((pending, pending.work.on_device()?)));
        let made: Vec<_> = unit.iter().flat_map(|pending| pending.outputs.iter().copied()).collect();
        // Each input of a call, with the length of its row.
        let reads = |(pending, call): (&Pending, &DeviceCall)| -> SmallVec<[(Slot, usize); 4]> {
            let len = |index: usize| {
                if let Recipe::Rowwise { lengths, .. } = &call.recipe { lengths[index] } else { width }
            };
            pending.inputs.iter().enumerate().map(|(index, &slot)| (slot, len(index))).collect()
        };
        let mut inputs = Vec::new();
        for read in calls().flat_map(reads).filter(|read| !made.contains(&read.0)) {
            inputs.extend(Some(read).filter(|read| !inputs.contains(read)));
        }
        let number_of_made = |slot: Slot| Some(inputs.len() + made.iter().position(|&own| own == slot)?);
        let number = |read: (Slot, usize)| {
            number_of_made(read.0).or_else(|| inputs.iter().position(|&own| own == read))
        };
        let link = |pair @ (_, call): (_, &DeviceCall)| {
            Some(Link {
                op: call.call.op(),
                key: call.key,
                inputs: reads(pair).into_iter().map(number).collect::<Option<_>>()?,
            })
        };
        let kernel = accelerator::get().chain(
            &calls().map(link).collect::<Option<Vec<_>>>()?,
            &inputs.iter().map(|&(slot, _)| lowering.tape.layout(slot).dtype()).collect::<Vec<_>>(),
            &outputs.iter().map(|&slot| number_of_made(slot)).collect::<Option<Vec<_>>>()?,
        )?;
        let lengths: Dims = inputs.iter().map(|read| read.1).chain(outputs.iter().map(|_| width)).collect();
        let recipe = match calls().all(|(_, call)| matches!(call.recipe, Recipe::Elementwise)) {
            true => Recipe::Elementwise,
            false => {
                Recipe::Rowwise { lengths, shifts: calls().any(|(_, call)| !call.recipe.writes_in_step()) }
            }
        };
        let attributes = calls().flat_map(|(_, call)| numbers(&call.call)).collect();
        Some(Self {
            what: What::Chain { kernel, recipe, attributes },
            inputs: inputs.iter().map(|read| read.0).collect(),
        })
    }

    pub fn into_launch(self, lowering: &Lowering, outputs: &[Slot]) -> Launch {
        let operands = self.inputs.iter().chain(outputs).map(|&slot| (lowering.operand(slot), false));
        Launch { operands: operands.collect(), what: self.what }
    }
}

impl Step {
    fn submit(&self, bases: &[u64], sink: &mut Sink<'_>) -> Result<()> {
        let Action::Launches(launches) = &self.action else { unreachable!("the tape is on a real GPU") };
        for Launch { what, operands: all } in launches {
            let mut operands = Operands::default();
            for (operand, is_on_host) in all {
                match is_on_host {
                    // SAFETY: the invariant; this is a constant that the tape holds.
                    true => operands.on_host.push(unsafe { operand.view(bases) }),
                    false => operands
                        .views
                        .push(operand.layout.laid_out_at(operand.place.address(bases).addr() as u64)),
                }
            }
            let (name, result) = match what {
                What::Copy => (
                    "contiguous",
                    sink("contiguous", &Job::Copy { from: &operands.views[0], to: &operands.views[1] }),
                ),
                What::Call(own) => {
                    let name = own.call.op().name();
                    (name, own.recipe.submit(name, own.kernel, &operands, &own.call.attributes(), sink))
                }
                What::Chain { kernel, recipe, attributes } => {
                    ("fused", recipe.submit("fused", kernel, &operands, attributes, sink))
                }
            };
            result.map_err(|error| if error.op().is_some() { error } else { error.in_op(name) })?;
        }
        Ok(())
    }
}

impl Tape {
    /// [`run`](Self::run), for inputs that it accepts.
    pub(super) fn run_on_gpu(
        &self,
        replay: &Replay,
        inputs: &[&Tensor],
        after_step: Option<&mut dyn FnMut(usize) -> Result<()>>,
    ) -> Result<SmallVec<[Tensor; 8]>> {
        let (device, backend) = (self.device, accelerator::get());
        // Taken first and dropped last, so that the pool gives the same block to the next run.
        let arena = Tensor::unfilled_on(device, DType::U8, &[self.arena_bytes])?;
        let kept = self.kept.iter().map(|model| Tensor::unfilled_on(device, model.dtype(), model.shape()));
        let kept = kept.collect::<Result<SmallVec<[_; 8]>>>()?;
        let owners = [&arena].into_iter().chain(inputs.iter().copied()).chain(&kept);
        let own: SmallVec<[u64; 16]> =
            [0].into_iter().chain(owners.map(|owner| owner.data().addr() as u64)).collect();
        let mut bases = own.clone();
        replay.relays.iter().for_each(|&(base, offset, _)| bases[base] = own[ARENA] + offset as u64);
        let relay = |are_inputs: bool, from: &[u64], to: &[u64]| {
            let mut relays =
                replay.relays.iter().filter(|relay| (relay.0 < FIRST_INPUT + inputs.len()) == are_inputs);
            // SAFETY: one end is the whole of a contiguous tensor, and the other its own part of the arena.
            relays.try_for_each(|&(base, _, bytes)| unsafe {
                backend.copy((device, from[base]), (device, to[base]), bytes)
            })
        };

        relay(true, &own, &bases)?;
        if let Some(after_step) = after_step {
            for step in &self.steps {
                // SAFETY: the invariant, since the tape has checked its inputs and made its other bases.
                step.submit(&bases, &mut |name, job| unsafe { backend.run(device, name, job) })?;
                backend.synchronize(device).and_then(|()| after_step(step.tag))?;
            }
        } else {
            let jobs = |sink: &mut Sink<'_>| self.steps.iter().try_for_each(|step| step.submit(&bases, sink));
            // SAFETY: as above. The jobs depend on nothing but the bases, and the memo is dropped before the steps.
            unsafe { backend.replay(device, &replay.memo, &bases, &jobs) }?;
        }
        relay(false, &bases, &own)?;
        self.results(inputs, &kept, &own)
    }
}
