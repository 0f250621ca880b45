//! Colocation by resources and by labels, with `prefer_gpu`.

use opsmith_core::placement::Rule;
use opsmith_core::placement::Strictness::{Default, Soft, Strict};
use opsmith_core::{ErrorKind, Result, with_device};
use opsmith_graph::{Function, colocate};

use crate::support::*;
use crate::test_ops::*;

#[test]
fn a_variable_goes_where_its_update_has_a_kernel() {
    let f = trace(|x| cpu_update(&fresh()?, x));
    assert_eq!(placed(preferring(Strict), &f), "fresh CPU:0, cpu_update CPU:0");
}

#[test]
fn a_variable_and_an_update_with_no_common_type_fail_even_softly() {
    let f = trace(|x| cpu_update(&gpu_fresh()?, x));
    for level in LEVELS {
        let parts =
            ["(cpu_update) must share", "no type of device", "(gpu_fresh); request: none; runs on: GPU"];
        assert_says(&refusal(preferring(level), &f), &parts);
    }
}

#[test]
fn the_request_of_a_variable_replaces_that_of_its_update() {
    let f = trace(|x| {
        let variable = with_device("gpu:0", fresh)?;
        with_device("cpu", || update(&variable, x))
    });
    let module = place(preferring(Strict), &f);
    assert_eq!(ops_of(&module.main), "fresh GPU:0, update GPU:0");
    assert_eq!(["fresh", "update"].map(|op| rule_of(&module.main, op)), [Rule::Requested, Rule::Resource]);
}

#[test]
fn a_variable_with_no_request_takes_that_of_its_first_update() {
    let f = trace(|x| {
        let variable = fresh()?;
        with_device("cpu", || update(&variable, x))?;
        with_device("gpu:1", || read(&variable))
    });
    assert_eq!(placed(preferring(Strict), &f), "fresh CPU:0, update CPU:0, read CPU:0");
}

#[test]
fn one_op_cannot_read_resources_that_ask_for_two_devices() {
    let f = trace(|_| read_both(&with_device("cpu", fresh)?, &with_device("gpu", fresh)?));
    for level in LEVELS {
        let parts =
            ["(read_both)", "resources ask for both", "/device:CPU:*", "/device:GPU:*", "colocation_exempt"];
        assert_says(&refusal(preferring(level), &f), &parts);
    }
}

#[test]
fn one_op_cannot_read_resources_that_live_on_two_devices() -> Result<()> {
    let [a, b] =
        machine().build()?.enter(|| Ok([with_device("gpu:0", fresh)?, with_device("gpu:1", fresh)?]))?;
    let error = refusal(preferring(Soft), &trace(|_| read_both(&a, &b)));
    assert_says(&error, &["fixed to both", "GPU:0", "GPU:1"]);
    Ok(())
}

#[test]
fn a_resource_moves_to_its_reader_unless_it_is_assigned_or_placement_is_strict() {
    let f = trace(|_| gpu_read(&with_device("cpu", fresh)?));
    for level in [Default, Soft] {
        let module = place(preferring(level), &f);
        assert_eq!(ops_of(&module.main), "fresh GPU:0, gpu_read GPU:0");
        assert_eq!(rule_of(&module.main, "fresh"), Rule::MissingKernel);
    }
    assert_says(
        &refusal(preferring(Strict), &f),
        &["no kernel for every op of its group", "member: ", "strict"],
    );
    assert_says(
        &refusal(preferring(Soft), &assigned(&f, "fresh", "cpu:0")),
        &["fixed to CPU:0", "no kernel"],
    );
}

#[test]
fn relaxing_keeps_what_the_resource_asked_for_if_it_can() {
    let f = trace(|x| {
        let variable = with_device("cpu", fresh)?;
        with_device("cpu:7", || update(&variable, x))
    });
    assert_eq!(placed(preferring(Soft), &f), "fresh CPU:0, update CPU:0");
    assert_says(&refusal(preferring(Default), &f), &["no device matches /device:CPU:7"]);
}

#[test]
fn an_exempt_op_leaves_resources_where_they_are() {
    let f = trace(|_| {
        let [a, b] = [with_device("cpu", fresh)?, with_device("gpu:1", fresh)?];
        let passed = identity_n(&[a.handle(), b.handle()])?;
        passed.iter().map(|handle| read(&Variable::from_handle(handle)?)).collect::<Result<Vec<_>>>()
    });
    let graph = place(preferring(Strict), &f).main;
    assert_eq!(ops_of(&graph), "fresh CPU:0, fresh GPU:1, identity_n GPU:0, read CPU:0, read GPU:1");
    let passed = graph.outputs(find(&graph, "identity_n")).map(|handle| graph.device_of(handle).unwrap());
    assert_eq!(passed.collect::<Vec<_>>(), [device("cpu:0"), device("gpu:1")]);
}

