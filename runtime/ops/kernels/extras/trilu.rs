//! `trilu`.

use crate::Error;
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
    output.as_any().copy_from(cpu, *x)?;
    let (&[.., rows, columns], false) = (x.shape(), x.is_empty()) else { return Ok(()) };
    let k = i128::from(k.span().0[0]);
    for (index, row) in output.chunks_exact_mut(columns).enumerate() {
        let edge = ((index % rows) as i128 + k + i128::from(!upper)).clamp(0, columns as i128) as usize;
        let (left, right) = row.split_at_mut(edge);
        if upper { left } else { right }.fill(T::default());
    }
    Ok(())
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
