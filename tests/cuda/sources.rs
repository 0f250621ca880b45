//! What NVRTC makes of the sources, and what the shim notices. None of it needs a GPU or the mock.
#![expect(unsafe_code)]

use std::sync::Mutex;
use std::thread;

use opsmith::cuda::launch::{self, Gemm, Kernel, Launch, Member, Queue};
use opsmith::cuda::{Nvrtc, source};
use opsmith::op::{Backend, OpDef};
use opsmith::prelude::*;
use opsmith::{Error, ErrorKind};
use opsmith_cuda_shim::{Library, batches, concatenate, precompile};

/// The newest CUDA whose NVRTC is looked for.
const CUDA: u32 = 13;

/// NVRTC has no machine code for this, and so gives the PTX of sm_80.
const AS_PTX: u32 = 81;

#[op(rowwise, dtypes(f16, f32))]
fn rope<T: Float>(x: Row<T>, cos: Row<T>, sin: Row<T>) -> Row<T> {
    let (a, b) = x.halves();
    Row::from_pairs(a * cos - b * sin, a * sin + b * cos + a.position())
}

/// A transform of 4 points, each of which depends on all of the input.
#[op(rowwise, dtypes(f32))]
fn hadamard<T: Float>(x: Row<T>) -> Row<T> {
    let (a, b) = x.pairs();
    let (a, b) = Row::from_halves(a + b, a - b).pairs();
    Row::from_halves(a + b, a - b)
}

/// Its names are keywords of C, or are not ASCII.
#[op(elementwise, dtypes(f32))]
fn größe<T: Float>(int: T, lane: T, default: f32) -> T {
    int * lane + default
}

fn text(op: &'static OpDef, dtype: DType) -> String {
    Kernel::new(op, dtype).unwrap().module().unwrap().text().to_owned()
}

/// `last(tanh(a * b))`, with the product as a second output.
fn chain(last: &'static OpDef, dtype: DType) -> Result<Kernel> {
    let member = |op, inputs: &[usize]| Member { op, dtype, inputs: inputs.to_vec() };
    let members = [member(ops::mul::def(), &[0, 1]), member(ops::tanh::def(), &[2]), member(last, &[3])];
    Kernel::chain(&[dtype; 2], &members, &[4, 2])
}

/// The source of every op in every dtype, of every copy, and of two chains.
fn all_sources() -> Result<Vec<String>> {
    let mut texts = Vec::new();
    let mut add = |module: &source::Module| {
        texts.push(module.text().to_owned());
        Ok(())
    };
    opsmith::op::all().into_iter().try_for_each(|op| source::for_each_module(op, &mut add))?;
    source::copies().try_for_each(&mut add)?;
    for last in [ops::gelu::def(), ops::softmax::def()] {
        chain(last, DType::BF16)?.module().map(&mut add).transpose()?;
    }
    Ok(texts)
}

/// It also fills the shim's cache, far sooner than the tests on the mock would, one source at a time.
#[test]
#[ignore = "needs g++"]
fn the_shim_compiles_every_kernel() -> Result<()> {
    precompile(&all_sources()?).unwrap_or_else(|log| panic!("{log}"));
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_kernel() -> Result<()> {
    let (nvrtc, texts) = (Nvrtc::find(CUDA)?, all_sources()?);
    let jobs = batches(texts.iter().map(String::as_str), 24).into_iter().map(|batch| concatenate(&batch));
    let jobs = Mutex::new(jobs.flat_map(|source| [(source.clone(), 80), (source, 90)]));
    let work = || {
        std::iter::from_fn(|| jobs.lock().unwrap().next()).try_for_each(|(source, architecture)| {
            nvrtc.compile("batch", &source, architecture).map(|image| assert!(image.starts_with(b"\x7fELF")))
        })
    };
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().unwrap())
    })?;
    println!("{nvrtc} compiled {} sources for sm_80 and sm_90", texts.len());
    Ok(())
}

/// What the bandwidth targets rest on, as far as the compiler shows it.
#[test]
#[ignore = "needs NVRTC"]
fn generated_kernels_move_16_bytes_and_declare_no_local_memory() -> Result<()> {
    let nvrtc = Nvrtc::find(CUDA)?;
    let fused = chain(ops::softmax::def(), DType::F16)?.module().unwrap().text().to_owned();
    let ops = [ops::add::def(), ops::gelu::def(), ops::rms_norm::def(), ops::softmax::def(), ops::sum::def()];
    let sources = ops.into_iter().flat_map(|op| [DType::F16, DType::F32].map(|dtype| text(op, dtype)));
    for source in sources.chain([fused]) {
        let ptx = String::from_utf8(nvrtc.compile("kernel", &source, AS_PTX)?).unwrap();
        assert!(!ptx.contains(".local") && !ptx.contains(".f64"), "{ptx}");
        let entries = ptx.split(".entry ").skip(1).map(|entry| (entry.split('(').next().unwrap(), entry));
        for (name, code) in entries.filter(|(name, _)| !name.ends_with("merge")) {
            let is_wide =
                |access: &str| code.lines().any(|line| line.contains(access) && line.contains(".v4."));
            assert!(is_wide("ld.global"), "{name} has no wide load");
            assert!(is_wide("st.global") || name.contains("sum"), "{name} has no wide store");
        }
    }
    Ok(())
}