#[test]
fn identity_is_not_exempt() {
    let f = trace(|_| read(&Variable::from_handle(&identity(cpu_fresh()?.handle())?)?));
    assert_eq!(placed(preferring(Strict), &f), "cpu_fresh CPU:0, identity CPU:0, read CPU:0");
}

#[test]
fn control_edges_join_nothing() {
    let f = trace(|_| Ok((read(&cpu_fresh()?)?, read(&fresh()?)?)));
    assert_eq!(placed(preferring(Strict), &f), "cpu_fresh CPU:0, read CPU:0, fresh GPU:0, read GPU:0");
}

#[test]
fn a_label_joins_nodes() {
    let f = trace(|x| colocate("a", || cpu_only(anywhere(x)?)));
    let graph = place(preferring(Strict), &f).main;
    assert_eq!(ops_of(&graph), "anywhere CPU:0, cpu_only CPU:0");
    assert_eq!(rule_of(&graph, "cpu_only"), Rule::Colocated);
}

#[test]
fn a_name_is_a_label() {
    let f = trace(|x| colocate("arg0", || anywhere(x)));
    assert_eq!(ops_of(&place_from(preferring(Strict), &f, "gpu:1").unwrap().main), "anywhere GPU:1");
}

#[test]
fn nodes_of_one_label_with_no_common_type_part_unless_placement_is_strict() {
    let f = trace(|x| colocate("a", || gpu_only(cpu_only(x)?)));
    let error = refusal(preferring(Strict), &f);
    assert_eq!(error.kind(), ErrorKind::Device);
    assert_says(&error, &["(gpu_only)", "label \"a\"", "runs on: CPU", "runs on: GPU", "Strictness::Soft"]);
    for level in [Default, Soft] {
        let graph = place(preferring(level), &f).main;
        assert_eq!(ops_of(&graph), "cpu_only CPU:0, gpu_only GPU:0");
        assert!(rule_of(&graph, "gpu_only").is_relaxed());
    }
}

#[test]
fn requests_of_one_label_merge_and_only_soft_placement_drops_a_clash() {
    let asking = |first: &'static str, second: &'static str| {
        trace(move |x| {
            colocate("a", || {
                with_device(first, || anywhere(x)).and_then(|y| with_device(second, || anywhere(y)))
            })
        })
    };
    assert_eq!(placed(preferring(Strict), &asking("gpu", "gpu:1")), "anywhere GPU:1, anywhere GPU:1");
    let clash = asking("cpu", "gpu:1");
    for level in [Strict, Default] {
        assert_says(&refusal(preferring(level), &clash), &["asks for both /device:CPU:* and /device:GPU:1"]);
    }
    assert_eq!(placed(preferring(Soft), &clash), "anywhere GPU:0, anywhere GPU:0");
}

#[test]
fn a_join_that_fails_changes_neither_side() {
    let f = trace(|x| colocate("a", || likes_gpu(likes_cpu(anywhere(x)?)?)));
    let f = assigned(&assigned(&f, "anywhere", "gpu:1"), "likes_cpu", "cpu:0");
    assert_eq!(placed(preferring(Soft), &f), "anywhere GPU:1, likes_cpu CPU:0, likes_gpu GPU:1");
    assert_says(&refusal(preferring(Default), &f), &["fixed to both"]);
}

#[test]
fn a_group_has_the_priority_of_its_members_unless_they_disagree() {
    let one = trace(|x| colocate("a", || likes_cpu(anywhere(x)?)));
    assert_eq!(placed(preferring(Strict), &one), "anywhere CPU:0, likes_cpu CPU:0");
    let both = trace(|x| colocate("a", || likes_gpu(likes_cpu(x)?)));
    assert_eq!(placed(preferring(Strict), &both), "likes_cpu GPU:0, likes_gpu GPU:0");
}

#[test]
fn a_message_lists_only_the_first_members_of_a_large_group() {
    let f = trace(|x| {
        let variable = gpu_fresh()?;
        (0..20).try_for_each(|_| update(&variable, x)).and_then(|()| cpu_update(&variable, x))
    });
    assert_says(&refusal(preferring(Soft), &f), &["(cpu_update); request", "and 14 more members"]);
}

#[test]
fn a_placed_graph_can_be_placed_again_for_a_new_node() -> Result<()> {
    let f = trace(|x| colocate("a", || gpu_only(cpu_only(x)?)));
    let mut module = place(preferring(Default), &f);
    let result = module.main.results()[0];
    let results = module.main.build([result], |[x]| anywhere(x))?;
    module.main.set_results(&results);
    let again = bare(Function::new(module)?);
    assert_eq!(placed(preferring(Default), &again), "cpu_only CPU:0, gpu_only GPU:0, anywhere GPU:0");
    Ok(())
}
