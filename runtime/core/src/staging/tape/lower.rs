//! Gives each value its memory, and each call its step.

use smallvec::SmallVec;

use super::arena::Arena;
use super::builder::{Detail, Owner, Pending, Slot, TapeBuilder, Work};
use super::device::{self, Chain, Replay};
use super::step::{Action, Driven, Operand, Place, Step, Stripe};
use super::{ABSOLUTE, ARENA, FIRST_INPUT, Output, Tape, fused};
use crate::cpu::reduce::LEAF_ALONG;
use crate::cpu::{GRAIN, Grid};
use crate::op::{Attribute, Kernel};
use crate::staging::OpCall;
use crate::tensor::SMALL_BYTES;
use crate::tensor::layout::broadcast_stride;
use crate::{Result, Tensor};

/// More rows than this, each shorter than [`SHORT_ROW`], are better gathered by the driver.
const FEW_ROWS: usize = 24;
const SHORT_ROW: usize = 64;

pub(super) struct Lowering {
    pub tape: TapeBuilder,
    /// For each buffer, the last unit that touches it. A unit is one call, or a fused run of them.
    last_use: Vec<usize>,
    /// Where each buffer is, while it lives.
    places: Vec<Option<Place>>,
    arena: Arena,
    /// The bytes of the constants that were made here.
    made_bytes: usize,
}

/// The last use of a buffer that an output is in.
const KEPT: usize = usize::MAX;

pub(super) fn lower(mut tape: TapeBuilder, outputs: &[Slot]) -> Result<Tape> {
    let lengths = fused::unit_lengths(&tape);
    let mut pending = std::mem::take(&mut tape.pending).into_iter();
    let units: Vec<SmallVec<[Pending; 1]>> =
        lengths.iter().map(|&len| pending.by_ref().take(len).collect()).collect();
    let (last_use, places) = (vec![0; tape.values.len()], vec![None; tape.values.len()]);
    let mut this = Lowering { tape, last_use, places, arena: Arena::default(), made_bytes: 0 };
    for (index, unit) in units.iter().enumerate() {
        for buffer in this.buffers_of(unit) {
            this.last_use[buffer] = index;
        }
    }
    let mut kept = Vec::new();
    for &output in outputs {
        if let Some(buffer) = this.buffer_of(output).filter(|&buffer| this.last_use[buffer] != KEPT) {
            this.last_use[buffer] = KEPT;
            this.places[buffer] =
                Some(Place { base: FIRST_INPUT + this.tape.inputs.len() + kept.len(), offset: 0 });
            kept.push(this.tape.layout(Slot(buffer)).clone());
        }
    }
    // The table of bases is at the start of the arena.
    this.arena.take((FIRST_INPUT + this.tape.inputs.len() + kept.len()) * size_of::<u64>())?;
    let steps: Vec<_> =
        units.into_iter().enumerate().map(|(index, unit)| this.step(index, unit)).collect::<Result<_>>()?;
    let output = |&slot: &Slot| {
        let constant =
            if let Owner::Constant(index) = this.tape.values[slot.0].owner { Some(index) } else { None };
        Output { operand: this.operand(slot), constant }
    };
    let outputs = outputs.iter().map(output).collect();
    let TapeBuilder { device, cpu, inputs, constants, .. } = this.tape;
    let (mut arena_bytes, made_bytes) = (this.arena.bytes, this.made_bytes);
    let replay = device
        .is_real_gpu()
        .then(|| Box::new(Replay::new(inputs.iter().chain(&kept), steps.len(), &mut arena_bytes)));
    Ok(Tape {
        replay,
        device,
        level: cpu.level(),
        inputs,
        constants,
        kept,
        arena_bytes,
        made_bytes,
        steps,
        outputs,
    })
}

impl Lowering {
    fn buffer_of(&self, slot: Slot) -> Option<usize> {
        if let Owner::Buffer(buffer) = self.tape.values[slot.0].owner { Some(buffer) } else { None }
    }

    fn buffers_of(&self, unit: &[Pending]) -> SmallVec<[usize; 8]> {
        let slots = unit.iter().flat_map(|call| call.inputs.iter().chain(&call.outputs));
        slots.filter_map(|&slot| self.buffer_of(slot)).collect()
    }

    /// Whether anything after unit `index` reads the buffer that was made for `slot`.
    pub fn outlives(&self, slot: Slot, index: usize) -> bool {
        self.last_use[slot.0] > index
    }

    pub fn operand(&self, slot: Slot) -> Operand {
        let value = &self.tape.values[slot.0];
        let Place { base, offset } = match value.owner {
            Owner::Input(index) => Place { base: FIRST_INPUT + index, offset: 0 },
            Owner::Constant(index) => {
                Place { base: ABSOLUTE, offset: self.tape.constants[index].data().expose_provenance() }
            }
            Owner::Buffer(buffer) => self.places[buffer].expect("a buffer lives until its last use"),
        };
        Operand {
            place: Place { base, offset: offset.wrapping_add(value.layout.data().addr()) },
            layout: value.layout.clone(),
        }
    }

