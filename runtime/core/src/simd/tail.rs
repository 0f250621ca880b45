//! Loads and stores of fewer lanes than a value has.
//!
//! Every function here needs `count <= N` and a pointer that is valid for `count` lanes. Those in
//! `x86` also need the level in their name.
#![expect(unsafe_code)]

use bytemuck::Pod;

/// Cuts `$bytes` of `[$L; $N]` into pieces whose lengths are constants.
macro_rules! for_each_piece {
    ($L:ident, $N:ident, $bytes:ident, $piece:ident, $offset:ident => $body:block) => {
        const { assert!(size_of::<[$L; $N]>() <= 512) };
        for_each_piece!($L, $N, $bytes, $piece, $offset => $body, 512 256 128 64 32 16 8 4 2 1)
    };
    ($L:ident, $N:ident, $bytes:ident, $piece:ident, $offset:ident => $body:block, $($len:literal)*) => {{$(
        if const { size_of::<$L>() <= $len && $len <= size_of::<[$L; $N]>() } && $bytes & $len != 0 {
            let ($piece, $offset) = ($len, $bytes & !(2 * $len - 1));
            $body
        }
    )*}};
}

#[inline(always)]
pub(super) unsafe fn load<L: Pod, const N: usize>(source: *const L, count: usize) -> [L; N] {
    let mut lanes = [L::zeroed(); N];
    if const { size_of::<L>() < 4 && size_of::<[L; N]>() <= 16 && cfg!(target_endian = "little") } {
        // A piece for each bit of the byte count, which takes no call and no trip through memory.
        let (bytes, mut bits) = (count * size_of::<L>(), 0u128);
        for_each_piece!(L, N, bytes, piece, offset => {
            let mut part = 0u128;
            // SAFETY: the piece ends within `bytes`, and is no longer than `part`.
            unsafe { source.cast::<u8>().add(offset).copy_to_nonoverlapping((&raw mut part).cast(), piece) };
            bits |= part << (8 * offset);
        });
        // SAFETY: the lanes are no longer than `bits`, and any bits are lanes.
        return unsafe { std::mem::transmute_copy(&bits) };
    }
    // SAFETY: both sides hold `count` lanes, and `lanes` is a fresh local.
    unsafe { source.copy_to_nonoverlapping(lanes.as_mut_ptr(), count) };
    lanes
}

/// Writes a piece for each bit of the byte count.
#[inline(always)]
pub(super) unsafe fn store<L: Pod, const N: usize>(lanes: [L; N], target: *mut L, count: usize) {
    let (source, bytes) = ((&raw const lanes).cast::<u8>(), count * size_of::<L>());
    for_each_piece!(L, N, bytes, piece, offset => {
        // SAFETY: the piece ends within `bytes`, which both sides hold.
        unsafe { target.cast::<u8>().add(offset).copy_from_nonoverlapping(source.add(offset), piece) };
    });
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::Pod;

    /// Defines a load that goes register by register. It touches only the bytes that its masks select.
    macro_rules! masked_load {
        ($load:ident, $register:ty, $least:literal, $mask:ident, $read:ident) => {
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
        };
    }

    masked_load!(load_avx512, __m512i, 1, byte_mask, read_bytes);
    masked_load!(load_avx2, __m256i, 4, word_mask, _mm256_maskload_epi32);

    // AMD's processors take some twenty cycles for a masked AVX2 store.
    pub(in crate::simd) use super::store as store_avx2;

    #[inline(always)]
    pub unsafe fn store_avx512<L: Pod, const N: usize>(lanes: [L; N], target: *mut L, count: usize) {
        let (bytes, mut done) = (count * size_of::<L>(), 0);
        while done < size_of::<[L; N]>() && done < bytes {
            // SAFETY: as in the load.
            unsafe {
                let mut register = _mm512_setzero_si512();
                let part = lanes.as_ptr().cast::<u8>().add(done);
                part.copy_to_nonoverlapping((&raw mut register).cast(), size_of::<[L; N]>().min(64));
                _mm512_mask_storeu_epi8(target.byte_add(done).cast(), byte_mask(bytes - done), register);
            }
            done += 64;
        }
    }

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
