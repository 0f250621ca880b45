//! `non_zero`.

use crate::prelude::*;
use crate::shape::UNKNOWN;

pub(crate) fn shape(x: &[usize]) -> [usize; 2] {
    [x.len(), UNKNOWN]
}

pub(crate) fn run(x: &Tensor) -> Result<Tensor> {
    let flags = x.cast(DType::Bool)?.contiguous()?;
    let flags = flags.as_slice::<bool>()?;
    let count = flags.iter().filter(|&&flag| flag).count();
    let mut result = Tensor::zeros(DType::I64, [x.rank(), count])?;
    let indices = result.as_mut_slice::<i64>()?;
    for (column, mut position) in (0..flags.len()).filter(|&position| flags[position]).enumerate() {
        for (axis, &extent) in x.shape().iter().enumerate().rev() {
            indices[axis * count + column] = (position % extent) as i64;
            position /= extent;
        }
    }
    Ok(result)
}
