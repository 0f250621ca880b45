//! Moves elements between layouts. Only their size matters.

use super::Block;
use crate::cpu::Cpu;
use crate::cpu::tiling::SHORT;
use crate::element::Lane;
use crate::simd::{Isa, Lanes};

/// # Safety
/// As for [`super::block`], and the dtypes are equal.
pub(super) unsafe fn block(cpu: &Cpu, source: Block, target: Block, rows: usize, columns: usize) {
    let mover = match source.dtype.size() {
        1 => at_level::<u8>,
        2 => at_level::<u16>,
        4 => at_level::<u32>,
        _ => at_level::<u64>,
    };
    // SAFETY: the caller's promise.
    unsafe { mover(cpu, &Move { source, target, rows, columns }) }
}

/// A copy whose blocks are valid, as [`super::block`] asks. Every function here relies on that.
#[derive(Clone, Copy)]
struct Move {
    source: Block,
    target: Block,
    rows: usize,
    columns: usize,
}

unsafe fn at_level<B: Lane>(cpu: &Cpu, task: &Move) {
    // SAFETY: the caller's promise.
    vectorized!(cpu, L => unsafe { task.run::<<L as Isa>::X1, B>() });
}

#[inline(always)]
fn element<B>(block: Block, row: usize, column: usize) -> *mut B {
    block
        .data
        .cast::<B>()
        .wrapping_offset(row as isize * block.row_stride + column as isize * block.column_stride)
}

impl Move {
    #[inline(always)]
    unsafe fn run<D: Lanes, B: Lane>(self) {
        let Self { source, target, rows, columns } = self;
        // SAFETY: each loop stays inside `rows` by `columns`.
        unsafe {
            match (source.column_stride, target.column_stride) {
                (1, 1) => self.each_vector::<D, B>(
                    #[inline(always)]
                    |row, column| D::read(element(source, row, column), columns - column),
                ),
                (0, 1) => self.each_vector::<D, B>(
                    #[inline(always)]
                    |row, _| D::splat::<B>(*element::<B>(source, row, 0)).0,
                ),
                (2, 1) if columns >= SHORT => self.gather::<B, 2>(),
                (3, 1) if columns >= SHORT => self.gather::<B, 3>(),
                (4, 1) if columns >= SHORT => self.gather::<B, 4>(),
                (_, 1) if source.row_stride == 1 && rows.min(columns) > D::LEN / 4 => {
                    self.transpose::<D, B>()
                }
                _ => self.each_element::<B>(),
            }
        }
    }

    #[inline(always)]
    unsafe fn each_vector<D: Lanes, B: Lane>(self, vector: impl Fn(usize, usize) -> D::Repr<B>) {
        for row in 0..self.rows {
            let mut column = 0;
            // SAFETY: the target's columns are adjacent, and a write stops at the last.
            unsafe {
                while self.columns - column >= D::LEN {
                    D::write(vector(row, column), element::<B>(self.target, row, 0).add(column), D::LEN);
                    column += D::LEN;
                }
                if column < self.columns {
                    D::write(vector(row, column), element(self.target, row, column), self.columns - column);
                }
            }
        }
    }

    /// Picks channels out of pixels, or the like. With a constant stride, the optimiser uses shuffles.
    #[inline(always)]
    unsafe fn gather<B: Lane, const STRIDE: usize>(self) {
        for row in 0..self.rows {
            let (source, target) = (element::<B>(self.source, row, 0), element::<B>(self.target, row, 0));
            for column in 0..self.columns {
                // SAFETY: both are inside the blocks, whose column strides are `STRIDE` and 1.
                unsafe { *target.add(column) = *source.add(column * STRIDE) };
            }
        }
    }

    /// Turns squares of `D::LEN` in registers.
    #[inline(always)]
    unsafe fn transpose<D: Lanes, B: Lane>(self) {
        let [down, across] = [self.rows, self.columns].map(|len| len / D::LEN);
        // SAFETY: the squares are inside the block.
        unsafe { Self { rows: down * D::LEN, columns: across * D::LEN, ..self }.whole_squares::<D, B>() };
        let right = (0..down).map(|row| (row, across)).filter(|_| across * D::LEN < self.columns);
        let bottom = (0..self.columns.div_ceil(D::LEN)).map(|column| (down, column));
        for (row, column) in right.chain(bottom.filter(|_| down * D::LEN < self.rows)) {
            let (row, column) = (row * D::LEN, column * D::LEN);
            // SAFETY: the square is cut to the block.
            unsafe { self.square::<D, B>(row, column, self.rows - row, self.columns - column) };
        }
    }

