//! What the rewrites of `fixture/ops.toml` match, and what the central check refuses.

use opsmith_graph::ir::{Graph, Module, NodeKind, ValueId};
use opsmith_graph::pass::{Config, Tolerance, rewrites};
use opsmith_graph::{Arg, Function, colocate};
use opsmith_rewrite_fixture::ops::{add, cast, div, identity_n, mul, neg, sub};
use opsmith_rewrite_fixture::outside::{biased, record};
use opsmith_rewrite_fixture::*;

/// A value as an expression over the arguments `x` and `y`.
fn formula(graph: &Graph, value: ValueId) -> String {
    let node = &graph[value.node];
    let inputs: Vec<_> = node.inputs().iter().map(|&input| formula(graph, input)).collect();
    match node.kind() {
        NodeKind::Argument => ["x", "y"][value.node.index()].to_owned(),
        NodeKind::Constant(tensor) if tensor.is_handle() => "handle".to_owned(),
        NodeKind::Constant(tensor) => {
            cast(tensor, DType::F32).unwrap().to_vec::<f32>().unwrap()[0].to_string()
        }
        NodeKind::Op(call) => format!("{call}({})", inputs.join(", ")),
        _ => inputs.concat(),
    }
}

fn run(function: &Function, config: Config) -> Result<(Module, String)> {
    let (module, report) = function.with_config(config).optimize()?;
    let notes =
        report.row("rewrite").unwrap().notes.iter().map(|(remark, count)| format!("{count} x {remark}"));
    Ok((module, notes.collect::<Vec<_>>().join("; ")))
}

fn only_rewrites() -> Config {
    Config::new().pipeline("rewrite").unwrap()
}

/// The result's formula after the rewrites, which must not change its value, and the report's remarks.
fn rewritten_as(
    dtype: DType,
    shape: [usize; 2],
    body: impl Fn(&Tensor, &Tensor) -> Result<Tensor>,
) -> (String, String) {
    let arg = || Arg::new(dtype, shape);
    let function =
        Function::trace([arg(), arg()], |[x, y]| body(&x, &y)).unwrap().with_config(only_rewrites());
    let input = |first: f32| {
        let elements = (0..shape[0] * shape[1]).map(|index| first + index as f32).collect();
        cast(Tensor::from_vec(elements, shape).unwrap(), dtype).unwrap()
    };
    function.check_passes(&[input(-2.0), input(1.0)], Tolerance::default()).unwrap();
    let (Module { main, .. }, notes) = run(&function, only_rewrites()).unwrap();
    (formula(&main, main.results()[0]), notes)
}

fn rewritten(body: impl Fn(&Tensor, &Tensor) -> Result<Tensor>) -> String {
    rewritten_as(DType::F32, [2, 3], body).0
}

fn remarks(body: impl Fn(&Tensor, &Tensor) -> Result<Tensor>) -> String {
    rewritten_as(DType::F32, [2, 3], body).1
}

#[test]
fn nested_ops_match_in_any_commutative_order_and_the_largest_pattern_wins() {
    assert_eq!(rewritten(|x, y| mul(mul(x, gate(x)?)?, y)), "gated_product(x, y)");
    assert_eq!(rewritten(|x, y| mul(y, mul(gate(x)?, x)?)), "gated_product(x, y)");
    assert_eq!(rewritten(|x, _| mul(gate(x)?, x)), "gated(x)");
    assert_eq!(rewritten(|x, _| div(0.1, x)), "div(0.1, x)");
}

#[test]
fn a_name_used_twice_is_one_value() {
    assert_eq!(rewritten(|x, y| mul(x, gate(y)?)), "mul(x, gate(y))");
    let weight = Tensor::from_slice(&[4.0f32, 5.0, 6.0]);
    assert_eq!(rewritten(|_, _| mul(&weight, gate(&weight)?)), "gated(4)");
    let other = Tensor::from_slice(&[4.0f32, 5.0, 7.0]);
    assert_eq!(rewritten(|_, _| mul(&weight, gate(&other)?)), "mul(4, gate(4))");
}

