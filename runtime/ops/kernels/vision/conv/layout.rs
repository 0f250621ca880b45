//! Lays out the input of a block of windows so that each tap reads consecutive elements.
//!
//! The block's input is copied with its padding, once for each phase of the stride. A tap is then one
//! offset into that copy, the same for every window, and the whole block is one flat run of lanes.
//! The lanes between the end of one row and the start of the next are computed and dropped. Where those
//! would be too many, the axis is copied once for each tap instead.

use super::geometry::{Geometry, RANK};
use crate::kernels::vision::window::Axis;

/// Elements to copy: where they start in the source, where in the target, and how many there are.
pub(super) type Run = [u64; 3];

/// How one axis is copied.
#[derive(Clone, Copy)]
struct Spread {
    /// Tap `t` reads copy `t % copies`,
    copies: usize,
    /// from `t / copies * shift` on.
    shift: usize,
    /// How much longer a copy is than the block.
    reach: usize,
}

impl Spread {
    /// For a block of `extent` windows. A dropped lane costs as much as copying `waste` elements.
    fn new(axis: Axis, extent: usize, waste: usize) -> Self {
        let (mut divisor, mut rest) = (axis.dilation, axis.stride);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        let (copies, shift) = (axis.stride / divisor, axis.dilation / divisor);
        let reach = (axis.kernel - 1) / copies * shift;
        let is_smaller = copies.saturating_mul(extent + reach) < axis.kernel.saturating_mul(extent);
        if is_smaller && reach.saturating_mul(waste) <= extent {
            Self { copies, shift, reach }
        } else {
            Self { copies: axis.kernel, shift: 0, reach: 0 }
        }
    }
}

pub(super) struct Layout<'a> {
    geometry: &'a Geometry,
    /// The most windows of a block along each axis. Only one axis is cut, and those before it have 1, so
    /// the windows of a block are consecutive.
    pub block: [usize; RANK],
    spreads: [Spread; RANK],
    /// The extents of one copy.
    extents: [usize; RANK],
}

impl<'a> Layout<'a> {
    pub fn new(geometry: &'a Geometry, block: [usize; RANK], drops_lanes: bool) -> Self {
        let spreads: [Spread; RANK] = std::array::from_fn(|index| {
            // No lanes are dropped along the outermost axis.
            let is_inner = block[..index].iter().any(|&extent| extent > 1);
            let waste = match (is_inner, drops_lanes) {
                (false, _) => 0,
                (true, false) => usize::MAX,
                (true, true) => geometry.outputs.min(32) / 4 + 1,
            };
            Spread::new(geometry.axes[index], block[index], waste)
        });
        let extents = std::array::from_fn(|index| block[index] + spreads[index].reach);
        Self { geometry, block, spreads, extents }
    }

    /// The elements of all copies of one channel.
    pub fn channel_len(&self) -> usize {
        (0..RANK).fold(1, |len, index| len.saturating_mul(self.spreads[index].copies * self.extents[index]))
    }

    /// The distance between channels: an odd number of cache lines, so that they do not evict each other.
    pub fn pitch(&self) -> usize {
        (self.channel_len().div_ceil(16) | 1) * 16
    }

    /// The lanes from the first window of a block to its last.
    pub fn lanes(&self, block: [usize; RANK]) -> usize {
        self.offset([0; RANK], block.map(|extent| extent - 1)) + 1
    }

    fn offset(&self, copy: [usize; RANK], index: [usize; RANK]) -> usize {
        let copy = (0..RANK).fold(0, |offset, axis| offset * self.spreads[axis].copies + copy[axis]);
        (0..RANK).fold(copy, |offset, axis| offset * self.extents[axis] + index[axis])
    }

    /// Writes where the lanes start for each weight of a filter.
    pub fn write_offsets(&self, offsets: &mut [u64]) {
        let (first, others) = offsets.split_at_mut(self.geometry.taps());
        let mut slots = first.iter_mut();
        for_each_index(self.geometry.axes.map(|axis| axis.kernel), |tap| {
            let copy = std::array::from_fn(|axis| tap[axis] % self.spreads[axis].copies);
            let index =
                std::array::from_fn(|axis| tap[axis] / self.spreads[axis].copies * self.spreads[axis].shift);
            *slots.next().expect("there is a slot for each tap") = self.offset(copy, index) as u64;
        });
        let pitch = self.pitch() as u64;
        for (channel, offsets) in (1..).zip(others.chunks_exact_mut(first.len())) {
            offsets.iter_mut().zip(&*first).for_each(|(slot, offset)| *slot = channel * pitch + offset);
        }
    }

    /// The most runs that [`input_runs`](Self::input_runs) gives.
    pub fn input_rows(&self) -> usize {
        self.channel_len() / self.extents[RANK - 1]
    }

    /// The runs that copy one channel for the block at `corner`. What they leave out is padding.
    pub fn input_runs<'r>(
        &self,
        corner: [usize; RANK],
        block: [usize; RANK],
        runs: &'r mut [Run],
    ) -> &'r [Run] {
        let (axes, mut count) = (&self.geometry.axes, 0);
        for_each_index(self.spreads.map(|spread| spread.copies), |copy| {
            let [layers, rows, columns] = std::array::from_fn(|axis| {
                let windows = corner[axis]..corner[axis] + block[axis] + self.spreads[axis].reach;
                axes[axis].windows_inside(copy[axis], windows)
            });
            for layer in layers.filter(|_| !columns.is_empty()) {
                for row in rows.clone() {
                    let window = [layer, row, columns.start];
                    let source = (0..RANK).fold(0, |offset, axis| {
                        offset * axes[axis].input + axes[axis].position(window[axis], copy[axis]) as usize
                    });
                    let target = self.offset(copy, std::array::from_fn(|axis| window[axis] - corner[axis]));
                    runs[count] = [source, target, columns.len()].map(|number| number as u64);
                    count += 1;
                }
            }
        });
        &runs[..count]
    }

    /// The runs that copy the lanes of a block to the output, without those that are dropped.
    pub fn output_runs<'r>(&self, [layers, rows, columns]: [usize; RANK], runs: &'r mut [Run]) -> &'r [Run] {
        let mut count = 0;
        for_each_index([layers, rows, 1], |window| {
            runs[count] =
                [self.offset([0; RANK], window), count * columns, columns].map(|number| number as u64);
            count += 1;
        });
        &runs[..count]
    }
}

/// Visits the indices of a shape in row-major order.
#[inline]
pub(super) fn for_each_index([layers, rows, columns]: [usize; RANK], mut visit: impl FnMut([usize; RANK])) {
    for layer in 0..layers {
        for row in 0..rows {
            (0..columns).for_each(|column| visit([layer, row, column]));
        }
    }
}
