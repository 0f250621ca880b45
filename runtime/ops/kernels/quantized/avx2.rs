//! The loops for AVX2, around `vpmaddwd`, which the portable lanes cannot express.
#![expect(unsafe_code)]

use std::arch::x86_64::{
    __m128i, __m256i, _mm_set1_epi8, _mm_unpackhi_epi8, _mm_unpacklo_epi8, _mm_xor_si128, _mm256_add_epi32,
    _mm256_cvtepu8_epi16, _mm256_madd_epi16, _mm256_set1_epi32, _mm256_sub_epi16,
};
use std::array;
use std::ops::Range;

use bytemuck::cast;

use super::product::{Bytes, Loops, NarrowPairs, PANEL, PANELS, Pairs, STRIP, Sums};
use super::{avx2_bytes, portable};
use crate::simd::{SimdLevel, prefetch};

/// How many rows ahead of the one that is packed `b` is fetched. The processor does not follow a stride this long.
const AHEAD: usize = 24;

/// The loops, if `level` allows them.
pub(super) fn loops(level: SimdLevel) -> Option<Loops> {
    (level >= SimdLevel::Avx2 && is_x86_feature_detected!("avx2")).then_some(Loops {
        // SAFETY: this function is handed out only where AVX2 was detected.
        pack: |b, rows, column, packed| unsafe { pack(b, rows, column, packed) },
        // SAFETY: as above.
        pack_left: |a, stride, packed| unsafe { pack_left(a, stride, packed) },
        // SAFETY: as above.
        widen: |narrow, zeros, packed| unsafe { widen(narrow, zeros, packed) },
        // SAFETY: as above.
        multiply: |a, stride, panel, sums, index| unsafe { multiply(a, stride, panel, sums, index) },
        // SAFETY: as above.
        multiply_bytes: Some(|a, part, spare, sums, index| unsafe {
            avx2_bytes::multiply(a, part, spare, sums, index)
        }),
    })
}

#[target_feature(enable = "avx2")]
fn pack_left(a: Bytes<'_>, stride: usize, packed: &mut [i16]) {
    portable::pack_left(a, stride, packed);
}

#[target_feature(enable = "avx2")]
fn widen(narrow: &[NarrowPairs], zeros: &Pairs, packed: &mut [Pairs]) {
    portable::widen(narrow, zeros, packed);
}

/// The bytes of two rows in turn, as `i16`.
#[target_feature(enable = "avx2")]
#[inline]
fn interleave(first: [u8; PANEL], second: [u8; PANEL], flip: __m128i) -> [__m256i; 2] {
    let (first, second) = (_mm_xor_si128(cast(first), flip), _mm_xor_si128(cast(second), flip));
    [
        _mm256_cvtepu8_epi16(_mm_unpacklo_epi8(first, second)),
        _mm256_cvtepu8_epi16(_mm_unpackhi_epi8(first, second)),
    ]
}

#[target_feature(enable = "avx2")]
fn pack(b: Bytes<'_>, rows: Range<usize>, column: usize, packed: &mut [Pairs]) {
    let (columns, pairs, flip) = (b.zeros.len(), packed.len() / PANELS, _mm_set1_epi8(b.flip as i8));
    let zeros = b.zeros[column..][..STRIP].as_chunks().0;
    let zeros: [_; PANELS] = array::from_fn(|panel| interleave(zeros[panel], zeros[panel], _mm_set1_epi8(0)));
    for pair in 0..pairs {
        let row = rows.start + 2 * pair;
        let (first, second) = (row * columns + column, (row + 1).min(rows.end - 1) * columns + column);
        let (first, second) = (&b.elements[first..first + STRIP], &b.elements[second..second + STRIP]);
        for bytes in [first, second] {
            prefetch(bytes.as_ptr().wrapping_add(AHEAD * columns + STRIP - 1));
        }
        for (panel, zeros) in zeros.iter().enumerate() {
            let [low, high] = interleave(first.as_chunks().0[panel], second.as_chunks().0[panel], flip);
            packed[panel * pairs + pair] =
                cast([_mm256_sub_epi16(low, zeros[0]), _mm256_sub_epi16(high, zeros[1])]);
        }
    }
}

#[target_feature(enable = "avx2")]
fn multiply(a: &[[i16; 2]], stride: usize, panel: &[Pairs], sums: &mut [Sums], index: usize) {
    let mut done = 0;
    while done < sums.len() {
        let (a, sums) = (&a[done * stride..], &mut sums[done..]);
        done += match sums.len() {
            6 | 7 | 9.. => tile::<6>(a, stride, panel, sums, index),
            4.. => tile::<4>(a, stride, panel, sums, index),
            _ => tile::<1>(a, stride, panel, sums, index),
        };
    }
}

/// Does the first `ROWS` rows, and gives their number.
#[target_feature(enable = "avx2")]
#[inline]
fn tile<const ROWS: usize>(
    a: &[[i16; 2]],
    stride: usize,
    panel: &[Pairs],
    sums: &mut [Sums],
    index: usize,
) -> usize {
    let (mut rows, mut totals) = ([&a[..0]; ROWS], [cast::<_, [__m256i; 2]>([0i32; PANEL]); ROWS]);
    for row in 0..ROWS {
        (rows[row], totals[row]) = (&a[row * stride..][..panel.len()], cast(sums[row][index]));
    }
    for step in 0..panel.len() {
        let right: [__m256i; 2] = cast(panel[step]);
        for (totals, row) in totals.iter_mut().zip(rows) {
            let left = _mm256_set1_epi32(cast(row[step]));
            totals[0] = _mm256_add_epi32(totals[0], _mm256_madd_epi16(left, right[0]));
            totals[1] = _mm256_add_epi32(totals[1], _mm256_madd_epi16(left, right[1]));
        }
    }
    for row in 0..ROWS {
        sums[row][index] = cast(totals[row]);
    }
    ROWS
}
