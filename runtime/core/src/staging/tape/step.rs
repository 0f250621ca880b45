//! One prepared call.
//!
//! The invariant, which `lower` sets up: each operand lies inside the memory of its base, has the dtype
//! that its kernel was chosen for, and has been written by the time that it is read. An output is
//! contiguous, and apart from the other operands unless it is the very same elements as an input of
//! a generated kernel.
#![expect(unsafe_code)]

use std::ptr;

use smallvec::SmallVec;

use super::builder::{Detail, Work};
use super::device::Launch;
use super::fused::Fused;
use crate::cpu::general::{Call, Input};
use crate::cpu::reduce::{Sink, Source};
use crate::cpu::rowwise::Rows;
use crate::cpu::{self, Cpu};
use crate::limits::{MAX_INPUTS, MAX_OUTPUTS};
use crate::memory::Scratch;
use crate::op::{Attribute, Form, Kernel, Kind};
use crate::staging::OpCall;
use crate::view::{AnyOutput, AnyView};
use crate::{DType, Result, Tensor};

/// An address, as a distance in bytes from one that each run supplies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub base: usize,
    pub offset: usize,
}

impl Place {
    #[inline(always)]
    pub fn address(self, bases: &[u64]) -> *mut u8 {
        ptr::with_exposed_provenance_mut((bases[self.base] as usize).wrapping_add(self.offset))
    }
}

#[derive(Debug)]
pub(super) struct Operand {
    pub place: Place,
    /// A phantom.
    pub layout: Tensor,
}

impl Operand {
    /// # Safety
    /// The invariant holds for `bases`.
    pub unsafe fn view(&self, bases: &[u64]) -> AnyView<'_> {
        // SAFETY: the caller's promise.
        unsafe { AnyView::from_raw(self.place.address(bases), self.layout.dtype(), self.layout.layout()) }
    }

    /// # Safety
    /// As for [`view`](Self::view), and this is an output that is apart from every input.
    unsafe fn output(&self, bases: &[u64]) -> AnyOutput<'_> {
        let (data, dtype) = (self.place.address(bases), self.layout.dtype());
        // SAFETY: the caller's promise. Any bytes are elements of any dtype but `bool`.
        unsafe {
            if dtype == DType::Bool {
                data.write_bytes(0, self.layout.len());
            }
            AnyOutput::from_raw(data, dtype, self.layout.layout())
        }
    }
}

/// Evenly spaced rows of adjacent elements.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stripe {
    pub place: Place,
    /// The distance between rows, in bytes.
    pub step: isize,
    pub len: usize,
}

#[derive(Debug)]
pub(super) struct Step {
    pub tag: usize,
    pub action: Action,
}

