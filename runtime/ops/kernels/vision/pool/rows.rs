//! Walks the rows of a pooling's output, and finds the rows of the input under each.

use crate::kernels::vision::window::Axis;
use crate::memory::Scratch;
use crate::prelude::*;
use crate::shape::Dims;

pub(in crate::kernels::vision) struct Rows<'a> {
    /// The spatial axes before the last.
    axes: &'a [Axis],
    /// The current row: its channel, counted through the batch, and its window along each axis.
    channel: usize,
    windows: Dims,
    inputs: Scratch<u64>,
}

impl<'a> Rows<'a> {
    /// Starts at the row with this row-major position.
    pub fn new(cpu: &Cpu, axes: &'a [Axis], mut row: usize) -> Result<Self> {
        let mut windows = Dims::from_elem(0, axes.len());
        for (window, axis) in windows.iter_mut().zip(axes).rev() {
            (*window, row) = (row % axis.output, row / axis.output);
        }
        let most = axes.iter().map(|axis| axis.kernel.min(axis.input.max(1))).product();
        Ok(Self { axes, channel: row, windows, inputs: cpu.scratch(most)? })
    }

    #[inline(always)]
    pub fn windows(&self) -> impl Iterator<Item = (&Axis, usize)> {
        self.axes.iter().zip(self.windows.iter().copied())
    }

    /// The row-major positions of the input rows under the current row, in rising order. Then it moves on.
    #[inline(always)]
    pub fn take(&mut self) -> &[u64] {
        let (inputs, windows, mut count) = (&mut self.inputs[..], &mut self.windows[..], 1);
        inputs[0] = self.channel as u64;
        for (axis, &window) in self.axes.iter().zip(&*windows) {
            let taps = axis.taps_inside(window);
            // From the back, so that each is read before it is replaced.
            for outer in (0..count).rev() {
                let first = inputs[outer] * axis.input as u64;
                for (slot, tap) in inputs[outer * taps.len()..].iter_mut().zip(taps.clone()) {
                    *slot = first + axis.position(window, tap) as u64;
                }
            }
            count *= taps.len();
        }
        let wraps = windows.iter_mut().zip(self.axes).rev().all(|(window, axis)| {
            *window = if *window + 1 < axis.output { *window + 1 } else { 0 };
            *window == 0
        });
        self.channel += usize::from(wraps);
        &inputs[..count]
    }
}
