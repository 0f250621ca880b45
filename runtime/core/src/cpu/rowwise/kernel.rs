//! Runs a body over rows of adjacent elements.

use std::cell::Cell;
use std::hint::cold_path;
use std::marker::PhantomData;

use super::join::{Halves, Pairs};
use super::{padded, short};
use crate::body::{At, Context, Length, RowContext, RowOf, Rowwise, lazy};
use crate::cpu::{Cpu, check_access, compute_dtype, has_wide_loops, is_double_width};
use crate::op::{Attribute, Form, attribute_value};
use crate::simd::{Isa, Lanes, load, prefetch, store};
use crate::{Element, Number, Value};

/// How many operands are prefetched. Each takes a register.
const PREFETCHED: usize = 6;

/// The rows of one operand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub data: *mut u8,
    /// The distance between rows, in bytes.
    pub step: isize,
    pub len: usize,
    /// The distance to the row that is worth prefetching, in bytes.
    pub ahead: isize,
}

/// Rows for a kernel to compute.
#[derive(Debug)]
pub(crate) struct Task<'a> {
    pub count: usize,
    /// The inputs, then the outputs.
    pub operands: &'a [Rows],
    pub scratch: *mut u8,
    pub scratch_bytes: usize,
    pub attributes: &'a [Attribute<'a>],
}

/// # Safety
/// Each operand has `count` rows of its compute dtype, and the scratch is aligned and unshared.
pub(crate) type Entry = unsafe fn(&Task<'_>);

/// Uses four registers where the rows are long enough to fill them, and otherwise one. Many short rows go side by
/// side, unless there is no memory for that.
pub(crate) unsafe fn kernel<K: Rowwise<T>, T: Element, L: Isa>(task: &Task<'_>) {
    let is_wide = task.operands.iter().any(|rows| rows.len >= 2 * L::X4::LEN);
    // SAFETY: the caller's promise.
    unsafe {
        if const { has_wide_loops::<L>() } && is_wide {
            if const { is_double_width::<T>() } {
                kernel_in::<K, T, L::X2>(task)
            } else {
                kernel_in::<K, T, L::X4>(task)
            }
        } else {
            let cpu = Cpu { level: L::LEVEL, threads: 1 };
            if const { has_wide_loops::<L>() }
                && short::suits(task)
                && short::run(&cpu, short::kernel::<K, T, L::X1>, &K::SIGNATURE, T::DTYPE, task).is_ok()
            {
                return;
            }
            kernel_in::<K, T, L::X1>(task)
        }
    }
}

/// An [`Entry`] for one domain.
#[inline]
pub(crate) unsafe fn kernel_in<K: Rowwise<T>, T: Element, D: Lanes>(task: &Task<'_>) {
    D::vectorize(
        #[inline(always)]
        move || {
            for index in 0..task.count {
                K::run(&Row::<K, T, D> {
                    task,
                    index,
                    scratch_used: Cell::new(0),
                    has_prefetched: Cell::new(false),
                    body: PhantomData,
                });
            }
        },
    );
}

/// Memory for `len` elements. Every access is cut to them, so no body can reach outside.
struct Run<E: Element> {
    data: *mut E::Compute,
    len: usize,
}

impl<E: Element> Clone for Run<E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E: Element> Copy for Run<E> {}

impl<E: Element> Run<E> {
    /// The elements from a position on, if they are fewer than a value has.
    #[inline(always)]
    fn count<D: Lanes>(self, At { start, is_whole }: At) -> Option<usize> {
        if start < self.len.saturating_sub(D::LEN - 1) {
            return None;
        }
        // With no other path to come back from, the optimiser merges loads of the same elements.
        assert!(!is_whole, "the dry run found the rows of a formula to be of one length");
        cold_path();
        Some(self.len.saturating_sub(start).min(D::LEN - 1))
    }

    /// The first `len` elements as a row.
    #[inline(always)]
    fn row<D: Lanes>(self, len: usize) -> impl RowOf<D, E> {
        lazy(
            Length::of(len),
            #[inline(always)]
            move |at| {
                let source = self.data.wrapping_add(at.start);
                // SAFETY: the count stops at the end of the run.
                unsafe { load(source, self.count::<D>(at).unwrap_or(D::LEN)) }
            },
        )
    }

    #[inline(always)]
    fn store<D: Lanes>(self, at: At, value: Value<D, E>) {
        // SAFETY: as above, and only outputs and scratch are stored to.
        unsafe { store(value, self.data.wrapping_add(at.start), self.count::<D>(at).unwrap_or(D::LEN)) }
    }
}

struct Row<'a, K, T, D> {
    task: &'a Task<'a>,
    index: usize,
    scratch_used: Cell<usize>,
    has_prefetched: Cell<bool>,
    body: PhantomData<(K, T, D)>,
}

