//! Slice assignment, parts, pads and tiles.

use opsmith::cpu::with_threads;
use opsmith::prelude::*;
use proptest::prelude::prop;

use crate::support::*;

#[test]
fn a_slice_is_written_where_its_view_reads() {
    for_all(250, (shape(0..4), dtype_of(ops::assign_slice::def())), |(shape, dtype), random| {
        let mut places = Tensor::from_fn(shape, |position| position as i64)?;
        let [mut starts, mut ends, mut axes, mut steps] = [const { Vec::new() }; 4];
        for axis in (0..shape.len() as i64).rev() {
            let step = [1, 1, 1, 2, -1, -3, i64::MAX, i64::MIN][random.0.usize(..8)];
            let start = random.0.i64(-4..3);
            let end =
                [i64::MIN, i64::MAX, step.signum() * i64::MAX, random.0.i64(-6..6)][random.0.usize(..4)];
            if random.0.bool() {
                places = places.slice_step(axis as isize, start, end, step)?;
                starts.push(start);
                ends.push(end);
                axes.push(axis - shape.len() as i64);
                steps.push(step);
            }
        }
        let new_shape =
            if random.0.bool() { random.narrowed(places.shape()) } else { places.shape().to_vec() };
        let (mut x, new) = (random.integers(*dtype, shape)?, random.integers(*dtype, &new_shape)?);
        let mut exact = values(&x)?;
        for (place, value) in places.to_vec::<i64>()?.into_iter().zip(values(&new.expand(places.shape())?)?) {
            exact[place as usize] = value;
        }
        ops::assign_slice(&mut x, new, &starts, &ends, &axes, &steps)?;
        assert_exact(&x, &exact);
        Ok(())
    });
}

#[test]
fn an_assignment_follows_the_rules_of_onnx_and_keeps_its_buffer() -> Result<()> {
    let mut x = Tensor::from_slice(&[0, 1, 2, 3, 4]);
    let address = x.as_slice::<i32>()?.as_ptr();
    ops::assign_slice(&mut x, 9, &[0], &[5], &[], &[-1])?;
    assert_eq!(x.to_vec::<i32>()?, [0, 1, 2, 3, 4]);
    ops::assign_slice(&mut x, Tensor::from_slice(&[0, 1, 2, 3, 4]), &[-1], &[i64::MIN], &[], &[-1])?;
    ops::assign_slice(&mut x, 9, &[1], &[3], &[], &[])?;
    assert_eq!((x.to_vec::<i32>()?, x.as_slice::<i32>()?.as_ptr()), (vec![4, 9, 9, 1, 0], address));
    Ok(())
}

#[test]
fn parts_are_views() -> Result<()> {
    let x = Tensor::from_slice(&[0, 1, 2, 3, 4]);
    let lists = |parts: Vec<Tensor>| parts.iter().map(Tensor::to_vec::<i32>).collect::<Result<Vec<_>>>();
    assert_eq!(lists(ops::split(&x, &[2, 0, 3], -1)?)?, [&[0, 1][..], &[], &[2, 3, 4]]);
    assert_eq!(lists(ops::chunk(&x, 4, 0)?)?, [&[0, 1][..], &[2, 3], &[4], &[]]);
    assert_eq!(ops::chunk(&x, 2, 0)?[1].as_slice::<i32>()?.as_ptr(), x.as_slice::<i32>()?[3..].as_ptr());
    assert_eq!(ops::chunk(&Tensor::zeros(DType::U8, [2, 0])?, 3, 1)?[2].shape(), [2, 0]);
    Ok(())
}

#[test]
fn stack_takes_any_views() {
    for_all(60, (shape(0..4), 1..4usize, dtype_of(ops::concat::def())), |(shape, count, dtype), random| {
        let parts = (0..*count).map(|_| random.integers(*dtype, shape)).collect::<Result<Vec<_>>>()?;
        let axis = random.0.isize(-1 - shape.len() as isize..=shape.len() as isize);
        let found = ops::stack(&parts, axis)?;
        for (index, part) in (0..).zip(&parts) {
            assert_eq!(found.index(axis, index)?.shape(), shape);
            assert_exact(&found.index(axis, index)?, &values(part)?);
        }
        Ok(())
    });
}