/// So a simulated GPU, which runs the CPU's kernel, places the standard ops as a real one does.
#[test]
fn every_standard_op_that_a_gpu_takes_has_cuda_c() {
    for op in opsmith::op::all().into_iter().filter(|op| !op.works_on_tensors()) {
        op.dtypes(Backend::Gpu).into_iter().for_each(|dtype| drop(Kernel::new(op, dtype).unwrap()));
    }
}

#[test]
fn a_position_does_not_spell_out_those_before_it() {
    let source = text(hadamard::def(), DType::F32);
    assert!(source.lines().all(|line| line.len() < 200), "{source}");
}

#[test]
fn what_cannot_be_fused_is_refused() {
    let refused = |result: Result<Kernel>| assert_eq!(result.unwrap_err().kind(), ErrorKind::Unsupported);
    refused(chain(ops::sum::def(), DType::F32));
    refused(chain(ops::add::def(), DType::F32));
    refused(chain(ops::not::def(), DType::F32));
    refused(chain(hadamard::def(), DType::F32));
    let add = |index| Member { op: ops::add::def(), dtype: DType::F32, inputs: vec![index, 59 + index] };
    refused(Kernel::chain(&[DType::F32; 60], &(0..59).map(add).collect::<Vec<_>>(), &[118]));
}

/// Runs launches through the shim, on host memory.
struct Host;

impl Queue for Host {
    fn multiprocessors(&self) -> usize {
        1
    }

    fn launch(&mut self, launch: &Launch<'_>) -> Result<()> {
        let &Launch { module, entry, grid, block, shared_bytes, arguments, .. } = launch;
        let library = Library::compile(module.text()).unwrap();
        // SAFETY: the test's views are of its own memory.
        unsafe { library.launch(&module.entries()[entry], grid, block, shared_bytes, arguments) }.unwrap();
        Ok(())
    }

    fn scratch(&mut self, _: usize) -> Result<u64> {
        unreachable!("these launches are of one pass")
    }

    fn gemm(&mut self, _: &Gemm) -> Result<()> {
        unreachable!("no product is launched")
    }

    fn fault(&mut self, _: fn([i64; 3]) -> Error) -> Result<u64> {
        unreachable!("no index is read")
    }
}

#[test]
#[ignore = "needs g++, and 6 GB of address space"]
fn offsets_are_64_bit() -> Result<()> {
    const FAR: isize = 3 << 30;
    // Only the pages that are touched take memory.
    let (mut far, mut near) = (vec![0u8; 2 * FAR as usize + 2], [1u8, 2, 3, 4, 5, 6]);
    let spread = GpuView::new(far.as_mut_ptr() as u64, DType::U8, &[3, 2], &[FAR, 1]);
    let dense = GpuView::contiguous(near.as_mut_ptr() as u64, DType::U8, &[3, 2]);
    launch::copy(&mut Host, &dense, &spread)?;
    launch::copy(&mut Host, &spread.reversed(0), &dense)?;
    assert_eq!((near, far[2 * FAR as usize + 1]), ([5, 6, 3, 4, 1, 2], 6));
    let greatest = GpuView::contiguous(near.as_mut_ptr() as u64, DType::U8, &[2]);
    Kernel::new(ops::max::def(), DType::U8)?.reduce(&mut Host, &spread, &[0], &greatest, &[])?;
    assert_eq!(near[..2], [5, 6]);
    Ok(())
}

/// Without this, passing under the shim would say little.
#[test]
#[ignore = "needs g++"]
fn the_shim_notices_what_a_gpu_would() {
    let run = |statements: &str| {
        let source =
            format!("extern \"C\" __global__ void __launch_bounds__(64) k(int* out) {{ {statements} }}");
        let mut out = [0i32; 64];
        let arguments = (out.as_mut_ptr() as u64).to_ne_bytes();
        // SAFETY: each kernel writes only an element for each thread.
        unsafe { Library::compile(&source)?.launch("k", [1; 3], [64, 1, 1], 0, &arguments) }.map(|()| out[0])
    };
    let exchange = |barrier| {
        run(&format!(
            "__shared__ int s[64]; s[threadIdx.x] = threadIdx.x; {barrier} out[threadIdx.x] = s[63 - threadIdx.x];"
        ))
    };
    assert_eq!((exchange("__syncthreads();"), exchange("")), (Ok(63), Ok(0)));
    let failure = |statements| run(statements).unwrap_err();
    assert!(failure("if (threadIdx.x % 2) __shfl_sync(~0u, 1, 1);").contains("does not reach it"));
    assert!(failure("__builtin_assume_aligned(out + threadIdx.x, 16);").contains("misaligned"));
    assert!(failure("no_such_name;").contains("no_such_name"));
}
