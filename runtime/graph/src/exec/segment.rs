//! A run of plain ops and views on one CPU device or real GPU, which becomes a tape for each set of shapes.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};

use opsmith_core::op::OpDef;
use opsmith_core::placement::Placement;
use opsmith_core::staging::{self, Slot, Tape, TapeBuilder};
use opsmith_core::{DType, Device, Result, Tensor};
use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::claims::Claims;
use super::plan::Run;
use super::routine::Values;
use super::single::extents;
use super::watch::timed;
use crate::ir::{Fusion, NodeKind};

/// The most tapes that one segment keeps, which also keeps the search short.
const MOST_TAPES: usize = 256;

/// Past this many bytes of tapes in the process, a segment gives up its oldest for each new one.
const MOST_TAPE_BYTES: usize = 64 << 20;

static TAPE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Its values are numbered: each origin in turn, and then the results of each member.
#[derive(Debug)]
pub(super) struct Segment {
    pub device: Device,
    pub origins: Vec<Origin>,
    /// How many of the origins are data.
    pub data_inputs: usize,
    pub members: Vec<Member>,
    pub outputs: Vec<usize>,
    /// Where the ops ran, for reports and counters.
    pub placed: Vec<(&'static OpDef, Placement)>,
    pub has_relaxed: bool,
    pub bindings: RwLock<VecDeque<(u64, Arc<Binding>)>>,
}

/// A value that a segment does not make.
#[derive(Debug)]
pub(super) enum Origin {
    Constant(Tensor),
    /// The stage's next input, which the tape reads.
    Data,
    /// The stage's next input, a small integer tensor that shapes depend on. Each value gets its own tape.
    Key,
}

#[derive(Debug)]
pub(super) struct Member {
    pub kind: NodeKind,
    pub inputs: SmallVec<[usize; 4]>,
    /// Whether it depends on shapes and keys alone, and so is computed while binding.
    pub is_early: bool,
    pub claims: Option<Box<Claims>>,
}

type Key = SmallVec<[i64; 8]>;

#[derive(Debug)]
pub(super) struct Binding {
    key: Key,
    tape: Tape,
}

impl Drop for Binding {
    fn drop(&mut self) {
        TAPE_BYTES.fetch_sub(self.tape.own_bytes(), Relaxed);
    }
}

/// The name of a node in a profile.
pub(super) fn profile_name(kind: &NodeKind) -> String {
    match kind {
        NodeKind::Op(call) => call.op().name().to_owned(),
        NodeKind::View(view) => view.name().to_owned(),
        other => other.to_string(),
    }
}

impl Segment {
    /// `inputs` are the data, and then the keys. Gives the results, and the most memory that they can have.
    #[inline]
    pub fn run(&self, run: &Run<'_>, inputs: &[&Tensor]) -> Result<(Values, usize)> {
        let (data, keys) = inputs.split_at(self.data_inputs);
        let binding = self.binding(data, keys)?;
        run.reserve(|| Ok(binding.tape.bytes()))?;
        let results = match &run.watch {
            None => binding.tape.run(data, None)?,
            Some(watch) => {
                let mut start = watch.start();
                let mut after_step = |member: usize| {
                    watch.book(start, || profile_name(&self.members[member].kind));
                    start = watch.start();
                    watch.check()
                };
                binding.tape.run(data, Some(&mut after_step))?
            }
        };
        if run.is_reported || self.has_relaxed {
            self.placed.iter().for_each(|&(op, placement)| staging::announce(op, placement));
        }
        Ok((results, binding.tape.bytes()))
    }

    #[inline]
    fn binding(&self, data: &[&Tensor], keys: &[&Tensor]) -> Result<Arc<Binding>> {
        let mut key = Key::new();
        for tensor in keys {
            match tensor.as_slice::<i64>() {
                Ok(numbers) => key.extend_from_slice(numbers),
                Err(_) => key.extend(staging::quietly(|| tensor.cast(DType::I64)?.to_vec::<i64>())?),
            }
        }
        let mut hasher = FxHasher::default();
        key.iter().for_each(|number| number.hash(&mut hasher));
        data.iter().flat_map(|input| input.shape()).for_each(|extent| extent.hash(&mut hasher));
        let hash = hasher.finish();
        let bindings = self.bindings.read().unwrap_or_else(PoisonError::into_inner);
        let fits = |(own, binding): &&(u64, Arc<Binding>)| {
            *own == hash && binding.key == key && binding.tape.accepts(data)
        };
        if let Some((_, binding)) = bindings.iter().find(fits) {
            return Ok(binding.clone());
        }
        // No lock is held meanwhile, so two threads may both bind, and neither waits.
        drop(bindings);
        let tape = timed("(binding)", || staging::quietly(|| self.bind(data, keys)))?;
        TAPE_BYTES.fetch_add(tape.own_bytes(), Relaxed);
        let binding = Arc::new(Binding { key, tape });
        self.keep(hash, binding.clone());
        Ok(binding)
    }

