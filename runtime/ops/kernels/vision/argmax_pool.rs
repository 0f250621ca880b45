//! `max_pool_with_indices`, and `max_unpool`, which undoes it.

use std::hint::select_unpredictable;

use super::bad_argument;
use super::pool::{self, Pooling, Rows};
use super::window::{Axis, Window, check_list, split_shape};
use crate::prelude::*;
use crate::shape::Dims;
use crate::{Error, ErrorKind};

pub(crate) fn shape(
    x: &[usize],
    kernel_shape: &[i64],
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    auto_pad: &str,
    ceil_mode: bool,
    _storage_order: bool,
) -> Result<(Dims, Dims)> {
    let shape = pool::shape(x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)?;
    Ok((shape.clone(), shape))
}

pub(crate) fn cpu<T: Number>(
    cpu: &Cpu,
    x: View<'_, T>,
    kernel_shape: &[i64],
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    auto_pad: &str,
    ceil_mode: bool,
    storage_order: bool,
    mut values: Output<'_, T>,
    mut indices: Output<'_, i64>,
) -> Result<()> {
    let pooling = Pooling { kernel_shape, window: Window { strides, pads, dilations, auto_pad }, ceil_mode };
    find_greatest(cpu, *x, pooling, &mut indices)?;
    let elements = x.contiguous(cpu)?;
    for (value, &index) in values.iter_mut().zip(&*indices) {
        *value = usize::try_from(index).map_or(T::LOWEST, |index| elements[index]);
    }
    if storage_order {
        to_column_major(&x.shape()[2..], &mut indices);
    }
    Ok(())
}

/// Writes the row-major position of each window's greatest element. `f32` holds every other dtype of the op.
fn find_greatest(cpu: &Cpu, x: AnyView<'_>, pooling: Pooling<'_>, indices: &mut [i64]) -> Result<()> {
    let axes = pooling.axes(x.shape())?;
    match x.dtype() {
        _ if indices.is_empty() => Ok(()),
        DType::F64 => search::<f64>(cpu, &x.contiguous_as(cpu)?, &axes, indices),
        _ => search::<f32>(cpu, &x.contiguous_as(cpu)?, &axes, indices),
    }
}

fn search<E: Float>(cpu: &Cpu, x: &[E], axes: &[Axis], indices: &mut [i64]) -> Result<()> {
    let (across, outer) = axes.split_last().expect("there is a spatial axis");
    let cost = axes.iter().fold(across.output, |cost, axis| cost.saturating_mul(axis.kernel));
    let chunk = (4096 / cost).max(1);
    cpu.for_each_chunk(indices, chunk * across.output, cost.saturating_mul(4 * chunk), |index, indices| {
        let mut rows = Rows::new(cpu, outer, index * chunk)?;
        for indices in indices.chunks_exact_mut(across.output) {
            let rows = rows.take();
            for (window, slot) in indices.iter_mut().enumerate() {
                let (taps, mut greatest, mut best) = (across.taps_inside(window), i64::MIN, -1);
                for &row in rows {
                    for tap in taps.clone() {
                        let at = row as usize * across.input + across.position(window, tap) as usize;
                        let rank = rank(x[at].cast());
                        (greatest, best) =
                            select_unpredictable(rank > greatest, (rank, at as i64), (greatest, best));
                    }
                }
                *slot = best;
            }
        }
        Ok(())
    })
}

/// An integer in the order of the floats, so that no branch depends on them. Zeros tie, and NaN is the greatest.
#[inline(always)]
fn rank(x: f64) -> i64 {
    let (size, sign) = (x.abs().to_bits() as i64, x.to_bits() as i64 >> 63);
    select_unpredictable(x.is_nan(), i64::MAX, (size ^ sign) - sign)
}

fn to_column_major(spatial: &[usize], indices: &mut [i64]) {
    let plane = spatial.iter().product::<usize>() as i64;
    for index in indices.iter_mut().filter(|index| **index >= 0) {
        let (mut rest, mut reversed) = (*index, 0);
        for extent in spatial.iter().rev().map(|&extent| extent as i64) {
            (rest, reversed) = (rest / extent, reversed * extent + rest % extent);
        }
        *index = rest * plane + reversed;
    }
}

pub(crate) fn unpool_shape(
    x: &[usize],
    indices: &[usize],
    kernel_shape: &[i64],
    strides: &[i64],
    pads: &[i64],
    output_shape: &[i64],
) -> Result<Dims> {
    let (batch, channels, spatial) = split_shape(x)?;
    if indices != x {
        return Err(Error::shape(format!(
            "`indices` is {indices:?}, but it must have the shape of `x`, {x:?}"
        )));
    }
    check_list("kernel_shape", kernel_shape, spatial.len(), 1)?;
    if !output_shape.is_empty() {
        let shape = output_shape.iter().map(|&extent| usize::try_from(extent).ok()).collect::<Option<Dims>>();
        return shape.filter(|shape| shape.len() == x.len()).ok_or_else(|| {
            bad_argument(format!(
                "`output_shape` is {output_shape:?}, but it must have {} extents of 0 or more, or none",
                x.len()
            ))
        });
    }
    if kernel_shape.is_empty() {
        return Err(bad_argument("`kernel_shape` and `output_shape` are both empty; give one".into()));
    }
    let kernel: Dims = kernel_shape.iter().map(|&extent| extent as usize).collect();
    let axes =
        Window { strides, pads, dilations: &[], auto_pad: "NOTSET" }.spread(spatial, &kernel, &[], &[])?;
    Ok([batch, channels].into_iter().chain(axes.iter().map(|axis| axis.input)).collect())
}

pub(crate) fn unpool_cpu<T: Float>(
    cpu: &Cpu,
    x: View<'_, T>,
    indices: View<'_, i64>,
    _kernel_shape: &[i64],
    _strides: &[i64],
    _pads: &[i64],
    _output_shape: &[i64],
    mut output: Output<'_, T>,
) -> Result<()> {
    let shape = output.shape();
    for (&value, &index) in x.contiguous(cpu)?.iter().zip(&*indices.contiguous(cpu)?) {
        let slot = usize::try_from(index).ok().and_then(|index| output.get_mut(index));
        *slot.ok_or_else(|| outside(index, shape))? = value;
    }
    Ok(())
}

fn outside(index: i64, shape: &[usize]) -> Error {
    let message = format!(
        "index {index} is outside the result, which is {shape:?}; pass the pooled tensor's shape as `output_shape`"
    );
    Error::new(ErrorKind::Index, message)
}
