//! `cumsum`.

use opsmith::cpu::with_threads;
use opsmith::prelude::*;
use proptest::prelude::{any, prop};

use crate::support::*;

fn running_sums(x: &Tensor, axis: usize) -> Result<Vec<f64>> {
    let (mut sums, stride) = (values(x)?, x.shape()[axis + 1..].iter().product::<usize>());
    for position in (0..sums.len()).filter(|position| !(position / stride).is_multiple_of(x.shape()[axis])) {
        sums[position] += sums[position - stride];
    }
    Ok(sums)
}

#[test]
fn any_view_along_any_axis() {
    let cases = (shape(1..5), any::<prop::sample::Index>(), dtype_of(ops::cumsum::def()));
    for_all(120, cases, |(shape, axis, dtype), random| {
        let (x, axis) = (random.integers(*dtype, shape)?, axis.index(shape.len()));
        let found = ops::cumsum(&x, axis as isize - shape.len() as isize)?;
        assert_eq!((found.shape(), found.dtype()), (&shape[..], *dtype));
        assert_exact(&found, &running_sums(&x, axis)?);
        Ok(())
    });
}

#[test]
fn a_large_one_is_divided_among_threads() -> Result<()> {
    let x = Tensor::from_fn([9, 30, 301], |position| position as i32 % 17)?;
    for axis in 0..3 {
        assert_exact(&with_threads(3, || ops::cumsum(&x, axis as isize))?, &running_sums(&x, axis)?);
    }
    Ok(())
}

#[test]
fn the_error_does_not_grow_with_the_length() -> Result<()> {
    for (dtype, shape) in FLOATS.into_iter().flat_map(|dtype| [(dtype, [50_000, 1]), (dtype, [50_000, 2])]) {
        let sums = ops::cumsum(vector(dtype, &[0.1])?.expand(shape)?, 0)?;
        let exact: Vec<_> = (1..=50_000).map(|count| f64::from(count) * rounded(dtype, 0.1)).collect();
        assert_close(&sums.index(1, -1)?, &exact, 1.0, 0.0);
    }
    Ok(())
}

#[test]
fn special_values_carry_on_and_integers_wrap() -> Result<()> {
    for dtype in FLOATS {
        let (found, exact) = (
            ops::cumsum(vector(dtype, &[-0.0, 1.0, INF, 1.0, -INF, 1.0])?, 0)?,
            [-0.0, 1.0, INF, INF, NAN, NAN],
        );
        assert_exact(&found, &exact);
        assert_signs(&found, &exact);
    }
    assert_eq!(ops::cumsum(Tensor::from_slice(&[i32::MAX, 1]), 0)?.to_vec::<i32>()?, [i32::MAX, i32::MIN]);
    assert_eq!(ops::cumsum(Tensor::from_slice(&[u64::MAX, 2]), 0)?.to_vec::<u64>()?, [u64::MAX, 1]);
    Ok(())
}
