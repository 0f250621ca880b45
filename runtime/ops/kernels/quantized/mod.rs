//! `matmul_integer`, its form for a [`packed`] weight, and the plain functions around the quantising ops.
//!
//! The zero points are taken off while the operands are packed as `i16`, where every difference
//! fits. Pairs of their products are then summed in `i32`, so nothing saturates. Where the weights are small
//! enough for that too, bytes are multiplied as they are.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx2_bytes;
pub(crate) mod linear;
pub(crate) mod packed;
mod portable;
mod product;

use self::product::{Bytes, Product, Right, STRIP};
use super::matmul;
use super::matmul::matrix::{Matrix, MatrixMut};
use super::walk::Walk;
use crate::prelude::*;
use crate::shape::{Dims, broadcast_shapes};
use crate::{Error, ErrorKind};

/// The shape of a matrix with 1 along its depth, to which its zero point broadcasts. A vector has one line.
fn lines(matrix: &[usize], is_left: bool) -> Dims {
    match *matrix {
        [ref batch @ .., rows, columns] => {
            batch.iter().copied().chain(if is_left { [rows, 1] } else { [1, columns] }).collect()
        }
        _ => Dims::from_slice(&[1, 1]),
    }
}

/// The shape that a zero point is read as. A vector for `a` is a column.
fn zero_shape(zero: &[usize], is_left: bool) -> Dims {
    zero.iter().copied().chain((is_left && zero.len() == 1).then_some(1)).collect()
}

pub(crate) fn shape(
    a: &[usize],
    b: &[usize],
    a_zero: Option<&[usize]>,
    b_zero: Option<&[usize]>,
) -> Result<Dims> {
    let shape = matmul::shape(a, b)?;
    for (name, matrix, zero, line) in [("a", a, a_zero, "row"), ("b", b, b_zero, "column")] {
        let (Some(zero), lines) = (zero, lines(matrix, name == "a")) else { continue };
        if !broadcast_shapes([&zero_shape(zero, name == "a")[..], &lines]).is_ok_and(|both| both == lines) {
            return Err(Error::shape(format!(
                "`{name}_zero_point` is {zero:?}, but `{name}` is {matrix:?}; pass one number, or one for each {line}"
            )));
        }
    }
    Ok(shape)
}

pub(crate) fn cpu<T: Integer>(
    cpu: &Cpu,
    a: View<'_, T>,
    b: AnyView<'_>,
    a_zero: Option<View<'_, T>>,
    b_zero: Option<AnyView<'_>>,
    output: Output<'_, i32>,
) -> Result<()> {
    run(cpu, [*a, b], [a_zero.map(|zero| *zero), b_zero], output.into_slice())
}

pub(crate) fn launch(
    gpu: &mut dyn Gpu,
    a: &GpuView,
    b: &GpuView,
    a_zero: Option<&GpuView>,
    b_zero: Option<&GpuView>,
    output: &GpuView,
) -> Result<()> {
    check_dtypes(b.dtype(), b_zero.map(GpuView::dtype))?;
    let [a, b, c] = matmul::gpu::matrices(a, b, output);
    let (a, b) = (matmul::gpu::batched(&a, &c)?, matmul::gpu::batched(&b, &c)?);
    let spread = |zero: Option<&GpuView>, matrix: &GpuView, is_left: bool| {
        let as_read = |zero: &GpuView| zero.with_rank(1, zero_shape(zero.shape(), is_left).len());
        zero.map(|zero| as_read(zero).expand(matrix.shape())).transpose()
    };
    let (a_zero, b_zero) = (spread(a_zero, &a, true)?, spread(b_zero, &b, false)?);
    let arguments = [(&a).into(), (&b).into(), a_zero.as_ref().into(), b_zero.as_ref().into(), (&c).into()];
    gpu.launch("product", matmul::gpu::tiles(&c), &arguments)
}

fn check_dtypes(b: DType, b_zero: Option<DType>) -> Result<()> {
    let problem = match b_zero {
        _ if ![DType::U8, DType::I8].contains(&b) => format!("`b` is {b}; quantise it to u8 or i8"),
        Some(zero) if zero != b => format!("`b_zero_point` is {zero}, but `b` is {b}; give them one dtype"),
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::DType, problem))
}

