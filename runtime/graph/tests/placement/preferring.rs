//! Candidates and assignment with `prefer_gpu`.

use opsmith_core::op::OpDef;
use opsmith_core::placement::Rule;
use opsmith_core::placement::Strictness::{Default, Soft, Strict};
use opsmith_core::{Context, ErrorKind, Result, with_device};
use opsmith_graph::ir::{Fusion, Library, NodeKind, OpCall};

use crate::support::*;
use crate::test_ops::*;

#[test]
fn an_op_takes_the_best_device_that_has_a_kernel() {
    let f = trace(|_| likes_cpu(anywhere(cpu_source()?)?));
    assert_eq!(placed(preferring(Strict), &f), "cpu_source CPU:0, anywhere GPU:0, likes_cpu CPU:0");
}

#[test]
fn the_callers_device_comes_before_kernel_priority() -> Result<()> {
    let f = trace(|x| with_device("cpu", || anywhere(likes_gpu(x)?)).and_then(likes_cpu));
    let (module, _) = preferring(Strict).build()?.enter(|| with_device("gpu:1", || f.optimize()))?;
    assert_eq!(ops_of(&module.main), "likes_gpu CPU:0, anywhere CPU:0, likes_cpu GPU:1");
    Ok(())
}

#[test]
fn a_metadata_op_stays_beside_its_input_if_that_is_a_candidate() {
    let f = trace(|_| extent(read(&cpu_fresh()?)?, 0));
    assert_eq!(placed(preferring(Strict), &f), "cpu_fresh CPU:0, read CPU:0, extent CPU:0");
    let f = trace(|x| with_device("gpu", || extent(x, 0)));
    assert_eq!(placed(preferring(Strict), &f), "extent GPU:0");
    assert_eq!(ops_of(&place_from(preferring(Strict), &f, "gpu:1").unwrap().main), "extent GPU:1");
}

#[test]
fn an_identity_stays_beside_its_input_only_between_equal_requests() {
    let between = |after: &'static str| {
        let f = trace(|x| {
            let passed = identity(with_device("gpu:1", || anywhere(x))?)?;
            with_device(after, || anywhere(passed))
        });
        listing(&place(preferring(Strict), &f).main, |name| name == "identity")
    };
    assert_eq!(between("gpu:1"), "identity GPU:1");
    assert_eq!(between("cpu"), "identity GPU:0");
    let shared = trace(|x| identity(cpu_only(x)?).and_then(|y| Ok((cpu_only(&y)?, likes_cpu(&y)?))));
    assert!(placed(preferring(Strict), &shared).contains("identity GPU:0"));
}

#[test]
fn a_generator_goes_to_its_users_if_they_agree() {
    let agreeing = trace(|_| source().and_then(|x| Ok((cpu_only(&x)?, likes_cpu(&x)?))));
    let graph = place(preferring(Strict), &agreeing).main;
    assert_eq!(ops_of(&graph), "source CPU:0, cpu_only CPU:0, likes_cpu CPU:0");
    assert_eq!(rule_of(&graph, "source"), Rule::FollowsUsers);
    let differing =
        trace(|_| source().and_then(|x| Ok((cpu_only(&x)?, with_device("gpu:1", || anywhere(&x))?))));
    assert_eq!(placed(preferring(Strict), &differing), "source GPU:0, cpu_only CPU:0, anywhere GPU:1");
    let unable = trace(|_| gpu_only(cpu_source()?));
    assert_eq!(placed(preferring(Strict), &unable), "cpu_source CPU:0, gpu_only GPU:0");
}

#[test]
fn a_constant_is_a_generator() {
    let constants = |second: &'static str| {
        let f = trace(|x| Ok((with_device("cpu", || x + &pair(1., 2.))?, with_device(second, || x * x)?)));
        // Tracing gives each use a constant of its own.
        let f = edited(&f, |graph| {
            let constant = find(graph, "constant");
            graph.set_input(find(graph, "mul"), 1, constant.output(0)).unwrap();
            graph.set_name(constant, "weight");
            graph.add_control_edge(constant, find(graph, "mul"));
        });
        let graph = place(preferring(Strict), &f).main;
        let (_, weight) = graph.nodes().find(|(_, node)| node.name() == Some("weight")).unwrap();
        short(weight.placement().unwrap().device)
    };
    assert_eq!(constants("cpu"), "CPU:0");
    assert_eq!(constants("gpu:1"), "GPU:0");
}

