//! Random functions give the eager results and effects, after every pipeline.

use crate::programs;
use crate::support::*;

const PASSES: [&str; 7] = ["inline", "fold", "simplify", "rewrite", "cse", "dce", "fuse"];

fn configs(seed: u64) -> Result<Vec<Config>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut shuffled = [&PASSES[..], &PASSES, &["place", "simple-device-assignment"]].concat();
    rng.shuffle(&mut shuffled);
    let alone = PASSES[seed as usize % PASSES.len()];
    let [empty, single, shuffled] =
        ["", alone, &shuffled.join(",")].map(|text| Config::default().pipeline(text));
    Ok(vec![Config::default(), Config::default().without(alone)?, empty?, single?, shuffled?])
}

fn check(seed: u64, context: &Context) -> Result<()> {
    let devices = context.devices();
    let device = |index: u64| devices[(seed / 3 + index) as usize % devices.len()];
    let variables = |value: f32| {
        [0, 1].map(|index| with_device(device(index), || Variable::new(&Tensor::scalar(value))).unwrap())
    };
    let (eager_state, traced_state) = (variables(0.0), variables(0.0));
    let function =
        Function::trace(programs::args(), |inputs| programs::run(seed, inputs, &traced_state, devices))?;
    for config in configs(seed)? {
        let function = function.with_config(config);
        for [n, m] in [[1, 1], [5, 3], [46, 45]].into_iter().take(2 + usize::from(seed.is_multiple_of(4))) {
            let inputs = [noise([n, m], seed).to_device(device(2))?, noise([m], 1), noise([n, 1], 2)];
            let found = function.call_all(&inputs)?;
            let expected = programs::run(seed, inputs, &eager_state, devices)?;
            let states = traced_state
                .iter()
                .zip(&eager_state)
                .map(|(found, expected)| (found.read().unwrap(), expected.read().unwrap()));
            found
                .into_iter()
                .zip(expected)
                .chain(states)
                .for_each(|(found, expected)| assert_near(&found, &expected, 1e-4));
        }
    }
    Ok(())
}

fn check_all(seeds: std::ops::Range<u64>) {
    let several = || Context::builder().cpus(2).simulated_gpus(2);
    let contexts = [
        Context::default(),
        several().build().unwrap(),
        several().prefer_gpu(true).pin_small_ops(false).build().unwrap(),
    ];
    for seed in seeds {
        let context = &contexts[seed as usize % contexts.len()];
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| context.enter(|| check(seed, context))));
        assert!(matches!(outcome, Ok(Ok(()))), "seed {seed}: {outcome:?}");
    }
}

#[test]
fn a_few_programs() {
    check_all(0..90);
}

#[test]
#[ignore = "needs --release"]
fn many_programs() {
    check_all(90..3000);
}
