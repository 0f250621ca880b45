//! The text of each refusal.

use opsmith::placement::{CopyPolicy, Strictness};
use opsmith::prelude::*;

use crate::support::*;

const DEVICES: &str = "devices: simulated GPU:0, simulated GPU:1, CPU:0, CPU:1";

#[test]
fn a_name_that_is_wrong() {
    assert_eq!(
        message(with_device("junk", || Ok(()))),
        "\"junk\" is not a device name: it starts with none of `/`, `cpu`, `gpu` and `cuda`; \
         write it as \"cpu\", \"gpu:1\" or \"/job:localhost/device:GPU:1\""
    );
    let [a, b] = ["gpu:1", "gpu:2"].map(|text| text.parse::<DeviceSpec>().unwrap());
    assert_eq!(
        a.merge(&b).unwrap_err().to_string(),
        "`/device:GPU:1` and `/device:GPU:2` differ in their id; make them agree, or leave it out of one"
    );
}

#[test]
#[cfg(not(feature = "cuda"))]
fn a_gpu_in_a_build_without_cuda() {
    assert_eq!(
        message(with_device("cuda", || cpu_only(1f32))),
        "cpu_only: no device matches /device:GPU:*; this build drives no real GPU, so build it with the feature \
         `cuda`, ask for \"cpu\", or enter `Context::builder().simulated_gpus(1)`\n  request: /device:GPU:* (strictness: Default)\n  \
         CPU kernels: i32, f32\n  GPU kernels: none\n  devices: CPU:0"
    );
}

#[test]
fn a_device_that_is_missing() -> Result<()> {
    enter(machine(), || {
        let advice =
            "no device matches /device:GPU:2; ask for one that exists, or give the context more devices";
        assert_eq!(message(floats(&[]).to_device("gpu:2")), format!("to_device: {advice}\n  {DEVICES}"));
        assert_eq!(message(total_on("gpu:2")), format!("Resource::new: {advice}\n  {DEVICES}"));
        assert_eq!(
            message(floats(&[]).to_device("/task:1")),
            format!(
                "to_device: no device matches /task:1; other jobs, replicas and tasks are not supported, so ask \
                 for a device of this process\n  {DEVICES}"
            )
        );
        Ok(())
    })
}

#[test]
fn a_kernel_that_is_missing() -> Result<()> {
    assert_eq!(
        message(cpu_only(Tensor::scalar(1u8))),
        "cpu_only: no kernel for u8 (it has: i32, f32); cast the input, or add one with #[kernel]"
    );
    assert_eq!(
        message(no_gpus().build()?.enter(|| gpu_only(1f32))),
        "gpu_only: only a GPU can run it, and there is none; enter a context that has one\n  \
         request: none (strictness: Default)\n  CPU kernels: none\n  GPU kernels: i32, f32\n  devices: CPU:0"
    );
    assert_eq!(
        message(gpu_only(Tensor::scalar(1u8))),
        "gpu_only: no kernel for u8 (it has: i32, f32); cast the input, or add one with #[kernel]"
    );
    assert_eq!(
        message(
            machine()
                .strictness(Strictness::Strict)
                .build()?
                .enter(|| with_device("gpu:1", || cpu_only(1f32)))
        ),
        format!(
            "cpu_only: simulated GPU:1 has no kernel for f32, and placement is strict; ask for a device that has \
             one, or use `Strictness::Default`\n  request: /device:GPU:1 (strictness: Strict)\n  \
             CPU kernels: i32, f32\n  GPU kernels: none\n  {DEVICES}"
        )
    );
    Ok(())
}

#[test]
fn resources_that_are_out_of_reach() -> Result<()> {
    enter(machine().strictness(Strictness::Soft), || {
        let (near, far) = (total_on("cpu:1")?, total_on("gpu:0")?);
        assert_eq!(
            message(move_one(&near, &far)),
            "move_one: a resource in `from` lives on CPU:1 and a resource in `to` lives on simulated GPU:0; \
             create them on one device, or mark the op `colocation_exempt` if it only passes them on"
        );
        assert_eq!(
            message(clear_on_cpu(&far)),
            format!(
                "clear_on_cpu: a resource in `total` lives on simulated GPU:0, where there is no kernel; create \
                 the resource on a device that has one\n  request: none (strictness: Soft)\n  CPU kernels: any\n  \
                 GPU kernels: none\n  {DEVICES}"
            )
        );
        Ok(())
    })
}

#[test]
fn a_copy_that_is_forbidden() -> Result<()> {
    enter(machine().copy_policy(CopyPolicy::Explicit), || {
        assert_eq!(
            message(floats(&[1.0]).to_device("gpu:1")? + floats(&[1.0])),
            "add: input 1, `b`, is on CPU:0, but is needed on simulated GPU:1, and the copy policy is Explicit; \
             move it with `to_device`, or use `CopyPolicy::Silent`"
        );
        Ok(())
    })
}
