//! A warm call makes no heap allocation, and the pool stays within its limit.
#![expect(unsafe_code, reason = "counting needs an allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use opsmith::memory;
use opsmith::prelude::*;

struct Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[op(elementwise, dtypes(f16, f32))]
fn scaled_sum<T: Float>(a: T, b: T, scale: f32) -> T {
    (a + b) * scale
}

#[op(rowwise, dtypes(f16, f32))]
fn shares<T: Float>(x: Row<T>) -> Row<T> {
    let weights = x.exp();
    weights / weights.sum()
}

#[op(reduce, dtypes(f16, f32))]
fn total<T: Float>(x: T) -> T {
    Reduce { start: 0.0, combine: |a, b| a + b }
}

fn allocations(call: &dyn Fn() -> Result<Tensor>) -> usize {
    let before = ALLOCATIONS.get();
    call().unwrap();
    ALLOCATIONS.get() - before
}

fn warm_placed_calls_allocate_nothing(device: &str) -> Result<()> {
    let host = Tensor::ones(DType::F32, [2, 2])?;
    let x = host.to_device(device)?;
    let variable = Variable::new(&x)?;
    let calls: [(&str, &dyn Fn() -> Result<Tensor>); 10] = [
        ("add", &|| &x + &x),
        ("scalar", &|| &x * 2.0),
        ("rowwise", &|| shares(&x)),
        ("sum", &|| total(&x, ..)),
        ("general", &|| x.cast(DType::F64)),
        ("mirrored", &|| &x + &host),
        ("copied", &|| &x + host.transpose(0, 1)?),
        ("identity", &|| ops::identity(&x)),
        ("extent", &|| ops::extent(&x, 0)),
        ("variable", &|| variable.assign_add(&x).and_then(|()| variable.read())),
    ];
    for (name, call) in calls {
        for request in ["", device] {
            let warm = with_device(request, || Ok((0..20).map(|_| allocations(call)).min()))?;
            assert_eq!(warm, Some(0), "{name} on {device}, asked for {request:?}");
        }
    }
    Ok(())
}

fn warm_functions_allocate_nothing() -> Result<()> {
    let (variable, weight) = (Variable::new(&Tensor::scalar(0f32))?, Tensor::ones(DType::F32, [40, 40])?);
    let function = Function::trace([Arg::f32(["n", "40"])], |[x]| {
        let y = shares(((ops::matmul(&x, &weight)? + &x)? * 0.5)?)?;
        variable.assign_add(total(&y, ..)?)?;
        let twice = ops::concat(&[&y, &x], 0)?.transpose(0, 1)?.reshape(shape![x.dim(0)? * 80])?;
        opsmith::graph::cond(&ops::greater(variable.read()?, 0.0)?, || -&twice, || Ok(twice.clone()))
    })?;
    for rows in [2, 300] {
        let x = Tensor::ones(DType::F32, [rows, 40])?;
        let call = || function.call([&x]).map(|[y]| y);
        // matrixmultiply allocates its own panels, once in each product.
        let product = (0..5).map(|_| allocations(&|| ops::matmul(&x, &weight))).min();
        assert!(allocations(&call) > 10);
        assert_eq!((0..20).map(|_| allocations(&call)).min(), product, "{rows} rows");
    }
    Ok(())
}

#[cfg(feature = "vision")]
fn warm_vision_ops_allocate_nothing() -> Result<()> {
    let (x, few) = (Tensor::ones(DType::F32, [1, 4, 9, 9])?, Tensor::ones(DType::F32, [1, 4, 1, 1])?);
    let (dense, depthwise) =
        (Tensor::ones(DType::F32, [4, 4, 3, 3])?, Tensor::ones(DType::F32, [4, 1, 3, 3])?);
    let conv = |x, weight, group| ops::conv(x, weight, None, &[], &[], &[], group, "SAME_UPPER");
    let resize = |mode| {
        ops::resize(
            &x,
            &[2.0; 2],
            &[],
            &[2, 3],
            mode,
            "half_pixel",
            "floor",
            "stretch",
            false,
            false,
            0.0,
            &[],
            0.0,
        )
    };
    let calls: [(&str, &dyn Fn() -> Result<Tensor>); 7] = [
        ("dense", &|| conv(&x, &dense, 1)),
        ("depthwise", &|| conv(&x, &depthwise, 4)),
        ("few windows", &|| conv(&few, &dense, 1)),
        ("transposed", &|| ops::conv_transpose(&x, &dense, None, &[2, 2], &[], &[], 1, "NOTSET", &[], &[])),
        ("pool", &|| ops::max_pool(&x, &[2, 2], &[], &[], &[], "NOTSET", false)),
        ("nearest", &|| resize("nearest")),
        ("linear", &|| resize("linear")),
    ];
    for (name, call) in calls {
        assert_eq!((0..20).map(|_| allocations(call)).min(), Some(0), "{name}");
    }
    Ok(())
}

// One test, since the pool belongs to the process.
#[test]
fn warm_calls_allocate_nothing_and_the_pool_is_bounded() -> Result<()> {
    for (dtype, shape) in [(DType::F32, [2, 2]), (DType::F32, [300, 300]), (DType::F16, [40, 40])] {
        let (x, row) = (Tensor::ones(dtype, shape)?, Tensor::ones(dtype, [shape[1]])?);
        let calls: [(&str, &dyn Fn() -> Result<Tensor>); 8] = [
            ("add", &|| &x + &x),
            ("scalar", &|| &x * 2.0),
            ("broadcast", &|| scaled_sum(&x, &row, 0.5)),
            ("transposed", &|| &x + x.transpose(0, 1)?),
            ("rowwise", &|| shares(&x)),
            ("sum", &|| total(&x, ..)),
            ("column sums", &|| total(&x, 0)),
            ("general", &|| x.cast(DType::F64)),
        ];
        for (name, call) in calls {
            memory::trim();
            assert!(allocations(call) > 0, "a cold {name} allocates its output");
            let warm = (0..20).map(|_| allocations(call)).min();
            assert_eq!(warm, Some(0), "{name} of {dtype}{shape:?}");
        }
    }

    Context::builder()
        .cpus(2)
        .simulated_gpus(1)
        .build()?
        .enter(|| ["cpu:0", "cpu:1", "gpu"].into_iter().try_for_each(warm_placed_calls_allocate_nothing))?;

    // `tests/run` names the mock driver here in a second run.
    if let Ok(device) = std::env::var("OPSMITH_TEST_DEVICE") {
        warm_placed_calls_allocate_nothing(&device)?;
    }

    warm_functions_allocate_nothing()?;
    #[cfg(feature = "vision")]
    warm_vision_ops_allocate_nothing()?;

    let limit = 1 << 20;
    memory::set_pool_limit(limit);
    drop((0..10).map(|_| Tensor::zeros(DType::U8, [300_000])).collect::<Result<Vec<_>>>()?);
    assert!((limit / 2..=limit).contains(&memory::pooled_bytes()));
    memory::trim();
    assert_eq!(memory::pooled_bytes(), 0);
    Ok(())
}
