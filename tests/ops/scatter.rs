//! The gathers and scatters of elements and of slices.

use opsmith::ErrorKind;
use opsmith::cpu::with_threads;
use opsmith::prelude::*;
use proptest::prelude::{any, prop};

use crate::support::*;

fn resolved(index: f64, extent: usize) -> usize {
    index.rem_euclid(extent as f64) as usize
}

/// `x` after each of `updates` is joined to the element at its position.
fn updated(x: &Tensor, positions: &[usize], updates: &Tensor, join: fn(f64, f64) -> f64) -> Result<Vec<f64>> {
    let mut elements = values(x)?;
    for (&position, update) in positions.iter().zip(values(updates)?) {
        elements[position] = join(elements[position], update);
    }
    Ok(elements)
}

fn picked(x: &Tensor, positions: &[usize]) -> Result<Vec<f64>> {
    let elements = values(x)?;
    Ok(positions.iter().map(|&position| elements[position]).collect())
}

fn check_elements(x: &Tensor, index_shape: &[usize], axis: usize, random: &mut Random) -> Result<()> {
    let (extent, dtype) = (x.shape()[axis], if random.0.bool() { DType::I32 } else { DType::I64 });
    let indices = random
        .view(dtype, index_shape, |random| random.i32(-(extent as i32)..extent.max(1) as i32).into())?;
    let position = |(mut index, value): (Vec<usize>, f64)| {
        index[axis] = resolved(value, extent);
        ravel(&index, x.shape())
    };
    let positions: Vec<_> = indices_of(index_shape).zip(values(&indices)?).map(position).collect();
    let axis = axis as isize - if random.0.bool() { x.rank() as isize } else { 0 };
    let found = ops::gather_elements(x, &indices, axis)?;
    assert_eq!((found.shape(), found.dtype()), (index_shape, x.dtype()));
    assert_exact(&found, &picked(x, &positions)?);

    let update_shape = if random.0.bool() { random.narrowed(index_shape) } else { index_shape.to_vec() };
    let (updates, mut target) = (random.integers(x.dtype(), &update_shape)?, x.clone());
    ops::scatter_elements(&mut target, &indices, &updates, axis)?;
    assert_exact(&target, &updated(x, &positions, &updates.expand(index_shape)?, |_, new| new)?);
    if dtypes(ops::scatter_add::def()).contains(&x.dtype()) {
        target = x.clone();
        ops::scatter_add(&mut target, &indices, &updates, axis)?;
        assert_exact(&target, &updated(x, &positions, &updates.expand(index_shape)?, |old, new| old + new)?);
    }
    Ok(())
}

fn check_slices(x: &Tensor, batch: usize, rows: &[usize], depth: usize, random: &mut Random) -> Result<()> {
    let (shape, lead) = (x.shape(), [&x.shape()[..batch], rows].concat());
    let index = |position: usize| {
        let extent = shape[batch + position % depth] as i64;
        random.0.i64(-extent..extent)
    };
    let indices = Tensor::from_fn([&lead[..], &[depth]].concat(), index)?.flip(-1)?.contiguous()?.flip(-1)?;
    let (numbers, result_shape) = (values(&indices)?, [&lead, &shape[batch + depth..]].concat());
    let position = |index: Vec<usize>| {
        let row = &numbers[ravel(&index, &lead) * depth..][..depth];
        let named: Vec<_> =
            row.iter().zip(&shape[batch..]).map(|(&value, &extent)| resolved(value, extent)).collect();
        ravel(&[&index[..batch], &named, &index[lead.len()..]].concat(), shape)
    };
    let positions: Vec<_> = indices_of(&result_shape).map(position).collect();
    let found = ops::gather_nd(x, &indices, batch)?;
    assert_eq!((found.shape(), found.dtype()), (&result_shape[..], x.dtype()));
    assert_exact(&found, &picked(x, &positions)?);
    if batch == 0 {
        let update_shape =
            if random.0.bool() { random.narrowed(&result_shape) } else { result_shape.clone() };
        let (updates, mut target) = (random.integers(x.dtype(), &update_shape)?, x.clone());
        ops::scatter_nd(&mut target, &indices, &updates)?;
        assert_exact(&target, &updated(x, &positions, &updates.expand(result_shape)?, |_, new| new)?);
    }
    Ok(())
}

