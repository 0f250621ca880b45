//! Converts adjacent elements from one dtype to another.

use std::mem::MaybeUninit;
use std::slice;

use super::Block;
use crate::cpu::Cpu;
use crate::simd::{Isa, Lanes, prefetch};
use crate::{DType, Element, Value, bf16, f16, with_element};

/// How many elements go through an intermediate dtype at a time.
const BATCH: usize = 512;

/// How far ahead the halves of a stream are fetched, in elements: the next tile of a driver.
const AHEAD: usize = 2048;

/// # Safety
/// Here and below: the source has that many elements, and the target has room for as many elsewhere.
type Converter = unsafe fn(&Cpu, *const u8, *mut u8, usize);

impl Cpu {
    /// Converts elements on this thread, by the rules of [`Element::from_scalar`].
    ///
    /// # Panics
    /// If the lengths differ.
    #[inline]
    pub fn convert<E: Element, U: Element>(&self, source: &[E], target: &mut [U]) {
        assert_eq!(source.len(), target.len(), "the slices of a conversion have one length");
        // SAFETY: the slices have these dtypes and this length, and cannot overlap.
        unsafe {
            converter(E::DTYPE, U::DTYPE)(
                self,
                source.as_ptr().cast(),
                target.as_mut_ptr().cast(),
                source.len(),
            )
        }
    }
}

/// # Safety
/// As for [`super::block`], and both column strides are 1.
pub(super) unsafe fn rows(cpu: &Cpu, source: Block, target: Block, rows: usize, columns: usize) {
    let convert = converter(source.dtype, target.dtype);
    for row in 0..rows as isize {
        let (source, target) =
            (source.offset(row * source.row_stride), target.offset(row * target.row_stride));
        // SAFETY: the caller's promise.
        unsafe { convert(cpu, source.data, target.data, columns) };
    }
}

fn converter(from: DType, to: DType) -> Converter {
    with_element!(from, E => with_element!(to, U => const { choose::<E, U>() }))
}

/// Only the function that is chosen is compiled.
const fn choose<E: Element, U: Element>() -> Converter {
    use DType::{BF16, F16, F32};
    match (E::DTYPE, U::DTYPE) {
        (from, to) if from as u8 == to as u8 => copy::<E>,
        (F16, F32) => widen::<f16>,
        (BF16, F32) => widen::<bf16>,
        (F32, F16) => narrow::<f16>,
        (F32, BF16) => narrow::<bf16>,
        (F16 | BF16, _) | (_, F16 | BF16) => through_f32::<E, U>,
        (from, to) if from.is_float() && to.is_integer() => truncate::<E, U>,
        _ => plain::<E, U>,
    }
}

#[inline(always)]
unsafe fn map<E: Copy, U>(source: *const u8, target: *mut u8, len: usize, convert: impl Fn(E) -> U) {
    // SAFETY: the caller's promise. The target may hold bytes that are no `U` yet.
    let (source, target) = unsafe {
        (
            slice::from_raw_parts(source.cast(), len),
            slice::from_raw_parts_mut(target.cast::<MaybeUninit<U>>(), len),
        )
    };
    for index in 0..len {
        target[index].write(convert(source[index]));
    }
}

unsafe fn copy<E: Element>(_: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { target.copy_from_nonoverlapping(source, len * size_of::<E>()) }
}

unsafe fn plain<E: Element, U: Element>(cpu: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    cpu.autovectorize(
        #[inline(always)]
        || unsafe { map(source, target, len, E::cast::<U>) },
    );
}

/// From `f32` or `f64` to an integer. The processor converts whole registers only within the range of `i32`.
unsafe fn truncate<E: Element, U: Element>(cpu: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    let [low, high] = [i32::MIN, i32::MAX].map(|limit| f64::from(limit).cast::<U>().cast::<i32>());
    for start in (0..len).step_by(BATCH) {
        let (source, target) =
            (source.wrapping_add(start * size_of::<E>()), target.wrapping_add(start * size_of::<U>()));
        let len = BATCH.min(len - start);
        // SAFETY: the caller's promise, and each element that is converted unchecked is in range.
        unsafe {
            let is_small = cpu.autovectorize(
                #[inline(always)]
                || {
                    let fits = |x: E| x.cast::<f32>().abs() < i32::MAX as f32;
                    let is_small =
                        slice::from_raw_parts(source.cast(), len).iter().fold(true, |all, &x| all & fits(x));
                    if is_small {
                        map(source, target, len, |x: E| {
                            let whole: i32 = match size_of::<E>() {
                                4 => x.cast::<f32>().to_int_unchecked(),
                                _ => x.cast::<f64>().to_int_unchecked(),
                            };
                            whole.max(low).min(high).cast::<U>()
                        });
                    }
                    is_small
                },
            );
            if !is_small {
                map(source, target, len, E::cast::<U>);
            }
        }
    }
}

/// To or from a half type. The first step is exact, or leaves the rounding to the second.
unsafe fn through_f32<E: Element, U: Element>(cpu: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    let is_exact = const { size_of::<E>() <= 2 };
    let first = if is_exact { converter(E::DTYPE, DType::F32) } else { to_odd::<E> };
    let mut between = [0f32; BATCH];
    for start in (0..len).step_by(BATCH) {
        let (between, len) = (between.as_mut_ptr().cast(), BATCH.min(len - start));
        // SAFETY: the caller's promise, and `between` holds a batch.
        unsafe {
            first(cpu, source.add(start * size_of::<E>()), between, len);
            converter(DType::F32, U::DTYPE)(cpu, between, target.add(start * size_of::<U>()), len);
        }
    }
}

unsafe fn to_odd<E: Element>(cpu: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    cpu.autovectorize(
        #[inline(always)]
        || unsafe { map(source, target, len, |x: E| x.to_scalar().to_odd_f32()) },
    );
}

unsafe fn widen<H: Element<Lane = f32>>(cpu: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller's promise; any bits are a float.
    let (source, target) = unsafe {
        (slice::from_raw_parts(source.cast::<H>(), len), slice::from_raw_parts_mut(target.cast(), len))
    };
    vectorized!(cpu, L => by_lanes::<<L as Isa>::X4, H, f32>(source, target, source.as_ptr()));
}

unsafe fn narrow<H: Element<Lane = f32>>(cpu: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller's promise; any bits are a float.
    let (source, target) = unsafe {
        (slice::from_raw_parts(source.cast(), len), slice::from_raw_parts_mut(target.cast::<H>(), len))
    };
    let halves = target.as_ptr();
    vectorized!(cpu, L => by_lanes::<<L as Isa>::X4, f32, H>(source, target, halves));
}

/// `halves` is the one of the two that is a stream in memory, whereas the other is usually a tile.
#[inline(always)]
fn by_lanes<D: Lanes, E: Element<Lane = f32>, U: Element<Lane = f32>>(
    source: &[E],
    target: &mut [U],
    halves: *const impl Sized,
) {
    let convert = {
        #[inline(always)]
        |source: &[E], target: &mut [U]| Value::<D, E>::load(source).relabel::<U>().store(target)
    };
    let Some(last) = source.len().checked_sub(D::LEN) else { return convert(source, target) };
    for (index, (source, target)) in
        source.chunks_exact(D::LEN).zip(target.chunks_exact_mut(D::LEN)).enumerate()
    {
        prefetch(halves.wrapping_add(index * D::LEN + AHEAD));
        convert(source, target);
    }
    if !last.is_multiple_of(D::LEN) {
        convert(&source[last..][..D::LEN], &mut target[last..][..D::LEN]);
    }
}
