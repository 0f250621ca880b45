//! `non_zero`.

use crate::prelude::*;
use crate::shape::{Dims, UNKNOWN};

pub(crate) fn shape(x: &[usize]) -> [usize; 2] {
    [x.len(), UNKNOWN]
}

pub(crate) fn run(x: &Tensor) -> Result<Tensor> {
    let flags = x.cast(DType::Bool)?.contiguous()?;
    let flags = flags.as_slice::<bool>()?;
    let count = flags.iter().filter(|&&flag| flag).count();
    let mut result = Tensor::zeros(DType::I64, [x.rank(), count])?;
    let indices = result.as_mut_slice::<i64>()?;
    let Some((&row_len, outer)) = x.shape().split_last().filter(|_| count > 0) else { return Ok(result) };
    let (leading, columns) = indices.split_at_mut(outer.len() * count);
    let (mut row, mut found) = (Dims::from_elem(0, outer.len()), 0);
    for flags in flags.chunks_exact(row_len) {
        let first = found;
        // Every column is written, and only some are kept, so that no branch depends on the data.
        for (column, &flag) in (0..).zip(flags) {
            let Some(slot) = columns.get_mut(found) else { break };
            *slot = column;
            found += usize::from(flag);
        }
        for (axis, &index) in row.iter().enumerate() {
            leading[axis * count..][first..found].fill(index as i64);
        }
        for (index, &extent) in row.iter_mut().zip(outer).rev() {
            *index = if *index + 1 < extent { *index + 1 } else { 0 };
            if *index > 0 {
                break;
            }
        }
    }
    Ok(result)
}
