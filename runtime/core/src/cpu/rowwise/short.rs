//! Runs a body over many short rows with one row in each lane, so that no lane idles and nothing is folded
//! across lanes. The rows are transposed on the way in and out.

use std::cell::Cell;
use std::marker::PhantomData;

use super::kernel::{Entry, Rows, Task};
use crate::body::{At, Context, Lazy, Length, RowContext, RowOf, Rowwise, lazy};
use crate::cpu::copy::{self, Block};
use crate::cpu::tiling::PerOperand;
use crate::cpu::{Cpu, check_access, compute_dtype};
use crate::memory::Scratch;
use crate::op::{Signature, attribute_value};
use crate::simd::{Lanes, load, store};
use crate::{DType, Element, Number, Result, Value};

/// The most lanes that one register has.
const LANES: usize = 16;

/// About how many elements of an operand are transposed at a time.
const TILE: usize = 1024;

/// Whether transposing pays.
#[inline]
pub(super) fn suits(task: &Task<'_>) -> bool {
    task.count >= 8 && task.operands.iter().all(|rows| rows.len <= 32)
}

/// Feeds [`kernel`] with transposed rows. If it fails, it has written nothing.
///
/// # Safety
/// As for an [`Entry`], and `entry` is a [`kernel`] for this signature and key.
pub(super) unsafe fn run(
    cpu: &Cpu,
    entry: Entry,
    signature: &Signature,
    key: DType,
    task: &Task<'_>,
) -> Result<()> {
    let longest = task.operands.iter().fold(1, |longest, rows| rows.len.max(longest));
    let pitch = (TILE / longest).min(task.count).next_multiple_of(LANES);
    let scratch_bytes = task.scratch_bytes.saturating_mul(LANES);
    let elements: usize = task.operands.iter().map(|rows| rows.len * pitch).sum();
    let scratch = Scratch::<u8>::new(scratch_bytes.saturating_add(elements * size_of::<u64>()))?;

    // In these blocks, a column is one of the task's rows.
    let (mut blocks, mut turned) = (PerOperand::new(), PerOperand::new());
    let mut free = scratch.data().wrapping_add(scratch_bytes);
    for (param, rows) in signature.inputs.iter().chain(signature.outputs).zip(task.operands) {
        let dtype = compute_dtype(param, key);
        let (column_stride, stage) = (rows.step / dtype.size() as isize, Block::dense(free, dtype, pitch));
        blocks.push((Block { data: rows.data, dtype, row_stride: 1, column_stride }, stage, rows.len));
        turned.push(Rows { data: free, step: stage.row_bytes(), len: rows.len, ahead: 0 });
        free = free.wrapping_add(rows.len * pitch * dtype.size());
    }
    let (inputs, outputs) = blocks.split_at(signature.inputs.len());
    for first in (0..task.count).step_by(pitch) {
        let count = pitch.min(task.count - first);
        let from_first = |block: Block| block.offset(first as isize * block.column_stride);
        // SAFETY: the rows are inside the operands, and each stage holds `pitch` of them, which is whole values.
        unsafe {
            for &(block, stage, len) in
                inputs.iter().filter(|(block, ..)| first == 0 || block.column_stride != 0)
            {
                copy::block(cpu, from_first(block), stage, len, count)?;
            }
            entry(&Task { count, operands: &turned, scratch: scratch.data(), scratch_bytes, ..*task });
            for &(block, stage, len) in outputs {
                copy::block(cpu, stage.turned(), from_first(block).turned(), count, len)?;
            }
        }
    }
    Ok(())
}

/// # Safety
/// As for an [`Entry`], but the rows are adjacent, in whole values, and `step` is between their elements.
pub(super) unsafe fn kernel<K: Rowwise<T>, T: Element, D: Lanes>(task: &Task<'_>) {
    const { assert!(D::LEN <= LANES) };
    D::vectorize(
        #[inline(always)]
        move || {
            for first in (0..task.count).step_by(D::LEN) {
                K::run(&Group::<K, T, D> { task, first, scratch_used: Cell::new(0), body: PhantomData });
            }
        },
    );
}

/// A value at each position of some rows. Every access is cut to their length, so no body can reach outside.
#[inline(always)]
fn read<D: Lanes, E: Element>(rows: Rows) -> impl RowOf<D, E> {
    lazy(
        Length::of(rows.len),
        #[inline(always)]
        move |at| {
            assert!(at.start < rows.len, "the dry run found the rows of a formula to be of one length");
            // SAFETY: there is a whole value at each position.
            unsafe { load(rows.data.offset(at.start as isize * rows.step).cast(), D::LEN) }
        },
    )
}

#[inline(always)]
fn write<D: Lanes, E: Element>(rows: Rows, row: impl RowOf<D, E>) {
    for position in 0..rows.len.min(row.length().shortest) {
        let value = row.at(At::new(position));
        // SAFETY: as in `read`, and only outputs and scratch are stored to.
        unsafe { store(value, rows.data.offset(position as isize * rows.step).cast(), D::LEN) }
    }
}

/// Combines a row in the order that one register of lanes along it would, which keeps the rounding the same.
#[inline(always)]
fn fold<D: Lanes, E: Number>(
    row: impl RowOf<D, E>,
    identity: E,
    combine: impl Fn(Value<D, E>, Value<D, E>) -> Value<D, E>,
) -> Value<D, E> {
    let (len, identity) = (row.length().shortest, Value::splat(identity));
    let mut parts = [identity; LANES];
    for (first, slot) in parts[..D::LEN.min(len)].iter_mut().enumerate() {
        let (mut part, mut position) = (identity, first);
        while position < len {
            (part, position) = (combine(part, row.at(At::new(position))), position + D::LEN);
        }
        *slot = part;
    }
    let mut distance = D::LEN / 2;
    while distance > 0 {
        for part in 0..distance {
            parts[part] = combine(parts[part], parts[part + distance]);
        }
        distance /= 2;
    }
    parts[0]
}

