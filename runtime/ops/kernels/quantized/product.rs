//! One product of two matrices of bytes, in blocks.

use std::ops::Range;
use std::sync::OnceLock;

use super::portable;
use crate::kernels::matmul::matrix::{MatrixMut, runs};
use crate::memory::Scratch;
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

/// One row of the sums of a strip.
pub(super) type Sums = [[i32; PANEL]; PANELS];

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

/// Rows of `a` as unsigned bytes, four at a time. Each is filled up with its zero point.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only a loop for AVX2 reads it"))]
pub(super) struct Quads<'a> {
    pub elements: &'a [[u8; 4]],
    pub stride: usize,
    pub zeros: &'a [u8],
}

impl Quads<'_> {
    #[inline(always)]
    #[cfg(target_arch = "x86_64")]
    pub fn after_rows(self, count: usize) -> Self {
        Self { elements: &self.elements[count * self.stride..], zeros: &self.zeros[count..], ..self }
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
    /// The same for a part of a panel as it is stored, with room to work in. It may decline.
    pub multiply_bytes: Option<MultiplyBytes>,
}

type Multiply = fn(&[[i16; 2]], usize, &[Pairs], &mut [Sums], usize);

type MultiplyBytes = fn(Quads<'_>, &[NarrowPairs], &mut [Pairs], &mut [Sums], usize) -> bool;

/// Makes a strip of the output from its sums, whose rows are [`STRIP`] long, and its first column.
pub(super) type Finish<'a, E> = &'a (dyn Fn(&[i32], usize, MatrixMut<'_, E>) -> Result<()> + Sync);

/// No matrix is empty.
pub(super) struct Product<'a> {
    pub a: Bytes<'a>,
    pub b: Right<'a>,
    pub depth: usize,
}

/// A block of rows of `a`, in the forms that the loops read.
struct Left<'a> {
    bytes: Bytes<'a>,
    quads: Option<Quads<'a>>,
    /// It is made by the first strip that needs it.
    pairs: OnceLock<Result<Scratch<i16>>>,
}

impl Product<'_> {
    pub fn run<E: Element>(&self, cpu: &Cpu, finish: Finish<'_, E>, output: &mut [E]) -> Result<()> {
        let loops = cfg_select! {
            target_arch = "x86_64" => { super::avx2::loops(cpu.level()).unwrap_or(portable::LOOPS) }
            _ => { portable::LOOPS }
        };
        let (depth, all_rows) = (self.depth, self.a.zeros.len());
        let columns = output.len() / all_rows;
        let takes_bytes = loops.multiply_bytes.is_some() && matches!(self.b, Right::Panels(..));
        for rows in runs(all_rows, all_rows.div_ceil(all_rows.div_ceil(ROWS)).next_multiple_of(4)) {
            let (bytes, stride) = (self.a.lines(rows.start, rows.len(), depth), depth.div_ceil(4));
            let copy = (takes_bytes && (bytes.flip != 0 || depth < 4 * stride))
                .then(|| self.filled_up(cpu, bytes))
                .transpose()?;
            let elements = copy.as_deref().unwrap_or(bytes.elements).as_chunks().0;
            let quads = takes_bytes.then_some(Quads { elements, stride, zeros: bytes.zeros });
            let a = Left { bytes, quads, pairs: OnceLock::new() };

            let output = MatrixMut::new(&mut output[rows.start * columns..], [rows.len(), columns]);
            output.split(cpu, 1, STRIP, depth / 8 + 1, |share, mut output| {
                let mut sums = cpu.scratch::<i32>(rows.len() * STRIP)?;
                let mut panels = cpu.scratch::<i16>(depth.next_multiple_of(2).min(DEPTH) * STRIP)?;
                for strip in runs(share.len(), STRIP) {
                    let columns = share.start + strip.start..share.start + strip.end;
                    sums.fill(0);
                    self.strip(cpu, &loops, &a, columns.clone(), panels.as_chunks_mut().0, &mut sums)?;
                    finish(&sums, columns.start, output.columns(strip))?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn filled_up(&self, cpu: &Cpu, a: Bytes<'_>) -> Result<Scratch<u8>> {
        let stride = self.depth.next_multiple_of(4);
        let mut copy = cpu.scratch::<u8>(a.zeros.len() * stride)?;
        for ((target, row), &zero) in
            copy.chunks_exact_mut(stride).zip(a.elements.chunks_exact(self.depth)).zip(a.zeros)
        {
            target.iter_mut().zip(row).for_each(|(slot, byte)| *slot = byte ^ a.flip);
            target[self.depth..].fill(zero);
        }
        Ok(copy)
    }

    fn strip(
        &self,
        cpu: &Cpu,
        loops: &Loops,
        a: &Left<'_>,
        columns: Range<usize>,
        packed: &mut [Pairs],
        sums: &mut [i32],
    ) -> Result<()> {
        let (stride, sums) = (self.depth.div_ceil(2), sums.as_chunks_mut().0.as_chunks_mut().0);
        let pack_left = || {
            let mut pairs = cpu.scratch(2 * stride * a.bytes.zeros.len())?;
            (loops.pack_left)(a.bytes, 2 * stride, &mut pairs);
            Ok(pairs)
        };
        let pairs_from = |first: usize| {
            a.pairs
                .get_or_init(pack_left)
                .as_ref()
                .map(|pairs| &pairs.as_chunks().0[first..])
                .map_err(Clone::clone)
        };
        match self.b {
            Right::Rows(b) => {
                let pack = if columns.len() == STRIP { loops.pack } else { portable::pack };
                for rows in runs(self.depth, DEPTH) {
                    let (a, pairs) = (pairs_from(rows.start / 2)?, rows.len().div_ceil(2));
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
                    let faster =
                        loops.multiply_bytes.zip(a.quads).filter(|_| zeros.iter().all(|&zero| zero == 0));
                    for pairs in runs(stride, DEPTH / 2) {
                        let (part, packed) = (&panel[pairs.clone()], &mut packed[..pairs.len()]);
                        if let Some((multiply, a)) = faster
                            && multiply(
                                Quads { elements: &a.elements[pairs.start / 2..], ..a },
                                part,
                                packed,
                                sums,
                                index,
                            )
                        {
                            continue;
                        }
                        (loops.widen)(
                            part,
                            &std::array::from_fn(|at| zeros.get(at / 2).map_or(0, |&zero| zero.into())),
                            packed,
                        );
                        (loops.multiply)(pairs_from(pairs.start)?, stride, packed, sums, index);
                    }
                }
            }
        }
        Ok(())
    }
}
