//! Ops that need not run beside their resources. `tests/generator` has the manifest's key, and
//! `tests/outside` the macro from another crate.

use opsmith::op::{self, Argument};
use opsmith::placement::{Rule, Scope};
use opsmith::prelude::*;

use crate::support::*;

#[op(general, run = move_one_run, colocation_exempt)]
fn by_flag(from: Resource<Total>, to: Resource<Total>);

#[op(general, run = move_one_run)]
fn by_macro(from: Resource<Total>, to: Resource<Total>);

#[op(general, forwards, colocation_exempt)]
fn by_both(x: Tensor);

opsmith::colocation_exempt!(by_macro, self::by_both);

#[test]
fn identity_follows_a_resource_and_identity_n_does_not() -> Result<()> {
    enter(tensorflow(), || {
        let (near, far) = (total_on("cpu")?, total_on("gpu:1")?);
        assert_placed("cpu", GPU1, Rule::Resource, || ops::identity(far.handle()));
        let handles = [near.handle(), far.handle()];
        assert_eq!(Scope::current().by_arguments(ops::identity_n::def(), &[Argument::many(&handles)])?, None);
        let passed = assert_placed("", GPU0, Rule::Default, || ops::identity_n(&handles));
        assert_eq!([name(passed[0].device()), name(passed[1].device())], [CPU0, GPU1]);
        assert_on(&tally(&Resource::from_handle(&passed[1])?, 2.0)?, GPU1, &[2f32]);
        assert_eq!((far.with(|total| total.0)?, near.with(|total| total.0)?), (2.0, 0.0));
        Ok(())
    })
}

#[test]
fn an_exempt_op_takes_resources_from_two_devices() -> Result<()> {
    enter(machine(), || {
        let (from, to) = (total_on("cpu:1")?, total_on("gpu:1")?);
        assert_placed("gpu:0", GPU0, Rule::Requested, || by_flag(&from, &to));
        assert_placed("", CPU0, Rule::Default, || by_macro(&from, &to));
        assert_eq!(to.with(|total| total.0)?, 2.0);
        Ok(())
    })
}

#[test]
fn an_exempt_op_is_never_pinned() -> Result<()> {
    enter(machine(), || {
        assert_placed("gpu", GPU0, Rule::Requested, || by_both(Tensor::scalar(1)));
        assert_placed("gpu", CPU0, Rule::SmallIntegers, || ops::identity(Tensor::scalar(1)));
        Ok(())
    })
}

#[test]
fn the_list_has_each_exempt_op_with_its_sources() {
    let listed = op::colocation_exemptions();
    let counts: Vec<_> = listed.iter().map(|(op, sources)| (op.name(), sources.len())).collect();
    assert_eq!(counts, [("identity_n", 1), ("by_both", 2), ("by_flag", 1), ("by_macro", 1)]);
    assert!(listed[1..].iter().flat_map(|(_, sources)| sources).all(|source| source.starts_with(file!())));
    for op in op::all() {
        assert_eq!(op.is_colocation_exempt(), listed.iter().any(|(exempt, _)| *exempt == op), "{op:?}");
    }
}