#[test]
fn another_job_or_task_is_an_error_at_every_level() -> Result<()> {
    for (level, request) in LEVELS.into_iter().flat_map(|level| [(level, "/job:absent"), (level, "/task:1")])
    {
        let f = trace(|x| with_device(request, || anywhere(x)));
        assert_says(
            &refusal(preferring(level), &f),
            &["(anywhere)", request, "other jobs, replicas and tasks"],
        );
        let plain = trace(|x| anywhere(x));
        let error =
            preferring(level).build()?.enter(|| with_device(request, || plain.optimize())).unwrap_err();
        assert_says(&error, &[request, "other jobs"]);
    }
    Ok(())
}

#[test]
fn only_soft_placement_replaces_a_missing_device() {
    let f = trace(|x| with_device("gpu:9", || anywhere(x)));
    for level in [Strict, Default] {
        let parts = [
            "%1 (anywhere): no device matches /device:GPU:9",
            "GPU kernels: f32",
            "devices: simulated GPU:0",
        ];
        assert_says(&refusal(preferring(level), &f), &parts);
    }
    let graph = place(preferring(Soft), &f).main;
    assert_eq!((&*ops_of(&graph), rule_of(&graph, "anywhere")), ("anywhere GPU:0", Rule::MissingDevice));
}

#[test]
fn only_strict_placement_refuses_a_missing_kernel() {
    let f = trace(|x| with_device("gpu:1", || cpu_only(x)));
    let parts = ["(cpu_only)", "GPU:1 has no kernel for f32", "GPU kernels: none", "Strictness::Default"];
    assert_says(&refusal(preferring(Strict), &f), &parts);
    for level in [Default, Soft] {
        let graph = place(preferring(level), &f).main;
        assert_eq!((&*ops_of(&graph), rule_of(&graph, "cpu_only")), ("cpu_only CPU:0", Rule::MissingKernel));
    }
}

#[test]
fn an_op_with_no_kernel_on_any_present_type_fails() {
    let error = refusal(Context::builder().strictness(Soft), &trace(|x| gpu_only(x)));
    assert_says(&error, &["(gpu_only)", "only a GPU can run it"]);
}

#[test]
fn an_assigned_node_stays_if_its_device_exists_and_has_a_kernel() {
    let f = trace(|x| with_device("gpu:0", || anywhere(x)).and_then(cpu_only));
    assert_eq!(
        placed(preferring(Strict), &assigned(&f, "anywhere", "gpu:1")),
        "anywhere GPU:1, cpu_only CPU:0"
    );
    for (op, to, cause) in [("anywhere", "cpu:1", "the context lacks"), ("cpu_only", "gpu:0", "no kernel")] {
        let error = refusal(preferring(Soft), &assigned(&f, op, to));
        assert_eq!(error.kind(), ErrorKind::Graph);
        assert_says(&error, &[op, "is assigned to", cause]);
    }
}

#[test]
fn a_fusion_needs_a_kernel_for_every_step_and_a_join_needs_none() {
    let fused = |second: &'static OpDef| {
        let call = |op| OpCall::new(op, 1, .., &[]).unwrap();
        let steps = vec![(call(anywhere::def()), vec![0]), (call(second), vec![1])];
        let f = edited(&trace(|x| Ok(x.clone())), |graph| {
            let (kind, x) = (NodeKind::Fused(Fusion { steps, outputs: vec![2] }.into()), graph.results()[0]);
            let id = graph.add(kind, &[x], &Library::default()).unwrap();
            let join = graph.add(NodeKind::Join, &[], &Library::default()).unwrap();
            graph.add_control_edge(id, join);
            graph.set_results(&[id.output(0)]);
        });
        placed(preferring(Strict), &f)
    };
    assert_eq!(fused(anywhere::def()), "fused GPU:0, join GPU:0");
    assert_eq!(fused(cpu_only::def()), "fused CPU:0, join CPU:0");
}
