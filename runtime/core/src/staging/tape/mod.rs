//! A run of calls on one CPU device or real GPU, prepared for one set of input layouts.
//!
//! The builder makes every check and chooses every kernel. A run then only adds offsets to
//! addresses and calls. All intermediate values share one arena.

mod arena;
mod builder;
mod device;
mod fused;
mod lower;
mod step;

use smallvec::SmallVec;

pub use self::builder::{Slot, TapeBuilder};
use self::device::Replay;
use self::step::{Operand, Step};
use crate::cpu::Cpu;
use crate::error::error;
use crate::memory::Scratch;
use crate::simd::SimdLevel;
use crate::{Device, Result, Tensor, mode};

/// Prepared calls. Any number of threads can run them at once.
#[derive(Debug)]
pub struct Tape {
    /// Only on a real GPU. It comes first, so that it is dropped before the kernels that it has recorded.
    replay: Option<Box<Replay>>,
    device: Device,
    level: SimdLevel,
    /// A phantom with the layout of each input.
    inputs: Vec<Tensor>,
    constants: Vec<Tensor>,
    /// The buffers that outlive a run: a phantom of each, which is contiguous.
    kept: Vec<Tensor>,
    arena_bytes: usize,
    /// The bytes of the constants that it has broadcast for itself.
    made_bytes: usize,
    steps: Vec<Step>,
    outputs: Vec<Output>,
}

#[derive(Debug)]
struct Output {
    operand: Operand,
    /// The constant that it is a view of, if it is.
    constant: Option<usize>,
}

/// About what a step holds, with its operands.
const STEP_BYTES: usize = 512;

// The bases that places count from: 0 for a constant, then the arena, the inputs and the kept buffers.
const ABSOLUTE: usize = 0;
const ARENA: usize = 1;
const FIRST_INPUT: usize = 2;

impl Tape {
    /// Whether these inputs have the dtypes, layouts and device that it was built for.
    #[inline]
    pub fn accepts(&self, inputs: &[&Tensor]) -> bool {
        let is_alike = |(input, model): (&&Tensor, &Tensor)| {
            input.home() == self.device.home() && input.is_laid_out_as(model)
        };
        inputs.len() == self.inputs.len()
            && inputs.iter().zip(&self.inputs).all(is_alike)
            && Cpu::current().is_ok_and(|cpu| cpu.level() == self.level)
    }

    /// The bytes that a run needs: its arena and its results.
    pub fn bytes(&self) -> usize {
        self.kept.iter().fold(self.arena_bytes, |sum, kept| sum.saturating_add(kept.byte_len()))
    }

    /// About how many bytes the tape itself holds, beyond the constants that it was given.
    pub fn own_bytes(&self) -> usize {
        self.made_bytes + self.steps.len() * STEP_BYTES
    }

    /// Runs the calls, and gives the outputs. `after_step` gets the tag of each step that has run, and
    /// can stop the run with an error.
    ///
    /// # Errors
    /// Also unless it [`accepts`](Self::accepts) the inputs.
    pub fn run(
        &self,
        inputs: &[&Tensor],
        after_step: Option<&mut dyn FnMut(usize) -> Result<()>>,
    ) -> Result<SmallVec<[Tensor; 8]>> {
        if !self.accepts(inputs) {
            return Err(error!(Argument, "the tape was built for other inputs; build one for these"));
        }
        if let Some(replay) = &self.replay {
            return self.run_on_gpu(replay, inputs, after_step);
        }
        let (cpu, mut arena) = (Cpu::current()?, Scratch::<u64>::new(self.arena_bytes / size_of::<u64>())?);
        let mut kept = SmallVec::<[Tensor; 8]>::new();
        for model in &self.kept {
            kept.push(Tensor::unfilled_at(self.device.home(), model.dtype(), model.shape())?);
        }
        let (bases, rest) = arena.split_at_mut(FIRST_INPUT + inputs.len() + kept.len());
        let start = rest.as_mut_ptr().expose_provenance() - size_of_val(bases);
        let owners = inputs.iter().copied().chain(&kept).map(|tensor| tensor.data().expose_provenance());
        bases
            .iter_mut()
            .zip([0, start].into_iter().chain(owners))
            .for_each(|(base, address)| *base = address as u64);
        mode::within(Device::HOST, || step::run_all(&self.steps, &cpu, bases, after_step))?;
        self.results(inputs, &kept, bases)
    }

    #[inline(always)]
    fn results(&self, inputs: &[&Tensor], kept: &[Tensor], bases: &[u64]) -> Result<SmallVec<[Tensor; 8]>> {
        let mut outputs = SmallVec::new();
        for Output { operand: Operand { place, layout }, constant } in &self.outputs {
            let owner = match *constant {
                Some(index) => &self.constants[index],
                None => inputs
                    .get(place.base - FIRST_INPUT)
                    .copied()
                    .unwrap_or_else(|| &kept[place.base - FIRST_INPUT - inputs.len()]),
            };
            outputs.push(owner.viewed_as(layout, place.address(bases).addr())?);
        }
        Ok(outputs)
    }
}
