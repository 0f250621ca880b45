//! Inputs and outputs that stay on the host wherever their op runs.

use opsmith::placement::{CopyPolicy, Rule};
use opsmith::prelude::*;

use crate::support::*;

/// `x` plus every element of `shifts`, and how many shifts there were.
#[op(general, shape = shift_shape, cpu = shift_cpu, devices("cpu", "gpu"), host_memory(shifts, output1))]
fn shift(x: Tensor<f32>, shifts: &[Tensor<f32>]) -> (Tensor<f32>, Tensor<i64>);

fn shift_shape(x: &[usize], _: &[&[usize]]) -> (Vec<usize>, [usize; 0]) {
    (x.to_vec(), [])
}

fn shift_cpu(
    cpu: &Cpu,
    x: View<f32>,
    shifts: &[View<f32>],
    mut output: Output<f32>,
    mut count: Output<i64>,
) -> Result<()> {
    output.copy_from_slice(&x.contiguous(cpu)?);
    for shift in shifts {
        // An op inside a kernel works in host memory, whatever the scope.
        let sum = ops::sum(shift.to_tensor()?, ..)?;
        assert_eq!(sum.device(), Device::HOST);
        let sum = sum.item::<f32>()?;
        output.iter_mut().for_each(|element| *element += sum);
    }
    count[0] = shifts.len() as i64;
    Ok(())
}

#[op(general, shape = same_shape, cpu = widen_cpu, devices("cpu", "gpu"), host_memory(x))]
fn widen(x: Tensor<i32>) -> Tensor<i64>;

fn widen_cpu(cpu: &Cpu, x: View<i32>, mut output: Output<i64>) -> Result<()> {
    output.as_any().copy_from(cpu, *x)
}

#[op(general, shape = same_shape, run = negate, host_memory(output))]
fn negate_to_host(x: Tensor<f32>) -> Tensor<f32>;

fn negate(x: &Tensor) -> Result<Tensor> {
    -x
}

#[test]
fn a_host_list_and_a_host_output_cost_no_copy() -> Result<()> {
    enter(machine().copy_policy(CopyPolicy::Explicit), || {
        for (request, device) in [("gpu:0", GPU0), ("cpu:1", CPU1), ("cpu:1", CPU1)] {
            let (x, shifts) = (floats(&[1.0]).to_device(request)?, [floats(&[2.0]), floats(&[3.0, 4.0])]);
            let ((shifted, count), copied) = cost(|| with_device(request, || shift(&x, &shifts)));
            // The op has no CUDA C, so there `x` and the first output pass through the host.
            assert_eq!(copied, if is_on_cuda() && device == GPU0 { (2, 8) } else { (0, 0) });
            assert_on(&shifted, device, &[10f32]);
            assert_on(&count, CPU0, &[2i64]);
        }
        Ok(())
    })
}

#[test]
fn a_host_input_comes_to_the_host_and_draws_no_op_to_its_device() -> Result<()> {
    enter(machine(), || {
        let shifts = [floats(&[2.0]), floats(&[3.0]).to_device("gpu:1")?];
        let refusal =
            message(opsmith::placement::with_copy_policy(CopyPolicy::Explicit, || shift(1f32, &shifts)));
        assert!(
            refusal.contains("input 1, `shifts`, is on simulated GPU:1, but is needed on CPU:0"),
            "{refusal}"
        );
        let ((shifted, _), event) = watch(|| shift(floats(&[1.0]), &shifts));
        assert_eq!(
            labelled(event),
            "shift on CPU:0: it follows its inputs; copied `shifts` from simulated GPU:1 to CPU:0 (4 bytes)"
        );
        assert_on(&shifted, CPU0, &[6f32]);
        Ok(())
    })
}

#[test]
fn a_small_host_input_pins_its_op_in_warm_calls_too() -> Result<()> {
    enter(machine(), || {
        for _ in 0..2 {
            assert_on(&with_device("cpu:1", || widen(Tensor::scalar(1)))?, CPU0, &[1i64]);
            assert_on(&with_device("cpu:1", || widen(Tensor::full(1, [65])?))?, CPU1, &[1i64; 65]);
        }
        Ok(())
    })
}

#[test]
fn a_run_functions_host_output_is_downloaded() -> Result<()> {
    enter(machine(), || {
        let x = floats(&[1.0]).to_device("gpu:1")?;
        let (result, copied) =
            cost(|| Ok(assert_placed("", GPU1, Rule::FollowsInputs, || negate_to_host(&x))));
        assert_eq!(copied, (1, 4));
        assert_on(&result, CPU0, &[-1f32]);
        Ok(())
    })
}
