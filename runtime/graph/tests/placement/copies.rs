//! The copies of a function: which there are, the policies, the counters and the report.

use opsmith_core::placement::{CopyPolicy, Rule, report, with_copy_policy};
use opsmith_core::{DType, Result, Tensor, with_device};
use opsmith_graph::{Arg, Function};

use crate::support::*;
use crate::test_ops::*;

fn copies(function: &Function, from: &str) -> String {
    listing(&place_from(machine(), function, from).unwrap().main, |name| name == "copy")
}

#[test]
fn a_value_is_copied_once_to_each_device_that_needs_it() -> Result<()> {
    let f = trace(|x| {
        let near = with_device("gpu:0", || anywhere(x)? * &likes_cpu(x)?)?;
        Ok((near, with_device("gpu:1", || x * x)?))
    });
    assert_eq!(copies(&f, "cpu:0"), "copy GPU:0, copy GPU:1");
    let context = machine().build()?;
    for calls in 1..=2 {
        context.enter(|| f.call::<2>([&pair(1., 2.)]))?;
        assert_eq!((context.counters().copies, context.counters().bytes), (2 * calls, 16 * calls));
    }
    Ok(())
}

#[test]
fn handles_and_the_inputs_of_metadata_ops_are_never_copied() {
    let f = trace(|x| {
        let variable = with_device("gpu:1", fresh)?;
        with_device("gpu:0", || Ok((extent(x, 0)?, identity_n(&[variable.handle()])?.remove(0))))
    });
    assert_eq!(copies(&f, "cpu:0"), "");
}

#[test]
fn host_memory_is_on_the_host_wherever_its_op_runs() {
    assert_eq!(copies(&trace(|x| scale(x, x)), "gpu:1"), "copy CPU:0");
    assert_eq!(copies(&trace(|x| x + &to_host(x)?), "gpu:1"), "copy GPU:1");
}

#[test]
fn a_constant_is_held_on_each_device_and_not_copied_by_a_call() -> Result<()> {
    let f = trace(|x| Ok(((x + &pair(1., 2.))?, with_device("gpu:0", || anywhere(x))?)));
    let f = edited(&f, |graph| {
        graph.set_input(find(graph, "anywhere"), 0, find(graph, "constant").output(0)).unwrap()
    });
    let graph = place_from(machine(), &f, "gpu:1")?.main;
    assert_eq!(
        listing(&graph, |name| ["constant", "copy"].contains(&name)),
        "constant GPU:1, constant GPU:0"
    );
    Ok(())
}

#[test]
fn the_copy_policy_of_each_call_applies() -> Result<()> {
    let negated = |dtype| Function::trace([Arg::new(dtype, [100])], |[x]| with_device("gpu:0", || -&x));
    let [floats, integers] = [Tensor::full(1.0f32, [100])?, Tensor::full(1i32, [100])?];
    let [f, g] = [negated(DType::F32)?, negated(DType::I32)?];
    machine().build()?.enter(|| {
        let outcomes = |policy| {
            [(&f, &floats), (&g, &integers)]
                .map(|(f, x)| with_copy_policy(policy, || f.call::<1>([x])).is_ok())
        };
        assert_eq!(outcomes(CopyPolicy::Silent), [true, true]);
        assert_eq!(outcomes(CopyPolicy::Warn), [true, true]);
        assert_eq!(outcomes(CopyPolicy::SilentForInt32), [false, true]);
        assert_eq!(outcomes(CopyPolicy::Explicit), [false, false]);
        let error = with_copy_policy(CopyPolicy::Explicit, || f.call::<1>([&floats])).unwrap_err();
        assert_says(&error, &["neg: input 0", "is on CPU:0", "needed on simulated GPU:0"]);
        Ok(())
    })
}

#[test]
fn an_identity_may_copy_under_any_policy_but_gives_no_cover_to_another_op() -> Result<()> {
    let (context, x) = (machine().copy_policy(CopyPolicy::Explicit).build()?, pair(1., 2.));
    let moved = trace(|x| with_device("gpu:0", || anywhere(identity(x)?)?.to_device("gpu:1")));
    assert_eq!(context.enter(|| moved.call::<1>([&x]))?[0].device(), device("gpu:1"));
    let shared = trace(|x| with_device("gpu:0", || Ok((identity(x)?, anywhere(x)?))));
    assert_says(&context.enter(|| shared.call::<2>([&x])).unwrap_err(), &["anywhere: input 0", "Explicit"]);
    Ok(())
}

#[test]
fn a_report_has_each_op_and_each_copy_of_a_run() -> Result<()> {
    let f = trace(|x| with_device("gpu:1", || cpu_only(anywhere(x)?)).and_then(likes_gpu));
    let (result, report) = report(|| machine().build()?.enter(|| f.call::<1>([&pair(2., 4.)])));
    assert_eq!(result?[0].to_vec::<f32>()?, [9., 10.]);
    let events: Vec<_> =
        report.events.iter().map(|event| (event.op, event.device, event.rule, event.bytes())).collect();
    let [host, gpu] = ["cpu:0", "gpu:1"].map(device);
    let expected = [
        ("copy", gpu, Rule::Assigned, 8),
        ("anywhere", gpu, Rule::Requested, 0),
        ("copy", host, Rule::Assigned, 8),
        ("cpu_only", host, Rule::MissingKernel, 0),
        ("likes_gpu", host, Rule::FollowsInputs, 0),
    ];
    assert_eq!(events, expected);
    Ok(())
}
