//! Takes the queries that share a key head past its keys.

use std::ops::Range;

use super::loops::Loops;
use super::matrix::Matrix;
use super::sight::Sight;
use crate::kernels::real::Real;
use crate::prelude::*;

/// How many keys have scores at one time. Those of a tile stay in the first-level cache.
const KEYS: usize = 128;

/// The queries of one item that share a key head.
pub(super) struct Group<'a, E> {
    pub loops: &'a Loops<E>,
    pub q: View<'a, E>,
    pub k: Matrix<'a, E>,
    pub v: Matrix<'a, E>,
    pub sight: Sight<'a, E>,
    pub scale: E,
    pub softcap: E,
    /// What a query that sees no key gives.
    pub if_masked: E,
}

/// Where the rows of a tile lie in its buffers.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Each is a lane, so the softmax needs no sum across lanes.
    Lanes,
    /// Each is a slice. This is for too few to fill the lanes, as in decoding.
    Slices,
}

impl<E: Real> Group<'_, E> {
    pub fn run(&self, cpu: &Cpu, row_cost: usize, output: &mut [E]) -> Result<()> {
        let (lanes, v_width) = (self.loops.lanes, self.v.shape[1]);
        cpu.for_each_chunk(output, lanes * v_width, lanes.saturating_mul(row_cost), |index, output| {
            let rows = index * lanes..index * lanes + output.len() / v_width;
            let is_few = 2 * rows.len() < lanes && self.k.has_adjacent_rows() && self.v.has_adjacent_rows();
            self.tile(cpu, rows, if is_few { Layout::Slices } else { Layout::Lanes }, output)
        })
    }

    fn tile(&self, cpu: &Cpu, rows: Range<usize>, layout: Layout, output: &mut [E]) -> Result<()> {
        let (loops, width, v_width) = (self.loops, self.k.shape[1], self.v.shape[1]);
        let lanes = if layout == Layout::Lanes { loops.lanes } else { 1 };
        let parts = rows.len().div_ceil(lanes);
        // For each part: the queries, the weighted sums of the values, and the softmax's state.
        let part_len = (width + v_width + 2) * lanes;
        let mut scratch = cpu.scratch::<E>(KEYS * lanes + parts * part_len)?;
        let (scores, buffers) = scratch.split_at_mut(KEYS * lanes);
        buffers.fill(E::ZERO);
        let rows_of = |part: usize| rows.start + part * lanes..rows.end.min(rows.start + (part + 1) * lanes);
        for (part, buffer) in buffers.chunks_exact_mut(part_len).enumerate() {
            self.load_queries(rows_of(part), &mut buffer[..width * lanes], lanes);
            buffer[part_len - 2 * lanes..][..lanes].fill(E::NEG_INFINITY);
        }

        let seen = self.sight.keys(&rows);
        for first in seen.clone().step_by(KEYS) {
            let keys = first..seen.end.min(first + KEYS);
            let (k, v) = (self.k.rows(keys.clone()), self.v.rows(keys.clone()));
            let scores = &mut scores[..keys.len() * lanes];
            for (part, buffer) in buffers.chunks_exact_mut(part_len).enumerate() {
                let (queries, rest) = buffer.split_at_mut(width * lanes);
                let (sums, state) = rest.split_at_mut(v_width * lanes);
                match layout {
                    Layout::Lanes => (loops.product)(&k, queries, scores, false),
                    Layout::Slices => (loops.dots)(&k, queries, scores),
                }
                if self.softcap > E::ZERO {
                    (loops.cap)(scores, self.softcap);
                }
                self.sight.apply(&rows_of(part), &keys, scores, lanes);
                (loops.weigh)(scores, state, sums);
                match layout {
                    Layout::Lanes => (loops.product)(&v.transposed(), scores, sums, true),
                    Layout::Slices => (loops.add_rows)(&v, scores, sums),
                }
            }
        }

        for (buffer, output) in buffers.chunks_exact(part_len).zip(output.chunks_mut(lanes * v_width)) {
            let (sums, totals) = (&buffer[width * lanes..], &buffer[part_len - lanes..]);
            for (lane, (output, &total)) in output.chunks_exact_mut(v_width).zip(totals).enumerate() {
                if total == E::ZERO {
                    output.fill(self.if_masked);
                } else {
                    let share = E::ONE / total;
                    output
                        .iter_mut()
                        .enumerate()
                        .for_each(|(at, slot)| *slot = sums[at * lanes + lane] * share);
                }
            }
        }
        Ok(())
    }

    /// Writes the scaled queries of `rows` as the first lanes of `target`.
    fn load_queries(&self, rows: Range<usize>, target: &mut [E], lanes: usize) {
        let ((elements, start), strides) = (self.q.span(), self.q.strides());
        for (lane, row) in rows.enumerate() {
            let index = self.sight.index(row);
            let offset = index.iter().zip(strides).map(|(&index, stride)| index as isize * stride).sum();
            let mut place = start.wrapping_add_signed(offset);
            for slots in target.chunks_exact_mut(lanes) {
                slots[lane] = elements[place] * self.scale;
                place = place.wrapping_add_signed(strides[3]);
            }
        }
    }
}
