//! `gather` and `concat`.

use opsmith::cpu::with_threads;
use opsmith::prelude::*;
use proptest::prelude::{any, prop};

use crate::support::*;

/// What `gather` gives, by walking the table block by block.
fn gathered(x: &Tensor, indices: &Tensor, axis: usize) -> Result<Vec<f64>> {
    let (extent, inner) = (x.shape()[axis], x.shape()[axis + 1..].iter().product::<usize>());
    let (elements, indices, mut result) = (values(x)?, values(indices)?, Vec::new());
    for block in elements.chunks((extent * inner).max(1)) {
        for index in &indices {
            result.extend(&block[index.rem_euclid(extent as f64) as usize * inner..][..inner]);
        }
    }
    Ok(result)
}

#[test]
fn gather_takes_any_views() {
    let index_shape = prop::collection::vec(0..5usize, 0..3);
    let cases = (shape(1..5), index_shape, any::<prop::sample::Index>(), dtype_of(ops::gather::def()));
    for_all(200, cases, |(shape, index_shape, axis, dtype), random| {
        let axis = axis.index(shape.len());
        let extent = shape[axis] as i32;
        let index_shape = if extent == 0 { &[0] } else { &index_shape[..] };
        let index_dtype = if random.0.bool() { DType::I32 } else { DType::I64 };
        let indices =
            random.view(index_dtype, index_shape, |random| random.i32(-extent..extent.max(1)).into())?;
        let x = random.view(*dtype, shape, |random| random.u8(..100).into())?;
        let from_end = if random.0.bool() { shape.len() } else { 0 };
        let found = ops::gather(&x, &indices, axis as isize - from_end as isize)?;
        assert_eq!(found.shape(), [&shape[..axis], index_shape, &shape[axis + 1..]].concat());
        assert_eq!(found.dtype(), *dtype);
        assert_exact(&found, &gathered(&x, &indices, axis)?);
        Ok(())
    });
}

#[test]
fn a_large_gather_is_divided_among_threads() -> Result<()> {
    let x = Tensor::from_fn([30, 40, 50], |position| position as i32)?;
    let indices = Tensor::from_fn([77], |position| position as i64 * 7 % 60 - 30)?;
    for axis in 0..3 {
        assert_exact(
            &with_threads(3, || ops::gather(&x, &indices, axis as isize))?,
            &gathered(&x, &indices, axis)?,
        );
    }
    Ok(())
}

#[test]
fn a_scalar_index_removes_the_axis() -> Result<()> {
    let found = ops::gather(Tensor::from_slice(&[5u64, u64::MAX]), -1, 0)?;
    assert_eq!((found.rank(), found.item::<u64>()?), (0, u64::MAX));
    Ok(())
}

#[test]
fn concat_takes_any_views() {
    let extents = prop::collection::vec(0..9usize, 1..5);
    let cases = (shape(1..4), extents, any::<prop::sample::Index>(), dtype_of(ops::concat::def()));
    for_all(120, cases, |(shape, extents, axis, dtype), random| {
        let axis = axis.index(shape.len());
        let with_extent = |extent: usize| [&shape[..axis], &[extent], &shape[axis + 1..]].concat();
        let parts = extents.iter().map(|&extent| random.integers(*dtype, &with_extent(extent)));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let found = ops::concat(&parts, axis as isize - shape.len() as isize)?;
        assert_eq!((found.shape(), found.dtype()), (&with_extent(extents.iter().sum())[..], *dtype));
        let mut start = 0;
        for (part, &extent) in parts.iter().zip(extents) {
            assert_exact(&found.slice(axis as isize, start..start + extent as isize)?, &values(part)?);
            start += extent as isize;
        }
        Ok(())
    });
}

#[test]
fn a_tensor_can_be_joined_to_itself() -> Result<()> {
    let x = Tensor::from_slice(&[1i8, 2]);
    assert_eq!(ops::concat(&[&x, &x], 0)?.to_vec::<i8>()?, [1, 2, 1, 2]);
    Ok(())
}
