//! Random calls over random devices and scopes run in the same places traced as they do eagerly.
//!
//! The generator leaves out what differs by design:
//! - extents that are symbolic, which are never small;
//! - a captured host tensor of rank 0, which counts as a number;
//! - an op that lacks a kernel for a resource that the function makes, or takes two, which moves them.
//!
//! Copies are not compared: a function reports them apart from its ops, holds its constants where they
//! are needed, and keeps no mirror from call to call.

use fastrand::Rng;
use opsmith_core::placement::{Report, Rule, report};
use opsmith_core::{DType, Device, Result, Tensor, with_device};
use opsmith_graph::pass::Config;
use opsmith_graph::{Arg, Function};

use crate::support::*;
use crate::test_ops::*;

const DEVICES: [&str; 4] = ["cpu:0", "cpu:1", "gpu:0", "gpu:1"];
const REQUESTS: [&str; 7] = ["cpu", "cpu:0", "cpu:1", "gpu", "gpu:0", "gpu:1", "/job:localhost"];

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

fn request(rng: &mut Rng) -> &'static str {
    match rng.u8(..100) {
        0 => "gpu:5",
        1..40 => pick(rng, &REQUESTS),
        _ => "",
    }
}

#[derive(Clone)]
struct Pools {
    floats: Vec<Tensor>,
    integers: Vec<Tensor>,
    variables: Vec<Variable>,
}

fn step(rng: &mut Rng, pools: &mut Pools) -> Result<()> {
    let [x, y] = [(); 2].map(|()| pick(rng, &pools.floats));
    let [i, j] = [(); 2].map(|()| pick(rng, &pools.integers));
    let held = pick(rng, &pools.variables);
    let float = match rng.u8(..22) {
        0 => anywhere(&x),
        1 => cpu_only(&x),
        2 => gpu_only(&x),
        3 => likes_gpu(&x),
        4 | 5 => &x + &y,
        6 => &x * 0.5,
        7 => scale(&x, &y),
        8 => to_host(&x),
        9 => source(),
        10 => identity(&x),
        11 => x.to_device(pick(rng, &REQUESTS)),
        12 => x.flip(0),
        13 => read(&held),
        14 => i.cast(DType::F32),
        15 => return update(&held, &x),
        16 => return variable(&x).map(|new| pools.variables.push(new)),
        17 => return fresh().map(|new| pools.variables.push(new)),
        18 => return (&i - &j).map(|new| pools.integers.push(new)),
        19 => return (&i + &extent(&x, 0)?).map(|new| pools.integers.push(new)),
        20 => {
            let mut total = x;
            add_into(&mut total, &y).map(|()| total)
        }
        _ => {
            let mut passed = identity_n(&[held.handle(), &x])?;
            pools.variables.push(Variable::from_handle(&passed[0])?);
            Ok(passed.remove(1))
        }
    };
    float.map(|new| pools.floats.push(new))
}

/// The same seed makes the same calls, and gives every tensor that they make.
fn program(seed: u64, inputs: &[Tensor], captured: &Tensor) -> Result<Vec<Tensor>> {
    let mut rng = Rng::with_seed(seed);
    let mut pools = Pools {
        floats: vec![inputs[0].clone(), inputs[1].clone(), captured.clone()],
        integers: vec![inputs[2].clone()],
        variables: vec![Variable::from_handle(&inputs[3])?],
    };
    for _ in 0..12 {
        with_device(request(&mut rng), || step(&mut rng, &mut pools))?;
    }
    Ok([pools.floats, pools.integers].concat())
}

/// Sorted, since an effect waits for the ops that do not depend on it.
fn calls(report: &Report) -> Vec<(&'static str, Device, Rule)> {
    let calls = report.events.iter().filter(|event| !["copy", "to_device", "to_vec"].contains(&event.op));
    let mut calls: Vec<_> = calls.map(|event| (event.op, event.device, event.rule)).collect();
    calls.sort_by_cached_key(|call| format!("{call:?}"));
    calls
}

fn contents(tensors: &[Tensor]) -> Result<Vec<(Device, Vec<f32>)>> {
    tensors.iter().map(|tensor| Ok((tensor.device(), tensor.cast(DType::F32)?.to_vec()?))).collect()
}

/// Whether the program could be placed.
fn compare(seed: u64) -> Result<bool> {
    let mut rng = Rng::with_seed(!seed);
    let context = machine().cpus(2).strictness(pick(&mut rng, &LEVELS)).pin_small_ops(rng.u8(..4) > 0);
    let (homes, scope) = ([(); 5].map(|()| pick(&mut rng, &DEVICES)), request(&mut rng));
    context.build()?.enter(|| {
        let inputs = || {
            Result::<_>::Ok([
                pair(1., 2.).to_device(homes[0])?,
                pair(-3., 0.5).to_device(homes[1])?,
                Tensor::full(7i64, [2])?.to_device(homes[2])?,
                with_device(homes[3], fresh)?.handle().clone(),
            ])
        };
        let (captured, [given, again, spare]) =
            (pair(4., 8.).to_device(homes[4])?, [inputs()?, inputs()?, inputs()?]);
        let args = [Arg::f32([2]), Arg::f32([2]), Arg::new(DType::I64, [2]), Arg::resource()];
        let f = bare(Function::trace(args, |inputs| program(seed, &inputs, &captured))?);
        let (eager, expected) = report(|| with_device(scope, || program(seed, &given, &captured)));
        let (traced, found) = report(|| with_device(scope, || f.call_all(&again)));
        let case = || format!("seed {seed}, scope {scope:?}, inputs on {homes:?}\n{f}\n{expected}\n{found}");
        match (eager, traced) {
            (Ok(eager), Ok(traced)) => {
                assert_eq!(calls(&found), calls(&expected), "{}", case());
                assert_eq!(contents(&traced)?, contents(&eager)?, "{}", case());
                // Passes may merge and remove ops, but only folding can move a result.
                let unfolded = f.with_config(Config::new().without("fold")?);
                let optimized = with_device(scope, || unfolded.call_all(&spare))?;
                assert_eq!(contents(&optimized)?, contents(&eager)?, "{}", case());
                Ok(true)
            }
            (Err(eager), Err(traced)) => {
                assert_eq!(traced.kind(), eager.kind(), "{}", case());
                Ok(false)
            }
            (eager, traced) => panic!("eager: {:?}, traced: {:?}\n{}", eager.err(), traced.err(), case()),
        }
    })
}

#[test]
fn tracing_changes_no_placement_and_no_value() -> Result<()> {
    let mut placed = 0;
    for seed in 0..1000 {
        placed += usize::from(compare(seed)?);
    }
    assert!(
        (600..1000).contains(&placed),
        "{placed} programs could be placed, so one outcome is hardly tested"
    );
    Ok(())
}
