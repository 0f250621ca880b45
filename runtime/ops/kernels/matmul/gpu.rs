//! Products on a GPU: floats on cuBLAS, and integers in tiles.

use crate::prelude::*;
use crate::shape::Dims;

/// The side of the tile of `integer_product.cuh`, and of its block of threads.
const TILE: usize = 64;
const SIDE: u32 = 16;

pub(crate) fn launch(gpu: &mut dyn Gpu, a: &GpuView, b: &GpuView, output: &GpuView) -> Result<()> {
    multiply(gpu, &matrices(a, b, output), false)
}

pub(crate) fn launch_linear(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    weight: &GpuView,
    bias: Option<&GpuView>,
    output: &GpuView,
) -> Result<()> {
    bias.map(|bias| gpu.copy(bias, output)).transpose()?;
    multiply(gpu, &matrices(x, &weight.transpose(0, 1), output), bias.is_some())
}

/// The operands and the result, with the axis that each vector lacks.
pub(in crate::kernels) fn matrices(a: &GpuView, b: &GpuView, output: &GpuView) -> [GpuView; 3] {
    let c = if b.rank() == 1 { output.unsqueeze(output.rank()) } else { output.clone() };
    let c = if a.rank() == 1 { c.unsqueeze(c.rank() - 1) } else { c };
    [a.with_rank(0, 2), b.with_rank(1, 2), c]
}

fn multiply(gpu: &mut dyn Gpu, [a, b, c]: &[GpuView; 3], accumulate: bool) -> Result<()> {
    if c.dtype().is_float() {
        return gpu.matmul(a, b, c, accumulate);
    }
    let (a, b) = (batched(a, c)?, batched(b, c)?);
    gpu.launch("product", tiles(c), &[(&a).into(), (&b).into(), accumulate.into(), c.into()])
}

/// The matrices of `operand`, with one for each of `c`.
pub(in crate::kernels) fn batched(operand: &GpuView, c: &GpuView) -> Result<GpuView> {
    let (batch, matrix) = (&c.shape()[..c.rank() - 2], &operand.shape()[operand.rank() - 2..]);
    operand.expand(&batch.iter().chain(matrix).copied().collect::<Dims>())
}

/// A block for each tile of each matrix of `c`.
pub(in crate::kernels) fn tiles(c: &GpuView) -> Grid {
    let (batch, matrix) = c.shape().split_at(c.rank() - 2);
    let blocks = batch.iter().copied().chain(matrix.iter().map(|extent| extent.div_ceil(TILE))).product();
    Grid { threads: [SIDE, SIDE, 1], ..Grid::blocks(blocks, SIDE) }
}
