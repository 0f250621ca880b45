//! Takes the queries that share a key head past its keys.

use std::ops::Range;

use super::loops::Loops;
use super::sight::Sight;
use crate::kernels::matmul::matrix::{Base, Matrix, MatrixMut};
use crate::kernels::matmul::tile::Ahead;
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
        let (lanes, v_width) = (self.loops.product.width, self.v.shape()[1]);
        cpu.for_each_chunk(output, lanes * v_width, lanes.saturating_mul(row_cost), |index, output| {
            let rows = index * lanes..index * lanes + output.len() / v_width;
            let is_few = 2 * rows.len() < lanes && self.k.has_adjacent_rows() && self.v.has_adjacent_rows();
            self.tile(cpu, rows, if is_few { Layout::Slices } else { Layout::Lanes }, output)
        })
    }

    fn tile(&self, cpu: &Cpu, rows: Range<usize>, layout: Layout, output: &mut [E]) -> Result<()> {
        let (loops, width, v_width) = (self.loops, self.k.shape()[1], self.v.shape()[1]);
        let lanes = if layout == Layout::Lanes { loops.product.width } else { 1 };
        let parts = rows.len().div_ceil(lanes);
        // For each part: the queries, the weighted sums of the values, and the softmax's state.
        let part_len = (width + v_width + 2) * lanes;
        let mut scratch = cpu.scratch::<E>(KEYS * lanes + parts * part_len)?;
        let (scores, buffers) = scratch.split_at_mut(KEYS * lanes);
        buffers.fill(E::ZERO);
        let rows_of = |part: usize| rows.start + part * lanes..rows.end.min(rows.start + (part + 1) * lanes);
        for (part, buffer) in buffers.chunks_exact_mut(part_len).enumerate() {
            self.load_queries(cpu, rows_of(part), &mut buffer[..width * lanes], lanes)?;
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
                    Layout::Lanes => self.multiply(k, queries, Base::Zero, scores),
                    Layout::Slices => (loops.dots)(&k, queries, scores),
                }
                if self.softcap > E::ZERO {
                    (loops.cap)(scores, self.softcap);
                }
                self.sight.apply(&rows_of(part), &keys, scores, lanes);
                // Before the first keys, there are no sums to rescale.
                loops.weigh[layout as usize](scores, state, if first == seen.start { &mut [] } else { sums });
                match layout {
                    Layout::Lanes => self.multiply(v.transposed(), scores, Base::Output, sums),
                    Layout::Slices => (loops.add_rows)(&v, scores, sums),
                }
            }
        }

        for (buffer, output) in buffers.chunks_exact_mut(part_len).zip(output.chunks_mut(lanes * v_width)) {
            let (sums, state) = buffer[width * lanes..].split_at_mut(v_width * lanes);
            let ((shares, totals), count) = (state.split_at_mut(lanes), output.len() / v_width);
            shares.iter_mut().zip(&*totals).for_each(|(share, &total)| *share = E::ONE / total);
            (loops.multiply)(sums, shares);
            let sums = Matrix::dense(sums, [v_width, lanes]).columns(0..count);
            MatrixMut::new(output, [count, v_width]).copy_from(cpu, sums.transposed())?;
            for (output, _) in output.chunks_exact_mut(v_width).zip(totals).filter(|row| *row.1 == E::ZERO) {
                output.fill(self.if_masked);
            }
        }
        Ok(())
    }

    /// `output = base + a b`, where each row of `b` and of `output` has a lane for each query.
    fn multiply(&self, a: Matrix<'_, E>, b: &[E], base: Base<'_, E>, output: &mut [E]) {
        let (tile, [rows, depth]) = (self.loops.product, a.shape());
        let b = Matrix::dense(b, [depth, tile.width]);
        (tile.run)(&a, &b, base, &mut MatrixMut::new(output, [rows, tile.width]), Ahead::nothing(&b));
    }

    /// Writes the scaled queries of `rows` as the first lanes of `target`.
    fn load_queries(&self, cpu: &Cpu, rows: Range<usize>, target: &mut [E], lanes: usize) -> Result<()> {
        let (mut queries, mut done) = (MatrixMut::new(target, [self.k.shape()[1], lanes]), 0);
        while done < rows.len() {
            let [item, head, query] = self.sight.index(rows.start + done);
            let count = (self.sight.queries - query).min(rows.len() - done);
            let source = super::head_of(self.q, item, head).rows(query..query + count);
            queries.columns(done..done + count).copy_from(cpu, source.transposed())?;
            done += count;
        }
        (self.loops.multiply)(target, &[self.scale]);
        Ok(())
    }
}
