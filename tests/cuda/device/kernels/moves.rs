//! The general ops that move or make elements.

use super::*;

fn table(random: &mut Random, least: usize) -> Result<Tensor> {
    let (dtype, rank) =
        (random.pick(&[DType::Bool, DType::F16, DType::F32, DType::I64]), random.0.usize(1..4));
    let mut shape = random.extents(rank, least, 5);
    shape[rank - 1] = random.pick(&[shape[rank - 1], 16]);
    random.reals(dtype, &shape)
}

/// Indices for an axis of `extent`, of which now and then one is out of range.
fn indices(random: &mut Random, shape: &[usize], extent: usize) -> Result<Tensor> {
    let (dtype, reach) =
        (random.pick(&[DType::I32, DType::I64]), (extent + usize::from(random.0.u8(..8) == 0)).max(1) as i64);
    random.view(dtype, shape, |random| random.i64(-reach..reach) as f64)
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn gathers_and_scatters() {
    agree(80, 0.0, |random| {
        let x = table(random, 0)?;
        let (axis, shape) = (random.0.usize(..x.rank()), random.extents(2, 0, 4));
        let rank = random.0.usize(..3);
        Ok(vec![ops::gather(&x, indices(random, &shape[..rank], x.shape()[axis])?, axis as isize)?])
    });
    agree(60, 0.0, |random| {
        let mut x = table(random, 1)?;
        let (axis, mut shape) = (random.0.usize(..x.rank()), x.shape().to_vec());
        shape[axis] = random.0.usize(..9);
        let (indices, narrowed) = (indices(random, &shape, x.shape()[axis])?, random.narrowed(&shape));
        let (read, updates) =
            (ops::gather_elements(&x, &indices, axis as isize)?, random.reals(x.dtype(), &narrowed)?);
        ops::scatter_elements(&mut x, &indices, updates, axis as isize)?;
        Ok(vec![read, x])
    });
    agree(60, 0.0, |random| {
        let mut x = table(random, 2)?;
        let (depth, rows) = (random.0.usize(1..=x.rank()), random.pick(&[1, 7, 300]));
        let batched =
            (depth < x.rank()).then(|| ops::gather_nd(&x, indices(random, &[x.shape()[0], 3, depth], 2)?, 1));
        let indices = indices(random, &[rows, depth], 2)?;
        let read = ops::gather_nd(&x, &indices, 0)?;
        ops::scatter_nd(&mut x, &indices, random.reals(read.dtype(), read.shape())?)?;
        [Ok(read), Ok(x)].into_iter().chain(batched).collect()
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_scatter_that_fails_writes_nothing() -> Result<()> {
    let mut x = Tensor::zeros(DType::F32, [3])?.to_device(gpu())?;
    let error =
        on_gpu(|| ops::scatter_elements(&mut x, Tensor::from_slice(&[0i64, 3, 1]), 1f32, 0)).unwrap_err();
    assert_eq!(error.to_string(), "scatter_elements: index 3 is out of range for axis 0: use -3 to 2");
    assert_eq!(values(&x), [0.0; 3]);
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn pads_slices_and_joins() {
    agree(60, 0.0, |random| {
        let mut x = table(random, 1)?;
        let (rank, dtype) = (x.rank(), x.dtype());
        let (pads, repeats) = (random.list(2 * rank, 0, if rank < 3 { 12 } else { 2 }), random.list(2, 0, 3));
        let mut made = vec![ops::pad(&x, Tensor::ones(dtype, [1])?, &pads)?, ops::tile(&x, &repeats)?];
        made.extend([ops::pad_reflect(&x, &pads)?, ops::pad_edge(&x, &pads)?]);
        made.push(ops::concat(
            &[&x, &random.reals(dtype, x.shape())?, &x],
            random.0.isize(-(rank as isize)..0),
        )?);
        made.extend(
            (rank > 1)
                .then(|| ops::trilu(&x, random.pick(&[i64::MIN, -1, 0, 2]), random.0.bool()))
                .transpose()?,
        );
        let ([starts, ends], step) = ([0; 2].map(|_| random.list(rank, -6, 6)), random.pick(&[-2, -1, 1, 3]));
        ops::assign_slice(&mut x, random.reals(dtype, &[1])?, &starts, &ends, &[], &vec![step; rank])?;
        Ok([made, vec![x]].concat())
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn made_tensors_have_the_cpus_elements() {
    agree(24, 0.0, |random| {
        let (dtype, shape, seed) = (random.pick(&FLOATS), random.list(2, 0, 23), random.0.u64(..));
        let counted = ops::range(5.0, -300.0, -7.0, random.pick(&[DType::I16, DType::I64]))?;
        let uniform = ops::random_uniform(&shape, -1.0, 2.5, seed, dtype)?;
        Ok(vec![counted, ops::range(0.1, 30.0, 0.3, dtype)?, uniform, ops::fill(random.0.u16(..), &shape)?])
    });
    agree(12, 4.0, |random| {
        Ok(vec![ops::random_normal(&[301], 1.0, 2.0, random.0.u64(..), random.pick(&FLOATS))?])
    });
}
