//! Walks several strided operands of one shape together, a two-dimensional tile at a time.

use std::ops::Range;

use smallvec::SmallVec;

use super::copy::Block;
use crate::tensor::layout::Dims;
use crate::{DType, Result};

/// The elements in a tile that is copied. Several such tiles fit the first-level cache.
pub(super) const TILE: usize = 2048;

/// A tile of fewer elements than this is mostly overhead.
pub(super) const SHORT: usize = 64;

/// The elements in a tile whose columns are far apart in memory.
const TRANSPOSED: usize = 8192;

pub(super) type PerOperand<T> = SmallVec<[T; 6]>;

/// A shape with the strides of each operand, in as few axes as describe them all, and at least two.
#[derive(Debug)]
pub(crate) struct Grid {
    extents: Dims,
    /// The operands' strides for the first axis, then for the second, and so on.
    strides: SmallVec<[isize; 24]>,
    operands: usize,
}

impl Grid {
    /// `shape` is not empty. `stride` takes an operand and an axis.
    pub fn new(shape: &[usize], operands: usize, stride: impl Fn(usize, usize) -> isize) -> Self {
        let mut grid = Self { extents: Dims::new(), strides: SmallVec::new(), operands };
        for (axis, &extent) in shape.iter().enumerate().filter(|(_, extent)| **extent != 1) {
            let outer = grid.strides.len().checked_sub(operands);
            let mut merges = outer.is_some();
            for operand in 0..operands {
                let stride = stride(operand, axis);
                merges &=
                    outer.is_some_and(|outer| grid.strides[outer + operand] == stride * extent as isize);
                grid.strides.push(stride);
            }
            match (outer, grid.extents.last_mut()) {
                (Some(outer), Some(last)) if merges => {
                    *last *= extent;
                    grid.strides.drain(outer..outer + operands);
                }
                _ => grid.extents.push(extent),
            }
        }
        while grid.extents.len() < 2 {
            // A single element counts as adjacent to its neighbours.
            let stride = isize::from(grid.extents.is_empty());
            grid.extents.insert(0, 1);
            grid.strides.insert_many(0, std::iter::repeat_n(stride, operands));
        }
        grid
    }

    fn along(&self, axis: usize) -> &[isize] {
        &self.strides[axis * self.operands..][..self.operands]
    }

    fn last(&self) -> usize {
        self.extents.len() - 1
    }

    /// The rows and the columns, and the operands' strides along each, if two axes are enough.
    pub fn as_matrix(&self) -> Option<([usize; 2], [&[isize]; 2])> {
        Some((self.extents[..].try_into().ok()?, [self.along(0), self.along(1)]))
    }

    /// The extent of the innermost axis.
    pub fn columns(&self) -> usize {
        self.extents[self.last()]
    }

    /// Whether every operand is adjacent along the innermost axis.
    pub fn is_adjacent(&self) -> bool {
        self.along(self.last()).iter().all(|&stride| stride == 1)
    }

    /// The axis along which an operand is adjacent, if it is not so along the innermost.
    fn transposed_axis(&self) -> Option<usize> {
        let mut far = (0..self.operands).filter(|&operand| self.along(self.last())[operand].abs() > 1);
        far.find_map(|operand| (0..self.last()).rfind(|&axis| self.along(axis)[operand] == 1))
    }

    /// Tiles that use whole cache lines of every operand. One that transposes has about `band` rows.
    pub fn into_tiles(self, band: usize) -> Tiling {
        let (last, columns) = (self.last(), self.columns());
        let transposed = self.transposed_axis();
        let mut row_axis = transposed.unwrap_or(last - 1);
        if self.extents[row_axis] * columns < SHORT {
            row_axis = (0..last).max_by_key(|&axis| self.extents[axis]).unwrap_or(row_axis);
        }
        let height = self.extents[row_axis];
        let (rows, columns) = if transposed.is_some() {
            let columns = columns.min((TRANSPOSED / height.min(band)).next_multiple_of(SHORT));
            ((TRANSPOSED / columns).next_multiple_of(band), columns)
        } else {
            ((TILE / columns).max(1), columns.min(TILE))
        };
        Tiling { rows: rows.min(height), columns, row_axis, grid: self }
    }

    /// Tiles of one row, at most `columns` long.
    pub fn into_runs(self, columns: usize) -> Tiling {
        Tiling { rows: 1, columns: columns.min(self.columns()), row_axis: self.last() - 1, grid: self }
    }
}

/// A grid cut into tiles of `rows` by `columns`, or less at the edges.
#[derive(Debug)]
pub(crate) struct Tiling {
    grid: Grid,
    row_axis: usize,
    pub rows: usize,
    pub columns: usize,
}

/// One tile.
pub(crate) struct Tile<'a> {
    /// The distance of each operand's corner from its first element.
    pub offsets: &'a [isize],
    pub rows: usize,
    pub columns: usize,
}

impl Tiling {
    fn step(&self, axis: usize) -> usize {
        match axis {
            _ if axis == self.grid.last() => self.columns,
            _ if axis == self.row_axis => self.rows,
            _ => 1,
        }
    }

    fn count_along(&self, axis: usize) -> usize {
        let (extent, step) = (self.grid.extents[axis], self.step(axis));
        if extent <= step { 1 } else { extent.div_ceil(step) }
    }

    pub fn count(&self) -> usize {
        (0..=self.grid.last()).map(|axis| self.count_along(axis)).product()
    }

    pub fn area(&self) -> usize {
        self.rows * self.columns
    }

    /// Whether a tile spans the innermost axis.
    pub fn has_whole_rows(&self) -> bool {
        self.columns == self.grid.columns()
    }

    /// The first tile of an operand.
    pub fn block(&self, operand: usize, data: *const u8, dtype: DType) -> Block {
        let [row_stride, column_stride] =
            [self.row_axis, self.grid.last()].map(|axis| self.grid.along(axis)[operand]);
        Block { data: data.cast_mut(), dtype, row_stride, column_stride }
    }

    /// Visits some of the tiles, which are numbered in row-major order.
    #[inline]
    pub fn walk(&self, range: Range<usize>, mut visit: impl FnMut(Tile<'_>) -> Result<()>) -> Result<()> {
        let (grid, last) = (&self.grid, self.grid.last());
        let (mut corner, mut offsets) =
            (Dims::from_elem(0, last + 1), PerOperand::from_elem(0, grid.operands));
        let (corner, offsets, extents) = (&mut corner[..], &mut offsets[..], &grid.extents[..]);
        let shift = |offsets: &mut [isize], axis: usize, by: isize| {
            offsets.iter_mut().zip(grid.along(axis)).for_each(|(offset, stride)| *offset += by * stride);
        };
        let mut rest = range.start;
        for axis in (0..=last).rev() {
            if rest > 0 {
                corner[axis] = rest % self.count_along(axis) * self.step(axis);
                rest /= self.count_along(axis);
                shift(offsets, axis, corner[axis] as isize);
            }
        }
        for _ in range {
            let rows = self.rows.min(extents[self.row_axis] - corner[self.row_axis]);
            visit(Tile { offsets, rows, columns: self.columns.min(extents[last] - corner[last]) })?;
            for axis in (0..=last).rev() {
                let next =
                    Some(corner[axis] + self.step(axis)).filter(|&next| next < extents[axis]).unwrap_or(0);
                shift(offsets, axis, next as isize - corner[axis] as isize);
                corner[axis] = next;
                if next > 0 {
                    break;
                }
            }
        }
        Ok(())
    }
}
