//! Matrix products over any strides, in the terms of cuBLAS.

use opsmith_core::gpu::GpuView;
use opsmith_core::shape::Dims;
use opsmith_core::{DType, Error, ErrorKind, Result, Scalar};

use super::general::scratch;
use super::walk::{Axis, Walk};
use super::{Queue, copy};

/// `C = op(A) op(B)`, or `C += ..`, for each of a batch, as `cublasGemmStridedBatchedEx` takes it.
///
/// The matrices are column-major. No count is 0, and each, like each `leading`, fits an `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gemm {
    /// The rows of `op(A)` and of `C`.
    pub m: usize,
    /// The columns of `op(B)` and of `C`.
    pub n: usize,
    /// The columns of `op(A)`, and the rows of `op(B)`.
    pub k: usize,
    /// How many products there are.
    pub batch: usize,
    /// `A`, of a float dtype. The product is computed in its [compute dtype](DType::compute).
    pub a: Matrices,
    /// `B`, of the same dtype.
    pub b: Matrices,
    /// `C`, of that dtype or of its compute dtype. It is never transposed.
    pub c: Matrices,
    /// Whether beta is 1. If it is 0, `C` may hold anything.
    pub accumulate: bool,
}

/// One operand of a [`Gemm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrices {
    /// Where the first starts.
    pub address: u64,
    /// The type of the elements.
    pub dtype: DType,
    /// Whether `op` transposes it.
    pub transposed: bool,
    /// The distance between the columns in memory, in elements. It is at least the length of one.
    pub leading: usize,
    /// The distance between the matrices, in elements. It is 0 if all products share one.
    pub stride: usize,
}

const MAX_COUNT: usize = i32::MAX as usize;

/// A view's matrices as cuBLAS sees their transposes, if it can.
fn describe(view: &GpuView) -> Option<Matrices> {
    let (leading_axes, rank) = (&view.strides()[..view.rank() - 2], view.rank());
    let [rows, columns] = [rank - 2, rank - 1].map(|axis| (view.shape()[axis], view.strides()[axis]));
    let leading = |(lines, apart): (usize, isize), (len, step): (usize, isize)| {
        let apart = if lines == 1 { len } else { usize::try_from(apart).ok()? };
        ((len == 1 || step == 1) && (len..=MAX_COUNT).contains(&apart)).then_some(apart)
    };
    let (transposed, leading) = leading(rows, columns)
        .map(|apart| (false, apart))
        .or_else(|| Some((true, leading(columns, rows)?)))?;
    let is_usable = view.number_bytes().is_none() && leading_axes.iter().all(|&stride| stride >= 0);
    is_usable.then_some(Matrices {
        address: view.address(),
        dtype: view.dtype(),
        transposed,
        leading,
        stride: 0,
    })
}

/// `view`, or a copy of it that cuBLAS can read.
fn readable(queue: &mut dyn Queue, view: &GpuView) -> Result<GpuView> {
    if describe(view).is_some() { Ok(view.clone()) } else { dense(queue, view) }
}

fn dense(queue: &mut dyn Queue, view: &GpuView) -> Result<GpuView> {
    let dense = scratch(queue, view.dtype(), view.shape())?;
    copy(queue, view, &dense).map(|()| dense)
}

