//! The AVX-512 forms of what `exponent` does.

use std::arch::x86_64::*;

use fearless_simd::x86::Avx512;
use fearless_simd::{Bytes, Simd, SimdBase, SimdInto, f32x16, kernel, u8x64};

use super::batch::{Batch, Floats, Real};
use super::quad::each;
use crate::simd::isa::Target;

pub(super) const fn is<I: Target>() -> bool {
    size_of::<Floats<I, f32>>() == size_of::<__m512>()
}

#[inline(always)]
pub(super) fn scale<I: Target, F: Real>(x: Batch<I, F>, n: Batch<I, F>) -> Batch<I, F> {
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
    Batch(each!(|i| from_raw::<I, F>(scale(
        token::<I>(),
        F::pick(true, false),
        to_raw::<I, F>(x.0[i]),
        to_raw::<I, F>(n.0[i])
    ))))
}

#[inline(always)]
pub(super) fn normalize<I: Target, F: Real>(x: Batch<I, F>) -> (Batch<I, F>, Batch<I, F>) {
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
    let parts = each!(|i| normalize(token::<I>(), F::pick(true, false), to_raw::<I, F>(x.0[i])));
    (Batch(each!(|i| from_raw::<I, F>(parts[i].0))), Batch(each!(|i| from_raw::<I, F>(parts[i].1))))
}

#[inline(always)]
fn token<I: Target>() -> Avx512 {
    I::token().level().as_avx512().expect("only AVX-512 has registers of this size")
}

#[inline(always)]
fn to_raw<I: Target, F: Real>(x: Floats<I, F>) -> __m512 {
    u8x64::from_slice(token::<I>(), x.to_bytes().as_slice()).bitcast::<f32x16<_>>().into()
}

#[inline(always)]
fn from_raw<I: Target, F: Real>(raw: __m512) -> Floats<I, F> {
    let lanes: f32x16<_> = raw.simd_into(token::<I>());
    Bytes::from_bytes(SimdBase::from_slice(I::token(), lanes.to_bytes().as_slice()))
}
