//! The op checker, in the presence of devices and resources.

use opsmith::check::Check;
use opsmith::placement::{CopyPolicy, Strictness, report};
use opsmith::prelude::*;

use crate::support::*;

fn verdict(op: &'static opsmith::op::OpDef) -> String {
    Check::new(op).run().map_or_else(|failure| failure.to_string(), |report| report.to_string())
}

#[test]
fn no_scope_changes_its_verdict_or_sees_its_calls() -> Result<()> {
    let expected = verdict(cpu_only::def());
    assert!(expected.starts_with("cpu_only passed"), "{expected}");
    let context =
        tensorflow().strictness(Strictness::Strict).copy_policy(CopyPolicy::Explicit).threads(1).build()?;
    for request in ["", "gpu:1", "/job:absent"] {
        let (found, seen) =
            report(|| context.enter(|| with_device(request, || Ok(verdict(cpu_only::def())))));
        assert_eq!((found?, seen.events.len()), (expected.clone(), 0));
    }
    assert_eq!(context.counters(), Default::default());
    Ok(())
}

#[test]
fn it_checks_a_run_function() {
    let found = verdict(ops::extent::def());
    assert!(found.starts_with("extent passed"), "{found}");
}

#[test]
fn it_says_what_it_cannot_check() {
    let fix =
        "is a resource, and the checker makes and compares only tensors; call the op in a test of your own";
    assert_eq!(verdict(tally::def()), format!("tally cannot be checked: `total` {fix}"));
    assert_eq!(verdict(ops::new_variable::def()), format!("new_variable cannot be checked: `output` {fix}"));
    assert_eq!(
        verdict(ops::identity::def()),
        "identity only forwards its input, so it has no kernel to check"
    );
    assert_eq!(verdict(gpu_only::def()), "gpu_only has no CPU kernel to check");
}
