use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::{env, fs};

use opsmith::{Context, ErrorKind};
use opsmith_onnx::test_data::{Tolerance, check};

/// How many cases must pass.
const LEAST_NATIVE: usize = 1700;
const LEAST_WITH_FALLBACK: usize = 1800;
/// With fewer, the list of those that ONNX Runtime passes would be at fault.
const LEAST_ALONE: usize = 1600;

/// Every case of these ops must pass, unless it has a dtype that opsmith lacks.
const COMPLETE: [&str; 29] = [
    "attention",
    "averagepool",
    "basic_conv",
    "batchnorm",
    "conv_with",
    "convtranspose",
    "dequantizelinear",
    "dynamicquantizelinear",
    "einsum",
    "gemm",
    "global",
    "group_normalization",
    "gru",
    "instancenorm",
    "l1normalization",
    "l2normalization",
    "layer_normalization",
    "lpnormalization",
    "lppool",
    "lstm",
    "matmul",
    "maxpool",
    "maxunpool",
    "nonzero",
    "quantizelinear",
    "resize",
    "rms_normalization",
    "tri",
    "upsample",
];

/// ONNX Runtime itself fails these: it rounds otherwise, draws other random numbers, or lacks a form of the op.
const DISPUTED: [&str; 5] = ["convinteger_with_padding", "dft", "INT4", "stft", "training_dropout"];

/// Why each case was refused, or `None` if it passed. `CASES=word` runs only the cases whose names hold it, and
/// prints those reasons.
fn run_cases(allows_fallback: bool) -> BTreeMap<String, Option<String>> {
    let (filter, context) =
        (env::var("CASES").ok(), Context::builder().allow_fallback(allows_fallback).build().unwrap());
    let (mut outcomes, mut faults) = (BTreeMap::new(), Vec::new());
    for folder in fs::read_dir(crate::data("node")).unwrap().map(|entry| entry.unwrap().path()) {
        let name = folder.file_name().unwrap().to_str().unwrap().trim_start_matches("test_").to_owned();
        if filter.as_ref().is_some_and(|word| !name.contains(word)) {
            continue;
        }
        let run = || context.enter(|| check(&folder, Tolerance::default()));
        match panic::catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(None)) => _ = outcomes.insert(name, None),
            Ok(Err(error)) if error.kind() == ErrorKind::Unsupported => {
                let reason = error.to_string().lines().find(|line| !line.ends_with(':')).unwrap().to_owned();
                filter.iter().for_each(|_| println!("{name}: {reason}"));
                outcomes.insert(name, Some(reason));
            }
            Ok(other) if allows_fallback && DISPUTED.iter().any(|part| name.contains(part)) => {
                outcomes.insert(name, Some(format!("{other:?}")));
            }
            other => faults.push(format!("{name}: {other:?}")),
        }
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    outcomes
}

fn assert_passed(outcomes: &BTreeMap<String, Option<String>>, least: usize) {
    let passed = outcomes.values().filter(|refusal| refusal.is_none()).count();
    println!("{passed} passed, {} did not", outcomes.len() - passed);
    assert!(passed >= least || env::var("CASES").is_ok());
}

#[test]
#[ignore = "needs ONNX's node cases"]
fn each_case_passes_natively_or_is_refused() {
    let outcomes = run_cases(false);
    for (name, reason) in outcomes.iter().filter_map(|(name, refusal)| Some((name, refusal.as_ref()?))) {
        let lacks_dtype = reason.contains("opsmith has no dtype") || reason.contains("opsmith's dtypes");
        let is_complete = COMPLETE.iter().any(|op| name.starts_with(op)) && !name.contains("_expanded");
        assert!(!is_complete || lacks_dtype, "{name} is refused: {reason}");
    }
    assert_passed(&outcomes, LEAST_NATIVE);
}

#[test]
#[ignore = "needs ONNX's node cases and ONNX Runtime"]
fn with_the_fallback_no_case_is_lost_that_onnx_runtime_passes() {
    let outcomes = run_cases(true);
    let passes_alone = |name: &str| crate::data("node").join(format!("test_{name}/passes-alone")).exists();
    let lost: Vec<_> =
        outcomes.iter().filter(|(name, refusal)| refusal.is_some() && passes_alone(name)).collect();
    assert!(lost.is_empty(), "{lost:#?}");
    assert_passed(&outcomes, LEAST_WITH_FALLBACK);
    assert!(
        outcomes.keys().filter(|name| passes_alone(name)).count() >= LEAST_ALONE || env::var("CASES").is_ok()
    );
}
