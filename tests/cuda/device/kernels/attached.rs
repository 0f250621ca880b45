//! A user's CUDA C, attached in each way.

use opsmith::{Error, ErrorKind};

use super::*;
use crate::support::assert_fails;

fn first_shape(x: &[usize]) -> Vec<usize> {
    x.to_vec()
}

/// Takes a parameter of every type.
#[op(general, dtypes(f16, f32), shape = mixed_shape, unsafe_cuda = r#"
#pragma opsmith use opsmith::elu // for `op_elu`
// A comment may hold "__global__ void other(", and so may /* this */.
extern "C" __global__ void __launch_bounds__(256) mix(
    Output<i32> calls, const View<T> x, AnyView extra, View<T> absent,
    bool negates, float gain, usize skip, Ints whole, Floats real, DType to, AnyOutput output) {
    for (i64 index : each(output.len)) {
        const f32 value = op_elu(widen(x[index]), gain) + read<f32>(extra, extra.offset(index)) + skip + whole[1] + real[0];
        write(output, index, absent ? 0 : negates ? -value : value);
        atomicAdd(calls.data, whole.len);
    }
}"#)]
fn mix<T: Float>(
    calls: &mut Tensor<i32>,
    x: Tensor<T>,
    extra: Tensor,
    absent: Option<Tensor<T>>,
    negates: bool,
    gain: f32,
    skip: usize,
    whole: &[i64],
    real: &[f64],
    to: DType,
) -> Tensor<to>;

