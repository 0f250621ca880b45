//! The axes that several operands share, simplified, as a kernel's `Layout`.

use std::cmp::Reverse;

use opsmith_core::Result;
use smallvec::SmallVec;

use super::arguments::{Arguments, MAX_RANK};

/// One number for each operand.
pub(super) type Strides = SmallVec<[isize; 6]>;

#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub extent: usize,
    pub strides: Strides,
}

/// Axes, outermost first. None has an extent of 1, and no two neighbours could be one.
#[derive(Clone, Debug)]
pub(super) struct Walk {
    pub axes: SmallVec<[Axis; 4]>,
    operands: usize,
}

impl Walk {
    /// `axes` come outermost first. With `led_by`, they are reordered so that this operand is read in the order
    /// of its memory.
    pub fn new(operands: usize, axes: impl Iterator<Item = Axis>, led_by: Option<usize>) -> Self {
        let mut given: SmallVec<[Axis; 4]> = axes.filter(|axis| axis.extent != 1).collect();
        if let Some(leader) = led_by {
            // A broadcast axis goes outermost.
            given.sort_by_key(|axis| Reverse(axis.strides[leader].unsigned_abs().wrapping_sub(1)));
        }
        let mut axes = SmallVec::<[Axis; 4]>::new();
        for axis in given {
            let continues = |outer: &Axis| {
                outer
                    .strides
                    .iter()
                    .zip(&axis.strides)
                    .all(|(&outer, inner)| outer == inner * axis.extent as isize)
            };
            match axes.last_mut() {
                Some(outer) if continues(outer) => {
                    *outer = Axis { extent: outer.extent * axis.extent, ..axis }
                }
                _ => axes.push(axis),
            }
        }
        Self { axes, operands }
    }

    /// The innermost axis. With no axis, one of one element stands in.
    pub fn inner(&self) -> Axis {
        self.axes
            .last()
            .cloned()
            .unwrap_or_else(|| Axis { extent: 1, strides: Strides::from_elem(0, self.operands) })
    }

    /// The number of packs, when the innermost axis is cut into packs of `width`.
    pub fn packs(&self, width: usize) -> usize {
        let mut extents = self.axes.iter().rev().map(|axis| axis.extent);
        extents.next().map_or(1, |inner| inner.div_ceil(width)) * extents.product::<usize>()
    }

    /// Calls `visit` for each position along all but the last `rank` axes, with those and each operand's offset.
    pub fn for_each_part(
        &self,
        rank: usize,
        mut visit: impl FnMut(&Self, &[isize]) -> Result<()>,
    ) -> Result<()> {
        let (outer, inner) = self.axes.split_at(self.axes.len().saturating_sub(rank));
        let mut offsets = Strides::from_elem(0, self.operands);
        if outer.is_empty() {
            return visit(self, &offsets);
        }
        let part = Self { axes: inner.into(), operands: self.operands };
        for mut index in 0..outer.iter().map(|axis| axis.extent).product() {
            offsets.fill(0);
            for Axis { extent, strides } in outer.iter().rev() {
                let position = (index % extent) as isize;
                offsets.iter_mut().zip(strides).for_each(|(offset, stride)| *offset += position * stride);
                index /= extent;
            }
            visit(&part, &offsets)?;
        }
        Ok(())
    }

    /// Writes a `Layout` for packs of `width`. There are at most [`MAX_RANK`] axes.
    pub fn write(&self, arguments: &mut Arguments, width: usize) {
        let (inner, rank) = (self.inner(), self.axes.len().max(1));
        arguments.word(self.packs(width) as u64).word(inner.extent as u64).word(rank as u64);
        inner.strides.iter().for_each(|&step| _ = arguments.word(step as u64));
        for (depth, axis) in [&inner].into_iter().chain(self.axes.iter().rev().skip(1)).enumerate() {
            let width = if depth == 0 { width } else { 1 };
            arguments.extent(axis.extent.div_ceil(width));
            axis.strides
                .iter()
                .for_each(|&stride| _ = arguments.word((stride as u64).wrapping_mul(width as u64)));
        }
        arguments.zeros((MAX_RANK - rank) * (2 + self.operands) * 8);
    }
}
