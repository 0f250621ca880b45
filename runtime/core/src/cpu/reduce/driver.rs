//! Arranges a reduction as a tree whose leaves a kernel runs.
//!
//! The tree depends on the shape, the axes and the dtype alone. So the rounding error grows with the
//! logarithm of the length, and neither strides nor threads change a result.

use std::ops::Range;

use super::kernel::{Entry, Order, PART, Sink, Source, Task, lanes_along, states_bytes};
use crate::cpu::Cpu;
use crate::cpu::copy::Block;
use crate::cpu::parallel::Disjoint;
use crate::cpu::stage::Stage;
use crate::memory::Scratch;
use crate::op::Attribute;
use crate::tensor::layout::Dims;
use crate::view::AnyView;
use crate::{DType, Result};

/// The most elements of one output in a leaf, when they are spread over the lanes.
pub(crate) const LEAF_ALONG: usize = 16384;
/// The same when each output has one lane.
const LEAF_ACROSS: usize = 128;
/// The most outputs that are computed together.
const BLOCK: usize = 1024;
/// The elements that are staged at a time, which fit the first-level cache.
const STAGED: usize = 4096;
/// A row shorter than this costs less to transpose than to fold across lanes.
const SHORT_ROW: usize = 32;
/// The most children of a node.
const FAN: usize = 16;

/// Neighbouring axes that are all kept, or all reduced.
#[derive(Clone, Copy)]
struct Run {
    extent: usize,
    stride: isize,
}

/// The kept or the reduced axes.
struct Runs {
    outer: Dims<Run>,
    inner: Run,
}

impl Runs {
    fn outer_count(&self) -> usize {
        self.outer.iter().map(|run| run.extent).product()
    }

    /// How many pieces of at most `size` the inner runs make.
    fn pieces(&self, size: usize) -> usize {
        self.outer_count() * self.inner.extent.div_ceil(size)
    }

    /// The offset of a piece in the input, and the row-major indices that it covers.
    fn piece(&self, piece: usize, size: usize) -> (isize, Range<usize>) {
        let per_run = self.inner.extent.div_ceil(size);
        let (mut outer, start) = (piece / per_run, piece % per_run * size);
        let first = outer * self.inner.extent + start;
        let mut offset = start as isize * self.inner.stride;
        for run in self.outer.iter().rev() {
            offset += (outer % run.extent) as isize * run.stride;
            outer /= run.extent;
        }
        (offset, first..first + size.min(self.inner.extent - start))
    }
}

/// The kept runs, the reduced runs, and whether the last is reduced. `None` if a run has gaps.
fn runs(input: AnyView<'_>, axes: &[usize]) -> Option<(Runs, Runs, bool)> {
    let (mut lists, mut previous) = ([Dims::<Run>::new(), Dims::new()], None);
    for (axis, (&extent, &stride)) in input.shape().iter().zip(input.strides()).enumerate() {
        let is_reduced = axes.contains(&axis);
        let list = &mut lists[usize::from(is_reduced)];
        match list.last_mut() {
            _ if extent == 1 => continue,
            Some(run) if previous == Some(is_reduced) => {
                (run.stride == stride * extent as isize).then_some(())?;
                *run = Run { extent: run.extent * extent, stride };
            }
            _ => list.push(Run { extent, stride }),
        }
        previous = Some(is_reduced);
    }
    let [kept, reduced] =
        lists.map(|mut outer| Runs { inner: outer.pop().unwrap_or(Run { extent: 1, stride: 1 }), outer });
    Some((kept, reduced, previous != Some(false)))
}

struct Tree<'a> {
    entry: Entry,
    attributes: &'a [Attribute<'a>],
    reduced: Runs,
    is_along: bool,
    /// Whether the tree is that of lanes along the reduced axis, but the outputs are what is adjacent.
    is_turned: bool,
    leaf: usize,
}

