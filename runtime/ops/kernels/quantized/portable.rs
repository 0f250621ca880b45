//! The loops in plain Rust, which the compiler vectorises as far as the target allows.

use std::ops::Range;

use super::product::{Bytes, Loops, PANEL, PANELS, Pairs, STRIP};

pub(super) const LOOPS: Loops = Loops { pack, multiply };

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

fn multiply(
    a: &[[i16; 2]],
    stride: usize,
    panel: &[Pairs],
    sums: &mut [[[i32; PANEL]; PANELS]],
    index: usize,
) {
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