/// Checks that each element is the one of `x` that `source` names on every axis, or else 1.
fn check_extended(found: &Tensor, x: &Tensor, before: &[i64], source: fn(i64, i64) -> i64) -> Result<()> {
    let elements = values(x)?;
    let element = |index: Vec<usize>| {
        let along = |axis: usize| {
            let extent = x.shape()[axis] as i64;
            Some(source(index[axis] as i64 - before[axis], extent)).filter(|at| (0..extent).contains(at))
        };
        let index: Option<Vec<_>> = (0..x.rank()).map(|axis| along(axis).map(|at| at as usize)).collect();
        index.map_or(1.0, |index| elements[ravel(&index, x.shape())])
    };
    assert_eq!(found.dtype(), x.dtype());
    assert_exact(found, &indices_of(found.shape()).map(element).collect::<Vec<_>>());
    Ok(())
}

fn mirrored(index: i64, extent: i64) -> i64 {
    match index {
        _ if extent == 1 => 0,
        ..0 => mirrored(-index, extent),
        _ if index >= extent => mirrored(2 * (extent - 1) - index, extent),
        _ => index,
    }
}

fn check_pads_and_tile(x: &Tensor, pads: &[i64], repeats: &[i64]) -> Result<()> {
    let (found, rank) = (ops::pad(x, Tensor::ones(x.dtype(), [])?, pads)?, x.rank());
    let shape: Vec<_> =
        (0..rank).map(|axis| x.shape()[axis] + (pads[axis] + pads[rank + axis]) as usize).collect();
    assert_eq!(found.shape(), shape);
    check_extended(&found, x, pads, |index, _| index)?;
    if !x.is_empty() {
        check_extended(&ops::pad_edge(x, pads)?, x, pads, |index, extent| index.clamp(0, extent - 1))?;
        check_extended(&ops::pad_reflect(x, pads)?, x, pads, mirrored)?;
    }
    let found = ops::tile(x, repeats)?;
    let shape: Vec<_> =
        x.shape().iter().zip(repeats).map(|(extent, &times)| extent * times as usize).collect();
    assert_eq!(found.shape(), shape);
    check_extended(&found, x, &vec![0; rank], |index, extent| index % extent)
}

#[test]
fn pads_and_tiles_take_any_views() {
    for_all(
        150,
        (prop::collection::vec(0..6usize, 0..4), dtype_of(ops::pad::def())),
        |(shape, dtype), random| {
            let pads: Vec<_> = (0..2 * shape.len()).map(|_| random.0.i64(-5..6).max(0)).collect();
            let repeats: Vec<_> = shape.iter().map(|_| [0, 1, 1, 1, 2, 3, 5][random.0.usize(..7)]).collect();
            check_pads_and_tile(&random.integers(*dtype, shape)?, &pads, &repeats)
        },
    );
}

#[test]
fn large_pads_are_divided_among_threads() -> Result<()> {
    let x = Tensor::from_fn([150, 140, 3], |position| position as i32)?;
    with_threads(3, || check_pads_and_tile(&x, &[5, 2, 0, 3, 7, 0], &[2, 1, 1]))
}

#[test]
fn pads_and_tiles_give_known_values() -> Result<()> {
    let x = Tensor::from_slice(&[1i64, 2, 3]);
    assert_eq!(ops::pad(&x, i64::MAX - 1, &[1, 0])?.to_vec::<i64>()?, [i64::MAX - 1, 1, 2, 3]);
    assert_eq!(ops::pad_reflect(&x, &[2, 4])?.to_vec::<i64>()?, [3, 2, 1, 2, 3, 2, 1, 2, 3]);
    assert_eq!(ops::pad_edge(&x, &[2, 1])?.to_vec::<i64>()?, [1, 1, 1, 2, 3, 3]);
    assert_eq!(ops::tile(&x, &[2, 2])?.shape(), [2, 6]);
    assert_eq!(ops::tile(x.unsqueeze(1)?, &[2])?.to_vec::<i64>()?, [1, 1, 2, 2, 3, 3]);
    Ok(())
}
