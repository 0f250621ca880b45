//! Calls, conditions and loops, which may touch resources on several devices.

use opsmith_core::placement::Strictness::Strict;
use opsmith_core::{Result, Tensor, with_device};
use opsmith_graph::ir::Module;
use opsmith_graph::{Arg, Function, colocate, cond, while_loop};

use crate::support::*;
use crate::test_ops::*;

fn callees(module: &Module) -> Vec<String> {
    module.callees().unwrap().into_iter().map(|id| ops_of(&module.library[id])).collect()
}

fn call(function: &Function, input: &Tensor) -> Result<Tensor> {
    function.call([input]).map(|[result]| result)
}

#[test]
fn one_function_touches_variables_on_three_devices() -> Result<()> {
    let bump = Function::trace([Arg::resource(), Arg::f32([2])], |[handle, step]| {
        update(&Variable::from_handle(&handle)?, &step)
    })?;
    for context in [machine().strictness(Strict), preferring(Strict)] {
        context.build()?.enter(|| {
            let [a, b, c] = ["cpu:0", "gpu:0", "gpu:1"].map(|name| with_device(name, fresh).unwrap());
            let f = trace(|x| {
                [&a, &b, &c]
                    .iter()
                    .try_for_each(|variable| bump.call::<0>([variable.handle(), x]).map(drop))?;
                cond(&under_three(x)?, || update(&a, x).and(update(&b, x)), || update(&c, x))?;
                let body = |count: Tensor| update(&b, x).and(update(&c, read(&a)?)).and(&count + 1.0);
                while_loop(x.clone(), |count| under_three(count), body)
            });
            let values = || [&a, &b, &c].map(|variable| read(variable).unwrap().to_vec::<f32>().unwrap()[0]);
            assert_eq!(call(&f, &pair(1., 1.))?.to_vec::<f32>()?, [3., 3.]);
            assert_eq!(values(), [3., 5., 8.]);
            call(&f, &pair(4., 4.).to_device("gpu:1")?)?;
            assert_eq!(values(), [7., 9., 16.]);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn a_callee_is_cloned_once_for_each_situation() {
    let inner = trace(|x| anywhere(x));
    let middle = trace(|x| call(&inner, x));
    let f = trace(|x| {
        let (moved, again) = (x.to_device("gpu:1")?, x.to_device("gpu:1")?);
        let asked = with_device("gpu:0", || call(&middle, x))?;
        Ok(vec![call(&middle, x)?, call(&middle, &moved)?, call(&middle, &again)?, likes_cpu(asked)?])
    });
    let module = place(machine(), &f);
    let expected =
        ["GPU:0", "CPU:0", "GPU:1"].map(|device| [format!("anywhere {device}"), format!("call {device}")]);
    assert_eq!(callees(&module), expected.concat());
    assert!(ops_of(&module.main).ends_with("likes_cpu GPU:0"));
}

#[test]
fn a_condition_gives_its_results_where_its_first_branch_does() -> Result<()> {
    let f = trace(|x| cond(&under_three(x)?, || with_device("gpu:1", || anywhere(x)), || cpu_only(x)));
    for (start, expected) in [(2., 2.), (4., 6.)] {
        let y = machine().build()?.enter(|| call(&f, &pair(start, start)))?;
        assert_eq!((y.device(), y.to_vec::<f32>()?[0]), (device("gpu:1"), expected));
    }
    Ok(())
}

#[test]
fn a_loop_carries_its_values_where_they_start() -> Result<()> {
    let f = trace(|x| while_loop(x.to_device("gpu:1")?, |x| under_three(x), cpu_only));
    let y = machine().build()?.enter(|| call(&f, &pair(0., 1.)))?;
    assert_eq!((y.device(), y.to_vec::<f32>()?), (device("gpu:1"), vec![4., 5.]));
    Ok(())
}

#[test]
fn a_returned_resource_takes_its_constraints_from_the_body() {
    let make = trace(|_| Ok(with_device("gpu:1", fresh)?.handle().clone()));
    let f = trace(|x| {
        let own = fresh()?;
        update(&own, x)?;
        let made = Variable::from_handle(&call(&make, x)?)?;
        with_device("cpu", || read_both(&own, &made))
    });
    assert_eq!(placed(preferring(Strict), &f), "fresh GPU:1, update GPU:1, call GPU:1, read_both GPU:1");
    let unable = trace(|x| cpu_update(&Variable::from_handle(&call(&make, x)?)?, x));
    assert_says(
        &refusal(preferring(Strict), &unable),
        &["fixed to simulated GPU:1", "result 0 of", "(cpu_update)"],
    );
}

#[test]
fn a_handle_that_a_callee_passes_on_is_still_the_same_resource() -> Result<()> {
    let pass_on = Function::trace([Arg::resource()], |[handle]| identity(&handle))?;
    let f = trace(|x| cpu_update(&Variable::from_handle(&call(&pass_on, fresh()?.handle())?)?, x));
    let module = place(preferring(Strict), &f);
    assert_eq!(ops_of(&module.main), "fresh CPU:0, call CPU:0, cpu_update CPU:0");
    assert_eq!(callees(&module), ["identity CPU:0"]);
    Ok(())
}

#[test]
fn a_labelled_call_takes_its_groups_device_as_its_default() {
    let inner = trace(|x| anywhere(x));
    let f = trace(|x| colocate("a", || Ok((call(&inner, x)?, with_device("gpu:1", || anywhere(x))?))));
    assert_eq!(callees(&place(machine(), &f)), ["anywhere GPU:1"]);
}

#[test]
fn an_error_in_a_callee_names_the_function() {
    let inner = trace(|x| with_device("gpu:7", || anywhere(x)));
    assert_says(
        &refusal(machine(), &trace(|x| call(&inner, x))),
        &["in the function @0: %1 (anywhere)", "GPU:7"],
    );
}
