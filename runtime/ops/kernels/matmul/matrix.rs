//! Borrowed matrices, and their division among threads.
//!
//! The invariant: for `'a`, each element of a [`Matrix`] can be read, and each element of a
//! [`MatrixMut`] is distinct and belongs to it alone. The constructors check that, and every other
//! method only narrows it.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use crate::prelude::*;

/// The most lanes that a value has.
const MAX_LANES: usize = 64;

/// `0..len` in runs of `step`. The last may be shorter.
#[inline(always)]
pub(crate) fn runs(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let run = move |start: usize| (start < len).then(|| start..len.min(start + step));
    std::iter::successors(run(0), move |last| run(last.end))
}

/// A matrix with any strides.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, E> {
    data: *const E,
    shape: [usize; 2],
    strides: [isize; 2],
    borrow: PhantomData<&'a [E]>,
}

// SAFETY: it is a shared borrow of elements.
unsafe impl<E: Sync> Sync for Matrix<'_, E> {}

impl<'a, E: Copy> Matrix<'a, E> {
    /// The matrix whose first element is `elements[start]`. It cannot be empty.
    #[inline]
    pub fn new(elements: &'a [E], start: usize, shape: [usize; 2], strides: [isize; 2]) -> Self {
        let [down, across] = [0, 1].map(|axis| (shape[axis] as i128 - 1) * strides[axis] as i128);
        let [lowest, highest] = [down.min(0) + across.min(0), down.max(0) + across.max(0)];
        assert!(shape[0] > 0 && shape[1] > 0 && start < elements.len());
        assert!(lowest >= -(start as i128) && highest < (elements.len() - start) as i128);
        // An axis of one element counts as adjacent, so that it never forces a copy.
        let strides = [0, 1].map(|axis| if shape[axis] == 1 { 1 } else { strides[axis] });
        Self { data: elements.as_ptr().wrapping_add(start), shape, strides, borrow: PhantomData }
    }

    /// The start of `elements`, in row-major order.
    #[inline(always)]
    pub fn dense(elements: &'a [E], shape: [usize; 2]) -> Self {
        assert!((1..=elements.len()).contains(&shape[0].saturating_mul(shape[1])));
        Self { data: elements.as_ptr(), shape, strides: [shape[1] as isize, 1], borrow: PhantomData }
    }

    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    #[inline(always)]
    pub fn strides(&self) -> [isize; 2] {
        self.strides
    }

    /// Whether each row is a slice.
    #[inline(always)]
    pub fn has_adjacent_rows(&self) -> bool {
        self.strides[1] == 1
    }

    /// Where an element is, or would be if the matrix went on.
    #[inline(always)]
    pub fn address(&self, row: usize, column: usize) -> *const E {
        let down = self.data.wrapping_offset((row as isize).wrapping_mul(self.strides[0]));
        down.wrapping_offset((column as isize).wrapping_mul(self.strides[1]))
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        let ([rows, columns], [down, across]) = (self.shape, self.strides);
        Self { shape: [columns, rows], strides: [across, down], ..self }
    }

    #[inline(always)]
    pub fn rows(self, range: Range<usize>) -> Self {
        assert!(range.start < range.end && range.end <= self.shape[0]);
        Self { data: self.address(range.start, 0), shape: [range.len(), self.shape[1]], ..self }
    }

    #[inline(always)]
    pub fn columns(self, range: Range<usize>) -> Self {
        self.transposed().rows(range).transposed()
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [E] {
        assert!(row < self.shape[0] && self.has_adjacent_rows());
        // SAFETY: the invariant; the row exists, and its elements are adjacent.
        unsafe { slice::from_raw_parts(self.address(row, 0), self.shape[1]) }
    }
}

/// A matrix to write, whose rows are slices.
pub(crate) struct MatrixMut<'a, E> {
    data: *mut E,
    shape: [usize; 2],
    stride: usize,
    borrow: PhantomData<&'a mut [E]>,
}

// SAFETY: through a shared reference only `split` writes, and it gives each thread its own elements.
unsafe impl<E: Send + Sync> Sync for MatrixMut<'_, E> {}

impl<'a, E: Element> MatrixMut<'a, E> {
    /// The start of `elements`, in row-major order. It cannot be empty.
    #[inline]
    pub fn new(elements: &'a mut [E], shape: [usize; 2]) -> Self {
        assert!((1..=elements.len()).contains(&shape[0].saturating_mul(shape[1])));
        Self { data: elements.as_mut_ptr(), shape, stride: shape[1], borrow: PhantomData }
    }

    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The first element, and the distance between rows.
    pub fn raw_parts(&mut self) -> (*mut E, usize) {
        (self.data, self.stride)
    }

    /// Copies a matrix of the same shape, and casts its elements.
    #[inline]
    pub fn copy_from<S: Element>(&mut self, cpu: &Cpu, source: Matrix<'_, S>) -> Result<()> {
        assert!(source.shape == self.shape);
        // SAFETY: the invariants of both.
        unsafe {
            cpu.copy_matrix((source.data, source.strides), (self.data, [self.stride as isize, 1]), self.shape)
        }
    }

    /// Copies `source` to the left of `panel`, and zeroes the rest: stale subnormals would be slow.
    #[inline]
    pub fn pack(cpu: &Cpu, source: Matrix<'_, E>, panel: &mut [E], width: usize) -> Result<()> {
        let [depth, columns] = source.shape();
        if columns < width {
            panel[..depth * width].fill(E::default());
        }
        MatrixMut::new(panel, [depth, width]).columns(0..columns).copy_from(cpu, source)
    }

