use opsmith_core::placement::{ContextBuilder, Placement, Rule, Strictness};
use opsmith_core::{Context, Device, Error, Result, Tensor};
use opsmith_graph::ir::{Graph, Module, NodeId};
use opsmith_graph::pass::Config;
use opsmith_graph::{Arg, Function, Values};

pub const LEVELS: [Strictness; 3] = [Strictness::Strict, Strictness::Default, Strictness::Soft];

/// The host and two GPUs.
pub fn machine() -> ContextBuilder {
    Context::builder().simulated_gpus(2)
}

/// As TensorFlow places.
pub fn preferring(strictness: Strictness) -> ContextBuilder {
    machine().prefer_gpu(true).strictness(strictness)
}

pub fn device(name: &str) -> Device {
    let context = machine().cpus(2).build().unwrap();
    context.devices().matching(&name.parse().unwrap()).next().unwrap()
}

pub fn short(device: Device) -> String {
    format!("{}:{}", device.backend().device_type(), device.id())
}

pub fn pair(a: f32, b: f32) -> Tensor {
    Tensor::from_vec(vec![a, b], [2]).unwrap()
}

/// The function with no pass, so that the placer sees every node that was traced.
pub fn bare(function: Function) -> Function {
    function.with_config(Config::new().pipeline("").unwrap())
}

/// A function of one pair of floats.
pub fn trace<R: Values>(body: impl Fn(&Tensor) -> Result<R>) -> Function {
    bare(Function::trace([Arg::f32([2])], |[x]| body(&x)).unwrap())
}

/// The function with its main graph edited.
pub fn edited(function: &Function, edit: impl FnOnce(&mut Graph)) -> Function {
    let mut module = function.module().clone();
    edit(&mut module.main);
    bare(Function::new(module).unwrap())
}

/// The function with its first node of this name assigned.
pub fn assigned(function: &Function, name: &str, to: &str) -> Function {
    let placement = Placement { device: device(to), rule: Rule::Assigned };
    edited(function, |graph| graph.set_placement(find(graph, name), placement))
}

fn name_of(graph: &Graph, id: NodeId) -> String {
    graph[id].kind().to_string().split('{').next().unwrap().to_owned()
}

pub fn find(graph: &Graph, name: &str) -> NodeId {
    let found = graph.nodes().map(|(id, _)| id).find(|&id| name_of(graph, id) == name);
    found.unwrap_or_else(|| panic!("no `{name}` in {graph}"))
}

pub fn rule_of(graph: &Graph, name: &str) -> Rule {
    graph[find(graph, name)].placement().unwrap().rule
}

/// The placed module, for arguments that are all on one device.
pub fn place_from(context: ContextBuilder, function: &Function, from: &str) -> Result<Module> {
    let devices = function.module().main.arguments().iter().map(|_| device(from));
    context.build()?.enter(|| Ok(function.optimize_for(devices)?.0))
}

pub fn place(context: ContextBuilder, function: &Function) -> Module {
    place_from(context, function, "cpu:0").unwrap()
}

/// Each node that `keep` takes, with its device, in the order in which they run.
pub fn listing(graph: &Graph, keep: impl Fn(&str) -> bool) -> String {
    let nodes =
        graph.order().unwrap().into_iter().map(|id| (name_of(graph, id), graph[id].placement().unwrap()));
    let lines = nodes.filter(|(name, _)| keep(name)).map(|(name, at)| format!("{name} {}", short(at.device)));
    lines.collect::<Vec<_>>().join(", ")
}

/// The listing without arguments, constants and copies.
pub fn ops_of(graph: &Graph) -> String {
    listing(graph, |name| !["argument", "constant", "copy"].contains(&name))
}

pub fn placed(context: ContextBuilder, function: &Function) -> String {
    ops_of(&place(context, function).main)
}

pub fn refusal(context: ContextBuilder, function: &Function) -> Error {
    place_from(context, function, "cpu:0").unwrap_err()
}

#[track_caller]
pub fn assert_says(error: &Error, parts: &[&str]) {
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
}