#[derive(Debug)]
pub(super) enum Action {
    /// A generated kernel on small operands that it can use where they are.
    Direct {
        kernel: Kernel,
        rows: usize,
        inputs: usize,
        stripes: Box<[Stripe]>,
        attributes: Box<[Attribute<'static>]>,
        scratch_bytes: usize,
    },
    /// Anything, through its driver.
    Driven(Box<Driven>),
    Fused(Box<Fused>),
    /// The only action on a real GPU.
    Launches(Vec<Launch>),
}

#[derive(Debug)]
pub(super) struct Driven {
    pub work: Work,
    pub inputs: usize,
    /// The inputs, then the outputs.
    pub operands: Vec<Operand>,
}

pub(super) fn run_all(
    steps: &[Step],
    cpu: &Cpu,
    bases: &[u64],
    mut after_step: Option<&mut dyn FnMut(usize) -> Result<()>>,
) -> Result<()> {
    let mut pointers = [ptr::null_mut(); MAX_INPUTS + MAX_OUTPUTS];
    for step in steps {
        // SAFETY: the invariant, since the tape has checked its inputs and made its other bases.
        unsafe {
            match &step.action {
                &Action::Direct {
                    kernel: Kernel::Elementwise(entry),
                    rows,
                    inputs,
                    ref stripes,
                    ref attributes,
                    ..
                } => {
                    for row in 0..rows as isize {
                        for (pointer, stripe) in pointers.iter_mut().zip(stripes) {
                            *pointer = stripe.place.address(bases).wrapping_offset(row * stripe.step);
                        }
                        entry(pointers.as_ptr(), pointers[inputs..].as_ptr(), stripes[0].len, attributes);
                    }
                }
                &Action::Direct { kernel, rows, ref stripes, ref attributes, scratch_bytes, .. } => {
                    run_rows(kernel, rows, stripes, attributes, scratch_bytes, bases)?;
                }
                Action::Driven(driven) => driven.run(cpu, bases)?,
                Action::Fused(fused) => fused.run(cpu, bases)?,
                Action::Launches(_) => unreachable!("the tape is on a CPU device"),
            }
        }
        if let Some(after_step) = &mut after_step {
            after_step(step.tag)?;
        }
    }
    Ok(())
}

/// # Safety
/// The invariant.
unsafe fn run_rows(
    kernel: Kernel,
    count: usize,
    stripes: &[Stripe],
    attributes: &[Attribute<'_>],
    scratch_bytes: usize,
    bases: &[u64],
) -> Result<()> {
    match kernel {
        Kernel::Rowwise(entry) => {
            let rows = |&Stripe { place, step, len }: &Stripe| Rows {
                data: place.address(bases),
                step,
                len,
                ahead: step,
            };
            let operands: SmallVec<[_; 8]> = stripes.iter().map(rows).collect();
            let scratch = Scratch::<u8>::new(scratch_bytes)?;
            // SAFETY: the caller's promise.
            unsafe {
                entry(&cpu::rowwise::Task {
                    count,
                    operands: &operands,
                    scratch: scratch.data(),
                    scratch_bytes,
                    attributes,
                })
            }
        }
        Kernel::Reduce(entry) => {
            let (len, [input, output]) =
                (stripes[0].len, [0, 1].map(|index| stripes[index].place.address(bases)));
            let (source, sink) = (
                Source::Along { data: input, stride: 0, first_index: 0 },
                Sink::Results { data: output, count: len },
            );
            // SAFETY: the caller's promise; the step is one short run that becomes one value.
            unsafe { entry(&cpu::reduce::Task { source, len, sink, outputs: 1, attributes }) }
        }
        _ => unreachable!("only a generated kernel is called directly"),
    }
    Ok(())
}

impl Driven {
    /// # Safety
    /// The invariant.
    unsafe fn run(&self, cpu: &Cpu, bases: &[u64]) -> Result<()> {
        let Work::Op { call, kernel, detail } = &self.work else {
            // SAFETY: the caller's promise.
            return unsafe { self.operands[1].output(bases).copy_from(cpu, self.operands[0].view(bases)) };
        };
        let attributes = &call.attributes()[..];
        // SAFETY: the caller's promise.
        let views = self.operands.iter().map(|operand| unsafe { operand.view(bases) });
        // SAFETY: the caller's promise, and the builder made the checks of an eager call.
        let result = unsafe {
            match (*kernel, detail) {
                (Kernel::Elementwise(entry), _) => cpu::elementwise::run(
                    cpu,
                    entry,
                    &views.collect::<SmallVec<[_; 6]>>(),
                    self.inputs,
                    attributes,
                ),
                (Kernel::Rowwise(entry), Detail::Rows(lengths, measurement)) => {
                    let operands: SmallVec<[_; 6]> =
                        views.zip(lengths.iter().copied().chain(measurement.outputs)).collect();
                    cpu::rowwise::run(cpu, entry, &operands, self.inputs, measurement.scratch, attributes)
                }
                (Kernel::Reduce(entry), Detail::Axes(axes)) => {
                    let [input, output] = [0, 1].map(|index| self.operands[index].view(bases));
                    cpu::reduce::run(cpu, entry, input, axes, output, attributes)
                }
                (Kernel::General(entry), _) => {
                    let axes = if let Detail::Axes(axes) = detail { &axes[..] } else { &[] };
                    let inputs: SmallVec<[_; 8]> = views.take(self.inputs).collect();
                    let mut operands =
                        Call { inputs: SmallVec::new(), outputs: SmallVec::new(), attributes, axes };
                    self.unpack(call, &inputs, bases, &mut operands);
                    entry(cpu, &mut operands)
                }
                _ => unreachable!("the detail follows the op's kind"),
            }
        };
        result.map_err(|error| error.in_op(call.op().name()))
    }

    /// # Safety
    /// The invariant.
    unsafe fn unpack<'a>(
        &'a self,
        call: &OpCall,
        mut inputs: &'a [AnyView<'a>],
        bases: &[u64],
        into: &mut Call<'a>,
    ) {
        let (signature, outputs) = (call.op().signature(), &self.operands[self.inputs..]);
        for (param, count) in signature.inputs.iter().zip(call.arities()) {
            let views = inputs.split_off(..count).expect("the builder has counted the inputs");
            into.inputs.push(match param.form {
                Form::Variadic => Input::Many(views.into()),
                _ => views.first().copied().map_or(Input::Absent, Input::One),
            });
        }
        for output in outputs {
            // SAFETY: the caller's promise; a hand-written kernel never works in place.
            let mut output = unsafe { output.output(bases) };
            if signature.kind == Kind::General && !call.op().overwrites {
                output.zero();
            }
            into.outputs.push(Some(output));
        }
    }
}