#[test]
fn literals_match_exactly_in_the_dtype_of_the_constant() {
    assert_eq!(rewritten(|x, _| mul(1.0, x)), "x");
    assert_eq!(rewritten(|x, _| mul(x, 1.0f32.next_up())), "mul(x, 1.0000001)");
    assert_eq!(rewritten(|x, _| div(x, 0.1)), "mul(x, 10)");
    assert_eq!(rewritten_as(DType::F64, [1, 1], |x, _| div(x, 0.1f64)).0, "mul(x, 10)");
    assert_eq!(rewritten_as(DType::F64, [1, 1], |x, _| div(x, f64::from(0.1f32))).0, "div(x, 0.1)");
    assert_eq!(rewritten_as(DType::I32, [1, 1], |x, _| div(mul(x, 1)?, 0)).0, "div(x, 0)");
    assert_eq!(rewritten(|x, _| add(x, -0.0)), "x");
    assert_eq!(rewritten(|x, _| add(x, 0.0)), "add(x, 0)");
    assert_eq!(rewritten(|x, _| mul(x, Tensor::ones(DType::F32, [3])?)), "mul(x, 1)");
}

#[test]
fn attributes_are_literals_or_names_and_convert_only_exactly() {
    assert_eq!(rewritten(|x, _| shift(x, 0.0)), "x");
    assert_eq!(rewritten(|x, _| sub(x, 0.25)), "shift{by = 0.25}(x)");
    assert_eq!(rewritten(|x, _| neg(shift(x, 0.5)?)), "add(neg(x), 0.5)");
    assert_eq!(rewritten(|x, _| add(2.0, shift(x, 2.0)?)), "x");
    assert_eq!(rewritten(|x, _| add(3.0, shift(x, 2.0)?)), "add(3, shift{by = 2.0}(x))");
    assert_eq!(rewritten(|x, _| cast(cast(x, DType::F64)?, DType::F32)), "x");
    assert_eq!(remarks(|x, _| cast(cast(x, DType::I64)?, DType::F32)), "");
    let (_, inexact) = rewritten_as(DType::F64, [1, 1], |x, _| sub(x, 0.1f64));
    assert_eq!(inexact, "1 x to_shift: refused, as a number does not fit its new type exactly");
}

#[test]
fn axes_are_literals_or_names() {
    assert_eq!(rewritten(|x, _| total(neg(x)?, Keep(1))), "neg(total{axes = Keep([1])}(x))");
    assert_eq!(rewritten(|x, _| total(neg(x)?, -2)), "total{axes = [-2]}(neg(x))");
    assert_eq!(rewritten(|x, _| total(total(x, Keep(1))?, [1, 0])), "total{axes = ..}(x)");
    assert_eq!(rewritten(|x, _| total(total(gate(x)?, Keep(-1))?, 1)), "total{axes = [1]}(gate(x))");
    assert_eq!(remarks(|x, _| total(total(gate(x)?, Keep(-1))?, 0)), "");
    assert_eq!(remarks(|x, _| total(total(x, 1)?, ..)), "");
    assert_eq!(remarks(|x, _| total(total(x, Keep(0))?, ..)), "");
}

#[test]
fn optional_inputs_and_lists_match() {
    assert_eq!(rewritten(|x, _| biased(x, None)), "x");
    assert_eq!(rewritten(|x, y| biased(x, Some(y))), "biased(x, y)");
    assert_eq!(rewritten(|x, y| add(y, gate(x)?)), "biased(gate(x), y)");
    assert_eq!(rewritten(|x, y| biased(neg(x)?, Some(y))), "sub(y, x)");
    assert_eq!(rewritten(|x, _| Ok(identity_n(&[x])?.remove(0))), "x");
    assert_eq!(rewritten(|x, y| Ok(identity_n(&[x, y])?.remove(0))), "identity_n(x, y)");
}

