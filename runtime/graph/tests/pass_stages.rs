//! The order of stages and phases, the graphs that a pass visits, and what the manager holds it to.

extern crate opsmith_rewrite_fixture as opsmith;

use std::cell::RefCell;

use opsmith::graph::ir::{ControlReturn, Graph, Library, Module, NodeKind};
use opsmith::graph::pass::{self, Changed, Config, PartitionContext, PassContext, PassReport};
use opsmith::graph::{Arg, Function, cond};
use opsmith::ops::{add, cast, neg};
use opsmith::{Context, DType, Error, ErrorKind, Result, Tensor, pass, with_device};

thread_local! {
    static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

fn log(entry: impl Into<String>) -> Result<Changed> {
    LOG.with_borrow_mut(|log| log.push(entry.into()));
    Ok(Changed::No)
}

macro_rules! logging {
    ($($function:ident $name:literal $stage:ident $phase:literal;)*) => {$(
        /// Logs its name, and whether the graph is placed.
        #[pass(name = $name, stage = $stage, phase = $phase)]
        fn $function(cx: &mut PassContext) -> Result<Changed> {
            let is_placed = cx.graph.nodes().all(|(_, node)| node.placement().is_some());
            log(format!("{}{}", $name, if is_placed { " placed" } else { "" }))
        }
    )*};
}

logging! {
    late "late" post_rewrite -100;
    ten "ten" pre_placement 10;
    zero_b "zero-b" pre_placement 0;
    zero_a "zero-a" pre_placement 0;
    five "five" pre_placement 5;
    after "after" post_placement 100;
}

/// Does what the setting `first` says.
#[pass(name = "first", stage = function)]
fn first(cx: &mut PassContext, #[option(default = 0)] level: u8) -> Result<Changed> {
    log(format!("first {level}: {} devices, {} functions", cx.devices.len(), cx.library.ids().len()))?;
    misbehave(cx, "first")
}

/// Does what the setting `rogue` says.
#[pass(name = "rogue", stage = manual)]
fn rogue(cx: &mut PassContext) -> Result<Changed> {
    misbehave(cx, "rogue")
}

fn misbehave(cx: &mut PassContext, key: &str) -> Result<Changed> {
    let (Some(action), graph) = (cx.config.get(key), &mut *cx.graph) else { return Ok(Changed::No) };
    let (argument, result) = (graph.arguments()[0].output(0), graph.results()[0]);
    match action.trim_end_matches(" and report") {
        "fail" => return Err(Error::new(ErrorKind::Argument, "as asked")),
        "rename" => {
            let node = graph.build([argument], |[x]| add(&x, 1.0))?[0].node;
            graph.set_name(node, "b");
            graph.set_control_returns(vec![ControlReturn { name: "done".to_owned(), node }]);
        }
        "forget" => graph.set_control_returns(Vec::new()),
        "remove" => graph.remove(graph.control_returns()[0].node),
        "dangle" => graph.remove(result.node),
        "retype" => {
            let wide = graph.build([result], |[x]| cast(&x, DType::F64))?;
            graph.set_results(&wide);
        }
        "swap" => {
            // As many edits and nodes as before, so that the counts alone show nothing.
            let mut other = Graph::default();
            let x = other.add_argument("x", graph.type_of(argument).clone());
            let wide = other.build([x], |[x]| cast(&x, DType::F64))?;
            while other.edits() < graph.edits() {
                other.set_results(&wide);
            }
            *graph = other;
        }
        other => panic!("no action {other}"),
    }
    Ok(if action.ends_with(" and report") { Changed::ControlReturns } else { Changed::No })
}

/// Logs which graph it is given, and has the main one call a new function.
#[pass(name = "visit", stage = manual)]
fn visit(cx: &mut PassContext) -> Result<Changed> {
    log(cx.function.map_or("main".to_owned(), |id| format!("{id} of {}", cx.library[id].len())))?;
    if cx.is_main() {
        let unused = cx.library.add(Graph::default());
        let called = cx.library.add(cx.library[unused].clone());
        cx.graph.add(NodeKind::Call(called), &[], cx.library)?;
        cx.note("added a call");
    }
    Ok(cx.is_main().into())
}

/// Logs the pieces, and does what the setting `pieces` says to the first.
#[pass(name = "pieces", stage = post_partition)]
fn pieces(cx: &mut PartitionContext) -> Result<Changed> {
    log(format!("{} pieces", cx.pieces.len()))?;
    let on_gpu = cx.pieces.iter_mut().find(|piece| piece.device.is_simulated());
    let (Some(action), Some(piece)) = (cx.config.get("pieces"), on_gpu) else { return Ok(Changed::No) };
    let graph = &mut piece.graph;
    let id = graph.nodes().find(|(_, node)| node.kind().op().is_some()).unwrap().0;
    if action == "negate" {
        let negated = graph.build([id.output(0)], |[x]| neg(&x))?[0];
        graph.replace_uses(id.output(0), negated)?;
    } else {
        graph.remove(id);
    }
    Ok(Changed::Yes)
}

fn negation() -> Result<Function> {
    Function::trace([Arg::f32([2])], |[x]| neg(&x))
}

/// A function with the control return `done`, whose node is named `a`.
fn with_control_return() -> Result<Function> {
    let mut main = negation()?.module().main.clone();
    let node = main.build([main.results()[0]], |[x]| add(&x, &x))?[0].node;
    main.set_name(node, "a");
    main.set_control_returns(vec![ControlReturn { name: "done".to_owned(), node }]);
    Function::new(Module { main, library: Library::default() })
}

fn optimized(
    function: Result<Function>,
    pipeline: &str,
    key: &str,
    action: &str,
) -> Result<(Module, PassReport)> {
    function?.with_config(Config::new().pipeline(pipeline)?.set(key, action)).optimize()
}

fn failure(function: Result<Function>, key: &str, action: &str) -> String {
    optimized(function, "rogue", key, action).unwrap_err().to_string()
}

const FIRST: &str = "first 0: 1 devices, 0 functions";

#[test]
fn stages_run_in_order_then_phases_then_names() -> Result<()> {
    negation()?.optimize()?;
    assert_eq!(
        LOG.take(),
        [FIRST, "zero-a", "zero-b", "five", "ten", "after placed", "late placed", "1 pieces"]
    );
    Ok(())
}

#[test]
fn whatever_the_text_the_function_pass_is_first_and_the_pieces_are_last() -> Result<()> {
    optimized(negation(), "", "", "")?;
    assert_eq!(LOG.take(), [FIRST]);
    optimized(negation(), "pieces,ten,first{level=3},late,ten", "", "")?;
    assert_eq!(
        LOG.take(),
        ["first 3: 1 devices, 0 functions", "ten", "late placed", "ten placed", "1 pieces"]
    );
    assert!(Config::new().pipeline("first,first").unwrap_err().to_string().contains("runs once"));
    Ok(())
}

#[test]
fn any_one_pass_can_be_turned_off() -> Result<()> {
    let names = |config| -> Result<Vec<_>> {
        Ok(negation()?.with_config(config).optimize()?.1.rows.iter().map(|row| row.name).collect())
    };
    let all = names(Config::new())?;
    for pass in pass::all()? {
        let others: Vec<_> = all.iter().copied().filter(|&name| name != pass.name).collect();
        assert_eq!(names(Config::new().without(pass.name)?)?, others);
    }
    assert!(Config::new().without("place").is_err());
    Ok(())
}

#[test]
fn callees_are_visited_first_and_new_ones_after() -> Result<()> {
    let function = Function::trace([Arg::new(DType::Bool, [1]), Arg::f32([2])], |[choice, x]| {
        cond(&choice, || neg(&x), || Ok(x.clone()))
    });
    let (_, report) = optimized(function, "visit", "", "")?;
    assert_eq!(LOG.take(), ["first 0: 1 devices, 2 functions", "@0 of 0", "@1 of 0", "main", "@3 of 0"]);
    let row = report.row("visit").unwrap();
    assert_eq!((row.changed, row.nodes_after - row.nodes_before), (true, 1));
    assert!(!report.row("first").unwrap().changed);
    let text = report.to_string();
    assert!(text.contains("6 -> 7  visit\n") && text.contains("1 x added a call"), "{text}");
    Ok(())
}

#[test]
fn an_error_of_the_function_pass_is_unchanged_and_stops_all_else() {
    let error = optimized(negation(), "default", "first", "fail").unwrap_err();
    assert_eq!(error, Error::new(ErrorKind::Argument, "as asked"));
    assert_eq!(LOG.take(), [FIRST]);
}

#[test]
fn reported_control_returns_take_the_names_of_their_nodes() -> Result<()> {
    let mapping = |key, action| -> Result<Vec<_>> {
        let main = optimized(with_control_return(), "default", key, action)?.0.main;
        let pair =
            |control: &ControlReturn| format!("{} -> {}", control.name, main[control.node].name().unwrap());
        Ok(main.control_returns().iter().map(pair).collect())
    };
    assert_eq!(mapping("", "")?, ["done -> a"]);
    assert_eq!(mapping("first", "rename and report")?, ["b -> b"]);
    assert!(mapping("first", "forget and report")?.is_empty());
    Ok(())
}

#[test]
fn control_returns_cannot_change_unreported_or_after_the_function_pass() {
    for key in ["first", "rogue"] {
        for action in ["rename", "forget", "remove"] {
            let message = failure(with_control_return(), key, action);
            assert!(
                message.starts_with(&format!("the pass `{key}` ")) && message.contains("\"done\""),
                "{message}"
            );
        }
    }
    assert!(failure(with_control_return(), "rogue", "forget and report").contains("they are frozen"));
}

#[test]
fn a_pass_that_breaks_the_graph_is_named_although_it_reports_nothing() {
    let broken = "the pass `rogue` left a broken graph: ";
    let retyped =
        format!("{broken}the function's results were (f32[2]), and are now (f64[2]); keep their types");
    assert!(
        failure(negation(), "rogue", "dangle").starts_with(&format!("{broken}result 0 is %1, which is gone"))
    );
    assert_eq!(failure(negation(), "rogue", "retype"), retyped);
    assert_eq!(failure(negation(), "rogue", "swap"), retyped);
}

#[test]
fn edits_of_pieces_are_linked_and_verified() -> Result<()> {
    Context::builder().simulated_gpus(1).build()?.enter(|| {
        let function = Function::trace([Arg::f32([1])], |[x]| {
            let on_gpu = with_device("gpu", || add(&x, 1.0))?;
            with_device("cpu", || add(&on_gpu, 10.0))
        })?;
        let call = |action| {
            let [y] = function
                .with_config(Config::new().set("pieces", action))
                .call([&Tensor::from_slice(&[2.0f32])])?;
            y.item::<f32>()
        };
        assert_eq!(call("negate")?, 7.0);
        assert_eq!(LOG.take().last().unwrap(), "2 pieces");
        assert!(call("remove").unwrap_err().to_string().starts_with("the pass `pieces` left a broken graph"));
        Ok(())
    })
}

#[test]
fn passes_are_listed() -> Result<()> {
    let listed = pass::all()?[0];
    assert_eq!(listed.to_string(), "first{level: u8 = 0} (function): Does what the setting `first` says.");
    assert!(listed.source.contains("pass_stages.rs:"));
    Ok(())
}
