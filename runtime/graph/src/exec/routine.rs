//! One planned graph, and the registers that carry values between its stages.

use opsmith_core::{Device, Result, Tensor};
use smallvec::SmallVec;

use super::claims::Parameters;
use super::plan::Run;
use super::segment::Segment;
use super::single::{Single, bring};

/// A few tensors, which need no allocation.
pub(crate) type Values = SmallVec<[Tensor; 8]>;

#[derive(Debug)]
pub(super) struct Routine {
    pub parameters: Parameters,
    pub arguments: Vec<Destination>,
    pub stages: Vec<Stage>,
    pub results: Vec<Source>,
    pub registers: usize,
}

#[derive(Debug)]
pub(super) struct Stage {
    pub inputs: Vec<Source>,
    pub work: Work,
    pub outputs: Vec<Destination>,
}

#[derive(Debug)]
pub(super) enum Work {
    Segment(Segment),
    Single(Single),
}

#[derive(Debug)]
pub(super) enum Source {
    Constant(Tensor),
    Shared(usize),
    /// A register that nothing reads afterwards.
    Last(usize),
}

#[derive(Debug)]
pub(super) struct Destination {
    /// `None` if nothing reads the value.
    pub register: Option<usize>,
    /// Where later stages expect it. A branch, a loop or a caller may have it elsewhere.
    pub device: Option<Device>,
}

/// Each value with the bytes that count against the run's limit.
struct Registers(SmallVec<[Option<(Tensor, usize)>; 12]>);

impl Registers {
    #[inline]
    fn peek<'a>(&'a self, source: &'a Source) -> &'a Tensor {
        match *source {
            Source::Constant(ref tensor) => tensor,
            Source::Shared(index) | Source::Last(index) => {
                &self.0[index].as_ref().expect("a register is written first").0
            }
        }
    }

    /// Empties the register if this is its last use, and gives its value with its charge.
    #[inline]
    fn release(&mut self, source: &Source) -> Option<(Tensor, usize)> {
        if let Source::Last(index) = *source { self.0[index].take() } else { None }
    }

    /// The values of `sources`, and the charge of those that were moved out.
    #[inline]
    fn take_all(&mut self, sources: &[Source]) -> (Values, usize) {
        let (mut values, mut charge) = (Values::new(), 0);
        for source in sources {
            let (value, bytes) = self.release(source).unwrap_or_else(|| (self.peek(source).clone(), 0));
            values.push(value);
            charge += bytes;
        }
        (values, charge)
    }

    /// Charges at most `budget` in all, since a view may seem larger than its memory.
    #[inline]
    fn store(
        &mut self,
        run: &mut Run<'_>,
        to: &[Destination],
        values: impl Iterator<Item = Tensor>,
        mut budget: usize,
    ) -> Result<()> {
        for (destination, mut value) in to.iter().zip(values) {
            let Some(register) = destination.register else { continue };
            if let Some(device) = destination.device.filter(|&device| value.device() != device) {
                value = bring(&value, device)?;
            }
            let charge = if run.memory_limit.is_some() { value.byte_len().min(budget) } else { 0 };
            (budget, run.held) = (budget - charge, run.held.saturating_add(charge));
            self.0[register] = Some((value, charge));
        }
        Ok(())
    }
}

impl Routine {
    /// `owns_inputs` says whether they count against the run's limit.
    pub fn run(
        &self,
        run: &mut Run<'_>,
        inputs: impl Iterator<Item = Tensor>,
        owns_inputs: bool,
    ) -> Result<Values> {
        let (mut registers, held) = (Registers(SmallVec::from_elem(None, self.registers)), run.held);
        registers.store(run, &self.arguments, inputs, if owns_inputs { usize::MAX } else { 0 })?;
        run.check_cancelled()?;
        for Stage { inputs, work, outputs } in &self.stages {
            let (results, budget, released) = match work {
                Work::Segment(segment) => {
                    let (results, bytes) = segment.run(
                        run,
                        &inputs.iter().map(|source| registers.peek(source)).collect::<SmallVec<[_; 8]>>(),
                    )?;
                    let released: usize =
                        inputs.iter().filter_map(|source| Some(registers.release(source)?.1)).sum();
                    (results, bytes.saturating_add(released), released)
                }
                Work::Single(single) => {
                    let (values, released) = registers.take_all(inputs);
                    (
                        single.run(run, values, released)?,
                        if single.makes_memory() { usize::MAX } else { released },
                        released,
                    )
                }
            };
            run.held -= released;
            registers.store(run, outputs, results.into_iter(), budget)?;
            run.reserve(|| Ok(0))?;
        }
        run.held = held;
        Ok(registers.take_all(&self.results).0)
    }
}
