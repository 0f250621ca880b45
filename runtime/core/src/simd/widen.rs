//! From the bits of a half type to `f32` lanes.
#![cfg_attr(target_arch = "x86_64", expect(unsafe_code))]

use super::Lanes;
use crate::Value;

#[inline(always)]
pub(super) fn bf16<D: Lanes>(bits: Value<D, u16>) -> Value<D, f32> {
    (bits.cast::<u32>() << Value::splat(16)).bitcast()
}

#[inline(always)]
pub(super) fn f16<D: Lanes>(bits: Value<D, u16>) -> Value<D, f32> {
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