    /// A column of adjacent elements as a row.
    pub fn as_row(&mut self) -> Option<&mut [E]> {
        // SAFETY: the invariant; there is one element in each row, and the rows are adjacent.
        (self.stride == 1).then(|| unsafe { slice::from_raw_parts_mut(self.data, self.shape[0]) })
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [E] {
        assert!(row < self.shape[0]);
        // SAFETY: the invariant; the row exists.
        unsafe { slice::from_raw_parts_mut(self.data.add(row * self.stride), self.shape[1]) }
    }

    #[inline(always)]
    pub fn rows(&mut self, range: Range<usize>) -> MatrixMut<'_, E> {
        // SAFETY: the part borrows the whole.
        unsafe { self.part(0, range) }
    }

    #[inline(always)]
    pub fn columns(&mut self, range: Range<usize>) -> MatrixMut<'_, E> {
        // SAFETY: the part borrows the whole.
        unsafe { self.part(1, range) }
    }

    /// # Safety
    /// Nothing else touches the part while it lives.
    #[inline(always)]
    unsafe fn part(&self, axis: usize, range: Range<usize>) -> MatrixMut<'_, E> {
        assert!(range.start < range.end && range.end <= self.shape[axis]);
        let mut shape = self.shape;
        shape[axis] = range.len();
        let data = self.data.wrapping_add(range.start * [self.stride, 1][axis]);
        MatrixMut { data, shape, stride: self.stride, borrow: PhantomData }
    }

    /// Calls `work` on parts that cover `axis` in multiples of `step`, on several threads if that
    /// pays. `cost` is that of one element, as [`Cpu::split`] counts it.
    #[inline]
    pub fn split(
        self,
        cpu: &Cpu,
        axis: usize,
        step: usize,
        cost: usize,
        work: impl Fn(Range<usize>, MatrixMut<'_, E>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (len, whole) = (self.shape[axis], &self);
        if cpu.threads() == 1 {
            return work(0..len, self);
        }
        cpu.split(len.div_ceil(step), cost.saturating_mul(step * self.shape[1 - axis]), |units| {
            let range = units.start * step..len.min(units.end * step);
            // SAFETY: the ranges of `Cpu::split` do not overlap, and `self` is not used meanwhile.
            work(range.clone(), unsafe { whole.part(axis, range) })
        })
    }
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Base<'a, E> {
    Zero,
    /// One value for each column.
    Bias(&'a [E]),
    /// One value for each row. Only a tile takes it.
    RowBias(&'a [E]),
    /// What the output holds.
    Output,
}

impl<E: Number> Base<'_, E> {
    #[inline(always)]
    pub fn columns(self, range: Range<usize>) -> Self {
        if let Self::Bias(bias) = self { Self::Bias(&bias[range]) } else { self }
    }

    /// Writes the base plus `value` to `row`, from `column` on.
    #[inline(always)]
    pub fn store<D: Lanes>(self, value: Value<D, E>, row: &mut [E], column: usize) {
        let target = &mut row[column..];
        let sum = match self {
            Self::Zero => value,
            Self::Bias(bias) => value + Value::load(&bias[column..]),
            Self::RowBias(bias) => value + Value::splat(bias[0]),
            Self::Output => value + Value::load(target),
        };
        sum.store(target);
    }

    /// Writes the base plus each value to the rows of `output` from `first` on, for as many as it has. Gives `ROWS`.
    ///
    /// It may also write the rows after them.
    #[inline(always)]
    pub fn store_rows<D: Lanes, const ROWS: usize>(
        self,
        values: [Value<D, E>; ROWS],
        output: &mut MatrixMut<'_, E>,
        first: usize,
    ) -> usize {
        let [rows, columns] = output.shape;
        // A short row with no gap after it can run over into the next ones, which are written later.
        let runs_over = output.stride == columns
            && !matches!(self, Self::Output)
            && (first + ROWS - 1) * columns + D::LEN <= rows * columns;
        if first + ROWS > rows || columns < D::LEN && !runs_over {
            // Through a copy, since an index that is not constant would keep the values in memory on both paths.
            let mut spilled = [[E::default(); MAX_LANES]; ROWS];
            for row in 0..ROWS {
                values[row].store(&mut spilled[row]);
            }
            for (row, spilled) in (first..rows).zip(&spilled) {
                let base = if let Self::RowBias(bias) = self { Self::RowBias(&bias[row..]) } else { self };
                base.store(Value::<D, E>::load(spilled), output.row(row), 0);
            }
            return ROWS;
        }
        let (start, stride) = (output.data.wrapping_add(first * output.stride), output.stride);
        // SAFETY: the invariant; these rows exist, and they or those after them are long enough.
        let target = |row: usize| unsafe { slice::from_raw_parts_mut(start.add(row * stride), D::LEN) };
        macro_rules! add {
            (|$row:ident| $base:expr) => {
                for $row in 0..ROWS {
                    (values[$row] + $base).store(target($row));
                }
            };
        }
        match self {
            Self::Output => add!(|row| Value::load(target(row))),
            Self::RowBias(bias) => add!(|row| Value::splat(bias[first..][..ROWS][row])),
            _ => {
                let bias =
                    if let Self::Bias(bias) = self { Value::load(bias) } else { Value::splat(E::default()) };
                add!(|row| bias)
            }
        }
        ROWS
    }
}
