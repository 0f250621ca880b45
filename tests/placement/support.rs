//! Contexts, ops and assertions that several topics share.

use opsmith::placement::{ContextBuilder, Event, Rule, report};
use opsmith::prelude::*;

pub const CPU0: &str = "CPU:0";
pub const CPU1: &str = "CPU:1";
pub const GPU0: &str = "simulated GPU:0";
pub const GPU1: &str = "simulated GPU:1";

/// Two devices of each type.
pub fn machine() -> ContextBuilder {
    two_gpus().cpus(2)
}

/// Whether these tests run on the CUDA backend, in place of simulated GPUs.
pub fn is_on_cuda() -> bool {
    std::env::var_os("OPSMITH_TEST_DEVICE").is_some()
}

fn two_gpus() -> ContextBuilder {
    if is_on_cuda() { Context::builder().gpus(2) } else { Context::builder().simulated_gpus(2) }
}

/// Text of the runtime's, in which the devices of the CUDA backend get the label that the tests expect.
pub fn labelled(text: impl ToString) -> String {
    let text = text.to_string();
    if is_on_cuda() {
        text.replace("GPU:", "simulated GPU:")
            .replace(":simulated ", ":")
            .replace("simulated simulated", "simulated")
    } else {
        text
    }
}

/// No GPU, whatever the machine has.
pub fn no_gpus() -> ContextBuilder {
    Context::builder().gpus(0)
}

/// What TensorFlow's own tests assume.
pub fn tensorflow() -> ContextBuilder {
    two_gpus().prefer_gpu(true)
}

pub fn enter(builder: ContextBuilder, work: impl FnOnce() -> Result<()>) -> Result<()> {
    builder.build()?.enter(work)
}

pub fn floats(elements: &[f32]) -> Tensor {
    Tensor::from_slice(elements)
}

pub fn name(device: Device) -> String {
    labelled(format!("{device:#}"))
}

#[track_caller]
pub fn assert_on<E: Element>(tensor: &Tensor, device: &str, elements: &[E]) {
    assert_eq!((name(tensor.device()).as_str(), &tensor.to_vec::<E>().unwrap()[..]), (device, elements));
}

/// The result of `work`, and the event of the only call that it makes.
#[track_caller]
pub fn watch<R>(work: impl FnOnce() -> Result<R>) -> (R, Event) {
    let (result, mut report) = report(work);
    let result = result.unwrap();
    assert_eq!(report.events.len(), 1, "{report}");
    (result, report.events.remove(0))
}

#[track_caller]
pub fn assert_placed<R>(request: &str, device: &str, rule: Rule, work: impl FnOnce() -> Result<R>) -> R {
    let (result, event) = watch(|| with_device(request, work));
    assert_eq!((name(event.device).as_str(), event.rule), (device, rule));
    result
}

/// The result of `work`, and the copies and the bytes that the context counted meanwhile.
#[track_caller]
pub fn cost<R>(work: impl FnOnce() -> Result<R>) -> (R, (u64, u64)) {
    let before = Context::current().counters();
    let result = work().unwrap();
    let after = Context::current().counters();
    (result, (after.copies - before.copies, after.bytes - before.bytes))
}

#[track_caller]
pub fn message<R>(result: Result<R>) -> String {
    labelled(result.err().expect("the call fails"))
}

pub fn same_shape(x: &[usize]) -> Vec<usize> {
    x.to_vec()
}

#[op(elementwise, dtypes(f32, i32), devices("cpu"))]
pub fn cpu_only<T: Number>(x: T) -> T {
    x + 1
}

#[op(elementwise, dtypes(f32, i32), devices("gpu"))]
pub fn gpu_only<T: Number>(x: T) -> T {
    x + 2
}

#[op(general, dtypes(f32), shape = same_shape)]
pub fn no_kernels<T: Float>(x: Tensor<T>) -> Tensor<T>;

#[derive(Debug)]
pub struct Total(pub f32);

/// Adds the elements of `x` to the total, and gives the total. It panics after adding a negative one.
#[op(general, shape = tally_shape, cpu = tally_cpu, devices("cpu", "gpu"))]
pub fn tally(total: Resource<Total>, x: Tensor<f32>) -> Tensor<f32>;

fn tally_shape(_: &[usize]) -> [usize; 0] {
    []
}

fn tally_cpu(cpu: &Cpu, total: &mut Total, x: View<f32>, mut output: Output<f32>) -> Result<()> {
    for &element in x.contiguous(cpu)?.iter() {
        total.0 += element;
        assert!(element >= 0.0, "a negative element");
    }
    output[0] = total.0;
    Ok(())
}

#[op(general, cpu = clear_cpu)]
pub fn clear_on_cpu(total: Resource<Total>);

fn clear_cpu(_: &Cpu, total: &mut Total) -> Result<()> {
    total.0 = 0.0;
    Ok(())
}

#[op(general, run = move_one_run)]
pub fn move_one(from: Resource<Total>, to: Resource<Total>);

pub fn move_one_run(from: &mut Total, to: &mut Total) -> Result<()> {
    (from.0, to.0) = (from.0 - 1.0, to.0 + 1.0);
    Ok(())
}

pub fn total_on(device: &str) -> Result<Resource<Total>> {
    with_device(device, || Resource::new(Total(0.0)))
}