    #[inline(always)]
    unsafe fn whole_squares<D: Lanes, B: Lane>(self) {
        #[cfg(target_arch = "x86_64")]
        if const { size_of::<B>() == 4 && D::LEN >= 8 } {
            // SAFETY: the caller's promise, and a level with eight lanes has AVX.
            return unsafe { self.whole_squares_avx() };
        }
        self.each_square::<B>(
            D::LEN,
            // SAFETY: the caller's promise.
            #[inline(always)]
            |source, target| unsafe {
                let corner = |data: *mut B, block| Block { data: data.cast(), ..block };
                let (source, target) = (corner(source, self.source), corner(target, self.target));
                Self { source, target, ..self }.square::<D, B>(0, 0, D::LEN, D::LEN);
            },
        );
    }

    /// Visits the corners of a transposition's squares. The inner loop runs along the block whose lines are farther
    /// apart, so that it uses them whole.
    #[inline(always)]
    fn each_square<B>(self, side: usize, visit: impl Fn(*mut B, *mut B)) {
        let steps = |rows, columns| {
            [self.source, self.target]
                .map(|block| side as isize * (rows * block.row_stride + columns * block.column_stride))
        };
        let (down, across) = ((self.rows / side, steps(1, 0)), (self.columns / side, steps(0, 1)));
        let is_across = self.target.row_stride.abs() > self.source.column_stride.abs();
        let ((lines, outer), (count, inner)) = if is_across { (down, across) } else { (across, down) };
        for line in 0..lines as isize {
            let mut source = self.source.data.cast::<B>().wrapping_offset(line * outer[0]);
            let mut target = self.target.data.cast::<B>().wrapping_offset(line * outer[1]);
            for _ in 0..count {
                visit(source, target);
                (source, target) = (source.wrapping_offset(inner[0]), target.wrapping_offset(inner[1]));
            }
        }
    }

    /// Loading halves of registers spares every shuffle that would cross them, which the portable lanes cannot.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx")]
    #[inline(never)]
    unsafe fn whole_squares_avx(self) {
        use std::arch::x86_64::{
            _mm256_loadu2_m128, _mm256_storeu_ps, _mm256_unpackhi_ps, _mm256_unpacklo_ps,
        };
        let (across, down) = (self.source.column_stride, self.target.row_stride);
        let zip = |a, b| [_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)];
        // SAFETY: each half reads eight runs of four and writes four runs of eight, inside the square.
        self.each_square::<f32>(8, |source, target| unsafe {
            for half in [0, 4] {
                let (source, target) = (source.offset(half), target.offset(half * down));
                let run = |low: isize| {
                    _mm256_loadu2_m128(source.offset((low + 4) * across), source.offset(low * across))
                };
                let (even, odd) = (zip(run(0), run(2)), zip(run(1), run(3)));
                for (row, &run) in (0..).zip([zip(even[0], odd[0]), zip(even[1], odd[1])].as_flattened()) {
                    _mm256_storeu_ps(target.offset(row * down), run);
                }
            }
        });
    }

    #[inline(always)]
    unsafe fn square<D: Lanes, B: Lane>(self, row: usize, column: usize, height: usize, width: usize) {
        let mut vectors = [D::splat::<B>(B::zeroed()).0; 16];
        // Written out, since the optimiser keeps the array in registers only if every loop unrolls.
        macro_rules! for_each_below {
            ($bound:expr, $index:ident => $body:expr) => {
                for_each_below!($bound, $index => $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
            };
            ($bound:expr, $index:ident => $body:expr, $($value:literal)*) => {
                $(if const { $value < $bound } {
                    let $index: usize = $value;
                    $body
                })*
            };
        }
        for_each_below!(D::LEN, index => if index < width {
            // SAFETY: the source's rows are adjacent, and the read stops at the last.
            vectors[index] = unsafe { D::read(element::<B>(self.source, row, column + index), height) };
        });
        for_each_below!(D::LEN.ilog2(), _round => {
            let before = vectors;
            for_each_below!(D::LEN / 2, index => {
                [vectors[2 * index % 16], vectors[(2 * index + 1) % 16]] =
                    D::interleave::<B>(before[index], before[(index + D::LEN / 2) % 16]);
            }, 0 1 2 3 4 5 6 7);
        }, 0 1 2 3);
        for_each_below!(D::LEN, index => if index < height {
            // SAFETY: the target's columns are adjacent, and the write stops at the last.
            unsafe { D::write(vectors[index], element::<B>(self.target, row + index, column), width) };
        });
    }

    #[inline(always)]
    unsafe fn each_element<B: Lane>(mut self) {
        if self.columns < self.rows.min(8) {
            let turn = |block: Block| Block {
                row_stride: block.column_stride,
                column_stride: block.row_stride,
                ..block
            };
            self = Self {
                source: turn(self.source),
                target: turn(self.target),
                rows: self.columns,
                columns: self.rows,
            };
        }
        for row in 0..self.rows {
            for column in 0..self.columns {
                // SAFETY: both are inside the blocks.
                unsafe { *element::<B>(self.target, row, column) = *element::<B>(self.source, row, column) };
            }
        }
    }
}
