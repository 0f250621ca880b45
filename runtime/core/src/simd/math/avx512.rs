//! The AVX-512 forms of what `exponent` does.

use std::arch::x86_64::*;

use fearless_simd::x86::Avx512;
use fearless_simd::{Bytes, Simd, SimdBase, SimdInto, f32x16, kernel, u8x64};

use super::register::{Floats, Real, Register};
use crate::simd::isa::Target;

pub(super) const fn is<I: Target>() -> bool {
    size_of::<Floats<I, f32>>() == size_of::<__m512>()
}

#[inline(always)]
pub(super) fn scale<I: Target, F: Real>(x: Register<I, F>, n: Register<I, F>) -> Register<I, F> {
    kernel!(
        #[inline(always)]
        fn scale(_token: Avx512, single: bool, x: __m512, n: __m512) -> __m512 {
            if single {
                _mm512_scalef_ps(x, n)
            } else {
                _mm512_castpd_ps(_mm512_scalef_pd(_mm512_castps_pd(x), _mm512_castps_pd(n)))
            }
        }
    );
    from_raw(scale(token::<I>(), F::pick(true, false), to_raw(x), to_raw(n)))
}

#[inline(always)]
pub(super) fn normalize<I: Target, F: Real>(x: Register<I, F>) -> (Register<I, F>, Register<I, F>) {
    /// Gives NaN for a negative number, and 1 for either zero.
    const SIGN: i32 = _MM_MANT_SIGN_NAN | _MM_MANT_SIGN_ZERO;
    kernel!(
        #[inline(always)]
        fn normalize(_token: Avx512, single: bool, x: __m512) -> (__m512, __m512) {
            if single {
                let m = _mm512_getmant_ps::<_MM_MANT_NORM_P75_1P5, SIGN>(x);
                (m, _mm512_sub_ps(_mm512_getexp_ps(m), _mm512_getexp_ps(x)))
            } else {
                let x = _mm512_castps_pd(x);
                let m = _mm512_getmant_pd::<_MM_MANT_NORM_P75_1P5, SIGN>(x);
                let k = _mm512_sub_pd(_mm512_getexp_pd(m), _mm512_getexp_pd(x));
                (_mm512_castpd_ps(m), _mm512_castpd_ps(k))
            }
        }
    );
    let (m, k) = normalize(token::<I>(), F::pick(true, false), to_raw(x));
    (from_raw(m), from_raw(k))
}

#[inline(always)]
fn token<I: Target>() -> Avx512 {
    I::token().level().as_avx512().expect("only AVX-512 has registers of this size")
}

#[inline(always)]
fn to_raw<I: Target, F: Real>(x: Register<I, F>) -> __m512 {
    u8x64::from_slice(token::<I>(), x.0.to_bytes().as_slice()).bitcast::<f32x16<_>>().into()
}

#[inline(always)]
fn from_raw<I: Target, F: Real>(raw: __m512) -> Register<I, F> {
    let lanes: f32x16<_> = raw.simd_into(token::<I>());
    Register(Bytes::from_bytes(SimdBase::from_slice(I::token(), lanes.to_bytes().as_slice())))
}