#[test]
fn a_guard_is_false_if_it_asks_what_is_not_known() -> Result<()> {
    assert_eq!(rewritten(|x, _| add(x, x)), "twice(x)");
    assert_eq!(rewritten_as(DType::F32, [2, 5], |x, _| add(x, x)).0, "add(x, x)");
    assert_eq!(rewritten_as(DType::F64, [2, 3], |x, _| add(x, x)).0, "add(x, x)");
    assert_eq!(rewritten(|x, _| sub(x, 200.0)), "sub(x, 200)");
    assert_eq!(run(&Function::trace([Arg::f32(["n"])], |[x]| add(&x, &x))?, only_rewrites())?.1, "");
    Ok(())
}

#[test]
fn rules_apply_to_what_other_rules_make() {
    assert_eq!(rewritten(|x, _| mul(sub(x, 0.0)?, gate(x)?)), "gated(x)");
    assert_eq!(rewritten(|x, _| neg(total(neg(x)?, 1)?)), "total{axes = [1]}(x)");
}

#[test]
fn a_change_of_type_or_a_missing_kernel_is_refused() {
    let ones = Tensor::ones(DType::F32, [1, 1, 1]).unwrap();
    assert_eq!(remarks(|x, _| mul(x, &ones)), "1 x times_one: refused, as it would change the shape");
    let (_, dtype) = rewritten_as(DType::I32, [1, 1], |x, _| cast(cast(x, DType::F64)?, DType::F32));
    assert_eq!(dtype, "1 x round_trip: refused, as it would change the dtype");
    let (_, kernel) = rewritten_as(DType::F64, [1, 1], |x, _| mul(x, gate(x)?));
    assert_eq!(kernel, "1 x fuse_gated: refused, as `gated` lacks a kernel for f64");
}

#[test]
fn a_value_that_others_use_is_kept_until_they_are_gone() {
    let shared = |x: &Tensor, _: &Tensor| gate(x).and_then(|g| div(mul(x, &g)?, &g));
    assert_eq!(remarks(shared), "1 x fuse_gated: refused, as it would drop a value that others use");
    let freed = Function::trace([Arg::f32([2])], |[x]| {
        let g = gate(&x)?;
        div(biased(mul(&x, 0.0)?, Some(&g))?, mul(&x, &g)?)
    });
    assert_eq!(
        run(&freed.unwrap(), only_rewrites()).unwrap().1,
        "1 x fuse_gated: applied; 1 x skip_bias: applied"
    );
}

#[test]
fn a_stateful_node_is_kept() -> Result<()> {
    let list = Resource::new(Vec::new())?;
    let expected = "1 x skip_record: refused, as a node is stateful or has a control edge";
    assert_eq!(remarks(|x, _| neg(record(&list, x)?)), expected);

    let mut module =
        Function::trace([Arg::f32([2])], |[x]| Ok([neg(neg(&x)?)?, gate(&x)?]))?.module().clone();
    let [outer, other] = [0, 1].map(|index| module.main.results()[index].node);
    module.main.add_control_edge(other, outer);
    assert_eq!(
        run(&Function::new(module)?, only_rewrites())?.1,
        expected.replace("skip_record", "double_neg")
    );
    Ok(())
}

#[test]
fn a_match_across_devices_is_refused() -> Result<()> {
    Context::builder().simulated_gpus(1).build()?.enter(|| {
        let crossing = "1 x fuse_gated: refused, as it would cross devices";
        assert_eq!(remarks(|x, _| mul(x, with_device("gpu", || gate(x))?)), crossing);
        assert_eq!(remarks(|x, _| mul(x, colocate("a", || gate(x))?)), crossing);
        let moved = remarks(|x, _| with_device("gpu", || neg(neg(x)?)));
        assert_eq!(moved, crossing.replace("fuse_gated", "double_neg"));
        let product = |x: &Tensor, y: &Tensor| mul(mul(x, gate(x)?)?, y);
        assert_eq!(rewritten(|x, y| with_device("gpu", || product(x, y))), "mul(gated(x), y)");
        assert_eq!(rewritten(|x, y| with_device("cpu", || product(x, y))), "gated_product(x, y)");
        Ok(())
    })
}

