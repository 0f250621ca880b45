//! One product of two matrices of bytes, in blocks.

use std::ops::Range;

use super::portable;
use crate::kernels::matmul::matrix::{MatrixMut, runs};
use crate::prelude::*;

/// How many columns a panel has.
pub(super) const PANEL: usize = 16;
/// How many panels are packed together: one cache line of each row of `b`.
pub(super) const PANELS: usize = 4;
/// How many columns that is. A thread takes one such strip at a time.
pub(super) const STRIP: usize = PANELS * PANEL;

/// How many rows of `b` are packed at a time. A panel of them stays in the first-level cache.
const DEPTH: usize = 512;
/// How many rows of `a` are packed at a time.
const ROWS: usize = 192;

/// Two rows of a panel: for each column, its element in the first and then that in the second.
pub(super) type Pairs = [i16; 2 * PANEL];
/// The same, before the zero points are taken off.
pub(super) type NarrowPairs = [i8; 2 * PANEL];

/// Row-major elements, and the zero point of each of their lines: rows for `a`, columns for `b`.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a> {
    pub elements: &'a [u8],
    /// Already flipped.
    pub zeros: &'a [u8],
    pub flip: u8,
}

impl Bytes<'_> {
    /// `count` lines from `first` on. For `b`, they must be a whole matrix.
    pub fn lines(self, first: usize, count: usize, depth: usize) -> Self {
        let (elements, zeros) =
            (&self.elements[first * depth..][..count * depth], &self.zeros[first..][..count]);
        Self { elements, zeros, ..self }
    }
}

/// The right factor.
#[derive(Clone, Copy)]
pub(super) enum Right<'a> {
    Rows(Bytes<'a>),
    /// One whole panel after another, and the zero point of each column.
    Panels(&'a [NarrowPairs], &'a [i8]),
}

/// The loops that have a form for each instruction set.
pub(super) struct Loops {
    /// Packs each row of `a`, this far apart.
    pub pack_left: fn(Bytes<'_>, usize, &mut [i16]),
    /// Packs some rows and a whole strip of columns of `b`, as one panel after another.
    pub pack: fn(Bytes<'_>, Range<usize>, usize, &mut [Pairs]),
    /// Takes the zero points off a part of a panel.
    pub widen: fn(&[NarrowPairs], &Pairs, &mut [Pairs]),
    /// Adds packed rows of `a`, this far apart, times a panel to that panel's columns of the sums.
    pub multiply: Multiply,
}

type Multiply = fn(&[[i16; 2]], usize, &[Pairs], &mut [[[i32; PANEL]; PANELS]], usize);

/// Makes a strip of the output from its sums, whose rows are [`STRIP`] long, and its first column.
pub(super) type Finish<'a, E> = &'a (dyn Fn(&[i32], usize, MatrixMut<'_, E>) -> Result<()> + Sync);

/// No matrix is empty.
pub(super) struct Product<'a> {
    pub a: Bytes<'a>,
    pub b: Right<'a>,
    pub depth: usize,
}

impl Product<'_> {
    pub fn run<E: Element>(&self, cpu: &Cpu, finish: Finish<'_, E>, output: &mut [E]) -> Result<()> {
        let loops = cfg_select! {
            target_arch = "x86_64" => { super::avx2::loops(cpu.level()).unwrap_or(portable::LOOPS) }
            _ => { portable::LOOPS }
        };
        let (depth, stride, all_rows) = (self.depth, self.depth.next_multiple_of(2), self.a.zeros.len());
        let columns = output.len() / all_rows;
        for rows in runs(all_rows, all_rows.div_ceil(all_rows.div_ceil(ROWS))) {
            let mut packed = cpu.scratch::<i16>(rows.len() * stride)?;
            cpu.for_each_chunk(&mut packed, PANEL * stride, PANEL * stride / 2, |index, packed| {
                let a = self.a.lines(rows.start + index * PANEL, packed.len() / stride, depth);
                (loops.pack_left)(a, stride, packed);
                Ok(())
            })?;
            let (a, output) = (
                packed.as_chunks().0,
                MatrixMut::new(&mut output[rows.start * columns..], [rows.len(), columns]),
            );
            output.split(cpu, 1, STRIP, depth / 8 + 1, |share, mut output| {
                let mut sums = cpu.scratch::<i32>(rows.len() * STRIP)?;
                let mut panels = cpu.scratch::<i16>(stride.min(DEPTH) * STRIP)?;
                for strip in runs(share.len(), STRIP) {
                    let columns = share.start + strip.start..share.start + strip.end;
                    sums.fill(0);
                    self.strip(&loops, a, columns.clone(), panels.as_chunks_mut().0, &mut sums);
                    finish(&sums, columns.start, output.columns(strip))?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn strip(
        &self,
        loops: &Loops,
        a: &[[i16; 2]],
        columns: Range<usize>,
        packed: &mut [Pairs],
        sums: &mut [i32],
    ) {
        let (stride, sums) = (self.depth.div_ceil(2), sums.as_chunks_mut().0.as_chunks_mut().0);
        match self.b {
            Right::Rows(b) => {
                let pack = if columns.len() == STRIP { loops.pack } else { portable::pack };
                for rows in runs(self.depth, DEPTH) {
                    let (a, pairs) = (&a[rows.start / 2..], rows.len().div_ceil(2));
                    pack(b, rows, columns.start, &mut packed[..pairs * PANELS]);
                    for (index, panel) in
                        packed.chunks_exact(pairs).take(columns.len().div_ceil(PANEL)).enumerate()
                    {
                        (loops.multiply)(a, stride, panel, sums, index);
                    }
                }
            }
            Right::Panels(panels, zeros) => {
                for (index, zeros) in zeros[columns.clone()].chunks(PANEL).enumerate() {
                    let panel = &panels[(columns.start / PANEL + index) * stride..][..stride];
                    let zeros = std::array::from_fn(|at| zeros.get(at / 2).map_or(0, |&zero| zero.into()));
                    for pairs in runs(stride, DEPTH / 2) {
                        let packed = &mut packed[..pairs.len()];
                        (loops.widen)(&panel[pairs.clone()], &zeros, packed);
                        (loops.multiply)(&a[pairs.start..], stride, packed, sums, index);
                    }
                }
            }
        }
    }
}
