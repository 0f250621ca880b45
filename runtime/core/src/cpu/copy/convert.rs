//! Converts adjacent elements from one dtype to another.

use std::mem::MaybeUninit;
use std::slice;

use super::Block;
use crate::cpu::Cpu;
use crate::{DType, Element, bf16, f16, with_element};

type Converter = unsafe fn(&Cpu, *const u8, *mut u8, usize);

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
    // Only the pairs with `f32` in them are compiled for every level, which keeps the build short.
    match (from, to) {
        (DType::F16, DType::F32) => widen_f16,
        (DType::F32, DType::F16) => narrow_f16,
        (DType::BF16, DType::F32) => widen_bf16,
        (DType::F32, DType::BF16) => narrow_bf16,
        (DType::F32, _) => with_element!(to, U => vectorized::<f32, U>),
        (_, DType::F32) => with_element!(from, E => vectorized::<E, f32>),
        _ => with_element!(from, E => with_element!(to, U => plain::<E, U> as Converter)),
    }
}

/// # Safety
/// Here and below: `source` has `len` elements, and `target` has room for as many elsewhere.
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

unsafe fn plain<E: Element, U: Element>(_: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { map(source, target, len, E::cast::<U>) }
}

unsafe fn vectorized<E: Element, U: Element>(cpu: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    vectorized!(cpu, L => unsafe { map(source, target, len, E::cast::<U>) });
}

unsafe fn widen_bf16(cpu: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    vectorized!(cpu, L => unsafe { map(source, target, len, bf16::to_f32) });
}

unsafe fn narrow_bf16(cpu: &Cpu, source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    vectorized!(cpu, L => unsafe { map(source, target, len, bf16::from_f32) });
}

macro_rules! f16_conversion {
    ($name:ident, $from:ty, $to:ty, $library:ident, |$source:ident, $target:ident| $eight:expr) => {
        unsafe fn $name(cpu: &Cpu, source: *const u8, target: *mut u8, len: usize) {
            let (source, target) = (source.cast::<$from>(), target.cast::<$to>());
            // `half` makes a call for every eight elements, so x86 has a loop of its own.
            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx,f16c")]
            unsafe fn eights(source: *const $from, target: *mut $to, len: usize) -> usize {
                use std::arch::x86_64::*;
                for index in 0..len / 8 {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let ($source, $target) = (source.add(index * 8), target.add(index * 8));
                        $eight
                    }
                }
                len / 8 * 8
            }
            let done = match cpu.level() {
                #[cfg(target_arch = "x86_64")]
                // SAFETY: the caller's promise, and these levels have F16C.
                crate::simd::SimdLevel::Avx2 | crate::simd::SimdLevel::Avx512 => unsafe {
                    eights(source, target, len)
                },
                _ => 0,
            };
            let (source, target) =
                // SAFETY: the caller's promise; any bits are a float.
                unsafe { (slice::from_raw_parts(source, len), slice::from_raw_parts_mut(target, len)) };
            $library(&source[done..], &mut target[done..]);
        }
    };
}

fn widen(source: &[f16], target: &mut [f32]) {
    half::slice::HalfFloatSliceExt::convert_to_f32_slice(source, target);
}

fn narrow(source: &[f32], target: &mut [f16]) {
    half::slice::HalfFloatSliceExt::convert_from_f32_slice(target, source);
}

f16_conversion!(widen_f16, f16, f32, widen, |source, target| {
    _mm256_storeu_ps(target, _mm256_cvtph_ps(_mm_loadu_si128(source.cast())))
});
f16_conversion!(narrow_f16, f32, f16, narrow, |source, target| {
    _mm_storeu_si128(target.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps(source)))
});
