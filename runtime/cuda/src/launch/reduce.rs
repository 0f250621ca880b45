//! Reductions, as a tree of passes. No thread folds many values in a row, and nothing is atomic, so the error
//! grows only with the logarithm of the length, and results repeat.

use opsmith_core::gpu::{GpuView, Grid};
use opsmith_core::limits::MAX_STATE;
use opsmith_core::op::Attribute;
use opsmith_core::shape::Dims;
use opsmith_core::{Error, Result};
use smallvec::smallvec;

use super::arguments::{Arguments, MAX_RANK, check_dtypes};
use super::walk::{Axis, Walk};
use super::{Queue, copy, general};
use crate::source::{Body, Module, THREADS};

const ALONG: usize = 0;
const ACROSS: usize = 1;
const MERGE: usize = 2;

/// The most packs that one thread folds, and the least for which it is worth starting.
const MOST_STEPS: usize = 32;
const LEAST_STEPS: usize = 4;

/// No state is larger.
const STATE_BYTES: usize = MAX_STATE * size_of::<u64>();

pub(super) struct Reduction<'a> {
    pub body: &'a Body,
    pub module: &'a Module,
    pub uses_index: bool,
    pub attributes: &'a [Attribute<'a>],
}

/// The axes that stay, in the input and the output, and those that are folded.
struct Pass {
    entry: usize,
    input: u64,
    kept: Walk,
    folded: Walk,
}

impl Reduction<'_> {
    pub fn run(
        &self,
        queue: &mut dyn Queue,
        input: &GpuView,
        axes: &[usize],
        output: &GpuView,
    ) -> Result<()> {
        check_dtypes(self.body, [input, output].into_iter())?;
        let (shape, strides) = (input.shape(), input.strides());
        let (folded, kept): (Dims, Dims) = (0..input.rank()).partition(|axis| axes.contains(axis));
        let extents = |axes: &[usize]| axes.iter().map(|&axis| shape[axis]).collect::<Dims>();
        let Some(results) = output.reshape(&extents(&kept)).filter(|_| output.is_contiguous()) else {
            return Err(Error::shape(format!("{shape:?} folded over {axes:?} is not {:?}", output.shape())));
        };
        let kept_axis = |(&axis, &to): (&usize, &isize)| Axis {
            extent: shape[axis],
            strides: smallvec![strides[axis], to],
        };
        let folded_axis = |&axis: &usize| Axis { extent: shape[axis], strides: smallvec![strides[axis]] };
        let mut pass = Pass {
            entry: ALONG,
            input: input.address(),
            kept: Walk::new(2, kept.iter().zip(results.strides()).map(kept_axis), Some(0)),
            folded: Walk::new(1, folded.iter().map(folded_axis), (!self.uses_index).then_some(0)),
        };
        let count = extents(&folded).iter().product();
        if output.is_empty() {
            return Ok(());
        } else if input.number_bytes().is_some()
            || pass.kept.axes.len().max(pass.folded.axes.len()) > MAX_RANK
        {
            let order: Dims = kept.iter().chain(&folded).copied().collect();
            let dense = general::scratch(queue, input.dtype(), &extents(&order))?;
            let strides: Dims<isize> = order.iter().map(|&axis| strides[axis]).collect();
            copy(queue, &input.restrided(0, dense.shape(), &strides), &dense)?;
            let matrix = GpuView::contiguous(dense.address(), dense.dtype(), &[output.len(), count]);
            return self.run(queue, &matrix, &[1], output);
        }
        let distance = |walk: &Walk| walk.inner().strides[0].unsigned_abs().wrapping_sub(1);
        if distance(&pass.kept) < distance(&pass.folded) {
            pass.entry = ACROSS;
        }
        while let Some(next) = self.launch(queue, &pass, count, output)? {
            pass = next;
        }
        Ok(())
    }

    /// Launches one pass, and gives the next.
    fn launch(
        &self,
        queue: &mut dyn Queue,
        pass: &Pass,
        count: usize,
        output: &GpuView,
    ) -> Result<Option<Pass>> {
        let width = self.body.reduce_width();
        let (kept_width, folded_width) = [(1, width), (width, 1), (1, 1)][pass.entry];
        let (outputs, steps) = (pass.kept.packs(kept_width), pass.folded.packs(folded_width));
        // The threads that share an output. Across rows, a warp keeps to neighbouring outputs if there are enough.
        let limit =
            if pass.entry == ACROSS { THREADS / outputs.next_power_of_two().min(32) } else { THREADS };
        let sharing = steps.div_ceil(LEAST_STEPS).next_power_of_two().min(limit);
        let groups = outputs.div_ceil(THREADS / sharing);
        let filling = (queue.multiprocessors() * 8).div_ceil(groups);
        let per_thread = steps.div_ceil(sharing * filling).clamp(LEAST_STEPS, MOST_STEPS);
        // A second pass costs more than a few more steps do.
        let span = if steps <= sharing * LEAST_STEPS * 2 { steps.max(1) } else { sharing * per_thread };
        let parts = steps.div_ceil(span).max(1);
        let states = if parts == 1 { 0 } else { queue.scratch(output.len() * parts * STATE_BYTES)? };

        let mut arguments = Arguments::default();
        pass.kept.write(arguments.start(8), kept_width);
        pass.folded.write(&mut arguments, folded_width);
        arguments.word(span as u64).word(parts as u64).word(count as u64);
        arguments.pointer(pass.input).pointer(states).pointer(output.address());
        let [x, y] =
            if pass.entry == ACROSS { [THREADS / sharing, sharing] } else { [sharing, THREADS / sharing] };
        let grid = Grid { threads: [x as u32, y as u32, 1], ..Grid::blocks(groups * parts, 1) };
        arguments.uniforms(self.body, self.attributes)?.launch(queue, self.module, pass.entry, grid)?;

        let one_axis = |extent, strides: &[isize]| {
            Walk::new(strides.len(), [Axis { extent, strides: strides.into() }].into_iter(), None)
        };
        Ok((parts > 1).then(|| Pass {
            entry: MERGE,
            input: states,
            kept: one_axis(output.len(), &[parts as isize, 1]),
            folded: one_axis(parts, &[1]),
        }))
    }
}
