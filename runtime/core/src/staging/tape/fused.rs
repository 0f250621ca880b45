//! Several elementwise and rowwise calls of one shape, run together on one tile after another.
//!
//! Each keeps its own compiled kernel. What passes between them stays in the first-level cache.
#![expect(unsafe_code)]

use std::collections::HashMap;
use std::ptr;

use smallvec::SmallVec;

use super::builder::{Detail, Owner, Pending, Slot, TapeBuilder, Work};
use super::lower::{Lowering, numbers};
use super::step::{Action, Operand, Place};
use crate::accelerator::Recipe;
use crate::cpu::copy::{self, Block};
use crate::cpu::rowwise::{Rows, Task};
use crate::cpu::{self, Cpu};
use crate::limits::{MAX_INPUTS, MAX_OUTPUTS};
use crate::op::{Attribute, Kernel};
use crate::simd::prefetch;
use crate::{DType, Result};

/// The elements that elementwise calls take at a time. Fewer cost more in calls, and more leave the cache.
const TILE: usize = 1024;

/// Fewer elements than this are in the cache anyway.
const WORTH_FUSING: usize = 2048;

/// The most calls in one unit, which bounds its operands and the work of planning it.
const MOST_MEMBERS: usize = 64;

const CACHE_LINE: usize = 64;

#[derive(Debug)]
pub(super) struct Fused {
    members: Vec<Member>,
    /// What is read from outside and then what is written there, each with the length of its row.
    operands: Vec<(Operand, usize)>,
    inputs: usize,
    /// The length of a row, if a member is rowwise.
    row: Option<usize>,
    temporaries: usize,
    /// The size of the widest element in a temporary.
    widest: usize,
    /// The scratch of the rowwise member that needs most.
    row_scratch: usize,
}

#[derive(Debug)]
struct Member {
    kernel: Kernel,
    attributes: Box<[Attribute<'static>]>,
    inputs: usize,
    /// The inputs, then the outputs.
    sources: SmallVec<[Source; 4]>,
    /// The outputs of a half type that later members read. They are rounded, as if they had been stored.
    rounded: SmallVec<[(Source, DType); 1]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Operand(usize),
    /// Its number, and the size of its elements.
    Temporary(usize, usize),
    /// The address of a constant number, repeated for a whole tile or row.
    Repeated(usize),
}

/// How many calls each unit has: 1, or those of a run that can be fused.
pub(super) fn unit_lengths(tape: &TapeBuilder) -> Vec<usize> {
    let (mut lengths, mut groups, mut start) = (Vec::new(), tape.groups.iter().peekable(), 0);
    while start < tape.pending.len() {
        while groups.next_if(|group| group.end <= start).is_some() {}
        let end = groups.peek().filter(|group| group.start <= start).map_or(start, |group| group.end);
        let len = fusable_prefix(tape, &tape.pending[start..end.min(start + MOST_MEMBERS)]).max(1);
        lengths.push(len);
        start += len;
    }
    lengths
}

fn fusable_prefix(tape: &TapeBuilder, calls: &[Pending]) -> usize {
    let Some(&first) = calls.first().and_then(|call| call.outputs.first()) else { return 0 };
    let model = tape.layout(first);
    // Buffers are numbered as they are made, so those from `first` on belong to this run.
    let is_view_of_member = |slot: &Slot| matches!(tape.values[slot.0].owner, Owner::Buffer(buffer) if buffer >= first.0 && buffer != slot.0);
    let fits = |call: &&Pending| {
        let has_whole_rows = match &call.work {
            Work::Op { kernel: Kernel::Elementwise(_), .. } => true,
            Work::Op { kernel: Kernel::Rowwise(_), .. } => model.shape().last() > Some(&1),
            Work::Device(call) => match call.recipe {
                Recipe::Elementwise => true,
                Recipe::Rowwise { .. } => model.shape().last() > Some(&1),
                _ => false,
            },
            _ => false,
        };
        has_whole_rows
            && call.outputs.iter().all(|&output| tape.layout(output).shape() == model.shape())
            && !call.inputs.iter().any(is_view_of_member)
    };
    // On a GPU, fusion also spares launches.
    if model.len() < WORTH_FUSING && !tape.device.is_real_gpu() {
        0
    } else {
        calls.iter().take_while(fits).count()
    }
}

/// `outputs` are the values of the unit that are read after it.
pub(super) fn lower(lowering: &mut Lowering, unit: &[Pending], outputs: &[Slot]) -> Result<Action> {
    let rows_of = |call: &'_ Pending| match &call.work {
        Work::Op { detail: Detail::Rows(lengths, measurement), .. } => {
            Some((lengths.clone(), measurement.scratch))
        }
        _ => None,
    };
    let width = *lowering.tape.layout(unit[0].outputs[0]).shape().last().expect("it has many elements");
    let row_scratch = unit.iter().filter_map(|call| Some(rows_of(call)?.1)).max();
    let row = row_scratch.map(|_| width);
    let mut fused = Fused {
        members: Vec::new(),
        operands: Vec::new(),
        inputs: 0,
        row,
        temporaries: 0,
        widest: 0,
        row_scratch: row_scratch.unwrap_or(0),
    };
    let is_made_here = |slot: Slot| unit.iter().any(|call| call.outputs.contains(&slot));
    let len_of = |call: &Pending, index: usize| rows_of(call).map_or(width, |(lengths, _)| lengths[index]);
    let mut sources = HashMap::new();
    for call in unit {
        for (index, &slot) in call.inputs.iter().enumerate().filter(|(_, slot)| !is_made_here(**slot)) {
            let len = len_of(call, index);
            if sources.contains_key(&(slot.0, len)) {
                continue;
            }
            let is_number = lowering.tape.layout(slot).len() == 1 && len == width;
            let repeated = if is_number { lowering.spread(slot, &[row.unwrap_or(TILE)])? } else { None };
            sources.insert(
                (slot.0, len),
                repeated.map_or_else(
                    || fused.add_operand(lowering.operand(slot), len),
                    |Place { offset, .. }| Source::Repeated(offset),
                ),
            );
        }
    }
    fused.inputs = fused.operands.len();
    for &output in outputs {
        sources.insert((output.0, width), fused.add_operand(lowering.operand(output), width));
    }

