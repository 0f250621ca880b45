//! Finding the driver and its GPUs, or saying why there are none.

use opsmith::ErrorKind;
use opsmith::cuda::Paths;

use super::*;

/// Eager calls, a scope, and a function with a rewrite and a fusion.
fn work_on_the_cpu() -> Result<()> {
    let x = noise(0, &[2, 3]);
    let body = |x: Tensor| ops::sum(centre((&x * ops::sigmoid(&x)?)?)?, -1);
    let function = Function::trace([Arg::f32(["n", "3"])], |[x]| body(x))?;
    assert_close(&with_device("cpu", || function.call::<1>([&x]))?[0], &function.call::<1>([&x])?[0], 0.0);
    assert_close(&function.call::<1>([&x])?[0], &body(x)?, 1e-6);
    opsmith::memory::trim();
    Ok(())
}

#[test]
fn without_a_driver_the_cpu_works_and_a_gpu_is_refused_with_the_reason() {
    if given().is_none() {
        return spawn("", &[]);
    }
    install(Paths { driver: Some("/no such folder/libcuda.so.1".into()), ..mock_paths() });
    work_on_the_cpu().unwrap();
    let reason = ["there is no NVIDIA driver (/no such folder/libcuda.so.1: ", "OPSMITH_CUDA_LIB"];
    assert_fails(
        with_device("gpu", || centre(noise(0, &[2]))),
        ErrorKind::Device,
        &[&["centre: "], &reason[..]].concat(),
    );
    assert_fails(opsmith::cuda::gpus(), ErrorKind::Device, &reason);
    assert_eq!(Context::current().devices().to_string(), "CPU:0");
}

#[test]
fn work_on_the_cpu_starts_no_driver_and_a_list_of_gpus_opens_none() {
    alone(|| {
        work_on_the_cpu()?;
        assert_eq!(
            Context::builder().simulated_gpus(1).build()?.devices().to_string(),
            "simulated GPU:0, CPU:0"
        );
        assert_eq!(Context::builder().gpus(0).build()?.devices().to_string(), "CPU:0");
        assert_eq!(count("calls"), 0);

        assert_eq!(Context::current().devices().to_string(), "GPU:0, GPU:1, CPU:0");
        assert_eq!(Context::builder().gpus(1).build()?.devices().to_string(), "GPU:0, CPU:0");
        assert_eq!(
            opsmith::cuda::gpus()?[1].to_string(),
            "a mock, which is no GPU (sm_80, 108 multiprocessors, 1024 MiB)"
        );
        assert_fails(noise(0, &[1]).to_device("gpu:2"), ErrorKind::Device, &["ask for one that exists"]);
        assert_eq!((count("cuInit"), count("cuDevicePrimaryCtxRetain")), (1, 0));
        Ok(())
    });
}

#[test]
fn a_driver_that_does_not_start_is_explained() {
    // 4242 is no code that any driver has yet.
    let cases = [
        ("cuInit", 100, "sees no GPU"),
        ("cuInit", 34, "a toolkit's stub"),
        ("cuInit", 803, "kernel module do not match"),
        ("cuInit", 4242, "`cuInit` gave CUDA error 4242"),
        ("cuDeviceGetName", 4242, "cannot describe its GPUs (UnknownError)"),
    ];
    let Some(index) = given() else {
        return (0..cases.len()).for_each(|index| spawn(&index.to_string(), &[]));
    };
    let (function, status, reason) = cases[index.parse::<usize>().unwrap()];
    install(mock_paths());
    fail(function, 0, status);
    assert_fails(on_gpu(&[1.0]), ErrorKind::Device, &["no device matches", reason]);
    work_on_the_cpu().unwrap();
}

#[test]
fn a_variable_chooses_the_cards() {
    let Some(list) = given() else {
        return ["1", "1, 1,0", "2", "first"]
            .into_iter()
            .for_each(|list| spawn(list, &[("OPSMITH_CUDA_DEVICES", list)]));
    };
    install(mock_paths());
    match &*list {
        "2" | "first" => {
            assert_fails(on_gpu(&[1.0]), ErrorKind::Device, &["OPSMITH_CUDA_DEVICES", "below 2"])
        }
        _ => {
            let last = format!("gpu:{}", list.matches(',').count());
            assert_eq!(values(&on_gpu(&[1.0]).and_then(|x| x.to_device(last)).unwrap()), [1.0]);
            assert_eq!(opsmith::cuda::gpus().unwrap().len(), list.split(',').count());
        }
    }
}

#[test]
#[ignore = "needs g++"]
fn another_librarys_context_is_put_back() {
    alone(|| {
        let (x, mut current) = (on_gpu(&[1.0, 2.0])?, 0);
        // SAFETY: those are their types. The mock's context of a device is its number plus 1.
        unsafe {
            assert_eq!(function::<unsafe extern "C" fn(usize) -> i32>("cuCtxSetCurrent")(2), 0);
            assert_eq!(values(&centre(&x)?), [-0.5, 0.5]);
            assert_eq!(
                function::<unsafe extern "C" fn(&mut usize) -> i32>("cuCtxGetCurrent")(&mut current),
                0
            );
        }
        assert_eq!(current, 2);
        Ok(())
    });
}