/// What makes an `i8` a `u8` that is 128 greater, by exclusive or. A difference of two stays the same.
fn flip(dtype: DType) -> u8 {
    if dtype == DType::I8 { 0x80 } else { 0 }
}

/// Calls `work` with the bytes of `view`, in row-major order.
fn with_bytes<R>(cpu: &Cpu, view: AnyView<'_>, work: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
    match view.as_bytes() {
        Some(bytes) => work(bytes),
        None => work(view.converted(cpu, view.dtype())?.view()?.as_bytes().unwrap_or_default()),
    }
}

/// A walk over `wanted` through a contiguous tensor of `shape` that broadcasts to it.
fn broadcast_walk(shape: &[usize], wanted: &[usize]) -> Walk {
    let (mut strides, mut stride) = (Dims::from_elem(0, wanted.len()), 1);
    for (slot, &extent) in strides.iter_mut().rev().zip(shape.iter().rev()) {
        (*slot, stride) = (if extent == 1 { 0 } else { stride }, stride * extent as isize);
    }
    Walk::new(wanted, &strides)
}

/// Writes the flipped zero point of each row of `a`, or each column of `b`, through the whole batch.
fn spread(
    cpu: &Cpu,
    matrix: AnyView<'_>,
    zero: Option<AnyView<'_>>,
    is_left: bool,
    target: &mut [u8],
) -> Result<()> {
    match zero {
        Some(zero) => with_bytes(cpu, zero, |bytes| {
            broadcast_walk(&zero_shape(zero.shape(), is_left), &lines(matrix.shape(), is_left))
                .copy(bytes, 0, target);
            Ok(())
        })?,
        None => target.fill(0),
    }
    let flip = flip(matrix.dtype());
    target.iter_mut().for_each(|zero| *zero ^= flip);
    Ok(())
}

fn run(
    cpu: &Cpu,
    [a, b]: [AnyView<'_>; 2],
    zeros: [Option<AnyView<'_>>; 2],
    output: &mut [i32],
) -> Result<()> {
    check_dtypes(b.dtype(), zeros[1].map(|zero| zero.dtype()))?;
    let depth = a.shape()[a.shape().len() - 1];
    if output.is_empty() || depth == 0 {
        output.fill(0);
        return Ok(());
    }
    let (a_lines, b_lines) = (lines(a.shape(), true), lines(b.shape(), false));
    let (a_batch, b_batch) = (&a_lines[..a_lines.len() - 2], &b_lines[..b_lines.len() - 2]);
    let columns = b_lines[b_batch.len() + 1];
    // Against a single `b`, the batch of `a` is one taller matrix.
    let rows = if b.len() == depth * columns { a.len() / depth } else { a_lines[a_batch.len()] };
    let batch = broadcast_shapes([a_batch, b_batch])?;
    let walks = [a_batch, b_batch].map(|own| broadcast_walk(own, &batch));

    let mut all_zeros = cpu.scratch::<u8>(a.len() / depth + b.len() / depth)?;
    let (a_zeros, b_zeros) = all_zeros.split_at_mut(a.len() / depth);
    spread(cpu, a, zeros[0], true, a_zeros)?;
    spread(cpu, b, zeros[1], false, b_zeros)?;
    let (a_zeros, b_zeros) = (&*a_zeros, &*b_zeros);
    with_bytes(cpu, a, |a_bytes| {
        with_bytes(cpu, b, |b_bytes| {
            let (a, b) = (
                Bytes { elements: a_bytes, zeros: a_zeros, flip: flip(a.dtype()) },
                Bytes { elements: b_bytes, zeros: b_zeros, flip: flip(b.dtype()) },
            );
            let (len, inner) =
                (rows * columns, if output.len() == rows * columns { *cpu } else { cpu.serial() });
            cpu.for_each_chunk(output, len, len.saturating_mul(depth / 8 + 1), |index, output| {
                let a = a.lines(walks[0].offset(index) as usize * rows, rows, depth);
                let b = b.lines(walks[1].offset(index) as usize * columns, columns, depth);
                let copy = |sums: &[i32], _, mut output: MatrixMut<'_, i32>| {
                    let [rows, columns] = output.shape();
                    output.copy_from(cpu, Matrix::dense(sums, [rows, STRIP]).columns(0..columns))
                };
                Product { a, b: Right::Rows(b), depth }.run(&inner, &copy, output)
            })
        })
    })
}
