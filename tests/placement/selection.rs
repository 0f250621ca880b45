//! The two stages, and what happens when a request cannot be met.

use opsmith::ErrorKind;
use opsmith::op::{Argument, OpDef};
use opsmith::placement::{Handler, Rule, Scope, Strictness};
use opsmith::prelude::*;

use crate::support::*;

const STRICTNESSES: [Strictness; 3] = [Strictness::Strict, Strictness::Default, Strictness::Soft];

#[op(elementwise, dtypes(f32), prefer = "cpu")]
fn likes_cpu<T: Float>(x: T) -> T {
    x
}

#[op(elementwise, dtypes(f32), prefer = "gpu")]
fn likes_gpu<T: Float>(x: T) -> T {
    x
}

#[op(elementwise, dtypes(i32), unpinnable)]
fn loose<T: Integer>(x: T) -> T {
    x
}

#[op(elementwise, dtypes(i32), stateful)]
fn effect<T: Integer>(x: T) -> T {
    x
}

/// What the cheap stage says.
fn cheap(request: &str, op: &OpDef, inputs: &[&Tensor]) -> Option<(String, Rule)> {
    let arguments: Vec<_> = inputs.iter().map(|&input| Argument::one(input)).collect();
    let placement = Scope::current().on_device(request).unwrap().by_arguments(op, &arguments).unwrap();
    placement.map(|placement| (name(placement.device), placement.rule))
}

#[test]
fn small_host_integers_stay_on_the_host() -> Result<()> {
    enter(tensorflow(), || {
        for x in [Tensor::scalar(1), Tensor::ones(DType::I64, [8, 8])?, Tensor::ones(DType::I32, [0])?] {
            assert_eq!(cheap("gpu:0", ops::add::def(), &[&x, &x]), Some((CPU0.into(), Rule::SmallIntegers)));
            assert_placed("gpu:0", CPU0, Rule::SmallIntegers, || &x + &x);
            assert_placed("gpu:99", CPU0, Rule::SmallIntegers, || &x + 1);
            assert_placed("", CPU0, Rule::SmallIntegers, || -&x);
        }
        Ok(())
    })
}

#[test]
fn nothing_else_is_pinned() -> Result<()> {
    let small = Tensor::scalar(1);
    enter(tensorflow(), || {
        let (large, moved) = (Tensor::ones(DType::I32, [65])?, small.to_device("gpu:0")?);
        let (float, byte) = (Tensor::scalar(1f32), Tensor::scalar(1u8));
        for inputs in [[&float, &float], [&byte, &byte], [&small, &large], [&large, &small], [&small, &moved]]
        {
            assert_eq!(cheap("gpu:0", ops::add::def(), &inputs), None);
            assert_placed("gpu:0", GPU0, Rule::Requested, || inputs[0] + inputs[1]);
        }
        assert_eq!(cheap("gpu:0", ops::range::def(), &[]), None);
        assert_placed("gpu:0", GPU0, Rule::Requested, || ops::range(0.0, 2.0, 1.0, DType::I32));
        assert_placed("gpu:0", GPU0, Rule::Requested, || loose(&small));
        assert_placed("gpu:0", GPU0, Rule::Requested, || effect(&small));
        assert_placed("gpu:0", GPU0, Rule::Requested, || gpu_only(&small));
        assert_placed("gpu:1", GPU1, Rule::Requested, || Variable::new(&small));
        Ok(())
    })?;
    enter(tensorflow().pin_small_ops(false), || {
        assert_placed("gpu:0", GPU0, Rule::Requested, || -&small);
        Ok(())
    })
}

