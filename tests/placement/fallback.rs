//! The fallback handler, with a mock runtime behind it.

use opsmith::fallback::{self, Equivalent, FallbackTensor, Input, Program, Region, Runtime};
use opsmith::op::OpDef;
use opsmith::placement::{Handler, Rule, Scope, Strictness};
use opsmith::prelude::*;
use opsmith::staging::OpCall;
use opsmith::{Error, ErrorKind};

use crate::support::*;

/// Stands in for everything but `u8`, with an op whose name is the whole call.
#[derive(Clone, Copy)]
struct Mock(fn(&[&Tensor]) -> Result<Vec<Tensor>>);

impl Runtime for Mock {
    fn prefix(&self) -> &'static str {
        "mock"
    }

    fn adopt(&self, _: Tensor) -> Result<FallbackTensor> {
        unreachable!("nothing is handed over")
    }

    fn compile(&self, _: &Region, _: &[Input]) -> Result<Box<dyn Program>> {
        Ok(Box::new(*self))
    }

    fn stands_in_for(&self, _: &OpDef, dtype: DType) -> bool {
        // A runtime may enter scopes of its own.
        with_device("cpu", || Ok(dtype != DType::U8)).unwrap()
    }

    fn equivalent(&self, call: &OpCall, _: DType, ranks: &[usize]) -> Result<Equivalent> {
        Ok(Equivalent { op: fallback::op(format!("mock.{call} {ranks:?}")), constants: Vec::new() })
    }
}

impl Program for Mock {
    fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        self.0(inputs)
    }
}

const TIMES_TEN: Mock = Mock(|inputs| {
    assert_eq!(inputs[0].device(), Device::HOST);
    Ok(vec![(inputs[0] * 10)?])
});

#[op(reduce, dtypes(f32))]
fn scaled_sum<T: Float>(x: T, scale: f32) -> T {
    Reduce { start: 0.0, combine: |a, b| a + b, finish: |sum| sum * scale }
}

#[op(elementwise, dtypes(f32))]
fn bump<T: Float>(x: &mut T) {
    *x += 1.0;
}

#[op(general, dtypes(f32), shape = same_shape, stateful)]
fn noisy<T: Float>(x: Tensor<T>) -> Tensor<T>;

#[test]
fn it_runs_on_the_host_what_no_device_can() -> Result<()> {
    enter(machine().fallback(TIMES_TEN), || {
        let x = floats(&[1.0]).to_device("gpu:1")?;
        assert_on(&assert_placed("gpu:1", CPU0, Rule::Fallback, || no_kernels(&x)), CPU0, &[10f32]);
        assert_on(&cpu_only(Tensor::scalar(1f64))?, CPU0, &[10f64]);
        assert_eq!(
            Scope::current().by_definition(no_kernels::def(), DType::F32)?.handler(),
            Handler::Fallback
        );
        let mut buffer = [0f32];
        no_kernels::run_into(&x, &mut buffer)?;
        assert_eq!(buffer, [10.0]);
        // A kernel on another device comes first.
        assert_on(&with_device("gpu:1", || cpu_only(&x))?, CPU0, &[2f32]);
        Ok(())
    })?;
    enter(no_gpus().fallback(TIMES_TEN), || {
        assert_on(&gpu_only(1f32)?, CPU0, &[10f32]);
        Ok(())
    })
}

#[test]
fn it_gets_the_op_its_axes_and_its_attributes() -> Result<()> {
    enter(machine().fallback(Mock(|inputs| Ok(vec![ops::sum(inputs[0], 1)?]))), || {
        assert_on(&scaled_sum(Tensor::full(1f64, [2, 3])?, -1, 0.5)?, CPU0, &[3f64; 2]);
        assert_eq!(Context::current().fallbacks()[0].name, "mock.scaled_sum{axes = [-1], scale = 0.5} [2]");
        Ok(())
    })
}

#[test]
fn it_is_not_offered_everything() -> Result<()> {
    enter(machine().fallback(TIMES_TEN), || {
        let refused = [
            no_kernels(Tensor::scalar(1u8)).map(drop),
            bump(&mut Tensor::scalar(1f64)),
            noisy(1f32).map(drop),
        ];
        assert_eq!(refused.map(|result| result.unwrap_err().kind()), [ErrorKind::DType; 3]);
        assert_eq!(with_device("gpu:9", || no_kernels(1f32)).unwrap_err().kind(), ErrorKind::Device);
        Ok(())
    })?;
    enter(machine().fallback(TIMES_TEN).strictness(Strictness::Strict), || {
        assert!(with_device("gpu", || no_kernels(1f32)).is_err());
        assert_on(&with_device("cpu", || no_kernels(1f32))?, CPU0, &[10f32]);
        Ok(())
    })
}

#[test]
fn its_results_are_checked() -> Result<()> {
    for (mock, expected) in [
        (Mock(|_| Ok(vec![])), "its runtime must give 1 results, not 0"),
        (
            Mock(|_| Ok(vec![floats(&[1.0; 2])])),
            "result 0 is f32[2], but the op declares f32[1]; make them agree",
        ),
        (
            Mock(|_| Ok(vec![Tensor::from_slice(&[1u8])])),
            "result 0 is u8[1], but the op declares f32[1]; make them agree",
        ),
        (Mock(|_| Err(Error::shape("its own words"))), "its own words"),
    ] {
        let result = machine().fallback(mock).build()?.enter(|| no_kernels(floats(&[1.0])));
        assert_eq!(message(result), format!("no_kernels: {expected}"));
    }
    Ok(())
}
