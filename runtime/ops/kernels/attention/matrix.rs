//! The keys or the values of one head, where they lie.

use std::ops::Range;

use crate::prelude::*;

/// A matrix whose rows or whose columns are slices.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a, E> {
    elements: &'a [E],
    start: usize,
    pub shape: [usize; 2],
    strides: [isize; 2],
}

/// The strides of the last two of four axes. An axis of one element counts as adjacent.
fn strides(view: AnyView<'_>) -> [isize; 2] {
    [2, 3].map(|axis| if view.shape()[axis] <= 1 { 1 } else { view.strides()[axis] })
}

impl<'a, E: Element> Matrix<'a, E> {
    /// Whether the heads of `view` are such matrices.
    pub fn can_read(view: AnyView<'_>) -> bool {
        strides(view).contains(&1)
    }

    /// `[tokens, width]`, of a view that [`can_read`](Self::can_read) allows.
    pub fn of_head(view: View<'a, E>, item: usize, head: usize) -> Self {
        let (elements, start) = view.span();
        let shape = [view.shape()[2], view.shape()[3]];
        if view.is_empty() {
            return Self { elements, start: 0, shape, strides: [0, 1] };
        }
        let offset = item as isize * view.broadcast_stride(0, 4) + head as isize * view.strides()[1];
        Self { elements, start: start.wrapping_add_signed(offset), shape, strides: strides(*view) }
    }

    #[inline(always)]
    pub fn has_adjacent_rows(&self) -> bool {
        self.strides[1] == 1
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        let ([rows, columns], [down, across]) = (self.shape, self.strides);
        Self { shape: [columns, rows], strides: [across, down], ..self }
    }

    #[inline(always)]
    pub fn rows(self, range: Range<usize>) -> Self {
        Self { start: self.row_start(range.start), shape: [range.len(), self.shape[1]], ..self }
    }

    /// `len` elements of a row from `column` on, if the rows are slices.
    #[inline(always)]
    pub fn run(&self, row: usize, column: usize, len: usize) -> &'a [E] {
        let start = self.row_start(row) + column;
        &self.elements[start..start + len]
    }

    #[inline(always)]
    fn row_start(&self, row: usize) -> usize {
        self.start.wrapping_add_signed(row as isize * self.strides[0])
    }
}
