//! Ops on memory that the caller owns.

use opsmith::op::{Argument, Attribute};
use opsmith::prelude::*;

use crate::support::{address, assert_holds, check, message, values};

#[op(elementwise, dtypes(f16, f32))]
fn momentum_step<T: Float>(weight: &mut T, velocity: &mut T, gradient: T, rate: f32) {
    *velocity = 0.5 * *velocity + gradient;
    *weight -= rate * velocity.abs();
}

#[op(elementwise, dtypes(f32))]
fn double<T: Number>(x: &mut T) {
    *x *= 2;
}

#[kernel(op = double, dtypes(u8))]
fn double_bytes(cpu: &Cpu, x: View<u8>, mut output: Output<u8>) -> Result<()> {
    // The input is a copy, so it survives this.
    output.fill(0);
    output.iter_mut().zip(x.contiguous(cpu)?.iter()).for_each(|(slot, x)| *slot = 2 * x);
    Ok(())
}

#[op(rowwise, dtypes(f32))]
fn with_maximum<T: Float>(x: Row<T>) -> (Row<T>, T) {
    (x - x.max(), x.max())
}

#[op(reduce, dtypes(f32))]
fn column_total<T: Float>(x: T) -> T {
    Reduce { start: 0.0, combine: |a, b| a + b }
}

#[op(general, shape = two_numbers, cpu = note_addresses)]
fn addresses(parts: &[Tensor<f32>], maybe: Option<Tensor<f32>>) -> Tensor<u64>;

fn two_numbers(_: &[&[usize]], _: Option<&[usize]>) -> [usize; 1] {
    [2]
}

fn note_addresses(
    _: &Cpu,
    parts: &[View<f32>],
    maybe: Option<View<f32>>,
    mut output: Output<u64>,
) -> Result<()> {
    output
        .iter_mut()
        .zip(parts.iter().chain(&maybe))
        .for_each(|(slot, view)| *slot = view.span().0.as_ptr() as u64);
    Ok(())
}

const DATA: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

#[test]
fn every_kind_reads_strided_slices_and_writes_to_the_callers() -> Result<()> {
    // [[3, 6], [2, 5], [1, 4]]
    let x = TensorRef::strided(&DATA, [3, 2], [-1, 3], 2)?;
    let (mut whole, mut rows, mut columns) = ([f32::NAN; 6], vec![f32::NAN; 3], [f32::NAN; 2]);
    ops::add::run_into(&x, 0.5, &mut whole)?;
    assert_eq!(whole, [3.5, 6.5, 2.5, 5.5, 1.5, 4.5]);
    with_maximum::run_into(&x, Output::new(&mut whole, &[3, 2])?, &mut rows)?;
    assert_eq!((whole, &rows[..]), ([-3.0, 0.0, -3.0, 0.0, -3.0, 0.0], &[6.0, 5.0, 4.0][..]));
    column_total::run_into(&x, 0, &mut columns[..])?;
    assert_eq!(columns, [6.0, 15.0]);
    let mut bytes = [0u8; 6];
    ops::cast::run_into(x, DType::U8, &mut bytes)?;
    assert_eq!(bytes, [3, 6, 2, 5, 1, 4]);
    Ok(())
}

#[test]
fn a_kernel_sees_the_callers_memory() -> Result<()> {
    let data = DATA;
    let x = TensorRef::new(&data, [2, 3])?.permute([1, 0])?;
    assert_eq!(addresses(&[&x], &x)?.to_vec::<u64>()?, [data.as_ptr() as u64; 2]);
    Ok(())
}

#[test]
fn a_borrowed_input_is_never_written() -> Result<()> {
    let data = DATA;
    let negated = ops::neg(TensorRef::new(&data, [6])?)?;
    assert_ne!(address(&negated), data.as_ptr());
    assert_eq!(data, DATA);
    Ok(())
}

#[test]
fn slices_that_do_not_fit_are_errors() -> Result<()> {
    for (strides, offset) in [([3, 1], 1), ([-3, 1], 2), ([isize::MAX, isize::MIN], 0), ([0, 0], usize::MAX)]
    {
        assert!(message(TensorRef::strided(&DATA, [2, 3], strides, offset)).contains("of a slice of 6"));
    }
    assert_holds(
        &(-TensorRef::strided(&DATA, [1, 2], [isize::MAX, 2], 1)?.to_tensor()?)?,
        &[1, 2],
        [-2.0, -4.0],
    );
    let (x, mut short) = (TensorRef::new(&DATA, [2, 3])?, [9.0f32; 5]);
    assert_eq!(
        message(ops::neg::run_into(&x, &mut short)),
        "neg: the result has shape [2, 3], but what it is written to has [5]; make them agree"
    );
    assert_eq!(short, [9.0; 5]);
    assert_eq!(
        message(ops::neg::run_into(&x, &mut [0.0f64; 6])),
        "neg: the result is f32, but what it is written to is f64; make them agree"
    );
    Ok(())
}

#[test]
fn a_body_updates_its_inputs() -> Result<()> {
    check(100, |random| {
        let (dtype, shape) = (random.pick(&[DType::F16, DType::F32]), random.shape(20_000));
        let (weight, velocity) = (random.tensor(dtype, &shape)?, random.tensor(dtype, &shape)?);
        let narrowed = random.narrowed(&shape);
        let gradient = random.tensor(dtype, &narrowed)?;
        let (before, mut new_weight, mut new_velocity) = (values(&weight), weight.clone(), velocity.clone());
        momentum_step(&mut new_weight, &mut new_velocity, &gradient, 2.0)?;
        let expected: Vec<_> = values(&velocity)
            .iter()
            .zip(values(&gradient.expand(&shape)?))
            .map(|(v, g)| 0.5 * v + g)
            .collect();
        assert_holds(&new_weight, &shape, before.iter().zip(&expected).map(|(w, v)| w - 2.0 * v));
        assert_holds(&new_velocity, &shape, expected);
        assert_eq!(values(&weight), before);
        Ok(())
    })
}

#[test]
fn an_update_stays_at_its_address() -> Result<()> {
    let mut x = Tensor::from_slice(&DATA);
    let before = address(&x);
    double(&mut x)?;
    assert_eq!((address(&x), x.as_slice::<f32>()?[5]), (before, 12.0));
    let mut bytes = [1u8, 2];
    double::run_into(&mut bytes)?;
    assert_eq!(bytes, [2, 4]);
    let mut small = Tensor::scalar(0.0f32);
    assert!(message(momentum_step(&mut x, &mut small, 1.0, 1.0)).contains("what it is written to has []"));
    assert_eq!(x.as_slice::<f32>()?[5], 12.0);
    Ok(())
}

#[test]
fn an_op_chosen_at_run_time_checks_its_arguments() -> Result<()> {
    let (op, x) = (ops::cast::def(), Tensor::from_slice(&DATA));
    assert_eq!(op.call(vec![Argument::one(&x)], .., &[DType::I8.into()])?[0].dtype(), DType::I8);
    assert!(
        message(op.call(vec![], .., &[DType::I8.into()]))
            .starts_with("cast: the inputs do not follow `cast(x: Any")
    );
    assert!(message(op.call(vec![Argument::one(&x)], .., &[Attribute::from(1)])).contains("the attributes"));
    assert!(
        message(op.call_into(vec![Argument::one(&x)], .., &[DType::I8.into()], &mut []))
            .contains("the outputs")
    );
    Ok(())
}
