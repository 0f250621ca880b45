//! `matmul` and `linear`.
//!
//! [`batch`] cuts a call into products of two matrices, and [`product`] picks one of four ways to
//! compute each. Only the loops in [`Routines`] are compiled for each SIMD level.

pub(super) mod batch;
mod dot;
pub(crate) mod gpu;
mod halves;
mod library;
pub(super) mod matrix;
mod panels;
pub(super) mod product;
pub(super) mod routines;
pub(super) mod streamed;
pub(super) mod tile;

use self::batch::Call;
use self::product::Finish;
use self::routines::Routines;
use crate::Error;
use crate::prelude::*;
use crate::shape::{Dims, broadcast_shapes};

pub(crate) fn shape(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (Some(&depth), Some(&last)) = (a.last(), b.last()) else {
        return Err(Error::shape(format!(
            "cannot multiply {a:?} by {b:?}: each needs at least one axis; to scale by a number, use `mul`"
        )));
    };
    let (b_depth, axis) = if let [.., rows, _] = *b { (rows, "second to last") } else { (last, "only") };
    if depth != b_depth {
        return Err(Error::shape(format!(
            "cannot multiply {a:?} by {b:?}: the last axis of `a` ({depth}) must equal the {axis} axis of \
             `b` ({b_depth}); transpose or reshape one"
        )));
    }
    let mut shape = broadcast_shapes([batch::leading(a), batch::leading(b)])
        .map_err(|cause| Error::shape(format!("cannot multiply {a:?} by {b:?}: the batch {cause}")))?;
    if let [.., rows, _] = *a {
        shape.push(rows);
    }
    if b.len() > 1 {
        shape.push(last);
    }
    Ok(shape)
}

pub(crate) fn linear_shape(x: &[usize], weight: &[usize], bias: Option<&[usize]>) -> Result<Dims> {
    let &[outputs, inputs] = weight else {
        return Err(Error::shape(format!(
            "`weight` is {weight:?}, but it must be [outputs, inputs]; for a batch of weights, use `matmul`"
        )));
    };
    if x.last() != Some(&inputs) {
        return Err(Error::shape(format!(
            "`x` is {x:?}, but its last axis must be {inputs}, since `weight` is {weight:?} and is read as \
             [outputs, inputs]"
        )));
    }
    if let Some(bias) = bias.filter(|bias| *bias != [outputs]) {
        return Err(Error::shape(format!(
            "`bias` is {bias:?}, but it must be [{outputs}], one value for each row of `weight`"
        )));
    }
    Ok(x[..x.len() - 1].iter().copied().chain([outputs]).collect())
}

pub(crate) fn cpu<T: Number, L: Isa>(
    cpu: &Simd<L>,
    a: View<'_, T>,
    b: View<'_, T>,
    mut output: Output<'_, T>,
) -> Result<()> {
    run(cpu, Call { a: *a, b: *b, transposes_b: false, bias: None }, output.as_any())
}

pub(crate) fn linear_cpu<T: Number, L: Isa>(
    cpu: &Simd<L>,
    x: View<'_, T>,
    weight: View<'_, T>,
    bias: Option<View<'_, T>>,
    mut output: Output<'_, T>,
) -> Result<()> {
    run(cpu, Call { a: *x, b: *weight, transposes_b: true, bias: bias.map(|bias| *bias) }, output.as_any())
}

fn run<L: Isa>(cpu: &Simd<L>, call: Call<'_>, output: AnyOutput<'_>) -> Result<()> {
    match output.dtype() {
        DType::F32 => call.run::<f32>(cpu, &const { Routines::new::<L>() }, Finish::NONE, output),
        DType::F64 => call.run::<f64>(cpu, &const { Routines::new::<L>() }, Finish::NONE, output),
        DType::I32 => call.run::<i32>(cpu, &const { Routines::new::<L>() }, Finish::NONE, output),
        DType::I64 => call.run::<i64>(cpu, &const { Routines::new::<L>() }, Finish::NONE, output),
        _ => call.run_in_f32(cpu, &const { Routines::new::<L>() }, Finish::NONE, output),
    }
}