#[test]
fn elements_of_any_views() {
    let cases = (shape(1..5), any::<prop::sample::Index>(), dtype_of(ops::gather_elements::def()));
    for_all(200, cases, |(shape, axis, dtype), random| {
        let (x, axis) = (random.integers(*dtype, shape)?, axis.index(shape.len()));
        let shorter =
            |&extent: &usize| if random.0.bool() { extent } else { random.0.usize(extent.min(1)..=extent) };
        let mut index_shape: Vec<_> = shape.iter().map(shorter).collect();
        index_shape[axis] = if shape[axis] == 0 { 0 } else { random.0.usize(..7) };
        check_elements(&x, &index_shape, axis, random)
    });
}

#[test]
fn slices_of_any_views() {
    let cases = (shape(1..5), prop::collection::vec(0..4usize, 0..3), dtype_of(ops::gather_nd::def()));
    for_all(200, cases, |(shape, rows, dtype), random| {
        let batch = random.0.usize(..shape.len());
        let depth = random.0.usize(1..=shape.len() - batch);
        let rows = if shape[batch..][..depth].contains(&0) { &[0] } else { &rows[..] };
        check_slices(&random.integers(*dtype, shape)?, batch, rows, depth, random)
    });
}

#[test]
fn large_ones_are_divided_among_threads() -> Result<()> {
    let mut random = Random::new(1);
    let x = random.integers(DType::F32, &[31, 40, 70])?;
    with_threads(3, || {
        for (axis, index_shape) in
            [(0, [40, 40, 50]), (1, [29, 45, 60]), (2, [31, 40, 60]), (2, [30, 39, 60])]
        {
            check_elements(&x, &index_shape, axis, &mut random)?;
        }
        // Few updates to a large part.
        check_elements(&x, &[2, 9, 5], 0, &mut random)?;
        check_slices(&x, 0, &[1500], 2, &mut random)?;
        check_slices(&x, 1, &[1200], 2, &mut random)
    })
}

#[test]
fn an_index_out_of_range_changes_nothing() -> Result<()> {
    let mut x = Tensor::from_slice(&[1, 2, 3]);
    for bad in [3, -4, i64::MAX, i64::MIN] {
        let indices = Tensor::from_fn([100_000], |position| if position == 99_999 { bad } else { 0 })?;
        mentions(ops::scatter_elements(&mut x, &indices, 9, 0), ErrorKind::Index, &["use -3 to 2"]);
        mentions(ops::scatter_add(&mut x, &indices, 9, 0), ErrorKind::Index, &["use -3 to 2"]);
        mentions(ops::scatter_nd(&mut x, indices.unsqueeze(1)?, 9), ErrorKind::Index, &["use -3 to 2"]);
        assert_eq!(x.to_vec::<i32>()?, [1, 2, 3]);
    }
    Ok(())
}

#[test]
fn a_scatter_leaves_a_sharer_alone() -> Result<()> {
    let original = Tensor::from_slice(&[1, 2, 3]);
    let mut x = original.clone();
    ops::scatter_elements(&mut x, Tensor::from_slice(&[2, 1, 0]), &original, 0)?;
    assert_eq!((x.to_vec::<i32>()?, original.to_vec::<i32>()?), (vec![3, 2, 1], vec![1, 2, 3]));
    Ok(())
}

#[test]
fn scatter_add_rounds_once_and_wraps() -> Result<()> {
    let indices = Tensor::zeros(DType::I64, [4096])?;
    for (dtype, start) in [(DType::F16, 0.0), (DType::BF16, 0.0), (DType::F32, 16777216.0)] {
        let mut x = vector(dtype, &[start, NAN])?;
        ops::scatter_add(&mut x, &indices, 1, 0)?;
        assert_exact(&x, &[start + 4096.0, NAN]);
    }
    let mut x = Tensor::from_slice(&[i64::MAX]);
    ops::scatter_add(&mut x, &indices, 1, 0)?;
    assert_eq!(x.item::<i64>()?, i64::MIN + 4095);
    Ok(())
}
