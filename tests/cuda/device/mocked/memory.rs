//! The pool, and the order of work between GPUs.

use opsmith::ErrorKind;
use opsmith::cuda::{memory_use, set_pool_limit};

use super::*;

fn bytes_on(device: Device, len: usize) -> Result<Tensor> {
    Tensor::zeros(DType::U8, [len])?.to_device(device)
}

#[test]
#[ignore = "needs g++"]
fn a_warm_call_is_one_launch_and_waits_for_nothing() {
    alone(|| {
        let x = on_gpu(&[1.0; 8])?;
        let work = || leaky_mish((&x * 2.0)?, 0.5);
        work()?;
        // The third is the only other call, by which each launch makes sure of its context.
        assert_eq!(calls(["cuLaunchKernel", "calls", "cuCtxGetCurrent"], work)?, [2, 4, 2]);
        Ok(())
    });
}

#[test]
fn the_pool_keeps_to_its_limit_and_can_be_emptied() {
    alone(|| {
        let gpu = Context::current().device("gpu")?;
        let held = [1000, 1000, 5000, 70_000].map(|len| bytes_on(gpu, len).unwrap());
        assert_eq!(memory_use(gpu)?.live, 2 * 1024 + 5120 + 81_920);
        set_pool_limit(gpu, 7000)?;
        drop(held);
        gpu.synchronize()?;
        let usage = memory_use(gpu)?;
        assert!(
            usage.live == 0 && (5120..=7000).contains(&usage.idle) && count("device bytes") == usage.idle,
            "{usage:?}"
        );
        assert_eq!(calls(["cuMemAllocAsync"], || bytes_on(gpu, 4900))?, [0]);

        opsmith::memory::trim();
        assert_eq!([count("device bytes"), count("pinned bytes"), count("events")], [0; 3]);
        set_pool_limit(gpu, 0)?;
        assert_eq!((bytes_on(gpu, 1001)?.len(), count("device bytes")), (1001, 1001));
        assert_fails(memory_use(Device::HOST), ErrorKind::Device, &["CPU:0 is no CUDA device"]);
        Ok(())
    });
}

#[test]
fn idle_memory_is_given_up_before_an_allocation_fails() {
    alone(|| {
        set("memory", 1 << 20);
        let gpu = Context::current().device("gpu")?;
        drop(bytes_on(gpu, 200_000)?);
        // Rounded up, or beside the idle block, this would not fit.
        set_pool_limit(gpu, usize::MAX)?;
        let large = bytes_on(gpu, (1 << 20) - 1000)?;
        let refusal = "to_device: GPU:0 cannot give 2000 bytes: 1000 of its 1048576 are free, and opsmith holds 1047576";
        assert_fails(bytes_on(gpu, 2000), ErrorKind::Memory, &[refusal]);
        drop(large);
        assert_eq!(bytes_on(gpu, 2000)?.to_vec::<u8>()?, [0; 2000]);
        Ok(())
    });
}

#[test]
#[ignore = "needs g++"]
fn a_gpu_without_an_ordered_allocator_works_too() {
    alone(|| {
        set("memory pools", 0);
        let x = on_gpu(&[1.0, 3.0])?;
        set_pool_limit(x.device(), 0)?;
        // The first result is freed while the second op, which reads it, has only been queued.
        assert_eq!(values(&(&centre(&x)? * 2.0)?), [-2.0, 2.0]);
        assert!(count("cuMemFree_v2") > 0 && count("cuMemAllocAsync") == 0);
        Ok(())
    });
}

#[test]
#[ignore = "needs g++"]
fn a_copy_between_gpus_keeps_the_order_of_both() {
    alone(|| {
        let far = Tensor::from_slice(&[5f32, 6.0]).to_device("gpu:1")?;
        // The copy gets the block of the inner result, which queued work on GPU:1 has yet to write and read.
        let pending = (&(&far * 2.0)? + 1.0)?;
        let copy = (on_gpu(&[1.0, 2.0])? * 3.0)?.flip(0)?.to_device("gpu:1")?;
        on_gpu(&[0.0])?.device().synchronize()?;
        assert_eq!((values(&pending), values(&copy)), (vec![11.0, 13.0], vec![6.0, 3.0]));
        // Here nothing waits for GPU:0 but GPU:1.
        assert_eq!(values(&((on_gpu(&[1.0, 2.0])? * 4.0)?.to_device("gpu:1")? + &far)?), [9.0, 14.0]);
        assert_eq!(count("cuMemcpyPeerAsync"), 2);
        Ok(())
    });
}

#[test]
fn a_variable_sets_the_first_limit() {
    let Some(limit) = given() else {
        return ["4096", "1 GB"]
            .into_iter()
            .for_each(|limit| spawn(limit, &[("OPSMITH_CUDA_POOL_LIMIT", limit)]));
    };
    install(mock_paths());
    let usage = Context::current().device("gpu").and_then(memory_use);
    match limit.parse::<usize>() {
        Ok(bytes) => assert_eq!(usage.unwrap().limit, bytes),
        Err(_) => assert_fails(usage, ErrorKind::Argument, &["OPSMITH_CUDA_POOL_LIMIT is \"1 GB\""]),
    }
}
