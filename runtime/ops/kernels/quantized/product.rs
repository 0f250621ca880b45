//! One product of two matrices of bytes, in blocks.

use std::ops::Range;

use super::portable;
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

/// The loops that have a form for each instruction set.
pub(super) struct Loops {
    /// Packs some rows and a whole strip of columns of `b`, as one panel after another.
    pub pack: fn(Bytes<'_>, Range<usize>, usize, &mut [Pairs]),
    /// Adds packed rows of `a`, this far apart, times a panel to that panel's columns of the sums.
    pub multiply: Multiply,
}

type Multiply = fn(&[[i16; 2]], usize, &[Pairs], &mut [[[i32; PANEL]; PANELS]], usize);

/// No matrix is empty.
pub(super) struct Product<'a> {
    pub a: Bytes<'a>,
    pub b: Bytes<'a>,
    pub depth: usize,
}

impl Product<'_> {
    pub fn run(&self, cpu: &Cpu, output: &mut [i32]) -> Result<()> {
        let loops = cfg_select! {
            target_arch = "x86_64" => { super::avx2::loops(cpu.level()).unwrap_or(portable::LOOPS) }
            _ => { portable::LOOPS }
        };
        let (depth, columns) = (self.depth, self.b.zeros.len());
        for (block, output) in output.chunks_mut(ROWS * columns).enumerate() {
            let rows = output.len() / columns;
            let (a, stride) = (self.a.lines(block * ROWS, rows, depth), depth.next_multiple_of(2));
            let mut packed = cpu.scratch::<i16>(rows * stride)?;
            for ((target, row), &zero) in
                packed.chunks_exact_mut(stride).zip(a.elements.chunks_exact(depth)).zip(a.zeros)
            {
                // An odd depth ends with a 0, so what `b` has there does not matter.
                target[stride - 1] = 0;
                for (slot, &byte) in target.iter_mut().zip(row) {
                    *slot = i16::from(byte ^ a.flip) - i16::from(zero);
                }
            }
            // The sums are kept strip by strip, so that each thread writes a slice.
            let mut sums = cpu.scratch::<i32>(rows * columns.next_multiple_of(STRIP))?;
            let (packed, cost) = (packed.as_chunks().0, (rows + 2) * STRIP * (depth / 8 + 1));
            cpu.for_each_chunk(&mut sums, rows * STRIP, cost, |strip, sums| {
                self.strip(cpu, &loops, packed, strip * STRIP, sums)
            })?;
            cpu.for_each_chunk(output, columns, columns, |row, output| {
                for (strip, target) in output.chunks_mut(STRIP).enumerate() {
                    target.copy_from_slice(&sums[(strip * rows + row) * STRIP..][..target.len()]);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn strip(&self, cpu: &Cpu, loops: &Loops, a: &[[i16; 2]], column: usize, sums: &mut [i32]) -> Result<()> {
        let (stride, width) = (self.depth.div_ceil(2), STRIP.min(self.b.zeros.len() - column));
        let pack = if width == STRIP { loops.pack } else { portable::pack };
        let mut packed = cpu.scratch::<i16>(stride.min(DEPTH / 2) * 2 * STRIP)?;
        sums.fill(0);
        let sums = sums.as_chunks_mut().0.as_chunks_mut().0;
        for first in (0..self.depth).step_by(DEPTH) {
            let rows = first..self.depth.min(first + DEPTH);
            let pairs = rows.len().div_ceil(2);
            let packed = &mut packed.as_chunks_mut().0[..pairs * PANELS];
            pack(self.b, rows, column, packed);
            for (index, panel) in packed.chunks_exact(pairs).take(width.div_ceil(PANEL)).enumerate() {
                (loops.multiply)(&a[first / 2..], stride, panel, sums, index);
            }
        }
        Ok(())
    }
}