#[test]
fn a_resource_overrides_any_request() -> Result<()> {
    for strictness in STRICTNESSES {
        enter(tensorflow().strictness(strictness), || {
            let x = floats(&[1.0]);
            for (home, device, request) in
                [("gpu:0", GPU0, "cpu"), ("cpu", CPU0, "gpu:0"), ("gpu:1", GPU1, "gpu:99")]
            {
                let total = total_on(home)?;
                assert_eq!(
                    cheap(request, tally::def(), &[total.handle(), &x]),
                    Some((device.into(), Rule::Resource))
                );
                assert_on(
                    &assert_placed(request, device, Rule::Resource, || tally(&total, &x)),
                    device,
                    &[1f32],
                );
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn with_no_request_an_op_follows_its_best_input() -> Result<()> {
    enter(machine(), || {
        let on = |device| floats(&[1.0]).to_device(device);
        for (a, b, device) in [
            ("cpu:0", "cpu:0", CPU0),
            ("cpu:1", "cpu:1", CPU1),
            ("cpu:1", "cpu:0", CPU0),
            ("cpu:0", "gpu:1", GPU1),
            ("gpu:1", "gpu:0", GPU0),
        ] {
            let (a, b) = (on(a)?, on(b)?);
            assert_eq!(cheap("", ops::add::def(), &[&a, &b]), Some((device.into(), Rule::FollowsInputs)));
            assert_on(&(&a + &b)?, device, &[2f32]);
        }
        let x = on("gpu:1")?;
        assert_placed("/job:localhost", GPU1, Rule::FollowsInputs, || -&x);
        assert_placed("", CPU0, Rule::Default, || cpu_only(&x));
        assert_placed("", CPU0, Rule::Default, || ops::add(1.0, 2.0));
        assert_placed("", CPU0, Rule::Default, || ops::range(0.0, 2.0, 1.0, DType::F32));
        // A request, even a partial one, does not look at the inputs.
        assert_placed("gpu", GPU0, Rule::Requested, || -&x);
        assert_placed("/device:*:1", CPU1, Rule::Requested, || -&x);
        Ok(())
    })
}

#[test]
fn a_preferred_gpu_takes_unplaced_work() -> Result<()> {
    let x = floats(&[1.0]);
    enter(tensorflow(), || {
        let moved = x.to_device("gpu:1")?;
        assert_eq!(cheap("", ops::neg::def(), &[&moved]), None);
        assert_placed("", GPU0, Rule::Default, || -&moved);
        assert_placed("", GPU0, Rule::Default, || likes_gpu(&x));
        assert_placed("", CPU0, Rule::Default, || likes_cpu(&x));
        assert_placed("gpu", GPU0, Rule::Requested, || likes_cpu(&x));
        assert_placed("", CPU0, Rule::Default, || cpu_only(&x));
        assert_eq!(name(total_on("")?.device()), GPU0);
        let handler = |op| Scope::current().by_definition(op, DType::F32).map(|found| found.handler());
        assert_eq!([handler(likes_gpu::def())?, handler(likes_cpu::def())?], [Handler::Gpu, Handler::Cpu]);
        Ok(())
    })?;
    enter(machine(), || {
        assert_on(&likes_gpu(&x)?, CPU0, &[1f32]);
        Ok(())
    })
}

#[test]
fn strictness_decides_what_is_relaxed() -> Result<()> {
    type Call = fn(&Tensor) -> Result<Tensor>;
    let (any, cpu, gpu): (Call, Call, Call) = (|x| -x, |x| cpu_only(x), |x| gpu_only(x));
    let (kernel, device) = (Rule::MissingKernel, Rule::MissingDevice);
    // The last column is the first level at which the call runs.
    let cases = [
        (cpu, "gpu:1", CPU0, kernel, 1),
        (gpu, "cpu", GPU0, kernel, 1),
        (any, "gpu:99", GPU0, device, 2),
        (cpu, "gpu:99", CPU0, device, 2),
        (any, "/device:TPU:0", GPU0, device, 2),
        (any, "/job:absent", "", device, 3),
        (any, "/task:1/gpu:0", "", device, 3),
        (any, "/replica:1/cpu:0", "", device, 3),
    ];
    for (level, strictness) in STRICTNESSES.into_iter().enumerate() {
        for (call, request, device, rule, least) in cases {
            enter(tensorflow().strictness(strictness), || {
                let call = || call(&floats(&[1.0]));
                if level >= least {
                    assert_placed(request, device, rule, call);
                } else {
                    assert_eq!(with_device(request, call).unwrap_err().kind(), ErrorKind::Device);
                }
                assert_eq!(Context::current().counters().relaxed, u64::from(level >= least));
                Ok(())
            })?;
        }
    }
    Ok(())
}

#[test]
fn an_op_that_only_a_gpu_runs_is_relaxed_to_one() -> Result<()> {
    enter(machine(), || {
        assert_placed("", GPU0, Rule::MissingKernel, || gpu_only(floats(&[1.0])));
        Ok(())
    })
}

#[test]
fn an_op_with_no_kernel_is_not_found_however_soft() -> Result<()> {
    for strictness in STRICTNESSES {
        enter(tensorflow().strictness(strictness), || {
            for request in ["", "cpu", "gpu:1"] {
                let error = message(with_device(request, || no_kernels(1f32)));
                assert!(error.starts_with("no_kernels: no kernel for f32 (it has: none)"), "{error}");
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn soft_placement_counts_a_resource_and_copies_no_tensor_onto_itself() -> Result<()> {
    enter(machine().strictness(Strictness::Soft), || {
        assert_eq!(name(total_on("gpu:9")?.device()), GPU0);
        assert_eq!(Context::current().counters().relaxed, 1);
        let x = floats(&[1.0]).to_device("gpu:9")?;
        let (same, copied) = cost(|| x.to_device("gpu:9"));
        assert_eq!((name(same.device()).as_str(), copied), (GPU0, (0, 0)));
        assert_eq!(Context::current().counters().relaxed, 3);
        Ok(())
    })
}
