//! A call of the driver fails.

use opsmith::ErrorKind;

use super::*;

/// Every function whose failure the caller must hear of.
const NEEDED: [&str; 24] = [
    "cuDevicePrimaryCtxRetain",
    "cuCtxGetCurrent",
    "cuCtxSetCurrent",
    "cuStreamCreate",
    "cuStreamWaitEvent",
    "cuEventCreate",
    "cuEventRecord",
    "cuEventSynchronize",
    "cuMemAllocAsync",
    "cuMemAllocHost_v2",
    "cuMemsetD8Async",
    "cuMemcpyHtoDAsync_v2",
    "cuMemcpyDtoHAsync_v2",
    "cuMemcpyPeerAsync",
    "nvrtcCreateProgram",
    "nvrtcCompileProgram",
    "nvrtcGetCUBIN",
    "cuModuleLoadData",
    "cuModuleGetFunction",
    "cuLaunchKernel",
    "cublasCreate_v2",
    "cublasSetWorkspace_v2",
    "cublasGemmStridedBatchedEx",
    "cuGraphLaunch",
];

#[test]
#[ignore = "needs g++"]
fn any_failure_is_an_error_and_the_next_call_works() {
    let Some(function) = given() else { return NEEDED.into_iter().for_each(|function| spawn(function, &[])) };
    install(mock_paths());
    let (table, ids) = (noise(0, &[4, 4]), Tensor::from_slice(&[3i64, 0]));
    let body = |x: Tensor| centre(ops::matmul(ops::gather(&x, &ids, 0)?, &x)?);
    let traced = Function::trace([Arg::f32(["4", "4"])], |[x]| body(x)).unwrap();
    let work = || {
        let x = table.to_device("gpu:1")?.to_device("gpu:0")?;
        (0..5).try_for_each(|_| traced.call::<1>([&x]).map(drop))?;
        body(x)?.to_device("cpu")
    };
    fail(&function, 0, 1);
    let error = work().unwrap_err();
    assert_eq!(count("pending failures"), 0, "{error}");
    assert!([&*function, "NVRTC", "cuBLAS"].iter().any(|name| error.to_string().contains(name)), "{error}");
    assert_close(&work().unwrap(), &body(table.clone()).unwrap(), 1e-6);
    drop((traced, ids));
    opsmith::memory::trim();
    // Only the workspaces of cuBLAS are left.
    assert_eq!(
        [count("device bytes") % (4 << 20), count("pinned bytes"), count("events"), count("graphs")],
        [0; 4]
    );
}

#[test]
#[ignore = "needs g++"]
fn an_error_names_its_op_in_a_function_too() {
    alone(|| {
        let x = on_gpu(&[1.0, 2.0])?;
        let traced = Function::trace([Arg::f32(["2"])], |[x]| ops::sum(centre(x)?, 0))?;
        fail("cuLaunchKernel", 0, 701);
        assert_fails(
            centre(&x),
            ErrorKind::Device,
            &["centre: the kernel needs more registers", "CUDA error 701"],
        );
        fail("cuLaunchKernel", 1, 701);
        assert_fails(traced.call::<1>([&x]), ErrorKind::Device, &["sum: the kernel needs more registers"]);
        Ok(())
    });
}

#[test]
#[ignore = "needs g++"]
fn after_a_crash_the_gpu_fails_and_the_cpu_works() {
    alone(|| {
        let y = centre(on_gpu(&[1.0, 2.0])?)?;
        fail("cuEventSynchronize", 0, 700);
        assert_fails(y.to_vec::<f32>(), ErrorKind::Device, &["a kernel crashed", "compute-sanitizer"]);
        assert_fails(centre(&y), ErrorKind::Device, &["centre: a kernel crashed"]);
        assert!(y.to_string().contains("a kernel crashed"));
        drop(y);
        opsmith::memory::trim();
        assert_eq!(values(&centre(Tensor::from_slice(&[1f32, 2.0]))?), [-0.5, 0.5]);
        Ok(())
    });
}
