//! Dropping a model frees all that it held.
#![expect(unsafe_code, reason = "counting needs an allocator")]

#[path = "../../../tests/onnx/writer.rs"]
mod writer;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use opsmith::prelude::*;

use crate::writer::*;

struct Counting;

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Gives the live bytes while the model exists, and afterwards.
fn use_a_model(name: usize) -> Result<[isize; 2]> {
    let input = format!("x: f32[batch{name}, 300]");
    let graph = graph(&[&input], [node("t = MatMul(x, w)"), node("y = Relu(t)")], &["y"])
        .with("w", Tensor::ones(DType::F32, [300, 300])?);
    let model = opsmith_onnx::from_bytes(model(17, graph).0)?;
    (1..4).try_for_each(|batch| model.run([("x", &Tensor::ones(DType::F32, [batch, 300])?)]).map(drop))?;
    let live = || (opsmith::memory::trim(), LIVE_BYTES.load(Relaxed)).1;
    Ok([live(), (drop(model), live()).1])
}

#[test]
fn a_dropped_model_leaves_nothing() -> Result<()> {
    opsmith::cpu::with_threads(1, || {
        // The first fills the registries.
        let [_, before] = use_a_model(0)?;
        for name in 1..4 {
            let [during, after] = use_a_model(name)?;
            // The weight is there once, though the plan reads it transposed.
            assert!(
                (360_000..720_000).contains(&(during - before)) && after == before,
                "{before}, {during}, {after}"
            );
        }
        Ok(())
    })
}
