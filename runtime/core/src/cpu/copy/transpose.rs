//! Turns squares of elements in registers.
//!
//! Every function here needs a valid [`Move`] in which the source's rows and the target's columns are adjacent.

use super::rearrange::{Move, element};
use crate::cpu::Cpu;
use crate::element::Lane;
use crate::simd::{Baseline, Isa, Lanes};

impl Move {
    /// Copies the block if a square fits it, and gives whether one did.
    #[inline(never)]
    pub(super) unsafe fn transpose<B: Lane>(self, cpu: &Cpu) -> bool {
        // SAFETY: the caller's promise, and the side fits. Every level above the baseline has AVX.
        unsafe {
            match (size_of::<B>(), self.rows.min(self.columns)) {
                #[cfg(target_arch = "x86_64")]
                (4, 8..) if cpu.level() != Baseline::LEVEL => self.singles_avx(),
                #[cfg(target_arch = "x86_64")]
                (8, 4..) if cpu.level() != Baseline::LEVEL => self.doubles_avx(),
                // Shuffles within 128 bits are the cheap ones.
                (1, 16..) => self.squares::<<Baseline as Isa>::X4, u8>(),
                (2, 8..) => self.squares::<<Baseline as Isa>::X2, u16>(),
                (4, 4..) => self.squares::<<Baseline as Isa>::X1, u32>(),
                (8, 4..) => self.squares::<<Baseline as Isa>::X1, u64>(),
                _ => return false,
            }
        }
        _ = cpu;
        true
    }

    /// Visits the corners of squares that cover the block. Those at its edges overlap their neighbours. The inner
    /// loop runs along the block whose lines are farther apart, so that it uses them whole.
    #[inline(always)]
    fn each_square<B>(self, side: usize, visit: impl Fn(*mut B, *mut B)) {
        let is_across = self.target.row_stride.abs() > self.source.column_stride.abs();
        let Self { source, target, rows, columns } = self;
        let (source, target, lines, len) = if is_across {
            (source, target, rows, columns)
        } else {
            (source.turned(), target.turned(), columns, rows)
        };
        for line in 0..lines.div_ceil(side) {
            let line = (line * side).min(lines - side);
            for square in 0..len.div_ceil(side) {
                let at = (square * side).min(len - side);
                visit(element(source, line, at), element(target, line, at));
            }
        }
    }

    #[inline(always)]
    unsafe fn squares<D: Lanes, B: Lane>(self) {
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
        let (across, down) = (self.source.column_stride, self.target.row_stride);
        self.each_square::<B>(
            D::LEN,
            #[inline(always)]
            |source, target| {
                let mut vectors = [D::splat::<B>(B::zeroed()).0; 16];
                for_each_below!(D::LEN, index => {
                    // SAFETY: the square is inside the block.
                    vectors[index] = unsafe { D::read(source.offset(index as isize * across), D::LEN) };
                });
                for_each_below!(D::LEN.ilog2(), _round => {
                let before = vectors;
                for_each_below!(D::LEN / 2, index => {
                    [vectors[2 * index % 16], vectors[(2 * index + 1) % 16]] =
                        D::interleave::<B>(before[index], before[(index + D::LEN / 2) % 16]);
                }, 0 1 2 3 4 5 6 7);
            }, 0 1 2 3);
                for_each_below!(D::LEN, index => {
                    // SAFETY: as above.
                    unsafe { D::write(vectors[index], target.offset(index as isize * down), D::LEN) };
                });
            },
        );
    }

    /// Loading halves of registers spares every shuffle that would cross them, which the portable lanes cannot.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx")]
    unsafe fn singles_avx(self) {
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

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx")]
    unsafe fn doubles_avx(self) {
        use std::arch::x86_64::{
            _mm256_loadu2_m128d, _mm256_storeu_pd, _mm256_unpackhi_pd, _mm256_unpacklo_pd,
        };
        let (across, down) = (self.source.column_stride, self.target.row_stride);
        // SAFETY: each half reads four runs of two and writes two runs of four, inside the square.
        self.each_square::<f64>(4, |source, target| unsafe {
            for half in [0, 2] {
                let (source, target) = (source.offset(half), target.offset(half * down));
                let run = |low: isize| {
                    _mm256_loadu2_m128d(source.offset((low + 2) * across), source.offset(low * across))
                };
                let (even, odd) = (run(0), run(1));
                _mm256_storeu_pd(target, _mm256_unpacklo_pd(even, odd));
                _mm256_storeu_pd(target.offset(down), _mm256_unpackhi_pd(even, odd));
            }
        });
    }
}