    /// A constant broadcast to `shape`, contiguous and in its compute dtype. `None` for any other value.
    pub fn spread(&mut self, slot: Slot, shape: &[usize]) -> Result<Option<Place>> {
        let Owner::Constant(index) = self.tape.values[slot.0].owner else { return Ok(None) };
        let (source, layout) = (self.operand(slot), self.tape.layout(slot));
        let constant = self.tape.constants[index].viewed_as(layout, source.place.offset)?;
        let constant = if constant.len() == 1 { constant.reshape([])? } else { constant };
        let spread =
            constant.expand(shape)?.elements().converted(&self.tape.cpu, layout.dtype().compute())?;
        let place = Place { base: ABSOLUTE, offset: spread.data().expose_provenance() };
        self.made_bytes += spread.byte_len();
        self.tape.constants.push(spread);
        Ok(Some(place))
    }

    fn step(&mut self, index: usize, mut unit: SmallVec<[Pending; 1]>) -> Result<Step> {
        let (tag, buffers) = (unit[0].tag, self.buffers_of(&unit));
        let is_fused = unit.len() > 1;
        let outputs = unit.iter().flat_map(|call| call.outputs.iter().copied());
        let mut outputs: SmallVec<[_; 4]> = outputs.collect();
        let lasting: SmallVec<_> =
            outputs.iter().copied().filter(|&output| self.outlives(output, index)).collect();
        let is_on_gpu = self.tape.device.is_real_gpu();
        let chain = (is_fused && is_on_gpu).then(|| Chain::new(self, &unit, &lasting)).flatten();
        // Calls that a GPU does not fuse run one after another, and need memory for all their values.
        if chain.is_some() || is_fused && !is_on_gpu {
            outputs = lasting;
        }
        let mut given_away = None;
        for &output in &outputs {
            if self.places[output.0].is_none() {
                given_away = self.overwritable(index, &unit, &outputs);
                self.places[output.0] = match given_away {
                    Some(buffer) => self.places[buffer],
                    None => Some(Place {
                        base: ARENA,
                        offset: self.arena.take(self.tape.layout(output).byte_len())?,
                    }),
                };
            }
        }
        let action = match chain {
            Some(chain) => Action::Launches(vec![chain.into_launch(self, &outputs)]),
            None if is_on_gpu => {
                Action::Launches(unit.into_iter().map(|call| device::single(self, call)).collect())
            }
            None if is_fused => fused::lower(self, &unit, &outputs)?,
            None => self.single(unit.remove(0))?,
        };
        for buffer in buffers.into_iter().filter(|&buffer| self.last_use[buffer] == index) {
            if let Some(place) = self.places[buffer].take().filter(|_| given_away != Some(buffer)) {
                self.arena.give(place.offset, self.tape.layout(Slot(buffer)).byte_len());
            }
        }
        Ok(Step { tag, action })
    }

    /// A buffer that the unit reads for the last time, element for element, and so can hold its only output.
    fn overwritable(&self, index: usize, unit: &[Pending], outputs: &[Slot]) -> Option<usize> {
        let (last, &[output]) = (unit.last()?, outputs) else { return None };
        let writes_in_step = match &last.work {
            Work::Op { kernel: Kernel::Elementwise(_), .. } => true,
            Work::Op { kernel: Kernel::Rowwise(_), detail: Detail::Rows(_, measurement), .. } => {
                !measurement.shifts
            }
            // The threads of a fused kernel do not wait for each other between its members.
            Work::Device(_) => {
                unit.iter().filter_map(|call| call.work.on_device()).all(|call| call.recipe.writes_in_step())
            }
            _ => false,
        };
        let model = self.tape.layout(output);
        let is_whole = |slot: Slot| {
            self.tape.layout(slot).is_laid_out_as(model) && self.tape.layout(slot).data().is_null()
        };
        let reads = || {
            unit.iter().flat_map(|call| &call.inputs).filter_map(|&slot| Some((slot, self.buffer_of(slot)?)))
        };
        let is_free = |&buffer: &usize| {
            self.last_use[buffer] == index
                && self.places[buffer].is_some()
                && self.tape.layout(Slot(buffer)).byte_len() == model.byte_len()
                && reads().all(|(slot, read)| read != buffer || is_whole(slot))
        };
        (writes_in_step && last.outputs[..] == [output])
            .then(|| reads().map(|(_, buffer)| buffer).find(is_free))?
    }

