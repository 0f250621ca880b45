//! Cuts a call on tensors into products of two matrices.

use super::halves;
use super::matrix::{Base, Matrix, MatrixMut};
use super::product::{CACHED_BYTES, Finish, Product};
use super::routines::{Routines, Term};
use crate::kernels::widen::in_f32;
use crate::prelude::*;
use crate::shape::Dims;

/// The axes before the matrix.
pub(super) fn leading(shape: &[usize]) -> &[usize] {
    &shape[..shape.len().saturating_sub(2)]
}

/// Operands whose shapes have been checked.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub a: AnyView<'a>,
    pub b: AnyView<'a>,
    pub transposes_b: bool,
    pub bias: Option<AnyView<'a>>,
}

/// A batch axis: its extent, and the stride of each operand.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    strides: [isize; 2],
}

/// The extents and the strides of the last two axes. A vector is one row.
fn last_two(view: AnyView<'_>) -> ([usize; 2], [isize; 2]) {
    match (view.shape(), view.strides()) {
        (&[.., rows, columns], &[.., down, across]) => ([rows, columns], [down, across]),
        (shape, strides) => ([1, shape[0]], [0, strides[0]]),
    }
}

impl Call<'_> {
    /// Computes a half type in `f32`, and rounds once.
    pub fn run_in_f32(
        self,
        cpu: &Cpu,
        routines: &Routines<f32>,
        finish: Finish<'_, f32>,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let depth = self.a.shape()[self.a.shape().len() - 1];
        let is_mostly_b = self.b.shape().len() == 2
            && self.b.len() > CACHED_BYTES / size_of::<f32>()
            && (1..=halves::MOST_ROWS * depth).contains(&self.a.len());
        match self.b.dtype() {
            DType::F16 if is_mostly_b => return self.run_narrow::<f16>(cpu, routines, finish, output),
            DType::BF16 if is_mostly_b => return self.run_narrow::<bf16>(cpu, routines, finish, output),
            _ => {}
        }
        in_f32(cpu, [self.a, self.b], self.bias, output, |[a, b], bias, output| {
            Call { a, b, bias, transposes_b: self.transposes_b }.run(cpu, routines, finish, output)
        })
    }

    fn run_narrow<B: Element>(
        self,
        cpu: &Cpu,
        routines: &Routines<f32>,
        finish: Finish<'_, f32>,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let ((elements, start), (shape, strides)) = (self.b.typed::<B>()?.span(), last_two(self.b));
        let b = Matrix::new(elements, start, shape, strides);
        let b = if self.transposes_b { b.transposed() } else { b };
        in_f32(cpu, [self.a], self.bias, output, |[a], bias, output| {
            let (a, [depth, columns]) = (a.typed::<f32>()?.contiguous(cpu)?, b.shape());
            let bias = bias.map(|bias| bias.typed::<f32>()?.contiguous(cpu)).transpose()?;
            let (rows, base) = (a.len() / depth, bias.as_deref().map_or(Base::Zero, Base::Bias));
            let output = MatrixMut::new(output.typed()?.into_slice(), [rows, columns]);
            halves::run(
                Product { routines, a: Matrix::dense(&a, [rows, depth]), b, base, finish },
                cpu,
                output,
            )
        })
    }

    pub fn run<E: Term>(
        self,
        cpu: &Cpu,
        routines: &Routines<E>,
        finish: Finish<'_, E>,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let output = output.typed::<E>()?.into_slice();
        if output.is_empty() {
            return Ok(());
        }
        let bias = self.bias.map(|bias| bias.typed::<E>()?.contiguous(cpu)).transpose()?;
        let base = bias.as_deref().map_or(Base::Zero, Base::Bias);
        if self.a.is_empty() {
            match &bias {
                Some(bias) => output.chunks_exact_mut(bias.len()).for_each(|row| row.copy_from_slice(bias)),
                None => output.fill(E::default()),
            }
            finish.apply(output);
            return Ok(());
        }

        let ([mut rows, depth], mut a_strides) = last_two(self.a);
        let (mut b_shape, mut b_strides) = last_two(self.b);
        if self.transposes_b || self.b.shape().len() == 1 {
            b_shape.reverse();
            b_strides.reverse();
        }
        // Matrices that share `b` and lie evenly spaced are one taller matrix, which reads `b` once.
        let mut axes = self.batch_axes();
        while let Some(&Axis { extent, strides: [stride, 0] }) = axes.last()
            && (rows == 1 || stride == a_strides[0] * rows as isize)
        {
            a_strides[0] = if rows == 1 { stride } else { a_strides[0] };
            rows *= extent;
            axes.pop();
        }

        let spans = [self.a.typed::<E>()?.span(), self.b.typed::<E>()?.span()];
        let multiply = |cpu: &Cpu, mut index: usize, output: &mut [E]| {
            let mut starts = spans.map(|(_, start)| start);
            for axis in axes.iter().rev() {
                for (start, stride) in starts.iter_mut().zip(axis.strides) {
                    *start = start.wrapping_add_signed((index % axis.extent) as isize * stride);
                }
                index /= axis.extent;
            }
            let a = Matrix::new(spans[0].0, starts[0], [rows, depth], a_strides);
            let b = Matrix::new(spans[1].0, starts[1], b_shape, b_strides);
            Product { routines, a, b, base, finish }.run(cpu, MatrixMut::new(output, [rows, b_shape[1]]))
        };
        let len = rows * b_shape[1];
        if axes.is_empty() {
            multiply(cpu, 0, output)
        } else if output.len() / len >= cpu.threads() {
            let cost = len.saturating_mul(routines.cost(depth));
            cpu.for_each_chunk(output, len, cost, |index, output| multiply(&cpu.serial(), index, output))
        } else {
            output
                .chunks_exact_mut(len)
                .enumerate()
                .try_for_each(|(index, output)| multiply(cpu, index, output))
        }
    }

    /// The batch axes of the output whose extent is not 1.
    fn batch_axes(&self) -> Dims<Axis> {
        let shapes = [self.a, self.b].map(|view| leading(view.shape()));
        let rank = shapes[0].len().max(shapes[1].len());
        let axis = |index: usize| {
            let extent =
                |shape: &[usize]| (index + shape.len()).checked_sub(rank).map_or(1, |own| shape[own]);
            let strides = [self.a, self.b].map(|view| view.broadcast_stride(index, rank + 2));
            Axis { extent: extent(shapes[0]).max(extent(shapes[1])), strides }
        };
        (0..rank).map(axis).filter(|axis| axis.extent > 1).collect()
    }
}
