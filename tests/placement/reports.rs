//! What a report holds.

use std::thread;

use opsmith::placement::{Report, Scope, report};
use opsmith::prelude::*;

use crate::support::*;

fn names(report: &Report) -> Vec<&str> {
    report.events.iter().map(|event| event.op).collect()
}

#[test]
fn it_prints_each_call_and_agrees_with_the_counters() -> Result<()> {
    let context = machine().build()?;
    let (result, seen) = report(|| {
        context.enter(|| {
            let y = with_device("gpu:1", || cpu_only((floats(&[1.0, 2.0]) * 2.0)?))?;
            (-y.to_device("cpu:1")?)?.to_device("gpu")?.to_vec::<f32>()
        })
    });
    assert_eq!(result?, [-3.0, -5.0]);
    let expected = "\
mul        simulated GPU:1  requested; copied `a` from CPU:0 to simulated GPU:1 (8 bytes)
cpu_only   CPU:0            relaxed: no kernel for the wanted device; copied `x` from simulated GPU:1 to CPU:0 (8 bytes)
to_device  CPU:1            requested; copied `self` from CPU:0 to CPU:1 (8 bytes)
neg        CPU:1            it follows its inputs
to_device  simulated GPU:0  requested; copied `self` from CPU:1 to simulated GPU:0 (8 bytes)
to_vec     CPU:0            requested; copied `self` from simulated GPU:0 to CPU:0 (8 bytes)
calls: 6, relaxed: 1, copies: 5, bytes: 40";
    // Without the labels, a column is narrower.
    let narrow = expected.replace("simulated ", "").replace(&" ".repeat(12), "  ");
    assert_eq!(seen.to_string(), if is_on_cuda() { &narrow } else { expected });
    let counters = context.counters();
    assert_eq!((counters.relaxed, counters.copies, counters.bytes), (1, 5, 40));
    Ok(())
}

#[test]
fn warm_calls_of_every_kind_are_seen() -> Result<()> {
    let x = Tensor::full(1f32, [2, 2])?;
    let work = || ops::sum(ops::softmax(ops::matmul((&x + &x)?, &x)?)?, ..);
    work()?;
    assert_eq!(names(&report(work).1), ["add", "matmul", "softmax", "sum"]);
    Ok(())
}

#[test]
fn reports_nest_and_survive_an_error() {
    let x = floats(&[1.0]);
    let (result, outer) = report(|| {
        let (sum, inner) = report(|| &x + &x);
        assert_eq!(names(&inner), ["add"]);
        let negated = (-sum?)?;
        // It is refused before it runs, so it is no event.
        with_device("gpu:7", || negated * 2.0)
    });
    assert!(result.is_err());
    assert_eq!(names(&outer), ["add", "neg"]);
}

#[test]
fn another_thread_is_seen_only_through_the_scope() -> Result<()> {
    let x = floats(&[1.0]);
    let (scope, seen) = report(|| {
        let scope = Scope::current();
        thread::scope(|threads| {
            threads.spawn(|| (-&x).and_then(|_| scope.enter(|| &x + &x))).join().unwrap()
        })?;
        Ok(scope)
    });
    assert_eq!(names(&seen), ["add"]);
    assert_on(&scope?.enter(|| -&x)?, CPU0, &[-1f32]);
    Ok(())
}