impl<K: Rowwise<T>, T: Element, D: Lanes> Row<'_, K, T, D> {
    #[inline(always)]
    fn operand<E: Element>(&self, index: usize) -> Run<E> {
        let rows = self.task.operands[index];
        Run { data: rows.data.wrapping_offset(self.index as isize * rows.step).cast(), len: rows.len }
    }

    #[inline(always)]
    fn source<E: Element>(&self, input: usize) -> Run<E> {
        check_access::<T, E>(K::SIGNATURE.inputs, input);
        self.operand(input)
    }

    #[inline(always)]
    fn target<E: Element>(&self, output: usize) -> Run<E> {
        check_access::<T, E>(K::SIGNATURE.outputs, output);
        self.operand(K::SIGNATURE.inputs.len() + output)
    }

    /// Computes `row` into `run`.
    ///
    /// The first such loop is bound by its arithmetic, so it also fetches the operands of a later row.
    #[inline(always)]
    fn fill<E: Element>(&self, run: Run<E>, row: impl RowOf<D, E>) {
        let prefetches = !self.has_prefetched.replace(true);
        let mut later = [(std::ptr::null_mut(), 0); PREFETCHED];
        let (inputs, outputs) = (K::SIGNATURE.inputs, K::SIGNATURE.outputs);
        for index in 0..PREFETCHED.min(inputs.len() + outputs.len()) {
            let param = if index < inputs.len() { &inputs[index] } else { &outputs[index - inputs.len()] };
            if prefetches && param.form == Form::Row {
                let data = self.operand::<u8>(index).data.wrapping_offset(self.task.operands[index].ahead);
                later[index] = (data, compute_dtype(param, T::DTYPE).size());
            }
        }
        row.walk(
            D::LEN,
            #[inline(always)]
            |at, value| {
                for (data, size) in later {
                    let mut line = 0;
                    while line < D::LEN * size {
                        prefetch(data.wrapping_add(at.start * size + line));
                        line += 64;
                    }
                }
                run.store(at, value);
            },
        );
    }

    #[inline(always)]
    fn scratch<E: Element>(&self, len: usize) -> Run<E> {
        let (len, used) = (padded(len.min(self.task.scratch_bytes)), self.scratch_used.get());
        self.scratch_used.set(used + len * size_of::<E::Compute>());
        assert!(self.scratch_used.get() <= self.task.scratch_bytes, "the dry run reserved every kept row");
        Run { data: self.task.scratch.wrapping_add(used).cast(), len }
    }
}

/// Combines the elements of `row` from `start` to `end`, lane by lane.
#[inline(always)]
fn fold_span<D: Lanes, E: Number>(
    row: impl RowOf<D, E>,
    (mut start, end): (usize, usize),
    identity: Value<D, E>,
    combine: impl Fn(Value<D, E>, Value<D, E>) -> Value<D, E>,
) -> Value<D, E> {
    let mut total = identity;
    while start < end {
        let mut value = row.at(At::new(start));
        if end - start < D::LEN {
            cold_path();
            value = Value::first(end - start).select(value, identity);
        }
        total = combine(total, value);
        start += D::LEN;
    }
    total
}

impl<K, T, D: Lanes> Context for &Row<'_, K, T, D> {
    type Domain = D;

    #[inline(always)]
    fn attribute<E: Element>(self, index: usize) -> Value<D, E> {
        attribute_value(self.task.attributes, index)
    }
}