    let mut idle: Vec<usize> = Vec::new();
    for (position, call) in unit.iter().enumerate() {
        let Work::Op { call: described, kernel, .. } = &call.work else { unreachable!("only ops are fused") };
        let is_read_later =
            |slot: Slot| unit[position + 1..].iter().any(|later| later.inputs.contains(&slot));
        let inputs =
            call.inputs.iter().enumerate().map(|(index, slot)| sources[&(slot.0, len_of(call, index))]);
        let mut own: SmallVec<[Source; 4]> = inputs.collect();
        let mut ending: SmallVec<[Source; 4]> = SmallVec::new();
        for (&slot, &source) in call.inputs.iter().zip(&own) {
            if matches!(source, Source::Temporary(..)) && !is_read_later(slot) && !ending.contains(&source) {
                ending.push(source);
            }
        }
        let mut rounded = SmallVec::new();
        for &output in &call.outputs {
            let dtype = lowering.tape.layout(output).dtype();
            let source = *sources.entry((output.0, width)).or_insert_with(|| {
                let size = dtype.compute().size();
                // An elementwise kernel may write over the very elements that it reads.
                let is_alike = |source: &Source| matches!((source, kernel), (Source::Temporary(_, own), Kernel::Elementwise(_)) if *own == size);
                fused.widest = fused.widest.max(size);
                ending.iter().position(is_alike).map(|found| ending.remove(found)).unwrap_or_else(|| {
                    Source::Temporary(idle.pop().unwrap_or_else(|| { fused.temporaries += 1; fused.temporaries - 1 }), size)
                })
            });
            own.push(source);
            rounded.extend((dtype != dtype.compute() && is_read_later(output)).then_some((source, dtype)));
        }
        let unread =
            call.outputs.iter().zip(&own[call.inputs.len()..]).filter(|(output, _)| !is_read_later(**output));
        for source in ending.iter().chain(unread.map(|(_, source)| source)) {
            idle.extend(if let Source::Temporary(number, _) = *source { Some(number) } else { None });
        }
        let (attributes, inputs) = (numbers(described), call.inputs.len());
        fused.members.push(Member { kernel: *kernel, attributes, inputs, sources: own, rounded });
    }
    Ok(Action::Fused(Box::new(fused)))
}

/// The part of a unit's operands that is being worked on, and the thread's scratch.
struct Tile<'a> {
    operands: &'a [Rows],
    count: usize,
    len: usize,
    scratch: *mut u8,
    /// The distance between temporaries, in bytes.
    pitch: usize,
}

impl Tile<'_> {
    #[inline(always)]
    fn rows(&self, source: Source) -> Rows {
        let (data, step) = match source {
            Source::Operand(index) => return self.operands[index],
            Source::Temporary(number, size) => {
                (self.scratch.wrapping_add(number * self.pitch), self.len * size)
            }
            Source::Repeated(address) => (ptr::with_exposed_provenance_mut(address), 0),
        };
        Rows { data, step: step as isize, len: self.len, ahead: 0 }
    }
}

impl Fused {
    fn add_operand(&mut self, operand: Operand, len: usize) -> Source {
        self.operands.push((operand, len));
        Source::Operand(self.operands.len() - 1)
    }

    fn pitch(&self, elements: usize) -> usize {
        (elements * self.widest.max(size_of::<f32>())).next_multiple_of(CACHE_LINE)
    }

    /// The temporaries, one more for rounding, and then what the rowwise kernels need.
    fn scratch_bytes(&self, elements: usize) -> usize {
        (self.temporaries + 1) * self.pitch(elements) + self.row_scratch
    }

