//! Loads and stores of fewer lanes than a value has.
//!
//! Every function here needs `count <= N` and a pointer that is valid for `count` lanes. Those in
//! `x86` also need the level in their name.
#![expect(unsafe_code)]

use bytemuck::Pod;

#[inline(always)]
pub(super) unsafe fn load<L: Pod, const N: usize>(source: *const L, count: usize) -> [L; N] {
    let mut lanes = [L::zeroed(); N];
    // SAFETY: both sides hold `count` lanes, and `lanes` is a fresh local.
    unsafe { source.copy_to_nonoverlapping(lanes.as_mut_ptr(), count) };
    lanes
}

#[inline(always)]
pub(super) unsafe fn store<L: Pod, const N: usize>(lanes: [L; N], target: *mut L, count: usize) {
    // SAFETY: as in `load`.
    unsafe { target.copy_from_nonoverlapping(lanes.as_ptr(), count) };
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::Pod;

    /// Defines a load and a store that go register by register, and stop after the last in use.
    /// A masked access touches only the bytes that its mask selects.
    macro_rules! masked {
        ($load:ident, $store:ident, $register:ty, $least:literal, $mask:ident, $read:ident, $write:ident) => {
            #[inline(always)]
            pub unsafe fn $load<L: Pod, const N: usize>(source: *const L, count: usize) -> [L; N] {
                const WIDTH: usize = size_of::<$register>();
                if const { size_of::<L>() < $least } {
                    // SAFETY: the caller's promise.
                    return unsafe { super::load(source, count) };
                }
                let mut lanes = [L::zeroed(); N];
                let (bytes, mut done) = (count * size_of::<L>(), 0);
                while done < size_of::<[L; N]>() && done < bytes {
                    // SAFETY: the mask ends at `bytes`, and the copy ends with `lanes`.
                    unsafe {
                        let register = $read(source.byte_add(done).cast(), $mask(bytes - done));
                        let part = lanes.as_mut_ptr().cast::<u8>().add(done);
                        part.copy_from_nonoverlapping(
                            (&raw const register).cast(),
                            WIDTH.min(size_of::<[L; N]>()),
                        );
                    }
                    done += WIDTH;
                }
                lanes
            }

            #[inline(always)]
            pub unsafe fn $store<L: Pod, const N: usize>(lanes: [L; N], target: *mut L, count: usize) {
                const WIDTH: usize = size_of::<$register>();
                if const { size_of::<L>() < $least } {
                    // SAFETY: the caller's promise.
                    return unsafe { super::store(lanes, target, count) };
                }
                let (bytes, mut done) = (count * size_of::<L>(), 0);
                while done < size_of::<[L; N]>() && done < bytes {
                    // SAFETY: as in the load.
                    unsafe {
                        let mut register: $register = std::mem::zeroed();
                        let part = lanes.as_ptr().cast::<u8>().add(done);
                        part.copy_to_nonoverlapping(
                            (&raw mut register).cast(),
                            WIDTH.min(size_of::<[L; N]>()),
                        );
                        $write(target.byte_add(done).cast(), $mask(bytes - done), register);
                    }
                    done += WIDTH;
                }
            }
        };
    }

    masked!(load_avx512, store_avx512, __m512i, 1, byte_mask, read_bytes, _mm512_mask_storeu_epi8);
    masked!(load_avx2, store_avx2, __m256i, 4, word_mask, _mm256_maskload_epi32, _mm256_maskstore_epi32);

    #[inline(always)]
    unsafe fn byte_mask(bytes: usize) -> __mmask64 {
        // SAFETY: AVX-512 comes with BMI2.
        unsafe { _bzhi_u64(u64::MAX, bytes.min(64) as u32) }
    }

    #[inline(always)]
    unsafe fn read_bytes(source: *const i8, mask: __mmask64) -> __m512i {
        // SAFETY: the caller's promise.
        unsafe { _mm512_maskz_loadu_epi8(mask, source) }
    }

    #[inline(always)]
    unsafe fn word_mask(bytes: usize) -> __m256i {
        // SAFETY: the caller has AVX2.
        unsafe {
            _mm256_cmpgt_epi32(
                _mm256_set1_epi32(bytes as i32),
                _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28),
            )
        }
    }
}
