//! Without `prefer_gpu`, a function is placed as its eager calls would be.

use opsmith_core::fallback::{self, Equivalent, FallbackTensor, Input, Program, Region, Runtime};
use opsmith_core::op::OpDef;
use opsmith_core::placement::Strictness::{Soft, Strict};
use opsmith_core::placement::{Rule, report};
use opsmith_core::staging::OpCall;
use opsmith_core::{Context, DType, Result, Tensor, with_device};
use opsmith_graph::{Arg, Function};

use crate::support::*;
use crate::test_ops::*;

#[test]
fn an_op_follows_its_arguments() -> Result<()> {
    let f = trace(|x| likes_cpu(anywhere(x)?));
    assert_eq!(placed(machine(), &f), "anywhere CPU:0, likes_cpu CPU:0");
    let graph = place_from(machine(), &f, "gpu:1")?.main;
    assert_eq!(ops_of(&graph), "anywhere GPU:1, likes_cpu GPU:1");
    assert_eq!(rule_of(&graph, "anywhere"), Rule::FollowsInputs);
    Ok(())
}

#[test]
fn a_captured_tensor_draws_an_op_but_a_number_or_a_host_memory_input_does_not() -> Result<()> {
    let weight = machine().build()?.enter(|| pair(1., 2.).to_device("gpu:1"))?;
    assert_eq!(placed(machine(), &trace(|x| x * &weight)), "mul GPU:1");
    assert_eq!(placed(machine(), &trace(|x| scale(x, &weight))), "scale CPU:0");
    assert_eq!(ops_of(&place_from(machine().cpus(2), &trace(|x| x + 1.0), "cpu:1")?.main), "add CPU:1");
    Ok(())
}

#[test]
fn a_resource_is_not_moved_by_its_users() {
    let f = trace(|x| {
        let variable = fresh()?;
        with_device("gpu:1", || update(&variable, x))
    });
    assert_eq!(placed(machine().strictness(Strict), &f), "fresh CPU:0, update CPU:0");
}

#[test]
fn small_integers_of_a_fixed_shape_stay_on_the_host() -> Result<()> {
    let negated = |arg: Arg| Function::trace([arg], |[x]| with_device("gpu:1", || -&x)).map(bare);
    let small = negated(Arg::new(DType::I32, [64]))?;
    assert_eq!(rule_of(&place(machine(), &small).main, "neg"), Rule::SmallIntegers);
    assert_eq!(placed(machine(), &small), "neg CPU:0");
    assert_eq!(placed(machine().pin_small_ops(false), &small), "neg GPU:1");
    assert_eq!(ops_of(&place_from(machine(), &small, "gpu:0")?.main), "neg GPU:1");
    for arg in [Arg::new(DType::I32, [65]), Arg::new(DType::I64, ["n"]), Arg::f32([2])] {
        assert_eq!(placed(machine(), &negated(arg)?), "neg GPU:1");
    }
    Ok(())
}

#[test]
fn the_callers_scope_is_the_default_and_its_relaxations_are_counted() -> Result<()> {
    let (f, context, x) = (trace(|x| cpu_only(anywhere(x)?)), machine().build()?, pair(2., 4.));
    for calls in 1..=2 {
        let [y] = context.enter(|| with_device("gpu:1", || f.call([&x])))?;
        assert_eq!((y.to_vec::<f32>()?, context.counters().relaxed), (vec![4., 5.], calls));
    }
    let missing = context.enter(|| with_device("gpu:2", || f.optimize())).unwrap_err();
    assert_says(&missing, &["(anywhere): no device matches /device:GPU:2"]);
    let strict = machine().strictness(Strict).build()?.enter(|| with_device("gpu:1", || f.optimize()));
    assert_says(&strict.unwrap_err(), &["(cpu_only)", "placement is strict"]);
    Ok(())
}

#[test]
fn a_view_is_where_its_tensor_is_and_its_extents_are_on_the_host() -> Result<()> {
    let f = Function::trace([Arg::f32(["n", "2"])], |[x]| {
        with_device("gpu:0", || x.reshape(opsmith_core::shape![x.dim(0)? * 2]))
    })?;
    let (f, context) = (bare(f), machine().build()?);
    let x = context.enter(|| Tensor::full(1.0f32, [3, 2])?.to_device("gpu:1"))?;
    let ([y], copies) = (context.enter(|| f.call([&x]))?, context.counters().copies);
    assert_eq!((y.shape(), y.device(), copies), (&[6][..], device("gpu:1"), 1));
    Ok(())
}

#[test]
fn to_device_stays_if_it_matches_and_else_takes_the_best_match() -> Result<()> {
    let copy = |context, to: &'static str, from| {
        let module = place_from(context, &trace(|x| x.to_device(to)), from)?;
        Result::<_>::Ok(listing(&module.main, |name| name == "copy"))
    };
    assert_eq!(copy(machine(), "gpu", "gpu:1")?, "copy GPU:1");
    assert_eq!(copy(machine(), "gpu", "cpu:0")?, "copy GPU:0");
    assert_eq!(copy(machine().strictness(Soft), "gpu:5", "cpu:0")?, "copy GPU:0");
    assert_says(
        &copy(machine(), "gpu:5", "cpu:0").unwrap_err(),
        &["to_device", "no device matches /device:GPU:5"],
    );
    Ok(())
}

struct Echo;

impl Runtime for Echo {
    fn prefix(&self) -> &'static str {
        "echo"
    }

    fn adopt(&self, _: Tensor) -> Result<FallbackTensor> {
        unreachable!("nothing is handed over")
    }

    fn compile(&self, _: &Region, _: &[Input]) -> Result<Box<dyn Program>> {
        Ok(Box::new(Self))
    }

    fn stands_in_for(&self, op: &OpDef, dtype: DType) -> bool {
        op.name() == "gpu_only" && dtype == DType::F32
    }

    fn equivalent(&self, _: &OpCall, _: DType, _: &[usize]) -> Result<Equivalent> {
        Ok(Equivalent { op: fallback::op("echo.Same"), constants: Vec::new() })
    }
}

impl Program for Echo {
    fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        Ok(vec![inputs[0].clone()])
    }
}

#[test]
fn the_fallback_runs_an_op_that_no_device_can() -> Result<()> {
    let (f, x) = (trace(|x| gpu_only(x)), pair(1., 2.));
    let (result, report) = report(|| Context::builder().fallback(Echo).build()?.enter(|| f.call::<1>([&x])));
    assert_eq!(result?[0].to_vec::<f32>()?, [1., 2.]);
    assert_eq!(report.events.iter().map(|event| event.rule).collect::<Vec<_>>(), [Rule::Fallback]);
    assert_eq!(rule_of(&place(machine().fallback(Echo), &f).main, "gpu_only"), Rule::MissingKernel);
    Ok(())
}
