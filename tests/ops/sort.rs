//! `sort`, `argsort` and `top_k`.

use opsmith::cpu::with_threads;
use opsmith::prelude::*;
use proptest::prelude::{any, prop};

use crate::support::*;

/// Compares all three ops with a stable sort of each line.
fn check(x: &Tensor, axis: isize, descending: bool, k: usize) -> Result<()> {
    let last = |tensor: &Tensor| tensor.transpose(axis, -1);
    let (len, mut sorted, mut order) = (x.shape()[axis as usize], Vec::new(), Vec::new());
    for line in values(&last(x)?)?.chunks(len.max(1)) {
        let mut indices: Vec<_> = (0..len).collect();
        indices.sort_by(|&a, &b| {
            let (a, b) = if descending { (line[b], line[a]) } else { (line[a], line[b]) };
            a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
        });
        sorted.extend(indices.iter().map(|&index| line[index]));
        order.extend(indices.iter().map(|&index| index as f64));
    }
    let found = ops::sort(x, axis, descending)?;
    assert_eq!((found.shape(), found.dtype()), (x.shape(), x.dtype()));
    assert_exact(&last(&found)?, &sorted);
    assert_signs(&last(&found)?, &sorted);
    assert_exact(&last(&ops::argsort(x, axis, descending)?)?, &order);

    let first = |all: &[f64]| all.chunks(len.max(1)).flat_map(|line| &line[..k]).copied().collect::<Vec<_>>();
    let (best, indices) = ops::top_k(x, k, axis, descending)?;
    assert_eq!((best.shape()[axis as usize], indices.dtype()), (k, DType::I64));
    assert_exact(&last(&best)?, &first(&sorted));
    assert_exact(&last(&indices)?, &first(&order));
    Ok(())
}

fn element(random: &mut fastrand::Rng) -> f64 {
    let special = [NAN, -NAN, INF, -INF, 0.0, -0.0, 1e-40, -1e-310];
    *special.get(random.usize(..40)).unwrap_or(&(f64::from(random.i8(-20..20)) / 2.0))
}

#[test]
fn any_view_sorts_stably_with_nan_greatest() {
    let cases = (shape(1..4), any::<prop::sample::Index>(), dtype_of(ops::sort::def()));
    for_all(150, cases, |(shape, axis, dtype), random| {
        let (x, axis) = (random.view(*dtype, shape, element)?, axis.index(shape.len()));
        check(&x, axis as isize, random.0.bool(), random.0.usize(..=shape[axis]))
    });
}

#[test]
fn long_lines_are_pruned_and_divided_among_threads() -> Result<()> {
    let mut random = Random::new(1);
    for (dtype, k) in [(DType::F32, 1), (DType::F64, 300)] {
        let x = random.view(dtype, &[2, 3000, 3], element)?;
        with_threads(3, || {
            (0..3).try_for_each(|axis| check(&x, axis, k == 1, k.min(x.shape()[axis as usize])))
        })?;
    }
    // Each element beats all before it, so none is passed over.
    check(&Tensor::from_fn([5000], |position| position as i32)?, 0, true, 7)
}

#[test]
fn long_lines_of_any_spread_of_keys() -> Result<()> {
    let mut random = Random::new(2);
    for dtype in dtypes(ops::sort::def()) {
        for spread in [0.0, 100.0, 3e4, 1e9, 1e15] {
            let x = random.view(dtype, &[2, 700], |random| ((random.f64() - 0.3) * spread).round())?;
            check(&x, 1, spread > 1e3, 400)?;
        }
    }
    Ok(())
}

#[test]
fn wide_integers_keep_their_last_bits() -> Result<()> {
    let signed = Tensor::from_slice(&[i64::MAX, i64::MIN + 1, i64::MAX - 1, i64::MIN]);
    assert_eq!(ops::argsort(signed, 0, false)?.to_vec::<i64>()?, [3, 1, 2, 0]);
    let unsigned = Tensor::from_slice(&[u64::MAX - 1, 0, u64::MAX]);
    assert_eq!(ops::sort(unsigned, 0, true)?.to_vec::<u64>()?, [u64::MAX, u64::MAX - 1, 0]);
    Ok(())
}