/// Reduces `axes` of `input`.
///
/// # Safety
/// Both have the kernel's dtypes. `output` is contiguous and writable, with an element for each
/// index of the other axes.
pub(crate) unsafe fn run(
    cpu: &Cpu,
    entry: Entry,
    input: AnyView<'_>,
    axes: &[usize],
    output: AnyView<'_>,
    attributes: &[Attribute<'_>],
) -> Result<()> {
    if output.is_empty() {
        return Ok(());
    }
    let (kept, reduced, ends_reduced) = if input.is_empty() {
        let only = |extent| Runs { outer: Dims::new(), inner: Run { extent, stride: 0 } };
        (only(output.len()), only(0), true)
    } else if let Some(runs) = runs(input, axes) {
        runs
    } else {
        // SAFETY: the caller's promise holds for the copy.
        return unsafe {
            run(cpu, entry, input.converted(cpu, input.dtype())?.elements(), axes, output, attributes)
        };
    };
    // The lanes follow the last axis, unless it is too short to fill them and the other way is longer.
    let (width, depth) = (kept.inner.extent, reduced.inner.extent);
    let is_along = if ends_reduced { depth >= width.min(SHORT_ROW) } else { width < depth.min(16) };
    let is_turned = is_along && kept.inner.stride == 1 && reduced.inner.stride != 1 && width >= SHORT_ROW;
    let (leaf, block) = leaf_and_block(is_along, input.dtype(), kept.inner, reduced.inner);
    let block = if is_turned { BLOCK / 2 } else { block };
    let strides = if is_along { (&kept, &reduced) } else { (&reduced, &kept) };
    let (row_stride, column_stride) = (strides.0.inner.stride, strides.1.inner.stride);
    let source = &Block { data: input.data().cast_mut(), dtype: input.dtype(), row_stride, column_stride };
    let target = &Block::dense(output.data().cast_mut(), output.dtype(), 0);
    let (count, leaves, blocks) = (input.len() / output.len(), reduced.pieces(leaf), kept.pieces(block));
    let tree = Tree { entry, attributes, reduced, is_along, is_turned, leaf };

    // With few blocks, the threads share each one's tree instead.
    let (outer, inner) =
        if blocks >= 4 * cpu.threads() || leaves < 2 { (*cpu, cpu.serial()) } else { (cpu.serial(), *cpu) };
    outer.split(blocks, count.saturating_mul(block.min(width)), |mut range| {
        let stage = if target.is_direct(1) { None } else { Some(Stage::new(*target, block)?) };
        range.try_for_each(|index| {
            let (offset, outputs) = kept.piece(index, block);
            let (target, outputs) = (target.offset(outputs.start as isize), outputs.len());
            let data = stage.as_ref().map_or(target, |stage| stage.block(target, outputs)).data;
            // SAFETY: the block is inside both operands, and no other thread has its outputs.
            unsafe {
                tree.node(&inner, source.offset(offset), 0..leaves, outputs, Sink::Results { data, count })?;
                stage.as_ref().map_or(Ok(()), |stage| stage.write(cpu, target, 1, outputs))
            }
        })
    })
}

/// The elements of one output in a leaf, and the outputs in a block. Only the first shapes the tree, so it
/// does not depend on the strides.
fn leaf_and_block(is_along: bool, dtype: DType, kept: Run, reduced: Run) -> (usize, usize) {
    let is_half = dtype != dtype.compute();
    if is_along {
        let leaf = if is_half { STAGED } else { LEAF_ALONG };
        // Rows that are transposed go 16 at a time, which uses whole cache lines.
        let block = match reduced.stride {
            0 | 1 => leaf / reduced.extent.max(1),
            _ => (STAGED / reduced.extent).max(1).next_multiple_of(16),
        };
        return (leaf, block.clamp(1, BLOCK));
    }
    let leaf = if is_half { SHORT_ROW } else { LEAF_ACROSS };
    let staged = (2 * STAGED / reduced.extent.clamp(1, leaf)).next_multiple_of(64);
    (leaf, if is_half || kept.stride != 1 { staged.min(BLOCK) } else { BLOCK })
}

impl Tree<'_> {
    /// # Safety
    /// `source` is the corner of a block of `outputs`, and `sink` is writable for as many.
    unsafe fn node(
        &self,
        cpu: &Cpu,
        source: Block,
        leaves: Range<usize>,
        outputs: usize,
        sink: Sink,
    ) -> Result<()> {
        if leaves.len() == 1 {
            // SAFETY: the caller's promise.
            return unsafe { self.leaf(cpu, source, leaves.start, outputs, sink) };
        }
        let children = fan(leaves.len());
        let states = Scratch::<u8>::new(children * states_bytes(outputs))?;
        let (slots, source) = (Disjoint(states.data()), &source);
        let bound = |child: usize| leaves.start + leaves.len() * child / children;
        let cost = leaves.len() / children.max(1) * self.leaf.min(self.reduced.inner.extent) * outputs;
        cpu.split(children, cost, |mut range| {
            range.try_for_each(|child| {
                let sink = Sink::States(slots.get().wrapping_add(child * states_bytes(outputs)));
                // SAFETY: each child has a block of states to itself.
                unsafe { self.node(&cpu.serial(), *source, bound(child)..bound(child + 1), outputs, sink) }
            })
        })?;
        // SAFETY: the children have written their states.
        unsafe { self.states(states.data(), children, outputs, sink) };
        Ok(())
    }

    /// # Safety
    /// As for [`node`](Self::node).
    unsafe fn leaf(&self, cpu: &Cpu, source: Block, leaf: usize, outputs: usize, sink: Sink) -> Result<()> {
        let (offset, indices) = self.reduced.piece(leaf, self.leaf);
        let (block, len, first_index) = (source.offset(offset), indices.len(), indices.start);
        // SAFETY: the caller's promise, and the leaf is inside the input.
        unsafe {
            if !self.is_turned {
                let order = (!self.is_along).then_some(Order::InGroups);
                return self.elements(cpu, block, Span { len, first_index, outputs }, order, sink);
            }
            let lanes = lanes_along(cpu.level(), block.dtype, len);
            let blocks = 2 * lanes.ilog2() as usize + len.div_ceil(PART * lanes);
            let states = Scratch::<u8>::new(blocks * states_bytes(outputs))?;
            let turned = Turned {
                tree: self,
                cpu,
                block: block.turned(),
                span: Span { len, first_index, outputs },
                lanes,
            };
            turned.fold(0, 1, states.data(), sink)
        }
    }

    /// Combines the rows of `block` in an `order`, or with none, the columns of each row.
    ///
    /// # Safety
    /// The block holds the span, and `sink` is writable for its outputs.
    unsafe fn elements(
        &self,
        cpu: &Cpu,
        mut block: Block,
        span: Span,
        order: Option<Order>,
        sink: Sink,
    ) -> Result<()> {
        let Span { len, first_index, outputs } = span;
        let (rows, columns) = if order.is_some() { (len, outputs) } else { (outputs, len) };
        let mut stage;
        if !block.is_direct(columns) {
            stage = Stage::new(block, rows * columns)?;
            // SAFETY: the caller's promise.
            block = unsafe { stage.read(cpu, block, rows, columns) }?;
        }
        let spare = Scratch::<u8>::new(if order.is_some() { states_bytes(outputs) } else { 0 })?;
        let (data, stride) = (block.data.cast_const(), block.row_stride);
        let source = match order {
            None => Source::Along { data, stride, first_index },
            Some(order) => Source::Across { data, stride, first_index, order, spare: spare.data() },
        };
        // SAFETY: the block now has the compute dtype and adjacent columns.
        unsafe { (self.entry)(&Task { source, len, sink, outputs, attributes: self.attributes }) };
        Ok(())
    }

    /// # Safety
    /// `states` has `len` blocks for `outputs`, and `sink` is writable for as many.
    unsafe fn states(&self, states: *const u8, len: usize, outputs: usize, sink: Sink) {
        let source = Source::States(states);
        // SAFETY: the caller's promise.
        unsafe { (self.entry)(&Task { source, len, sink, outputs, attributes: self.attributes }) };
    }
}

