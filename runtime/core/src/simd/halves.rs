//! Between the bits of a half type and `f32` lanes.
#![cfg_attr(target_arch = "x86_64", expect(unsafe_code))]

use super::Lanes;
use crate::Value;

#[inline(always)]
pub(super) fn from_bf16<D: Lanes>(bits: Value<D, u16>) -> Value<D, f32> {
    (bits.cast::<u32>() << Value::splat(16)).bitcast()
}

#[inline(always)]
pub(super) fn from_f16<D: Lanes>(bits: Value<D, u16>) -> Value<D, f32> {
    #[cfg(target_arch = "x86_64")]
    if const { <D::Target as super::isa::Target>::F16C } {
        use std::arch::x86_64::{_mm_loadu_si128, _mm256_cvtph_ps, _mm256_storeu_ps};
        let mut wide = Value::<D, f32>::splat(0.0);
        let targets = D::as_mut_slice::<f32>(&mut wide.0).as_chunks_mut::<8>().0;
        for (source, target) in bits.lanes().as_chunks::<8>().0.iter().zip(targets) {
            // SAFETY: the level has F16C, and both arrays hold eight lanes.
            unsafe {
                _mm256_storeu_ps(
                    target.as_mut_ptr(),
                    _mm256_cvtph_ps(_mm_loadu_si128(source.as_ptr().cast())),
                );
            }
        }
        return wide;
    }
    let (bits, int) = (bits.cast::<i32>(), Value::<D, i32>::splat);
    let magnitude = bits & int(0x7fff);
    // The exponent's bias goes from 15 to 127, and that of an infinity or a NaN goes to the top.
    let rebias = magnitude.less(int(0x7c00)).select(int(112 << 23), int(224 << 23));
    let normal = (magnitude << int(13)) + rebias;
    let subnormal = (magnitude.cast::<f32>() * Value::splat(1.0 / (1 << 24) as f32)).bitcast();
    (magnitude.less(int(0x400)).select(subnormal, normal) | (bits ^ magnitude) << int(16)).bitcast()
}

/// Rounds to the nearest, and ties to even. NaN stays NaN.
#[inline(always)]
pub(super) fn to_bf16<D: Lanes>(x: Value<D, f32>) -> Value<D, u16> {
    let (bits, int) = (x.bitcast::<u32>(), Value::<D, u32>::splat);
    let mut rounded = bits + int(0x7fff) + (bits >> int(16) & int(1));
    if x.is_nan().any() {
        std::hint::cold_path();
        rounded = x.is_nan().select(bits | int(0x40_0000), rounded);
    }
    (rounded >> int(16)).cast()
}

/// Rounds likewise.
#[inline(always)]
pub(super) fn to_f16<D: Lanes>(x: Value<D, f32>) -> Value<D, u16> {
    #[cfg(target_arch = "x86_64")]
    if const { <D::Target as super::isa::Target>::F16C } {
        use std::arch::x86_64::{
            _MM_FROUND_TO_NEAREST_INT, _mm_storeu_si128, _mm256_cvtps_ph, _mm256_loadu_ps,
        };
        let mut bits = Value::<D, u16>::splat(0);
        let targets = D::as_mut_slice::<u16>(&mut bits.0).as_chunks_mut::<8>().0;
        for (source, target) in x.lanes().as_chunks::<8>().0.iter().zip(targets) {
            // SAFETY: the level has F16C, and both arrays hold eight lanes.
            unsafe {
                let eight = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps(source.as_ptr()));
                _mm_storeu_si128(target.as_mut_ptr().cast(), eight);
            }
        }
        return bits;
    }
    Value::from_fn(|index| crate::f16::from_f32(x.lanes()[index]).to_bits())
}
