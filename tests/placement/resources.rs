//! Users' resources, with kernels and with `run` functions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use opsmith::op::Argument;
use opsmith::placement::{CopyPolicy, Rule, report, with_copy_policy};
use opsmith::prelude::*;
use opsmith::shape::UNKNOWN;

use crate::support::*;

#[derive(Debug)]
struct Log(Tensor);

#[op(general, run = open_run)]
fn open(first: Tensor<f32>) -> Resource<Log>;

fn open_run(first: &Tensor) -> Result<Log> {
    Ok(Log(first.clone()))
}

/// Appends `x`, and gives all that there is. It panics on an empty one.
#[op(general, shape = append_shape, run = append_run)]
fn append(log: Resource<Log>, x: Tensor<f32>) -> Tensor<f32>;

fn append_shape(_: &[usize]) -> [usize; 1] {
    [UNKNOWN]
}

fn append_run(log: &mut Log, x: &Tensor) -> Result<Tensor> {
    assert!(!x.is_empty(), "nothing to append");
    log.0 = ops::concat(&[&log.0, x], 0)?;
    Ok(log.0.clone())
}

#[op(general, shape = same_shape, run = detour_run)]
fn detour(x: Tensor<f32>) -> Tensor<f32>;

fn detour_run(x: &Tensor) -> Result<Tensor> {
    ops::neg(cpu_only(x)?)
}

/// Says where its own ops run, in scopes that ask for no device.
#[op(general, shape = same_shape, run = probe_run)]
fn probe(x: Tensor<f32>) -> Tensor<f32>;

fn probe_run(x: &Tensor) -> Result<Tensor> {
    let devices = [
        (-x)?.device(),
        report(|| -x).0?.device(),
        with_copy_policy(CopyPolicy::Silent, || -x)?.device(),
        Resource::new(())?.device(),
    ];
    assert_eq!(devices, [x.device(); 4]);
    Ok(x.clone())
}

#[test]
fn a_run_function_makes_and_grows_a_resource() -> Result<()> {
    enter(machine(), || {
        let log = with_device("gpu:1", || open(floats(&[1.0])))?;
        assert_eq!(
            labelled(format!("{log:?}")),
            "handle to a `placement::resources::Log` on simulated GPU:1"
        );
        let first = assert_placed("cpu", GPU1, Rule::Resource, || append(&log, floats(&[2.0])));
        assert_on(&append(&log, floats(&[3.0, 4.0]))?, GPU1, &[1f32, 2.0, 3.0, 4.0]);
        assert_on(&first, GPU1, &[1f32, 2.0]);
        Ok(())
    })
}

#[test]
fn a_run_functions_ops_run_beside_it_and_are_reported_if_they_cost() -> Result<()> {
    enter(machine().copy_policy(CopyPolicy::Explicit), || {
        let x = floats(&[1.0]).to_device("gpu:1")?;
        let (result, seen) = report(|| detour(&x));
        assert_on(&result?, GPU1, &[-2f32]);
        let events: Vec<_> =
            seen.events.iter().map(|event| (event.op, event.rule, event.copies.len())).collect();
        assert_eq!(
            events,
            [
                ("cpu_only", Rule::MissingKernel, 1),
                ("neg", Rule::Requested, 1),
                ("detour", Rule::FollowsInputs, 0)
            ]
        );
        Ok(())
    })
}

#[op(general, shape = append_shape, run = probe_log_run)]
fn probe_log(log: Resource<Log>, x: Tensor<f32>) -> Tensor<f32>;

fn probe_log_run(_: &mut Log, x: &Tensor) -> Result<Tensor> {
    probe_run(x)
}

#[test]
fn a_report_or_a_policy_inside_a_run_function_keeps_its_device() -> Result<()> {
    enter(machine(), || {
        let log = with_device("gpu:1", || open(floats(&[1.0])))?;
        assert_on(&with_device("cpu:1", || probe_log(&log, floats(&[1.0])))?, GPU1, &[1f32]);
        assert_on(&with_device("cpu:1", || probe(floats(&[1.0])))?, CPU1, &[1f32]);
        Ok(())
    })
}

#[test]
fn a_panic_leaves_the_resource_and_the_thread_usable() -> Result<()> {
    enter(machine(), || {
        for (home, device) in [("cpu:0", CPU0), ("gpu:1", GPU1)] {
            let (total, log) = (total_on(home)?, with_device(home, || open(floats(&[1.0])))?);
            assert!(catch_unwind(AssertUnwindSafe(|| tally(&total, floats(&[3.0, -1.0, 9.0])))).is_err());
            assert!(catch_unwind(AssertUnwindSafe(|| append(&log, floats(&[])))).is_err());
            assert_on(&tally(&total, 1.0)?, device, &[3f32]);
            assert_on(&append(&log, floats(&[2.0]))?, device, &[1f32, 2.0]);
            assert_placed("", CPU0, Rule::FollowsInputs, || -floats(&[1.0]));
        }
        Ok(())
    })
}

#[test]
fn two_resources_in_either_order_do_not_deadlock() -> Result<()> {
    let (a, b) = (total_on("")?, total_on("")?);
    thread::scope(|threads| {
        for (from, to, times) in [(&a, &b, 3000), (&b, &a, 2000), (&b, &a, 500)] {
            threads.spawn(move || (0..times).try_for_each(|_| move_one(from, to)).unwrap());
        }
    });
    assert_eq!([a.with(|a| a.0)?, b.with(|b| b.0)?], [-500.0, 500.0]);
    assert_eq!(
        message(move_one(&a, &a)),
        "move_one: `from` and `to` are the same resource; pass two different ones"
    );
    Ok(())
}

#[test]
fn the_last_handle_drops_the_value() -> Result<()> {
    let witness = Arc::new(());
    let handle = ops::identity(Resource::new(witness.clone())?.handle())?;
    assert_eq!(Arc::strong_count(&witness), 2);
    drop(handle);
    assert_eq!(Arc::strong_count(&witness), 1);
    Ok(())
}

#[test]
fn handles_and_tensors_do_not_stand_for_each_other() -> Result<()> {
    enter(machine(), || {
        let (total, other, x) = (total_on("")?, Resource::new(0u8)?, floats(&[1.0]));
        let call = |first: &Tensor| {
            message(tally::def().call(vec![Argument::one(first), Argument::one(&x)], .., &[]))
        };
        tally(&total, &x)?;
        assert_eq!(call(&x), "tally: `total` is an ordinary tensor; pass a resource");
        assert_eq!(
            call(other.handle()),
            "tally: the resource is of another type; pass a handle to a `placement::support::Total`"
        );
        assert_eq!(
            message(Resource::<u8>::from_handle(&x)),
            "this is an ordinary tensor; pass a handle to a `u8`"
        );
        assert_eq!(
            message(Resource::<i8>::from_handle(other.handle())),
            "this is a handle to a `u8`; pass a handle to a `i8`"
        );
        let handle = total.handle();
        assert_eq!(
            message(handle + 1),
            "add: `a` is a handle to a resource, not a tensor; pass what you read from the resource"
        );
        assert!(handle.to_vec::<u64>().is_err() && handle.item::<u64>().is_err() && handle.view().is_err());
        assert!(handle.to_device("gpu").is_err() && handle.expand([2])?.contiguous().is_err());
        Ok(())
    })
}