    fn single(&mut self, call: Pending) -> Result<Action> {
        let slots: SmallVec<[_; 6]> = call.inputs.iter().chain(&call.outputs).copied().collect();
        let (operands, inputs): (Vec<_>, _) =
            (slots.iter().map(|&slot| self.operand(slot)).collect(), call.inputs.len());
        let is_simple = |operand: &Operand| {
            let layout = &operand.layout;
            (1..GRAIN / 2).contains(&layout.len()) && layout.dtype() == layout.dtype().compute()
        };
        if let Work::Op { call, kernel, detail } = &call.work
            && operands.iter().all(is_simple)
        {
            let found = match (kernel, detail) {
                (Kernel::Elementwise(_), _) => self.element_stripes(&slots, &operands)?,
                (Kernel::Rowwise(_), Detail::Rows(lengths, measurement)) => {
                    row_stripes(&operands, lengths.iter().copied().chain(measurement.outputs))
                }
                (Kernel::Reduce(_), _) => whole_stripes(&operands),
                _ => None,
            };
            if let Some((rows, stripes)) = found {
                let scratch_bytes =
                    if let Detail::Rows(_, measurement) = detail { measurement.scratch } else { 0 };
                return Ok(Action::Direct {
                    kernel: *kernel,
                    rows,
                    inputs,
                    stripes,
                    attributes: numbers(call),
                    scratch_bytes,
                });
            }
        }
        Ok(Action::Driven(Box::new(Driven { work: call.work, inputs, operands })))
    }

    fn element_stripes(
        &mut self,
        slots: &[Slot],
        operands: &[Operand],
    ) -> Result<Option<(usize, Box<[Stripe]>)>> {
        let output = &operands[operands.len() - 1].layout;
        let mut usable = SmallVec::<[(Place, &Tensor); 6]>::new();
        for (&slot, operand) in slots.iter().zip(operands) {
            // A small constant is broadcast once, here.
            let is_worth_it = output.len() <= SMALL_BYTES / 8
                && !(operand.layout.is_contiguous() && operand.layout.len() == output.len());
            let spread = if is_worth_it { self.spread(slot, output.shape())? } else { None };
            usable.push(spread.map_or((operand.place, &operand.layout), |place| (place, output)));
        }
        let stride = |operand: usize, axis| stride_of(usable[operand].1, axis, output.rank());
        let grid = Grid::new(output.shape(), usable.len(), stride);
        let Some(([rows, len], [steps, along])) = grid.as_matrix() else { return Ok(None) };
        let stripe = |((&(place, _), operand), &step): ((&(Place, _), &Operand), &isize)| Stripe {
            place,
            step: step * operand.layout.dtype().size() as isize,
            len,
        };
        let is_direct = along.iter().all(|&stride| stride == 1) && (rows <= FEW_ROWS || len >= SHORT_ROW);
        Ok(is_direct.then(|| (rows, usable.iter().zip(operands).zip(steps).map(stripe).collect())))
    }
}

fn stride_of(layout: &Tensor, axis: usize, rank: usize) -> isize {
    broadcast_stride(layout.shape(), layout.strides(), axis, rank)
}

fn row_stripes(operands: &[Operand], lengths: impl Iterator<Item = usize>) -> Option<(usize, Box<[Stripe]>)> {
    let (_, leading) = operands.last()?.layout.shape().split_last()?;
    let stride = |operand: usize, axis| stride_of(&operands[operand].layout, axis, leading.len() + 1);
    let grid = Grid::new(leading, operands.len(), stride);
    let ([1, rows], [_, steps]) = grid.as_matrix()? else { return None };
    let stripes =
        operands.iter().zip(lengths).zip(steps).enumerate().map(|(index, ((operand, len), &step))| {
            let step = step * operand.layout.dtype().size() as isize;
            (len == 1 || stride(index, leading.len()) == 1).then_some(Stripe {
                place: operand.place,
                step,
                len,
            })
        });
    Some((rows, stripes.collect::<Option<_>>()?))
}

/// A short contiguous input that becomes one value.
fn whole_stripes(operands: &[Operand]) -> Option<(usize, Box<[Stripe]>)> {
    let (input, output) = (&operands[0].layout, &operands[1].layout);
    let stripe = |operand: &Operand| Stripe { place: operand.place, step: 0, len: operand.layout.len() };
    (input.is_contiguous() && input.len() <= LEAF_ALONG && output.len() == 1)
        .then(|| (1, operands.iter().map(stripe).collect()))
}

/// The attributes of a body, which are all numbers.
pub(super) fn numbers(call: &OpCall) -> Box<[Attribute<'static>]> {
    let number = |attribute| {
        if let Attribute::Scalar(scalar) = attribute { Some(Attribute::Scalar(scalar)) } else { None }
    };
    call.attributes().into_iter().filter_map(number).collect()
}
