//! Runs a reduction for a block of outputs, each of which has one lane.

use std::marker::PhantomData;

use crate::body::{Context, ReduceContext, Reduction, State, Visitor};
use crate::cpu::{check_access, has_wide_loops, is_double_width};
use crate::limits::MAX_STATE;
use crate::op::{Attribute, attribute_value};
use crate::simd::{Baseline, Best, Isa, Lanes, Middle, SimdLevel, load, store};
use crate::{DType, Element, Value, with_element};

/// How many rows [`Source::Across`] reads side by side. The processor cannot prefetch many more.
const STEPS: usize = 8;

/// How many elements one lane of [`Source::Along`] combines into a partial state, which keeps the error small.
pub(super) const PART: usize = 32;

/// From this many registers on, [`Source::Along`] takes four at a time.
const LONG_ROW: usize = 16;

/// What is combined: `len` things for each output. Strides count elements of the compute dtype.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// Adjacent elements, with those of the next output `stride` further on.
    Along { data: *const u8, stride: isize, first_index: usize },
    /// Elements `stride` apart, beside those of the next output. `spare` is room for a block of states.
    Across { data: *const u8, stride: isize, first_index: usize, order: Order, spare: *mut u8 },
    /// Blocks of states, one after another.
    States(*const u8),
}

/// How [`Source::Across`] combines its elements.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Order {
    /// Each group that is read side by side, and then those.
    InGroups,
    /// One after another, with indices this far apart, as a lane of [`Source::Along`] does.
    AsOneLaneOf(usize),
}

/// Where the outputs go.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sink {
    /// Adjacent results, of a reduction over `count` elements.
    Results { data: *mut u8, count: usize },
    /// One block of states.
    States(*mut u8),
}

#[derive(Debug)]
pub(crate) struct Task<'a> {
    pub source: Source,
    pub len: usize,
    pub sink: Sink,
    pub outputs: usize,
    pub attributes: &'a [Attribute<'a>],
}

/// The bytes for one value of the state of every output, in whole vectors of the widest dtype.
#[inline(always)]
fn plane_bytes(outputs: usize) -> usize {
    outputs.next_multiple_of(64) * 8
}

/// The bytes in a block of states.
#[inline(always)]
pub(super) fn states_bytes(outputs: usize) -> usize {
    MAX_STATE * plane_bytes(outputs)
}

/// # Safety
/// The source is readable and the sink is writable, as they describe themselves.
pub(crate) type Entry = unsafe fn(&Task<'_>);

/// Uses four registers where there is enough to fill them, and otherwise one.
pub(crate) unsafe fn kernel<K: Reduction<T>, T: Element, L: Isa>(task: &Task<'_>) {
    let is_wide = match task.source {
        Source::Along { .. } => task.len >= LONG_ROW * L::X1::LEN,
        _ => task.outputs >= L::X4::LEN,
    };
    // SAFETY: the caller's promise.
    unsafe {
        if const { has_wide_loops::<L>() } && is_wide {
            if const { is_double_width::<T>() } {
                kernel_in::<K, T, L::X2>(task)
            } else {
                kernel_in::<K, T, L::X4>(task)
            }
        } else {
            kernel_in::<K, T, L::X1>(task)
        }
    }
}

/// The lanes that [`kernel`] spreads `len` adjacent elements over.
pub(super) fn lanes_along(level: SimdLevel, dtype: DType, len: usize) -> usize {
    fn at<L: Isa>(dtype: DType, len: usize) -> usize {
        match has_wide_loops::<L>() && len >= LONG_ROW * L::X1::LEN {
            true if with_element!(dtype, T => is_double_width::<T>()) => L::X2::LEN,
            true => L::X4::LEN,
            false => L::X1::LEN,
        }
    }
    match level {
        SimdLevel::Baseline => at::<Baseline>(dtype, len),
        SimdLevel::Avx2 => at::<Middle>(dtype, len),
        SimdLevel::Avx512 => at::<Best>(dtype, len),
    }
}

/// An [`Entry`] for one domain.
#[inline]
pub(crate) unsafe fn kernel_in<K: Reduction<T>, T: Element, D: Lanes>(task: &Task<'_>) {
    const { assert!(D::LEN <= 64) };
    D::vectorize(
        #[inline(always)]
        move || K::run(&Reducer::<K, T, D>(task, PhantomData)),
    );
}

struct Reducer<'a, K, T, D>(&'a Task<'a>, PhantomData<(K, T, D)>);

impl<K, T, D: Lanes> Context for &Reducer<'_, K, T, D> {
    type Domain = D;

    #[inline(always)]
    fn attribute<E: Element>(self, index: usize) -> Value<D, E> {
        attribute_value(self.0.attributes, index)
    }
}

