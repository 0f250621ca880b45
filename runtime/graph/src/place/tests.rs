//! Splitting and linking, and the cost of large graphs. The placer's rules are tested from outside.

use opsmith_core::placement::{Placement, Rule};
use opsmith_core::{Context, Device, Resource, Result, Tensor, ops, with_device};

use super::{Piece, Target, insert_copies, link, partition, place};
use crate::ir::{ControlReturn, Graph, Library, Module, NodeId, NodeKind, ValueId};
use crate::{Arg, Function, cond};

fn context() -> Context {
    Context::builder().simulated_gpus(2).build().unwrap()
}

/// The first argument is on GPU:0, and the second on the host.
fn placed(body: impl Fn([Tensor; 2]) -> Result<Vec<Tensor>>) -> Module {
    let mut module = Function::trace([Arg::f32([2]), Arg::f32([2])], body).unwrap().module().clone();
    let context = context();
    let devices = vec![context.devices()[0], Device::HOST];
    context.enter(|| Target::new(&module, devices).and_then(|target| place(&mut module, &target))).unwrap();
    module
}

fn find(graph: &Graph, name: &str) -> NodeId {
    graph.nodes().find(|(_, node)| node.kind().to_string().starts_with(name)).unwrap().0
}

/// Three devices, with a control edge from `neg` on GPU:0 to `mul` on GPU:1, which is a control return.
fn sample() -> Graph {
    let mut graph = placed(|[a, b]| {
        let far = with_device("gpu:1", || &b * &b)?;
        Ok(vec![with_device("cpu", || &far - 1.0)?, (-&a)?, b])
    })
    .main;
    let (neg, mul) = (find(&graph, "neg"), find(&graph, "mul"));
    graph.add_control_edge(neg, mul);
    graph.set_control_returns(
        [("first", mul), ("second", neg)]
            .map(|(name, node)| ControlReturn { name: name.to_owned(), node })
            .into(),
    );
    graph
}

fn kinds(graph: &Graph) -> String {
    let kinds = graph.nodes().map(|(_, node)| node.kind().to_string().split('{').next().unwrap().to_owned());
    kinds.collect::<Vec<_>>().join(" ")
}

/// All that a run depends on, with nodes numbered by their turn. Constants and the copies that were
/// inserted have no turn of their own, so they are spelled out where they are read.
fn behaviour(graph: &Graph) -> Vec<String> {
    let has_turn = |id: &NodeId| match graph[*id].kind() {
        NodeKind::Transfer { .. } => graph[*id].placement().unwrap().rule != Rule::Assigned,
        kind => !matches!(kind, NodeKind::Constant(_)),
    };
    let order: Vec<_> = graph.order().unwrap().into_iter().filter(has_turn).collect();
    let turn = |id: NodeId| match order.iter().position(|&other| other == id) {
        Some(turn) => format!("#{turn}"),
        None => graph[id].kind().to_string(),
    };
    let name = |id: NodeId| match graph[id].kind() {
        NodeKind::Transfer { input_of } => {
            let (source, policy) = (graph[id].inputs()[0], input_of.map(|(op, index)| (op.name(), index)));
            format!("{} of {}.{} for {policy:?}", turn(id), turn(source.node), source.index())
        }
        _ => turn(id),
    };
    let value = |value: &ValueId| (name(value.node), value.index(), graph.device_of(*value));
    let line = |&id: &NodeId| {
        let node = &graph[id];
        let inputs: Vec<_> = node.inputs().iter().map(value).collect();
        let control: Vec<_> = node.control_inputs().iter().map(|&before| name(before)).collect();
        format!("{} {inputs:?} {control:?} {:?}", node.kind(), node.placement())
    };
    let arguments = graph.arguments().iter().map(|&id| name(id));
    let controls = graph.control_returns().iter().map(|control| control.name.clone() + &name(control.node));
    let results = graph.results().iter().map(|result| format!("{:?}", value(result)));
    let copies = kinds(graph).matches("copy").count().to_string();
    order.iter().map(line).chain(arguments).chain(results).chain(controls).chain([copies]).collect()
}

