use opsmith::prelude::*;

use crate::support::{address, assert_holds, message};

#[op(general, dtypes(f32), shape = one_per_part, cpu = add_parts)]
fn accumulate<T: Float>(total: &mut Tensor<T>, parts: &[Tensor<T>], bias: Option<Tensor<T>>) -> Tensor<i64>;

fn one_per_part(total: &[usize], parts: &[&[usize]], _: Option<&[usize]>) -> Result<[usize; 1]> {
    match parts.iter().all(|&part| part == total) {
        true => Ok([parts.len() + 1]),
        false => Err(opsmith::Error::shape("the parts differ")),
    }
}

/// Leaves the last of `lengths` unwritten.
fn add_parts(
    cpu: &Cpu,
    mut total: Output<f32>,
    parts: &[View<f32>],
    bias: Option<View<f32>>,
    mut lengths: Output<i64>,
) -> Result<()> {
    for part in parts.iter().chain(&bias) {
        total.iter_mut().zip(part.contiguous(cpu)?.iter()).for_each(|(total, part)| *total += part);
    }
    lengths.iter_mut().zip(parts).for_each(|(length, part)| *length = part.len() as i64);
    Ok(())
}

#[op(elementwise, dtypes(f32))]
fn difference<T: Number>(a: T, b: T) -> T {
    a - b
}

#[kernel(op = difference, dtypes(i16))]
fn distance(cpu: &Cpu, a: View<i16>, b: View<i16>, mut output: Output<i16>) -> Result<()> {
    let (a, b) = (a.contiguous(cpu)?, b.contiguous(cpu)?);
    output.iter_mut().enumerate().for_each(|(index, slot)| *slot = (a[index] - b[index]).abs());
    Ok(())
}

#[test]
fn an_update_in_place_leaves_clones_alone() -> Result<()> {
    let part = Tensor::from_slice(&[1.0f32, 2.0]);
    let mut total = part.clone();
    accumulate(&mut total, &[&part, &part.flip(0)?], None)?;
    assert_holds(&part, &[2], [1.0, 2.0]);
    let own = address(&total);
    accumulate(&mut total, &[] as &[Tensor], Some(&part))?;
    assert_eq!(address(&total), own);
    assert_holds(&total, &[2], [5.0, 7.0]);
    Ok(())
}

#[test]
fn an_output_starts_as_zeros() -> Result<()> {
    let (mut total, part) = (Tensor::zeros(DType::F32, [3])?, Tensor::ones(DType::F32, [3])?);
    drop(Tensor::full(-1i64, [2])?);
    assert_holds(&accumulate(&mut total, &[&part], None)?, &[2], [3.0, 0.0]);
    Ok(())
}

#[test]
fn a_refused_call_changes_nothing() -> Result<()> {
    let mut total = Tensor::ones(DType::F32, [3])?;
    assert_eq!(
        message(accumulate(&mut total, &[Tensor::ones(DType::F32, [2])?], None)),
        "accumulate: the parts differ"
    );
    assert!(
        message(accumulate(&mut total, &[Tensor::ones(DType::U8, [3])?], None)).contains("`parts` is u8")
    );
    assert_holds(&total, &[3], [1.0; 3]);
    Ok(())
}

#[test]
fn an_added_kernel_gets_broadcast_inputs() -> Result<()> {
    let column = Tensor::from_vec(vec![1i16, 5], [2, 1])?;
    assert_holds(&difference(&column, Tensor::from_slice(&[2i16, 3]))?, &[2, 2], [1.0, 2.0, 3.0, 2.0]);
    assert_holds(&difference(1.0f32, 3.0)?, &[], [-2.0]);
    Ok(())
}
