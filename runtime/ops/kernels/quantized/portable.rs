//! The loops in plain Rust, which the compiler vectorises as far as the target allows.

use std::ops::Range;

use super::product::{Bytes, Loops, NarrowPairs, PANEL, PANELS, Pairs, STRIP, Sums};
use crate::simd::prefetch;

pub(super) const LOOPS: Loops = Loops { pack_left, pack, widen, multiply, multiply_bytes: None };

#[inline(always)]
pub(super) fn pack_left(a: Bytes<'_>, stride: usize, packed: &mut [i16]) {
    let rows = a.elements.chunks_exact(a.elements.len() / a.zeros.len());
    for ((target, row), &zero) in packed.chunks_exact_mut(stride).zip(rows).zip(a.zeros) {
        // An odd depth ends with a 0, so what `b` has there does not matter.
        target[stride - 1] = 0;
        for (slot, &byte) in target.iter_mut().zip(row) {
            *slot = i16::from(byte ^ a.flip) - i16::from(zero);
        }
    }
}

/// What follows the part is fetched meanwhile.
#[inline(always)]
pub(super) fn widen(narrow: &[NarrowPairs], &zeros: &Pairs, packed: &mut [Pairs]) {
    for (pairs, target) in narrow.iter().zip(packed) {
        prefetch(std::ptr::from_ref(pairs).wrapping_add(narrow.len()));
        let (pairs, mut wide) = (*pairs, zeros);
        for (slot, byte) in wide.iter_mut().zip(pairs) {
            *slot = i16::from(byte) - *slot;
        }
        *target = wide;
    }
}

/// This one also packs a strip that `b` ends in. The columns past the end keep what they held.
pub(super) fn pack(b: Bytes<'_>, rows: Range<usize>, column: usize, packed: &mut [Pairs]) {
    let (columns, pairs) = (b.zeros.len(), packed.len() / PANELS);
    let zeros = &b.zeros[column..columns.min(column + STRIP)];
    for (step, row) in rows.enumerate() {
        let bytes = &b.elements[row * columns + column..][..zeros.len()];
        for (panel, (bytes, zeros)) in bytes.chunks(PANEL).zip(zeros.chunks(PANEL)).enumerate() {
            let slots = packed[panel * pairs + step / 2].as_chunks_mut::<2>().0;
            for ((slot, &byte), &zero) in slots.iter_mut().zip(bytes).zip(zeros) {
                slot[step % 2] = i16::from(byte ^ b.flip) - i16::from(zero);
            }
        }
    }
}

fn multiply(a: &[[i16; 2]], stride: usize, panel: &[Pairs], sums: &mut [Sums], index: usize) {
    for (row, sums) in a.chunks(stride).zip(sums) {
        let mut totals = sums[index];
        for (left, pairs) in row.iter().zip(panel) {
            for (total, right) in totals.iter_mut().zip(pairs.as_chunks::<2>().0) {
                let term = |half: usize| i32::from(left[half]) * i32::from(right[half]);
                *total = total.wrapping_add(term(0) + term(1));
            }
        }
        sums[index] = totals;
    }
}
