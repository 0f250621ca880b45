//! The mode that runs a function after each pass.

extern crate opsmith_rewrite_fixture as opsmith;

use opsmith::graph::ir::{NodeId, NodeKind};
use opsmith::graph::pass::{Changed, Config, PassContext, Tolerance};
use opsmith::graph::{Arg, Function};
use opsmith::ops::{add, div, mul};
use opsmith::outside::record;
use opsmith::{Context, Resource, Result, Tensor, pass, with_device};

/// Multiplies every constant that is a number.
#[pass(name = "scale", stage = manual)]
fn scale(cx: &mut PassContext, #[option] by: f32) -> Result<Changed> {
    for id in cx.graph.order()? {
        if let Some(tensor) = cx.graph.constant(id.output(0)).filter(|tensor| !tensor.is_handle()) {
            let scaled = cx.graph.add_constant(mul(tensor, by)?);
            cx.graph.replace_uses(id.output(0), scaled)?;
        }
    }
    Ok(Changed::Yes)
}

/// Swaps the first two of three effects, or drops the last.
#[pass(name = "disturb", stage = manual)]
fn disturb(cx: &mut PassContext, #[option(default = false)] drops: bool) -> Result<Changed> {
    let effects: Vec<NodeId> =
        cx.graph.nodes().filter(|(_, node)| node.is_stateful()).map(|(id, _)| id).collect();
    if drops {
        cx.graph.hollow(effects[2]);
    } else {
        effects.iter().for_each(|&id| _ = cx.graph.take_control_inputs(id));
        cx.graph.add_control_edge(effects[1], effects[0]);
        cx.graph.add_control_edge(effects[0], effects[2]);
    }
    Ok(Changed::Yes)
}

/// Gives the second argument in place of the result.
#[pass(name = "mix-up", stage = manual)]
fn mix_up(cx: &mut PassContext) -> Result<Changed> {
    cx.graph.set_results(&[cx.graph.arguments()[1].output(0)]);
    Ok(Changed::Yes)
}

fn check(function: &Function, pipeline: &str, tolerance: Tolerance) -> Result<Vec<f32>> {
    let function = function.with_config(Config::new().pipeline(pipeline)?);
    function.check_passes(&[Tensor::from_slice(&[1.0f32, 2.0])], tolerance)?[0].to_vec()
}

fn change(function: &Function, pipeline: &str, pass: &str) -> String {
    let message = check(function, pipeline, Tolerance::default()).unwrap_err().to_string();
    let start = format!("the pass `{pass}` changed what the function does: ");
    message.strip_prefix(&start).unwrap_or_else(|| panic!("{message}")).to_owned()
}

#[test]
fn the_first_pass_that_changes_a_result_is_named() -> Result<()> {
    let function = Function::trace([Arg::f32(["n"])], |[x]| add(&x, 2.0))?;
    let message = change(&function, "cse,scale{by=2},dce,scale{by=0.5}", "scale");
    assert_eq!(message, "result 0 had 3.0 as element 0, and now has 5.0");
    Ok(())
}

#[test]
fn the_tolerance_is_settable_and_nan_equals_nan() -> Result<()> {
    let function = Function::trace([Arg::f32([2])], |[x]| mul(&x, 2.0))?;
    assert_eq!(check(&function, "scale{by=1.00001}", Tolerance::default())?, [2.0, 4.0]);
    assert!(check(&function, "scale{by=1.00001}", Tolerance::Exact).is_err());
    assert!(check(&function, "scale{by=1.1}", Tolerance::Within { absolute: 0.0, relative: 0.2 }).is_ok());
    assert!(check(&function, "scale{by=1.1}", Tolerance::Within { absolute: 0.3, relative: 0.0 }).is_err());
    assert!(change(&function, "scale{by=NaN}", "scale").ends_with("now has NaN"));

    let nan = Function::trace([Arg::f32([2])], |[x]| div(mul(&x, 0.0)?, 0.0))?;
    assert!(check(&nan, "scale{by=2}", Tolerance::Exact)?[0].is_nan());
    let infinite = Function::trace([Arg::f32([2])], |[x]| mul(&x, f32::INFINITY))?;
    assert!(change(&infinite, "scale{by=-1}", "scale").ends_with("now has -inf"));
    Ok(())
}

#[test]
fn a_shape_that_only_a_run_shows_is_compared() -> Result<()> {
    let function = Function::trace([Arg::f32(["n"]), Arg::f32(["m"])], |[x, _]| Ok(x))?;
    let checked = function.with_config(Config::new().pipeline("mix-up")?.checked(Tolerance::Exact));
    let inputs = [Tensor::from_slice(&[1.0f32]), Tensor::from_slice(&[1.0f32, 1.0])];
    assert!(
        checked
            .call_all(&inputs)
            .unwrap_err()
            .to_string()
            .ends_with("result 0 was f32[1], and is now f32[2]")
    );
    assert!(checked.call_all(&inputs[..1]).is_err_and(|error| !error.to_string().contains("mix-up")));
    Ok(())
}

#[test]
fn effects_happen_once_and_keep_their_order_and_inputs() -> Result<()> {
    let list = Resource::new(Vec::<f32>::new())?;
    let function = Function::trace([Arg::f32([2])], |[x]| {
        let first = record(&list, &x)?;
        record(&list, add(&x, 1.0)?)?;
        record(&list, &x)?;
        add(&first, &first)
    })?;
    assert_eq!(check(&function, "scale{by=1},default", Tolerance::Exact)?, [2.0, 4.0]);
    assert_eq!(list.with(std::mem::take)?, [1.0, 2.0, 1.0]);
    let input = |position, old, new| {
        format!("in effect {position}, `record`, input 1 had {old:?} as element 0, and now has {new:?}")
    };
    assert_eq!(change(&function, "scale{by=3}", "scale"), input(1, 2.0, 4.0));
    assert_eq!(change(&function, "disturb", "disturb"), input(0, 1.0, 2.0));
    assert_eq!(change(&function, "disturb{drops}", "disturb"), "effect 2, `record`, no longer happens");
    assert_eq!(list.with(|list| list.len())?, 9);
    Ok(())
}

#[test]
fn a_function_on_several_devices_is_checked_before_and_after_its_copies() -> Result<()> {
    Context::builder().simulated_gpus(2).build()?.enter(|| {
        let list = with_device("gpu:1", || Resource::new(Vec::<f32>::new()))?;
        let function = Function::trace([Arg::f32([2])], |[x]| {
            let y = record(&list, with_device("gpu:0", || mul(add(&x, 1.0)?, 2.0))?)?;
            with_device("cpu", || add(&y, &x))
        })?;
        assert_eq!(check(&function, "default", Tolerance::Exact)?, [5.0, 8.0]);
        assert!(change(&function, "place,scale{by=2}", "scale").starts_with("in effect 0"));
        let has_copy =
            |(_, node): (_, &opsmith::graph::ir::Node)| matches!(node.kind(), NodeKind::Transfer { .. });
        assert!(function.optimize()?.0.main.nodes().any(has_copy));
        Ok(())
    })
}