    fn keep(&self, hash: u64, binding: Arc<Binding>) {
        let mut bindings = self.bindings.write().unwrap_or_else(PoisonError::into_inner);
        let is_full = bindings.len() >= MOST_TAPES || TAPE_BYTES.load(Relaxed) > MOST_TAPE_BYTES;
        let oldest = is_full.then(|| bindings.pop_back());
        bindings.push_front((hash, binding));
        drop((bindings, oldest));
    }

    fn bind(&self, data: &[&Tensor], keys: &[&Tensor]) -> Result<Tape> {
        let mut binder = Binder { tape: TapeBuilder::new(self.device)?, values: Vec::new() };
        let (mut data, mut keys) = (data.iter(), keys.iter());
        for origin in &self.origins {
            let value = match origin {
                Origin::Constant(tensor) => Value::Known(tensor.clone()),
                Origin::Key => Value::Known((*keys.next().expect("the stage passes each key")).clone()),
                Origin::Data => {
                    Value::Slot(binder.tape.input(data.next().expect("the stage passes each input")))
                }
            };
            binder.values.push(value);
        }
        for (index, member) in self.members.iter().enumerate() {
            binder.tape.tag(index);
            let first = binder.values.len();
            binder.add(member)?;
            if let Some(claims) = &member.claims {
                claims.check(
                    |index| binder.layout(member.inputs[index]).shape(),
                    |index| binder.layout(first + index).shape(),
                )?;
            }
        }
        let outputs = binder.slots(&self.outputs)?;
        binder.tape.finish(&outputs)
    }
}

enum Value {
    Slot(Slot),
    Known(Tensor),
}

struct Binder {
    tape: TapeBuilder,
    values: Vec<Value>,
}

impl Binder {
    /// A known value, or a phantom of one on the tape.
    fn layout(&self, number: usize) -> &Tensor {
        match &self.values[number] {
            Value::Slot(slot) => self.tape.layout(*slot),
            Value::Known(tensor) => tensor,
        }
    }

    fn slots(&mut self, numbers: &[usize]) -> Result<SmallVec<[Slot; 4]>> {
        let slot = |&number: &usize| match &self.values[number] {
            Value::Slot(slot) => Ok(*slot),
            Value::Known(tensor) => self.tape.constant(tensor),
        };
        numbers.iter().map(slot).collect()
    }

    fn add(&mut self, member: &Member) -> Result<()> {
        let tensors = member.inputs.iter().map(|&number| self.layout(number));
        match &member.kind {
            NodeKind::Op(call) if member.is_early => {
                let results = call.run(tensors.cloned(), None)?;
                self.values.extend(results.into_iter().map(Value::Known));
            }
            NodeKind::View(view) => {
                let given = extents(tensors.skip(1))?;
                let value = if member.is_early {
                    Value::Known(view.apply(self.layout(member.inputs[0]), &given)?)
                } else {
                    let x = self.slots(&member.inputs[..1])?[0];
                    Value::Slot(self.tape.view(view, x, &given)?)
                };
                self.values.push(value);
            }
            NodeKind::Op(call) => {
                let inputs = self.slots(&member.inputs)?;
                self.values.extend(self.tape.call(call, &inputs)?.into_iter().map(Value::Slot));
            }
            NodeKind::Fused(fusion) => {
                let inputs = self.slots(&member.inputs)?;
                let slots = self.tape.fused(|tape| add_fusion(tape, fusion, inputs.into_vec()))?;
                self.values.extend(fusion.outputs.iter().map(|&number| Value::Slot(slots[number])));
            }
            _ => unreachable!("a segment has only ops and views"),
        }
        Ok(())
    }
}

fn add_fusion(tape: &mut TapeBuilder, fusion: &Fusion, mut slots: Vec<Slot>) -> Result<Vec<Slot>> {
    for (call, numbers) in &fusion.steps {
        let results =
            tape.call(call, &numbers.iter().map(|&number| slots[number]).collect::<SmallVec<[_; 4]>>())?;
        slots.extend(results);
    }
    Ok(slots)
}