impl<K: Reduction<T>, T: Element, D: Lanes> ReduceContext for &Reducer<'_, K, T, D> {
    #[inline(always)]
    fn reduce<X: Element, S: State<D>, O: Element>(
        self,
        each: impl Fn(Value<D, X>, Value<D, i64>) -> S,
        start: S,
        combine: impl Fn(S, S) -> S,
        finish: impl Fn(S, Value<D, i64>) -> Value<D, O>,
    ) {
        check_access::<T, X>(K::SIGNATURE.inputs, 0);
        check_access::<T, O>(K::SIGNATURE.outputs, 0);
        let Task { source, len, sink, outputs, .. } = *self.0;
        let (mut first, mut steps) = (0, 0..len.min(STEPS));
        while first < outputs {
            let (lanes, mut state) = (D::LEN.min(outputs - first), start);
            match source {
                Source::Along { data, stride, first_index } => {
                    for lane in 0..lanes {
                        let row = data.cast::<X::Compute>().wrapping_offset((first + lane) as isize * stride);
                        // SAFETY: this output has `len` elements there.
                        let total = unsafe { along(row, len, first_index, &each, start, &combine) };
                        state = state.zip(total, &mut Insert(Value::first(lane)));
                    }
                }
                Source::Across { data, stride, first_index, order, spare } => {
                    let earlier = &mut Planes::<false> { block: spare, outputs, first };
                    let (is_chained, index_step) = match order {
                        Order::InGroups => (false, 1),
                        Order::AsOneLaneOf(lanes) => (true, lanes),
                    };
                    if steps.start > 0 && is_chained {
                        state = start.zip(start, earlier);
                    }
                    for step in steps.clone() {
                        let row = data.cast::<X::Compute>().wrapping_offset(step as isize * stride);
                        // SAFETY: each step has an element for every output.
                        let x = unsafe { load(row.wrapping_add(first), lanes) };
                        state =
                            combine(state, each(x, Value::splat((first_index + step * index_step) as i64)));
                    }
                    if steps.start > 0 && !is_chained {
                        state = combine(start.zip(start, earlier), state);
                    }
                    if steps.end < len {
                        state.zip(state, &mut Planes::<true> { block: spare, outputs, first });
                        first += D::LEN;
                        if first >= outputs {
                            (first, steps) = (0, steps.end..len.min(steps.end + STEPS));
                        }
                        continue;
                    }
                }
                Source::States(data) => {
                    for step in 0..len {
                        let block = data.cast_mut().wrapping_add(step * states_bytes(outputs));
                        state =
                            combine(state, start.zip(start, &mut Planes::<false> { block, outputs, first }));
                    }
                }
            }
            match sink {
                Sink::Results { data, count } => {
                    let result = finish(state, Value::splat(count as i64));
                    // SAFETY: the sink has an element for every output.
                    unsafe { store(result, data.cast::<O::Compute>().wrapping_add(first), lanes) };
                }
                Sink::States(block) => _ = state.zip(state, &mut Planes::<true> { block, outputs, first }),
            }
            first += D::LEN;
        }
    }
}

/// Reduces adjacent elements, and leaves the state in the first lane.
///
/// # Safety
/// `row` is readable for `len` elements.
#[inline(always)]
unsafe fn along<D: Lanes, X: Element, S: State<D>>(
    row: *const X::Compute,
    len: usize,
    first_index: usize,
    each: &impl Fn(Value<D, X>, Value<D, i64>) -> S,
    start: S,
    combine: &impl Fn(S, S) -> S,
) -> S {
    let (mut total, mut done) = (start, 0);
    while done < len {
        let (mut part, end) = (start, len.min(done + PART * D::LEN));
        while done < end {
            let index = Value::iota() + Value::splat((first_index + done) as i64);
            // SAFETY: the count stops at the end of the row.
            let mut next = (*each)(unsafe { load(row.add(done), len - done) }, index);
            if len - done < D::LEN {
                std::hint::cold_path();
                next = next.zip(start, &mut Select(Value::first(len - done)));
            }
            part = (*combine)(part, next);
            done += D::LEN;
        }
        total = (*combine)(total, part);
    }
    // A loop, so that `combine` is optimised once before it is copied.
    let mut distance = D::LEN / 2;
    while distance > 0 {
        total = (*combine)(total, total.zip(total, &mut Exchange(distance)));
        distance /= 2;
    }
    total
}

/// Takes the first state where the mask is true, and the second elsewhere.
struct Select<D: Lanes>(Value<D, bool>);

impl<D: Lanes> Visitor<D> for Select<D> {
    #[inline(always)]
    fn visit<E: Element>(&mut self, _: usize, a: Value<D, E>, b: Value<D, E>) -> Value<D, E> {
        self.0.select(a, b)
    }
}

/// Takes the first state where the mask is true, and the second's first lane elsewhere.
struct Insert<D: Lanes>(Value<D, bool>);

impl<D: Lanes> Visitor<D> for Insert<D> {
    #[inline(always)]
    fn visit<E: Element>(&mut self, _: usize, a: Value<D, E>, b: Value<D, E>) -> Value<D, E> {
        self.0.select(a, b.splat_first())
    }
}

/// Exchanges runs of this many lanes.
struct Exchange(usize);

impl<D: Lanes> Visitor<D> for Exchange {
    #[inline(always)]
    fn visit<E: Element>(&mut self, _: usize, value: Value<D, E>, _: Value<D, E>) -> Value<D, E> {
        value.exchange(self.0)
    }
}

/// Reads or writes the states of the outputs from `first` on, in a block of states.
struct Planes<const WRITES: bool> {
    block: *mut u8,
    outputs: usize,
    first: usize,
}

impl<D: Lanes, const WRITES: bool> Visitor<D> for Planes<WRITES> {
    #[inline(always)]
    fn visit<E: Element>(&mut self, index: usize, value: Value<D, E>, _: Value<D, E>) -> Value<D, E> {
        assert!(index < MAX_STATE);
        // SAFETY: the block has `MAX_STATE` planes of whole vectors, and any bits are a lane.
        unsafe {
            let lanes = self.block.add(index * plane_bytes(self.outputs)).cast::<E::Lane>().add(self.first);
            if WRITES {
                D::write(value.0, lanes, D::LEN);
                value
            } else {
                Value(D::read(lanes, D::LEN))
            }
        }
    }
}