/// The row whose element `i` is element `offset + i * step` of `row`, and which is half as long.
#[inline(always)]
fn half_of<D: Lanes, E: Element>(row: impl RowOf<D, E>, offset: usize, step: usize) -> impl RowOf<D, E> {
    lazy(
        Length::of(row.length().shortest / 2),
        #[inline(always)]
        move |at| row.at(At::new(offset + at.start * step)),
    )
}

/// As many rows as a value has lanes.
struct Group<'a, K, T, D> {
    task: &'a Task<'a>,
    first: usize,
    scratch_used: Cell<usize>,
    body: PhantomData<(K, T, D)>,
}

impl<K: Rowwise<T>, T: Element, D: Lanes> Group<'_, K, T, D> {
    #[inline(always)]
    fn operand<E: Element>(&self, index: usize) -> Rows {
        let rows = self.task.operands[index];
        Rows { data: rows.data.wrapping_add(self.first * size_of::<E::Compute>()), ..rows }
    }
}

impl<K, T, D: Lanes> Context for &Group<'_, K, T, D> {
    type Domain = D;

    #[inline(always)]
    fn attribute<E: Element>(self, index: usize) -> Value<D, E> {
        attribute_value(self.task.attributes, index)
    }
}

impl<K: Rowwise<T>, T: Element, D: Lanes> RowContext for &Group<'_, K, T, D> {
    #[inline(always)]
    fn row<E: Element>(self, input: usize) -> impl RowOf<D, E> {
        check_access::<T, E>(K::SIGNATURE.inputs, input);
        read(self.operand::<E>(input))
    }

    #[inline(always)]
    fn value<E: Element>(self, input: usize) -> Value<D, E> {
        self.row(input).at(At::new(0))
    }

    #[inline(always)]
    fn output<E: Element>(self, output: usize, row: impl RowOf<D, E>) {
        check_access::<T, E>(K::SIGNATURE.outputs, output);
        write(self.operand::<E>(K::SIGNATURE.inputs.len() + output), row);
    }

    #[inline(always)]
    fn per_row<E: Element>(self, output: usize, value: Value<D, E>) {
        self.output(
            output,
            lazy(
                Length::of(1),
                #[inline(always)]
                move |_| value,
            ),
        );
    }

    #[inline(always)]
    fn sum<E: Number>(self, row: impl RowOf<D, E>) -> Value<D, E> {
        fold(
            row,
            E::default(),
            #[inline(always)]
            |a, b| a + b,
        )
    }

    #[inline(always)]
    fn max<E: Number>(self, row: impl RowOf<D, E>) -> Value<D, E> {
        fold(
            row,
            E::LOWEST,
            #[inline(always)]
            |a, b| a.maximum(b),
        )
    }

    #[inline(always)]
    fn min<E: Number>(self, row: impl RowOf<D, E>) -> Value<D, E> {
        fold(
            row,
            E::HIGHEST,
            #[inline(always)]
            |a, b| a.minimum(b),
        )
    }

    #[inline(always)]
    fn len<E: Element>(self, row: impl RowOf<D, E>) -> Value<D, i64> {
        Value::splat(row.length().shortest as i64)
    }

    #[inline(always)]
    fn position<E: Element>(self, row: impl RowOf<D, E>) -> impl RowOf<D, i64> {
        lazy(
            row.length(),
            #[inline(always)]
            |at| Value::splat(at.start as i64),
        )
    }

    #[inline(always)]
    fn keep<E: Element>(self, row: impl RowOf<D, E>) -> impl RowOf<D, E> {
        let (len, used, step) = (row.length().shortest, self.scratch_used.get(), D::LEN * size_of::<u64>());
        assert!(len <= (self.task.scratch_bytes - used) / step, "the dry run reserved every kept row");
        self.scratch_used.set(used + len * step);
        let kept = Rows { data: self.task.scratch.wrapping_add(used), step: step as isize, len, ahead: 0 };
        write(kept, row);
        read(kept)
    }

    #[inline(always)]
    fn halves<E: Element>(self, row: impl RowOf<D, E>) -> (impl RowOf<D, E>, impl RowOf<D, E>) {
        (half_of(row, 0, 1), half_of(row, row.length().shortest / 2, 1))
    }

    #[inline(always)]
    fn pairs<E: Element>(self, row: impl RowOf<D, E>) -> (impl RowOf<D, E>, impl RowOf<D, E>) {
        (half_of(row, 0, 2), half_of(row, 1, 2))
    }

    #[inline(always)]
    fn join_halves<E: Element>(self, first: impl RowOf<D, E>, second: impl RowOf<D, E>) -> impl RowOf<D, E> {
        let half = first.length().shortest;
        lazy(
            Length::of(2 * half),
            #[inline(always)]
            move |at| if at.start < half { first.at(at) } else { second.at(At::new(at.start - half)) },
        )
    }

    #[inline(always)]
    fn join_pairs<E: Element>(self, even: impl RowOf<D, E>, odd: impl RowOf<D, E>) -> impl RowOf<D, E> {
        lazy(
            Length::of(2 * even.length().shortest),
            #[inline(always)]
            move |at| {
                let pair = At::new(at.start / 2);
                if at.start % 2 == 0 { even.at(pair) } else { odd.at(pair) }
            },
        )
    }
}