fn assert_round_trip(graph: &Graph) {
    let mut copied = graph.clone();
    insert_copies(&mut copied).unwrap();
    for original in [graph, &copied] {
        let linked = link(original, partition(original).unwrap()).unwrap();
        assert_eq!(behaviour(&linked), behaviour(&copied), "{linked}\n{copied}");
    }
}

fn refusal(edit: impl FnOnce(&mut Vec<Piece>)) -> String {
    let graph = sample();
    let mut pieces = partition(&graph).unwrap();
    edit(&mut pieces);
    link(&graph, pieces).unwrap_err().to_string()
}

#[test]
fn each_piece_has_its_nodes_and_its_share_of_the_signature() -> Result<()> {
    let pieces = partition(&sample())?;
    assert_eq!(pieces.iter().map(|piece| piece.device).collect::<Vec<_>>(), &context().devices()[..]);
    assert_eq!(
        pieces.iter().map(|piece| kinds(&piece.graph)).collect::<Vec<_>>(),
        ["argument neg send", "receive receive mul send", "argument send constant receive sub"]
    );
    let shares = pieces.iter().map(|Piece { graph, .. }| {
        let names: Vec<_> = graph.control_returns().iter().map(|control| control.name.as_str()).collect();
        (graph.arguments().len(), graph.results().len(), names.concat())
    });
    assert_eq!(
        shares.collect::<Vec<_>>(),
        [(1, 1, "second".into()), (0, 0, "first".into()), (1, 2, String::new())]
    );
    pieces.iter().try_for_each(|piece| piece.graph.verify(&Library::default()))
}

#[test]
fn linking_untouched_pieces_is_inserting_copies() -> Result<()> {
    assert_round_trip(&sample());
    let (handle, weight) = (Resource::new(())?, Tensor::full(2.0f32, [2])?);
    for seed in 0..200 {
        let module = placed(|inputs| {
            let (mut rng, mut values) = (fastrand::Rng::with_seed(seed), Vec::from(inputs));
            values.push(weight.clone());
            for _ in 0..10 {
                let [x, y] = [(); 2].map(|()| values[rng.usize(..values.len())].clone());
                let request = ["", "cpu", "gpu:0", "gpu:1"][rng.usize(..4)];
                values.push(with_device(request, || match rng.u8(..7) {
                    0 => ops::identity(&x),
                    1 => x.flip(0),
                    2 => x.to_device(request),
                    3 => &x + &ops::extent(&y, 0)?.cast(x.dtype())?,
                    4 => Ok(ops::identity_n(&[handle.handle(), &x])?.remove(1)),
                    5 => cond(&Tensor::full(true, [])?, || -&x, || Ok(y.clone())),
                    _ => &x * &y,
                })?);
            }
            Ok(values.split_off(8))
        });
        assert_round_trip(&module.main);
    }
    Ok(())
}

#[test]
fn a_node_that_a_pass_adds_runs_on_its_pieces_device() -> Result<()> {
    let graph = sample();
    let mut pieces = partition(&graph)?;
    let piece = &mut pieces[1].graph;
    let product = find(piece, "mul").output(0);
    let doubled = piece.build([product], |[x]| &x + &x)?[0];
    piece.replace_uses(product, doubled)?;
    let linked = link(&graph, pieces)?;
    let far = context().devices()[1];
    assert_eq!(
        linked[find(&linked, "add")].placement(),
        Some(Placement { device: far, rule: Rule::Assigned })
    );
    let function = Function::new(Module { main: linked, library: Library::default() })?;
    let x = Tensor::full(3.0f32, [2])?;
    let results = context().enter(|| function.call_all(&[&x.to_device("gpu:0")?, &x]))?;
    let firsts = results.iter().map(|result| Ok(result.to_vec::<f32>()?[0]));
    assert_eq!(firsts.collect::<Result<Vec<_>>>()?, [17., -3., 3.]);
    Ok(())
}

