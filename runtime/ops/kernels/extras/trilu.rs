//! `trilu`.

use crate::Error;
use crate::kernels::indices::CHUNK;
use crate::kernels::movement::{Movement, copy_run};
use crate::prelude::*;
use crate::shape::Dims;

pub(crate) fn shape(x: &[usize], k: &[usize], _upper: bool) -> Result<Dims> {
    if x.len() < 2 {
        return Err(Error::shape(format!("`x` is {x:?}, but a matrix needs two axes; use `unsqueeze`")));
    }
    if k.iter().any(|&extent| extent != 1) {
        return Err(Error::shape(format!("`k` is {k:?}; pass a number, or a tensor of one element")));
    }
    Ok(Dims::from_slice(x))
}

pub(crate) fn cpu<T: Element>(
    cpu: &Cpu,
    x: View<'_, T>,
    k: View<'_, i64>,
    upper: bool,
    mut output: Output<'_, T>,
) -> Result<()> {
    let (&[.., rows, columns], false) = (x.shape(), x.is_empty()) else { return Ok(()) };
    let first_edge = k.span().0[0].clamp(-(rows as i64) - 1, columns as i64) + i64::from(!upper);
    Triangles { cpu, rows, columns, first_edge, upper }
        .apply([&x.contiguous(cpu)?, &[T::default()]], &mut output)
}

struct Triangles<'a> {
    cpu: &'a Cpu,
    rows: usize,
    columns: usize,
    /// The column at which the first row changes between zeros and elements.
    first_edge: i64,
    upper: bool,
}

impl Movement<2> for Triangles<'_> {
    #[inline(never)]
    fn run<B: Copy + Send + Sync>(&self, [x, zero]: [&[B]; 2], output: &mut [B]) -> Result<()> {
        let &Self { cpu, rows, columns, first_edge, upper } = self;
        let chunk_len = CHUNK.next_multiple_of(columns);
        cpu.for_each_chunk(output, chunk_len, chunk_len, |chunk, output| {
            let (x, mut row) = (&x[chunk * chunk_len..], chunk * chunk_len / columns % rows);
            output.fill(zero[0]);
            for (source, target) in x.chunks_exact(columns).zip(output.chunks_exact_mut(columns)) {
                let edge = (first_edge + row as i64).clamp(0, columns as i64) as usize;
                let kept = if upper { edge..columns } else { 0..edge };
                copy_run(&source[kept.clone()], &mut target[kept]);
                row = if row + 1 < rows { row + 1 } else { 0 };
            }
            Ok(())
        })
    }
}

pub(crate) fn launch(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    k: AnyView<'_>,
    upper: bool,
    output: &GpuView,
) -> Result<()> {
    let k = k.typed::<i64>()?.span().0[0];
    gpu.launch("trilu", Grid::each(output.len()), &[x.into(), k.into(), upper.into(), output.into()])
}