/// The elements of each of some outputs.
#[derive(Clone, Copy)]
struct Span {
    len: usize,
    first_index: usize,
    outputs: usize,
}

/// A leaf that is read across its outputs, and combined as `lanes` along each would be. So a transposed input
/// needs no copy to round as a contiguous one does.
struct Turned<'a> {
    tree: &'a Tree<'a>,
    cpu: &'a Cpu,
    block: Block,
    span: Span,
    lanes: usize,
}

impl Turned<'_> {
    /// Combines the lanes that are a multiple of `distance` from `lane`.
    ///
    /// # Safety
    /// As for [`Tree::elements`]. `states` has two blocks for each doubling of the distance, and one for each part.
    unsafe fn fold(&self, lane: usize, distance: usize, states: *mut u8, sink: Sink) -> Result<()> {
        let &Self { tree, cpu, block, span: Span { len, first_index, outputs }, lanes } = self;
        let slot = |index: usize| states.wrapping_add(index * states_bytes(outputs));
        // SAFETY: the caller's promise, and a part ends with the span.
        unsafe {
            if distance < lanes {
                self.fold(lane, 2 * distance, slot(2), Sink::States(slot(0)))?;
                self.fold(lane + distance, 2 * distance, slot(2), Sink::States(slot(1)))?;
                tree.states(states, 2, outputs, sink);
                return Ok(());
            }
            let firsts = (lane..len).step_by(PART * lanes);
            let parts = firsts.len();
            for (part, first) in firsts.enumerate() {
                let rows = block.offset(first as isize * block.row_stride);
                let rows = Block { row_stride: block.row_stride * lanes as isize, ..rows };
                let span = Span {
                    len: (len - first).div_ceil(lanes).min(PART),
                    first_index: first_index + first,
                    outputs,
                };
                let sink = if parts == 1 { sink } else { Sink::States(slot(part)) };
                tree.elements(cpu, rows, span, Some(Order::AsOneLaneOf(lanes)), sink)?;
            }
            if parts != 1 {
                tree.states(states, parts, outputs, sink);
            }
        }
        Ok(())
    }
}

/// The fewest children with which a tree over `leaves` is as shallow as [`FAN`] allows.
fn fan(leaves: usize) -> usize {
    if leaves <= FAN {
        return leaves;
    }
    let depth = (leaves - 1).ilog(FAN) + 1;
    (2..FAN).find(|fan| fan.saturating_pow(depth) >= leaves).unwrap_or(FAN)
}