#[test]
fn a_control_edge_into_a_send_holds_back_what_receives() -> Result<()> {
    let graph = sample();
    let mut pieces = partition(&graph)?;
    let piece = &mut pieces[2].graph;
    let join = piece.add(NodeKind::Join, &[], &Library::default())?;
    piece.add_control_edge(join, find(piece, "send"));
    let linked = link(&graph, pieces)?;
    assert!(linked[find(&linked, "mul")].control_inputs().contains(&find(&linked, "join")), "{linked}");
    Ok(())
}

#[test]
fn broken_pieces_are_refused() {
    fn remove(piece: &mut Piece, name: &str) {
        piece.graph.remove(find(&piece.graph, name));
    }
    fn send(piece: &mut Piece, channel: usize, after: Option<&str>) {
        let id = piece.graph.add(NodeKind::Send { channel }, &[], &Library::default()).unwrap();
        after.into_iter().for_each(|name| piece.graph.add_control_edge(find(&piece.graph, name), id));
    }
    type Edit = fn(&mut Vec<Piece>);
    let cases: [(Edit, &str); 9] = [
        (|pieces| remove(&mut pieces[2], "send"), "GPU:1: channel 0 has a `Receive` but no `Send`"),
        (|pieces| send(&mut pieces[0], 0, None), "channel 0 has a second `Send`"),
        (
            |pieces| {
                remove(&mut pieces[2], "send");
                send(&mut pieces[2], 0, None);
            },
            "channel 0 must bring f32[2], but nothing is sent",
        ),
        (
            |pieces| {
                remove(&mut pieces[0], "send");
                send(&mut pieces[2], 1, Some("sub"));
            },
            "depends on itself",
        ),
        (|pieces| remove(&mut pieces[1], "receive"), "which was removed"),
        (|pieces| pieces[2].graph.set_results(&[]), "it has 0 results, but had 2"),
        (|pieces| remove(&mut pieces[2], "sub"), "result 0 of the function is gone"),
        (
            |pieces| pieces[1].graph.set_control_returns(Vec::new()),
            "the control return \"first\" is in no piece",
        ),
        (|pieces| drop(pieces.remove(0)), "is missing; keep every piece"),
    ];
    for (edit, expected) in cases {
        let message = refusal(edit);
        assert!(message.contains(expected), "{expected:?} is not in: {message}");
    }
}

#[test]
fn a_graph_that_is_not_placed_cannot_be_split() -> Result<()> {
    let function = Function::trace([Arg::f32([2])], |[x]| -&x)?;
    assert!(partition(&function.module().main).unwrap_err().to_string().contains("has no device"));
    Ok(())
}

#[test]
fn long_and_wide_graphs_need_no_deep_stack() -> Result<()> {
    const NODES: usize = 100_000;
    let context = context();
    let model = Function::trace([Arg::f32([2])], |[x]| -&x)?.module().main.clone();
    let (neg, gpus) = (find(&model, "neg"), [0, 1].map(|index| context.devices()[index].spec()));
    // A chain and a fan that alternate between two GPUs, and a fan of one label.
    for (is_chain, is_labelled, copies) in [(true, false, NODES), (false, false, 2), (false, true, 0)] {
        let mut module = Module::default();
        let graph = &mut module.main;
        let mut values = vec![graph.add_argument("x", model.type_of(neg.output(0)).clone())];
        for index in 0..NODES {
            let id = graph.add_copy_of(&model, neg, &[values[if is_chain { index } else { 0 }]]);
            if is_labelled {
                graph.add_label(id, "all")
            } else {
                graph.set_request(id, gpus[index % 2].clone())
            }
            values.push(id.output(0));
        }
        graph.set_results(&values);
        context.enter(|| {
            Target::new(&module, vec![Device::HOST]).and_then(|target| place(&mut module, &target))
        })?;
        assert_eq!(link(&module.main, partition(&module.main)?)?.len(), 1 + NODES + copies);
    }
    Ok(())
}
