//! Calls leave nothing behind. It is a program of its own, so that nothing else allocates.
#![cfg(target_os = "linux")]

use opsmith_core::fallback::{FallbackTensor, op};
use opsmith_core::{DType, Result, Tensor};
use opsmith_fallback::onnx;

fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    1024 * line.trim_end_matches("kB").trim().parse::<usize>().unwrap()
}

/// Four calls, of which one fails.
fn round(runtime: &str, step: usize) -> Result<()> {
    let call =
        |name: &str, inputs: &[&Tensor]| op(format!("{runtime}.{name}")).call(inputs).map(|[result]| result);
    let x = FallbackTensor::adopt(runtime, Tensor::ones(DType::F32, [step % 3 * 100])?)?;
    let y = call("Add", &[&x, &call("Neg", &[&x.to_native()?])?])?;
    assert!(call("Add", &[&y, &Tensor::ones(DType::F32, [7])?]).is_err());
    assert_eq!(call("Identity", &[&Tensor::from_strings([[b'x'; 100]; 2], [2])?])?.strings()?.len(), 2);
    if runtime == "onnx" {
        onnx::items(&onnx::sequence(DType::F32, &[y])?)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime and TensorFlow"]
fn memory_is_flat_over_100_000_calls() -> Result<()> {
    for runtime in ["onnx", "tf"] {
        (0..2000).try_for_each(|step| round(runtime, step))?;
        let before = resident_bytes();
        (0..25_000).try_for_each(|step| round(runtime, step))?;
        // The smallest block that the allocator has, lost in each round, would be twice this.
        let growth = resident_bytes().saturating_sub(before);
        assert!(growth < 400_000, "{runtime} grew by {growth} bytes");
    }
    Ok(())
}