/// See [`Gpu::matmul`](opsmith_core::gpu::Gpu::matmul).
pub(super) fn run(
    queue: &mut dyn Queue,
    a: &GpuView,
    b: &GpuView,
    c: &GpuView,
    accumulate: bool,
) -> Result<()> {
    let dtype = a.dtype();
    if !dtype.is_float() || b.dtype() != dtype || ![dtype, dtype.compute()].contains(&c.dtype()) {
        let message =
            format!("there is no product of {dtype} and {} in {}; use one float dtype", b.dtype(), c.dtype());
        return Err(Error::new(ErrorKind::DType, message));
    }
    let (batch, [m, n, k]) = match (a.shape(), b.shape(), c.shape()) {
        (&[.., m, k], &[.., rows, n], [batch @ .., c_rows, c_columns])
            if (k, m, n) == (rows, *c_rows, *c_columns) =>
        {
            (batch, [m, n, k])
        }
        (a, b, c) => return Err(Error::shape(format!("the product of {a:?} and {b:?} is not {c:?}"))),
    };
    if c.is_empty() || k == 0 {
        return if accumulate { Ok(()) } else { copy(queue, &GpuView::number(Scalar::Int(0), c.dtype()), c) };
    } else if m.max(n).max(k) > MAX_COUNT {
        return Err(Error::shape(format!(
            "cuBLAS takes extents below 2^31, not {:?}; split the product",
            [m, n, k]
        )));
    }
    match describe(c) {
        Some(Matrices { transposed: false, .. }) => {}
        Some(_) => {
            let flip = |view: &GpuView| view.transpose(view.rank() - 2, view.rank() - 1);
            return run(queue, &flip(b), &flip(a), &flip(c), accumulate);
        }
        None => {
            let staged = if accumulate { dense(queue, c) } else { scratch(queue, c.dtype(), c.shape()) }?;
            run(queue, a, b, &staged, accumulate)?;
            return copy(queue, &staged, c);
        }
    }
    let with_batch = |matrix: [usize; 2]| batch.iter().copied().chain(matrix).collect::<Dims>();
    let a = readable(queue, a)?.expand(&with_batch([m, k]))?;
    let b = readable(queue, b)?.expand(&with_batch([k, n]))?;
    batched(queue, [a, b, c.clone()], accumulate)
}

/// The views have the same leading axes, and cuBLAS can take each.
fn batched(queue: &mut dyn Queue, mut views: [GpuView; 3], accumulate: bool) -> Result<()> {
    let rank = views[2].rank();
    let axis = |axis| Axis {
        extent: views[2].shape()[axis],
        strides: views.iter().map(|view| view.strides()[axis]).collect(),
    };
    let mut walk = Walk::new(3, (0..rank - 2).map(axis), None);
    views = views.map(|view| view.restrided(0, &view.shape()[rank - 2..], &view.strides()[rank - 2..]));

    // One matrix on the right of a whole batch makes one tall product.
    let Axis { extent, strides } = walk.inner();
    let stacked = |index: usize| {
        let (shape, own) = (views[index].shape(), views[index].strides());
        let all = views[index].restrided(0, &[extent, shape[0], shape[1]], &[strides[index], own[0], own[1]]);
        let tall = all.reshape(&[extent * shape[0], shape[1]]).filter(|tall| tall.shape()[0] <= MAX_COUNT)?;
        describe(&tall).is_some_and(|matrices| index == 0 || !matrices.transposed).then_some(tall)
    };
    if let (0, Some(a), Some(c)) = (strides[1], stacked(0), stacked(2)) {
        (views[0], views[2]) = (a, c);
        walk.axes.pop();
    }
    // The longest axis goes to cuBLAS, and the others to a loop.
    walk.axes.sort_by_key(|axis| axis.extent);
    let ([m, k], [_, n]) = (views[0].dims()?, views[1].dims()?);
    walk.for_each_part(1, |part, offsets| {
        let Axis { extent, strides } = part.inner();
        (0..extent).step_by(MAX_COUNT).try_for_each(|first| {
            let [a, b, c] = [0, 1, 2].map(|index| {
                let (view, stride) = (&views[index], strides[index]);
                let moved =
                    view.restrided(offsets[index] + first as isize * stride, view.shape(), view.strides());
                Matrices { stride: stride as usize, ..describe(&moved).expect("cuBLAS can take it") }
            });
            // A row-major product is the column-major product of the transposes, in the other order.
            queue.gemm(&Gemm {
                m: n,
                n: m,
                k,
                batch: MAX_COUNT.min(extent - first),
                a: b,
                b: a,
                c,
                accumulate,
            })
        })
    })
}
