//! Stateful ops in functions.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use opsmith::Random;

use crate::support::*;

#[op(general, stateful, shape = no_axes, run = count)]
fn ticket() -> Tensor<i64>;

fn no_axes() -> [usize; 0] {
    []
}

fn count() -> Result<Tensor> {
    static COUNT: AtomicI64 = AtomicI64::new(0);
    Ok(Tensor::scalar(COUNT.fetch_add(1, Relaxed)))
}

#[test]
fn a_counter_and_a_random_op_change_in_every_call() -> Result<()> {
    let (random, twin) = (Random::new(5)?, Random::new(5)?);
    let draw = |random: &Random| random.uniform(&[4], 0.0, 1.0, DType::F32);
    let function = Function::trace([], |[]| Ok([ticket()?, ticket()?, draw(&random)?, draw(&random)?]))?;
    for call in 0..3 {
        let [first, second, a, b] = function.call([])?;
        assert_eq!([first.item::<i64>()?, second.item()?], [2 * call, 2 * call + 1]);
        assert_eq!([numbers(&a), numbers(&b)], [numbers(&draw(&twin)?), numbers(&draw(&twin)?)]);
    }
    Ok(())
}

#[test]
fn effects_keep_their_order_and_survive_pruning() -> Result<()> {
    let value = Variable::new(&Tensor::scalar(1f32))?;
    let double = Function::trace([], |[]| value.assign_add(value.read()?))?;
    let function = Function::trace([Arg::scalar(DType::F32)], |[x]| {
        let before = value.read()?;
        value.assign_add(&x)?;
        double.call::<0>([])?;
        let after = value.read()?;
        value.assign_sub(1.0)?;
        Ok([after, before])
    })?;
    let read = |results: [Tensor; 2]| results.map(|result| result.item::<f32>().unwrap());
    assert_eq!(read(function.call([&Tensor::scalar(2f32)])?), [6.0, 1.0]);
    assert_eq!(read(function.call([&Tensor::scalar(0f32)])?), [10.0, 5.0]);
    assert_eq!(value.read()?.item::<f32>()?, 9.0);
    Ok(())
}

#[test]
fn a_variable_made_in_a_trace_is_new_in_each_call() -> Result<()> {
    let function = Function::trace([Arg::f32([2])], |[x]| {
        let sum = Variable::new(&Tensor::ones(DType::F32, [2])?)?;
        sum.assign_add(x)?;
        sum.read()
    })?;
    for _ in 0..2 {
        assert_eq!(numbers(&function.call_all(&[Tensor::from_slice(&[1f32, 2.0])])?[0]), [2.0, 3.0]);
    }
    Ok(())
}

#[test]
fn a_resource_can_be_an_argument() -> Result<()> {
    let function = Function::trace([Arg::resource()], |[handle]| {
        Variable::from_handle(&handle, DType::I32, [])?.assign_add(1)
    })?;
    Context::builder().simulated_gpus(1).build()?.enter(|| {
        let [first, second] =
            ["cpu", "gpu"].map(|device| with_device(device, || Variable::new(&Tensor::scalar(0))).unwrap());
        [&first, &second, &second]
            .into_iter()
            .try_for_each(|counter| function.call::<0>([counter.handle()]).map(drop))?;
        assert_eq!([first.read()?.item::<i32>()?, second.read()?.item()?], [1, 2]);
        Ok(())
    })?;
    assert!(message(function.call::<0>([&Tensor::scalar(0u64)])).contains("declared as resource"));
    assert!(message(function.call::<0>([Resource::new("text")?.handle()])).contains("of another type"));
    Ok(())
}