#[expect(clippy::too_many_arguments)]
fn mixed_shape(
    _: &[usize],
    x: &[usize],
    _: &[usize],
    _: Option<&[usize]>,
    _: bool,
    _: f32,
    _: usize,
    _: &[i64],
    _: &[f64],
    _: DType,
) -> Vec<usize> {
    first_shape(x)
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_kernel_takes_its_ops_own_arguments() -> Result<()> {
    let mut calls = Tensor::zeros(DType::I32, [])?.to_device(gpu())?;
    let x = Tensor::from_slice(&[1.0, 2.0, -f64::INFINITY]).cast(DType::F16)?.to_device(gpu())?.flip(0)?;
    let extra = Tensor::from_slice(&[10u8, 20, 30]);
    let mut call =
        |whole: &[i64]| mix(&mut calls, &x, &extra, None, true, 3.0, 100, whole, &[0.5], DType::F64);
    assert_eq!(values(&call(&[0, 1000])?), [-1107.5, -1122.5, -1131.5]);
    assert_fails(
        call(&[0; 17]),
        ErrorKind::Argument,
        &["mix: `Ints whole` of the CUDA function `mix` got 17 items"],
    );
    assert_eq!(values(&calls), [6.0]);
    Ok(())
}

/// An op of the CPU alone, until the kernels below are added.
#[op(general, dtypes(f32, i64), shape = first_shape, cpu = reverse_cpu)]
fn reverse<T: Number>(x: Tensor<T>) -> Tensor<T>;

fn reverse_cpu<T: Number>(cpu: &Cpu, x: View<T>, mut output: Output<T>) -> Result<()> {
    output.copy_from_slice(&x.contiguous(cpu)?);
    output.reverse();
    Ok(())
}

#[kernel(op = reverse, dtypes(f32, i64), unsafe_cuda)]
const REVERSE: &str = r#"
__global__ void reverse(View<T> x, Output<T> output) {
    for (i64 index : each(output.len)) output[index] = x[x.len - 1 - index];
}"#;

/// One block, through shared memory. It refuses a negative element.
#[kernel(op = reverse, dtypes(i64), priority = 2, unsafe_cuda = r#"
extern "C" __global__ void through_shared(View<T> x, Fault fault, Output<T> output) {
    extern __shared__ T staged[];
    staged[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    if (x[threadIdx.x] < 0) fault.raise(threadIdx.x);
    output[threadIdx.x] = staged[x.len - 1 - threadIdx.x];
}"#)]
fn launch_reverse(gpu: &mut dyn Gpu, x: &GpuView, output: &GpuView) -> Result<()> {
    let fault = gpu.fault(|[at, ..]| Error::new(ErrorKind::Index, format!("element {at} is negative")))?;
    let grid = Grid { shared_bytes: 8 * x.len() as u32, ..Grid::blocks(1, x.len() as u32) };
    gpu.launch("through_shared", grid, &[x.into(), fault, output.into()])
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn kernels_are_added_to_an_op_by_priority() -> Result<()> {
    agree(6, 0.0, |random| {
        let dtype = random.pick(&[DType::F32, DType::I64]);
        Ok(vec![reverse(random.view(dtype, &[7, 13], |random| random.u8(..).into())?)?])
    });
    let reversed = |x: Tensor| on_gpu(|| reverse(x));
    assert_fails(
        reversed(Tensor::from_slice(&[1i64, -1])),
        ErrorKind::Index,
        &["reverse: element 1 is negative"],
    );
    assert_fails(
        reversed(Tensor::zeros(DType::I64, [1025])?),
        ErrorKind::Argument,
        &["use 1 to 1024 in all"],
    );
    assert_fails(
        reversed(Tensor::zeros(DType::F32, [1; 9])?),
        ErrorKind::Argument,
        &["got 9 axes, and holds 8"],
    );

    // A simulated GPU has a kernel where a real one does.
    let simulated = Context::builder().simulated_gpus(1).strictness(Strictness::Strict).build()?;
    let result = simulated.enter(|| with_device("gpu", || reverse(Tensor::from_slice(&[1f32, 2.0]))))?;
    assert_eq!((result.device().is_simulated(), values(&result)), (true, vec![2.0, 1.0]));
    Ok(())
}

/// Divides `x` by the extent of `divisor`, or makes one of several mistakes.
#[op(general, shape = divided_shape, launch = launch_divide, unsafe_cuda = r#"
extern "C" __global__ void divide(View<i64> x, AnyView divisor, Output<i64> output) {
    for (i64 index : each(x.len)) {
        i64 quotient = x[index];
        output.at(1, index) = divisor.shape[0].take(quotient);
        output.at(0, index) = quotient;
    }
}"#)]
fn divide(x: Tensor<i64>, divisor: Tensor, mistake: &str) -> Tensor<i64>;

fn divided_shape(x: &[usize], _: &[usize], _: &str) -> [usize; 2] {
    [2, x[0]]
}

fn launch_divide(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    divisor: &GpuView,
    mistake: &str,
    output: &GpuView,
) -> Result<()> {
    let (grid, mut arguments) = (Grid::each(x.len()), vec![x.into(), divisor.into(), output.into()]);
    match mistake {
        "count" => arguments.truncate(2),
        "dtype" => arguments.swap(0, 1),
        "kind" => arguments[2] = 1.5.into(),
        _ => {}
    }
    gpu.launch(if mistake == "name" { "divides" } else { "divide" }, grid, &arguments)
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn an_extent_divides_any_index() -> Result<()> {
    let (one, mut random) = (Tensor::zeros(DType::U8, [1])?.to_device(gpu())?, fastrand::Rng::with_seed(0));
    for bits in 0..59 {
        let extent = (1i64 << bits) + [0, 1, random.i64(0..1 << bits)][bits % 3];
        let x = [0, 1, extent - 1, extent, 3 * extent - 1, random.i64(0..), i64::MAX];
        let found = divide(Tensor::from_slice(&x), one.expand([extent as usize])?, "")?.to_device("cpu")?;
        assert_eq!(
            found.to_vec::<i64>()?,
            [x.map(|x| x / extent), x.map(|x| x % extent)].concat(),
            "by {extent}"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_launch_is_checked_against_the_source() -> Result<()> {
    let (x, divisor) = (Tensor::from_slice(&[1i64]), Tensor::zeros(DType::U8, [1])?.to_device(gpu())?);
    for (mistake, kind, message) in [
        ("name", ErrorKind::Registry, "has no `__global__` function `divides`, only [\"divide\"]"),
        ("count", ErrorKind::Argument, "divide: `divide` takes (x, divisor, output), but got 2 arguments"),
        ("dtype", ErrorKind::Argument, "`View<i64> x` of the CUDA function `divide` got a tensor of u8"),
        ("kind", ErrorKind::Argument, "`Output<i64> output` of the CUDA function `divide` got 1.5"),
    ] {
        assert_fails(divide(&x, &divisor, mistake), kind, &[message]);
    }
    Ok(())
}

/// `threads` times `each`, added up by so many threads.
#[op(general, shape = counted_shape, launch = launch_count, unsafe_cuda = r#"
extern "C" __global__ void nothing(void) {}
extern "C" __global__ void count(int each, Output<i32> output) {
    const int total = fold_threads(Sum<int>(), each);
    if (threadIdx.x == 0) output[0] = total;
}"#)]
fn count(threads: u32, each: i64) -> Tensor<i32>;

fn counted_shape(_: u32, _: i64) -> [usize; 1] {
    [1]
}

fn launch_count(gpu: &mut dyn Gpu, threads: u32, each: i64, output: &GpuView) -> Result<()> {
    gpu.launch("nothing", Grid::each(1), &[])?;
    gpu.launch("count", Grid::blocks(1, threads), &[each.into(), output.into()])
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_launch_that_would_give_a_wrong_result_is_refused() -> Result<()> {
    assert_eq!(values(&on_gpu(|| count(128, 3))?), [384.0]);
    for threads in [16, 96] {
        assert_fails(on_gpu(|| count(threads, 3)), ErrorKind::Argument, &["use `Grid::rows`"]);
    }
    assert_fails(on_gpu(|| count(32, (1 << 32) + 5)), ErrorKind::Argument, &["`i32 each`", "cannot hold"]);
    Ok(())
}