    /// # Safety
    /// The invariant of a step.
    pub unsafe fn run(&self, cpu: &Cpu, bases: &[u64]) -> Result<()> {
        if self.inputs == self.operands.len() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        let views = self.operands.iter().map(|(operand, len)| (unsafe { operand.view(bases) }, *len));
        let weight = self.members.len();
        // SAFETY: every operand broadcasts to the members' one shape, and the drivers hand over
        // rows in the compute dtypes, with the scratch that was asked for.
        unsafe {
            let Some(len) = self.row else {
                let views: SmallVec<[_; 6]> = views.map(|(view, _)| view).collect();
                let kernel =
                    |pointers: &[*mut u8], len, scratch| self.run_elements(cpu, pointers, len, scratch);
                return cpu::elementwise::drive(
                    cpu,
                    &views,
                    self.inputs,
                    weight,
                    self.scratch_bytes(TILE),
                    kernel,
                );
            };
            let kernel = |&Task { count, operands, scratch, .. }: &Task<'_>| {
                let tile = Tile { operands, count, len, scratch, pitch: self.pitch(count * len) };
                self.members.iter().try_for_each(|member| self.run_member(cpu, member, &tile))
            };
            let views: SmallVec<[_; 6]> = views.collect();
            cpu::rowwise::drive(
                cpu,
                &views,
                self.inputs,
                weight,
                |count| self.scratch_bytes(count * len),
                kernel,
            )
        }
    }

    /// # Safety
    /// Each pointer starts `len` elements of its operand's compute dtype.
    unsafe fn run_elements(
        &self,
        cpu: &Cpu,
        pointers: &[*mut u8],
        len: usize,
        scratch: *mut u8,
    ) -> Result<()> {
        let tile_bytes =
            |(operand, _): &(Operand, usize)| (TILE * operand.layout.dtype().compute().size()) as isize;
        let start = |(&data, operand)| Rows { data, step: tile_bytes(operand), len: TILE, ahead: 0 };
        let mut operands: SmallVec<[Rows; 6]> = pointers.iter().zip(&self.operands).map(start).collect();
        let (operands, share) = (&mut operands[..], (TILE * 8 / CACHE_LINE).div_ceil(self.members.len()));
        for done in (0..len).step_by(TILE) {
            let tile =
                Tile { operands, count: 1, len: TILE.min(len - done), scratch, pitch: self.pitch(TILE) };
            for (position, member) in self.members.iter().enumerate() {
                // The processor's own prefetching stalls while the members work in the cache.
                for rows in &*operands {
                    let part = rows.step as usize * share / (TILE * 8 / CACHE_LINE);
                    for offset in (position * part..(position + 1) * part).step_by(CACHE_LINE) {
                        prefetch(rows.data.wrapping_offset(rows.step).wrapping_add(offset));
                    }
                }
                // SAFETY: the caller's promise.
                unsafe { self.run_member(cpu, member, &tile) }?;
            }
            operands.iter_mut().for_each(|rows| rows.data = rows.data.wrapping_offset(rows.step));
        }
        Ok(())
    }

    /// # Safety
    /// The tile's operands are valid, its scratch has [`scratch_bytes`](Self::scratch_bytes), and the
    /// members before this one have run on it.
    #[inline(always)]
    unsafe fn run_member(&self, cpu: &Cpu, member: &Member, tile: &Tile<'_>) -> Result<()> {
        let spare = tile.scratch.wrapping_add(self.temporaries * tile.pitch);
        match member.kernel {
            Kernel::Elementwise(entry) => {
                let mut pointers = [std::mem::MaybeUninit::<*mut u8>::uninit(); MAX_INPUTS + MAX_OUTPUTS];
                for row in 0..tile.count as isize {
                    for (pointer, &source) in pointers.iter_mut().zip(&member.sources) {
                        let rows = tile.rows(source);
                        pointer.write(rows.data.wrapping_offset(row * rows.step));
                    }
                    let inputs = pointers.as_ptr().cast::<*mut u8>();
                    // SAFETY: the caller's promise, and there is a pointer for each parameter.
                    unsafe { entry(inputs, inputs.add(member.inputs), tile.len, &member.attributes) };
                }
            }
            Kernel::Rowwise(entry) => {
                let operands: SmallVec<[_; 8]> =
                    member.sources.iter().map(|&source| tile.rows(source)).collect();
                let (scratch, scratch_bytes) = (spare.wrapping_add(tile.pitch), self.row_scratch);
                // SAFETY: the caller's promise.
                unsafe {
                    entry(&Task {
                        count: tile.count,
                        operands: &operands,
                        scratch,
                        scratch_bytes,
                        attributes: &member.attributes,
                    })
                };
            }
            _ => unreachable!("only generated kernels are fused"),
        }
        for &(source, dtype) in &member.rounded {
            // A half type is always staged, so its rows are dense.
            let (wide, narrow) = (
                Block::dense(tile.rows(source).data, DType::F32, tile.len),
                Block::dense(spare, dtype, tile.len),
            );
            // SAFETY: both blocks hold the tile, and they are apart.
            unsafe {
                copy::block(cpu, wide, narrow, tile.count, tile.len)?;
                copy::block(cpu, narrow, wide, tile.count, tile.len)?;
            }
        }
        Ok(())
    }
}