macro_rules! extremes {
    ($($name:ident $identity:ident $combine:ident,)*) => {$(
        #[inline(always)]
        fn $name<E: Number>(self, row: impl RowOf<D, E>) -> Value<D, E> {
            let identity = Value::splat(E::$identity);
            let lanes = fold_span(row, (0, row.length().shortest), identity, #[inline(always)] |a, b| a.$combine(b));
            lanes.fold_lanes(#[inline(always)] |a, b| a.$combine(b))
        }
    )*};
}

impl<K: Rowwise<T>, T: Element, D: Lanes> RowContext for &Row<'_, K, T, D> {
    #[inline(always)]
    fn row<E: Element>(self, input: usize) -> impl RowOf<D, E> {
        let run = self.source(input);
        run.row(run.len)
    }

    #[inline(always)]
    fn value<E: Element>(self, input: usize) -> Value<D, E> {
        let run = self.source::<E>(input);
        assert!(run.len > 0);
        // SAFETY: the run has an element.
        D::splat(unsafe { *run.data }.to_lane())
    }

    #[inline(always)]
    fn output<E: Element>(self, output: usize, row: impl RowOf<D, E>) {
        self.fill(self.target(output), row);
    }

    #[inline(always)]
    fn per_row<E: Element>(self, output: usize, value: Value<D, E>) {
        self.target(output).store(At::new(0), value);
    }

    /// Three levels of partial sums keep the error from growing with the length.
    #[inline(always)]
    fn sum<E: Number>(self, row: impl RowOf<D, E>) -> Value<D, E> {
        const FAN: usize = 64;
        let (len, zero) = (row.length().shortest, Value::splat(E::default()));
        let (mut total, mut start) = (zero, 0);
        while start < len {
            let (mut part, stop) = (zero, len.min(start + FAN * FAN * D::LEN));
            while start < stop {
                let end = stop.min(start + FAN * D::LEN);
                part = part
                    + fold_span(
                        row,
                        (start, end),
                        zero,
                        #[inline(always)]
                        |a, b| a + b,
                    );
                start = end;
            }
            total = total + part;
        }
        total.fold_lanes(
            #[inline(always)]
            |a, b| a + b,
        )
    }

    extremes!(max LOWEST maximum, min HIGHEST minimum,);

    #[inline(always)]
    fn len<E: Element>(self, row: impl RowOf<D, E>) -> Value<D, i64> {
        Value::splat(row.length().shortest as i64)
    }

    #[inline(always)]
    fn position<E: Element>(self, row: impl RowOf<D, E>) -> impl RowOf<D, i64> {
        lazy(
            row.length(),
            #[inline(always)]
            |at| Value::iota() + Value::splat(at.start as i64),
        )
    }

    #[inline(always)]
    fn keep<E: Element>(self, row: impl RowOf<D, E>) -> impl RowOf<D, E> {
        let len = row.length().shortest;
        let run = self.scratch(len);
        self.fill(run, row);
        run.row(len)
    }

    #[inline(always)]
    fn halves<E: Element>(self, row: impl RowOf<D, E>) -> (impl RowOf<D, E>, impl RowOf<D, E>) {
        let half = row.length().shortest / 2;
        let from = |offset: usize| {
            lazy(
                Length::of(half),
                #[inline(always)]
                move |at| row.at(At { start: at.start + offset, ..at }),
            )
        };
        (from(0), from(half))
    }

    #[inline(always)]
    fn pairs<E: Element>(self, row: impl RowOf<D, E>) -> (impl RowOf<D, E>, impl RowOf<D, E>) {
        let part = |is_odd: bool| {
            lazy(
                Length::of(row.length().shortest / 2),
                #[inline(always)]
                move |at| {
                    let (low, high) =
                        (At { start: 2 * at.start, ..at }, At { start: 2 * at.start + D::LEN, ..at });
                    let (even, odd) = row.at(low).deinterleave(row.at(high));
                    if is_odd { odd } else { even }
                },
            )
        };
        (part(false), part(true))
    }

    #[inline(always)]
    fn join_halves<E: Element>(self, first: impl RowOf<D, E>, second: impl RowOf<D, E>) -> impl RowOf<D, E> {
        Halves(first, second)
    }

    #[inline(always)]
    fn join_pairs<E: Element>(self, even: impl RowOf<D, E>, odd: impl RowOf<D, E>) -> impl RowOf<D, E> {
        Pairs(even, odd)
    }
}
