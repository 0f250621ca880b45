//! `linear_integer`, and the layout of its weight.

use super::product::{Bytes, PANEL, Product, Right, STRIP};
use super::{check_dtypes, flip, with_bytes};
use crate::Error;
use crate::kernels::matmul::matrix::MatrixMut;
use crate::prelude::*;
use crate::shape::Dims;

/// The `weight` and the `zero_points` of [`linear_integer`](ops::linear_integer()), from the `b` and the
/// `b_zero_point` of [`matmul_integer`](ops::matmul_integer()). `b` is one matrix, and is not traced.
pub fn pack_integer_weight(b: &Tensor, zero_point: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
    let pack = || {
        check_dtypes(b.dtype(), zero_point.map(Tensor::dtype))?;
        let &[depth, columns] = b.shape() else {
            return Err(Error::shape(format!("`b` is {:?}, but it must be [inputs, outputs]", b.shape())));
        };
        super::shape(&[depth], b.shape(), None, zero_point.map(Tensor::shape))?;
        let zeros = zero_point.map_or_else(|| Tensor::zeros(b.dtype(), []), |zeros| Ok(zeros.clone()))?;
        // Taking 128 off unsigned weights and their zero points leaves the differences as they are.
        let (flip, zeros) = (!flip(b.dtype()) & 0x80, zeros.expand([1, columns])?.to_bytes()?);
        let zeros: Vec<_> = zeros.into_iter().map(|zero| (zero ^ flip) as i8).collect();
        let (mut weight, b) = (Tensor::zeros(DType::I8, packed_shape(depth, columns))?, b.to_bytes()?);
        let panels = weight.as_mut_slice::<i8>()?.as_chunks_mut::<{ 2 * PANEL }>().0;
        for (pair, rows) in b.chunks(2 * columns.max(1)).enumerate() {
            // An odd depth ends with its last row again, which the product ignores.
            let [first, second] =
                [0, rows.len() - columns].map(|start| rows[start..][..columns].chunks(PANEL));
            for (panel, (first, second)) in first.zip(second).enumerate() {
                let slots = panels[panel * depth.div_ceil(2) + pair].as_chunks_mut().0;
                for (slot, (first, second)) in slots.iter_mut().zip(first.iter().zip(second)) {
                    *slot = [(first ^ flip) as i8, (second ^ flip) as i8];
                }
            }
        }
        Ok((weight, Tensor::from_slice(&zeros)))
    };
    pack().map_err(|error| error.in_op("pack_integer_weight"))
}

fn packed_shape(inputs: usize, outputs: usize) -> [usize; 4] {
    [outputs.div_ceil(PANEL), inputs.div_ceil(2), PANEL, 2]
}

pub(crate) fn shape(
    x: &[usize],
    x_zero_point: &[usize],
    weight: &[usize],
    zero_points: &[usize],
    scale: &[usize],
    bias: Option<&[usize]>,
) -> Result<Dims> {
    let (Some((&depth, leading)), &[outputs]) = (x.split_last(), zero_points) else {
        return Err(Error::shape(format!(
            "`x` is {x:?} and `zero_points` is {zero_points:?}, but they must be [.., inputs] and [outputs]"
        )));
    };
    let packed = packed_shape(depth, outputs);
    if weight != packed {
        return Err(Error::shape(format!(
            "`weight` is {weight:?}, but for {depth} inputs and {outputs} outputs it must be {packed:?}; make it \
             with `pack_integer_weight`"
        )));
    }
    if !matches!(x_zero_point, [] | [1]) {
        return Err(Error::shape(format!("`x_zero_point` is {x_zero_point:?}; pass one number")));
    }
    for (name, shape) in [("scale", Some(scale)), ("bias", bias)] {
        if let Some(shape) = shape.filter(|shape| !matches!(shape, [] | [1]) && *shape != [outputs]) {
            return Err(Error::shape(format!(
                "`{name}` is {shape:?}; pass one number, or one for each of the {outputs} outputs"
            )));
        }
    }
    Ok(leading.iter().copied().chain([outputs]).collect())
}

#[expect(clippy::too_many_arguments, reason = "they are the op's")]
pub(crate) fn cpu<T: Integer, L: Isa>(
    cpu: &Simd<L>,
    x: View<'_, T>,
    x_zero_point: View<'_, T>,
    weight: View<'_, i8>,
    zero_points: View<'_, i8>,
    scale: View<'_, f32>,
    bias: Option<View<'_, f32>>,
    output: Output<'_, f32>,
) -> Result<()> {
    run(
        cpu,
        [*x, *x_zero_point],
        [weight, zero_points],
        (scale, bias),
        scale_sums::<L::X2>,
        output.into_slice(),
    )
}

/// The scale and the bias of each column of a strip.
type Factors = [[f32; STRIP]; 2];

fn run(
    cpu: &Cpu,
    [x, x_zero_point]: [AnyView<'_>; 2],
    [weight, zero_points]: [View<'_, i8>; 2],
    (scale, bias): (View<'_, f32>, Option<View<'_, f32>>),
    scale_sums: fn(&[i32], &Factors, MatrixMut<'_, f32>),
    output: &mut [f32],
) -> Result<()> {
    if output.is_empty() {
        return Ok(());
    }
    let (weight, zero_points, scale) =
        (weight.contiguous(cpu)?, zero_points.contiguous(cpu)?, scale.contiguous(cpu)?);
    let bias = bias.map(|bias| bias.contiguous(cpu)).transpose()?;
    // Adding -0 changes nothing.
    let lists: [&[f32]; 2] = [&scale, bias.as_deref().unwrap_or(&[-0.0])];
    if x.is_empty() {
        for (at, slot) in output.iter_mut().enumerate() {
            *slot = 0.0 * lists[0][at % lists[0].len()] + lists[1][at % lists[1].len()];
        }
        return Ok(());
    }
    let finish = |sums: &[i32], first: usize, output: MatrixMut<'_, f32>| {
        let (mut factors, columns) = (lists.map(|list| [list[0]; STRIP]), output.shape()[1]);
        for (factors, list) in factors.iter_mut().zip(lists).filter(|(_, list)| list.len() > 1) {
            factors[..columns].copy_from_slice(&list[first..][..columns]);
        }
        scale_sums(sums, &factors, output);
        Ok(())
    };
    let (flip, mut zeros) = (flip(x.dtype()), cpu.scratch::<u8>(output.len() / zero_points.len())?);
    zeros.fill(with_bytes(cpu, x_zero_point, |bytes| Ok(bytes[0] ^ flip))?);
    with_bytes(cpu, x, |elements| {
        let (a, b) =
            (Bytes { elements, zeros: &zeros, flip }, Right::Panels(weight.as_chunks().0, &zero_points));
        Product { a, b, depth: elements.len() / zeros.len() }.run(cpu, &finish, output)
    })
}

fn scale_sums<D: Lanes>(sums: &[i32], [scales, biases]: &Factors, mut output: MatrixMut<'_, f32>) {
    D::vectorize(
        #[inline(always)]
        move || {
            for (row, sums) in sums.as_chunks::<STRIP>().0.iter().enumerate() {
                let target = output.row(row);
                for at in (0..STRIP).step_by(D::LEN) {
                    let Some(target) = target.get_mut(at..) else { break };
                    // Rounded twice, as the ops that it stands for are.
                    let product =
                        Value::<D, i32>::load(&sums[at..]).cast::<f32>() * Value::load(&scales[at..]);
                    (product + Value::load(&biases[at..])).store(target);
                }
            }
        },
    );
}
