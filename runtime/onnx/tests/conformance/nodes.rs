use std::{env, fs, panic};

use opsmith::ErrorKind;
use opsmith_onnx::test_data::{Tolerance, check};

/// How many cases must pass.
const LEAST_PASSED: usize = 1300;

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

/// `CASES=word` runs only the cases whose names hold it, and prints why each was refused.
#[test]
#[ignore = "needs ONNX's node cases"]
fn each_case_passes_or_is_refused() {
    let filter = env::var("CASES").ok();
    let mut folders: Vec<_> =
        fs::read_dir(crate::data("node")).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    let (mut passed, mut refused, mut faults) = (0, 0, Vec::new());
    for folder in folders {
        let name = folder.file_name().unwrap().to_str().unwrap().trim_start_matches("test_");
        if filter.as_ref().is_some_and(|word| !name.contains(word)) {
            continue;
        }
        match panic::catch_unwind(|| check(&folder, Tolerance::default())) {
            Ok(Ok(None)) => passed += 1,
            Ok(Err(error)) if error.kind() == ErrorKind::Unsupported => {
                let reason = error
                    .to_string()
                    .lines()
                    .skip_while(|line| line.ends_with(':'))
                    .take(1)
                    .collect::<String>();
                let lacks_dtype =
                    reason.contains("opsmith has no dtype") || reason.contains("opsmith's dtypes");
                if COMPLETE.iter().any(|op| name.starts_with(op))
                    && !name.contains("_expanded")
                    && !lacks_dtype
                {
                    faults.push(format!("{name} is refused: {reason}"));
                }
                filter.iter().for_each(|_| println!("{name}: {reason}"));
                refused += 1;
            }
            other => faults.push(format!("{name}: {other:?}")),
        }
    }
    println!("{passed} passed, {refused} refused");
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    assert!(passed >= if filter.is_some() { 0 } else { LEAST_PASSED });
}