#[test]
fn new_nodes_inherit_request_labels_and_placement() -> Result<()> {
    Context::builder().simulated_gpus(2).build()?.enter(|| {
        let function = Function::trace([Arg::f32([2])], |[x]| {
            with_device("gpu:1", || colocate("a", || mul(&x, gate(&x)?)))
        })?;
        let (module, report) = function.with_config(Config::new().pipeline("place,rewrite")?).optimize()?;
        let (_, node) = module.main.nodes().find(|(_, node)| node.kind().op() == Some(gated::def())).unwrap();
        assert_eq!((node.request(), node.labels().collect::<Vec<_>>()), (&"gpu:1".parse()?, vec!["a"]));
        assert_eq!(node.placement().map(|placement| placement.device.id()), Some(1));
        assert_eq!(
            report.rows.iter().map(|row| row.name).collect::<Vec<_>>(),
            ["place", "rewrite", "partition"]
        );
        Ok(())
    })
}

#[test]
fn a_refusal_edits_nothing() -> Result<()> {
    let function = Function::trace([Arg::new(DType::F64, [2])], |[x]| mul(&x, gate(&x)?))?;
    let report = function.with_config(only_rewrites()).optimize()?.1;
    assert!(report.row("rewrite").is_some_and(|row| !row.changed && row.notes.len() == 1), "{report}");
    Ok(())
}

#[test]
fn rules_that_never_stop_are_named_and_can_be_turned_off() -> Result<()> {
    let function = Function::trace([Arg::f32([2])], |[x]| ping(&x))?;
    let message = function.optimize().unwrap_err().to_string();
    assert!(
        message.contains("`to_ping` (ops.toml:") && message.contains("`to_pong` (ops.toml:"),
        "{message}"
    );
    for name in ["to_ping", "opsmith_rewrite_fixture::to_ping"] {
        assert_eq!(run(&function, Config::new().without(name)?)?.1, "1 x to_pong: applied");
    }
    assert!(Config::new().without("to_pang").unwrap_err().to_string().contains("did you mean `to_ping`?"));
    Ok(())
}

#[test]
fn rewrites_are_listed_unless_a_feature_is_off() {
    let all = rewrites();
    assert_eq!(all[1].to_string(), "fuse_product: mul(mul(g, gate(g)), u) -> gated_product(g, u)");
    let listed = all.iter().find(|rewrite| rewrite.name == "double_neg").unwrap();
    assert_eq!((listed.doc, listed.crate_name()), ("Two negations cancel.", "opsmith_rewrite_fixture"));
    assert!(!all.iter().any(|rewrite| rewrite.name.starts_with("gated_")));
}

/// In the first every link has a user of its own, and in the second each step enables the next.
#[test]
fn long_chains_are_rewritten_to_their_ends() -> Result<()> {
    const LEN: usize = 5_000;
    let tapped = Function::trace_all([Arg::f32([2])], |mut values| {
        for _ in 0..LEN {
            values.push(mul(&values[values.len() - 1], 1.0)?);
        }
        Ok(values)
    })?;
    assert_eq!(run(&tapped, only_rewrites())?.1, format!("{LEN} x times_one: applied"));
    let carried =
        Function::trace([Arg::f32([2, 2])], |[x]| (0..LEN).try_fold(neg(x)?, |x, _| total(x, Keep(1))))?;
    assert_eq!(run(&carried, only_rewrites())?.1, format!("{LEN} x total_of_neg: applied"));
    Ok(())
}
