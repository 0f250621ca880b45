//! A faster loop for AVX2, around `vpmaddubsw`, which multiplies bytes but adds each two products in 16 bits.
//!
//! That saturates only if two neighbouring weights add up to more than 128 either way, which in most quantised
//! models none do. Each part of a panel is checked, so the result is always exact.

use std::arch::x86_64::{
    __m256i, _mm256_abs_epi16, _mm256_add_epi32, _mm256_madd_epi16, _mm256_maddubs_epi16, _mm256_max_epi16,
    _mm256_mullo_epi32, _mm256_permute2x128_si256, _mm256_set1_epi8, _mm256_set1_epi16, _mm256_set1_epi32,
    _mm256_setzero_si256, _mm256_sub_epi32, _mm256_unpackhi_epi16, _mm256_unpacklo_epi16,
};

use bytemuck::cast;

use super::product::{NarrowPairs, PANEL, Pairs, Quads, Sums};
use crate::kernels::matmul::tile::Ahead;

const ROWS: usize = 4;

/// Adds `a` times a part of a panel whose zero points are 0 to that panel's columns of the sums, unless that could
/// saturate. `spare` is at least half as long as the part.
#[target_feature(enable = "avx2")]
pub(super) fn multiply(
    a: Quads<'_>,
    part: &[NarrowPairs],
    spare: &mut [Pairs],
    sums: &mut [Sums],
    index: usize,
) -> bool {
    let quads = &mut spare[..part.len().div_ceil(2)];
    let Some(totals) = regroup(part, quads) else { return false };
    // The next part has come when the last tile is done.
    let pace = size_of::<Pairs>().div_ceil(sums.len() / ROWS + sums.len() % ROWS);
    let (mut ahead, mut done) = (Ahead::new(part.as_ptr_range().end, pace as isize), 0);
    while done < sums.len() {
        let (a, sums) = (a.after_rows(done), &mut sums[done..]);
        done += match sums.len() {
            ROWS.. => tile::<ROWS>(a, (quads, totals), sums, index, &mut ahead),
            _ => tile::<1>(a, (quads, totals), sums, index, &mut ahead),
        };
    }
    true
}

/// Puts four rows of each column side by side, with columns 0 to 3 and 8 to 11 in the first register. Gives the
/// columns' totals in that order, unless two weights are too large.
#[target_feature(enable = "avx2")]
#[inline]
fn regroup(part: &[NarrowPairs], quads: &mut [Pairs]) -> Option<[__m256i; 2]> {
    let (mut totals, mut peak) = ([_mm256_setzero_si256(); 2], _mm256_setzero_si256());
    let mut add = |[first, second]: [NarrowPairs; 2], target: &mut Pairs| {
        let halves = [
            _mm256_unpacklo_epi16(cast(first), cast(second)),
            _mm256_unpackhi_epi16(cast(first), cast(second)),
        ];
        for (total, half) in totals.iter_mut().zip(halves) {
            let pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), half);
            peak = _mm256_max_epi16(peak, _mm256_abs_epi16(pairs));
            *total = _mm256_add_epi32(*total, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
        *target = cast(halves);
    };
    let (whole, rest) = part.as_chunks();
    whole.iter().zip(&mut *quads).for_each(|(&rows, target)| add(rows, target));
    rest.iter().for_each(|&last| add([last, [0; _]], &mut quads[whole.len()]));
    (cast::<_, [i16; PANEL]>(peak).into_iter().max() <= Some(128)).then_some(totals)
}

/// Does the first `ROWS` rows, and gives their number.
#[target_feature(enable = "avx2")]
#[inline]
fn tile<const ROWS: usize>(
    a: Quads<'_>,
    (quads, columns): (&[Pairs], [__m256i; 2]),
    sums: &mut [Sums],
    index: usize,
    ahead: &mut Ahead,
) -> usize {
    let (mut rows, mut totals) = ([&a.elements[..0]; ROWS], [[_mm256_setzero_si256(); 2]; ROWS]);
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &a.elements[index * a.stride..][..quads.len()];
    }
    for step in 0..quads.len() {
        ahead.fetch();
        let right: [__m256i; 2] = cast(quads[step]);
        for (totals, row) in totals.iter_mut().zip(rows) {
            let left = _mm256_set1_epi32(cast(row[step]));
            for (total, right) in totals.iter_mut().zip(right) {
                *total = _mm256_add_epi32(
                    *total,
                    _mm256_madd_epi16(_mm256_maddubs_epi16(left, right), _mm256_set1_epi16(1)),
                );
            }
        }
    }
    for row in 0..ROWS {
        let (zero, before) =
            (_mm256_set1_epi32(a.zeros[row].into()), cast::<_, [__m256i; 2]>(sums[row][index]));
        let exact =
            |half: usize| _mm256_sub_epi32(totals[row][half], _mm256_mullo_epi32(zero, columns[half]));
        sums[row][index] = cast([
            _mm256_add_epi32(before[0], _mm256_permute2x128_si256::<0x20>(exact(0), exact(1))),
            _mm256_add_epi32(before[1], _mm256_permute2x128_si256::<0x31>(exact(0), exact(1))),
        ]);
    }
    ROWS
}
