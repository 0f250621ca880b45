//! The pass `simple-device-assignment`.

use opsmith_core::{Result, with_device};
use opsmith_graph::ir::{Graph, Module};
use opsmith_graph::pass::Config;
use opsmith_graph::{Function, cond};

use crate::support::*;
use crate::test_ops::*;

fn after(pipeline: &str, function: &Function) -> Result<Module> {
    place_from(machine(), &function.with_config(Config::new().pipeline(pipeline)?), "gpu:1")
}

fn request(graph: &Graph, name: &str) -> String {
    let request = graph[find(graph, name)].request();
    if request.is_empty() { "none".to_owned() } else { request.to_string() }
}

#[test]
fn an_empty_request_is_filled_and_any_other_is_kept() -> Result<()> {
    let f = trace(|x| {
        let kept = with_device("cpu", || likes_gpu(anywhere(x)?))?;
        with_device("/job:localhost", || &kept * &kept).and_then(likes_cpu)
    });
    let graph = after("simple-device-assignment{default-device=gpu}", &f)?.main;
    let requests = ["anywhere", "mul", "likes_cpu"].map(|name| request(&graph, name));
    assert_eq!(requests, ["/device:CPU:*", "/job:localhost", "/device:GPU:*"]);
    Ok(())
}

#[test]
fn the_default_is_the_cpu_under_either_name_and_only_when_it_is_named() -> Result<()> {
    let f = trace(|x| anywhere(x));
    for name in ["simple-device-assignment", "tf-simple-device-assignment"] {
        assert_eq!(ops_of(&after(name, &f)?.main), "anywhere CPU:0");
    }
    assert_eq!(ops_of(&after("default", &f)?.main), "anywhere GPU:1");
    Ok(())
}

#[test]
fn it_reaches_into_branches_and_leaves_structure_alone() -> Result<()> {
    let f = trace(|x| cond(&under_three((x.flip(0)? + &pair(1., 2.))?)?, || anywhere(x), || Ok(x.clone())));
    let module = after("simple-device-assignment{default-device=gpu:0}", &f)?;
    for name in ["argument", "constant", "slice", "cond"] {
        assert_eq!(request(&module.main, name), "none", "{name}");
    }
    assert_eq!(request(&module.library[module.callees()?[0]], "anywhere"), "/device:GPU:0");
    Ok(())
}

#[test]
fn the_device_must_parse_and_the_rest_is_left_to_the_placer() -> Result<()> {
    let junk = Config::new().pipeline("simple-device-assignment{default-device=junk}").unwrap_err();
    assert_says(&junk, &["junk", "not a device name"]);
    let f = trace(|x| cpu_only(x));
    let graph = after("simple-device-assignment{default-device=gpu}", &f)?.main;
    assert_eq!((&*request(&graph, "cpu_only"), &*ops_of(&graph)), ("/device:GPU:*", "cpu_only CPU:0"));
    let missing = after("simple-device-assignment{default-device=gpu:9}", &f).unwrap_err();
    assert_says(&missing, &["no device matches /device:GPU:9"]);
    Ok(())
}
