//! What an eager fallback call adds to the runtime's own: an add of 8 floats, on one thread.
//!
//! `cargo bench -p opsmith-fallback --all-features`, with both libraries named in the environment.
#![expect(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::hint::black_box;
use std::time::Instant;
use std::{env, ptr};

use libloading::Library;
use opsmith_core::cpu::with_threads;
use opsmith_core::fallback::{FallbackTensor, op};
use opsmith_core::{DType, Tensor};
use opsmith_fallback::onnx::OrtValue;
use opsmith_fallback::tensorflow::TensorHandle;
use ort::AsPointer;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Raw = *mut c_void;

/// `y = Add(a, b)`, for `f32`.
const MODEL: &[u8] = b"\x08\x08\x3a\x2b\x0a\x0e\x0a\x01a\x0a\x01b\x12\x01y\x22\x03Add\x5a\x09\x0a\x01a\x12\x04\x0a\x02\x08\x01\
    \x5a\x09\x0a\x01b\x12\x04\x0a\x02\x08\x01\x62\x03\x0a\x01y\x42\x02\x10\x11";

/// The least, over interleaved rounds, of the nanoseconds for each call.
fn measure<const N: usize>(calls: [&dyn Fn(); N]) -> [f64; N] {
    let mut best = [f64::INFINITY; N];
    for _ in 0..200 {
        for (call, best) in calls.iter().zip(&mut best) {
            let start = Instant::now();
            (0..500).for_each(|_| call());
            *best = best.min(start.elapsed().as_nanos() as f64 / 500.0);
        }
    }
    best
}

/// `own` is the runtime's call on values that it already has, with the release of its result.
fn print_row(name: &str, x: &FallbackTensor, own: &dyn Fn()) -> Result<()> {
    let (add, native) = (op(name), Tensor::ones(DType::F32, [8])?);
    assert_eq!(add.call_all(&[&**x, &native], 1)?[0].to_vec::<f32>()?, [2.0; 8]);
    let ours = |x: &Tensor| drop(black_box(add.call::<1>([x, x]).unwrap()));
    let [own, foreign, native] = with_threads(1, || Ok(measure([own, &|| ours(x), &|| ours(&native)])))?;
    println!("| {name} | {own:.0} ns | {:+.0} ns | {:+.0} ns |", foreign - own, native - own);
    Ok(())
}

fn onnx_runtime() -> Result<()> {
    let x = FallbackTensor::adopt("onnx", Tensor::ones(DType::F32, [8])?)?;
    let environment = ort::init_from(env::var("OPSMITH_ORT_LIB")?)?.build()?;
    let mut session =
        ort::session::Session::builder(&environment)?.with_intra_threads(1)?.commit_from_memory(MODEL)?;
    let (api, session) = (ort::api(), session.ptr_mut());
    let inputs = [x.handle::<OrtValue>().ok_or("no handle")?.as_ptr().cast_const().cast(); 2];
    let (input_names, output_name) = ([c"a".as_ptr(), c"b".as_ptr()], c"y".as_ptr());
    // SAFETY: the arguments are those of `Run`, and the result is new.
    print_row("onnx.Add", &x, &|| unsafe {
        let mut y = ptr::null_mut();
        let status = (api.Run)(
            session,
            ptr::null(),
            input_names.as_ptr(),
            inputs.as_ptr(),
            2,
            &output_name,
            1,
            &mut y,
        );
        assert!(status.0.is_null());
        (api.ReleaseValue)(y);
    })
}

fn tensorflow() -> Result<()> {
    let x = with_threads(1, || FallbackTensor::adopt("tf", Tensor::ones(DType::F32, [8])?))?;
    let input = x.handle::<TensorHandle>().ok_or("no handle")?.as_ptr();
    // SAFETY: each function has the type and the arguments that its header gives.
    unsafe {
        let library = Library::new(env::var("OPSMITH_TF_LIB")?)?;
        let make = |name: &str| library.get::<extern "C" fn() -> Raw>(name).map(|make| make());
        let delete = |name: &str| library.get::<extern "C" fn(Raw)>(name);
        let status = make("TF_NewStatus")?;
        let context = library.get::<extern "C" fn(Raw, Raw) -> Raw>("TFE_NewContext")?(
            make("TFE_NewContextOptions")?,
            status,
        );
        let new_op = library.get::<extern "C" fn(Raw, *const c_char, Raw) -> Raw>("TFE_NewOp")?;
        let add_input = library.get::<extern "C" fn(Raw, Raw, Raw)>("TFE_OpAddInput")?;
        let execute = library.get::<extern "C" fn(Raw, *mut Raw, *mut c_int, Raw)>("TFE_Execute")?;
        let (delete_op, delete_handle) = (delete("TFE_DeleteOp")?, delete("TFE_DeleteTensorHandle")?);
        print_row("tf.AddV2", &x, &|| {
            let (op, mut y, mut count) = (new_op(context, c"AddV2".as_ptr(), status), ptr::null_mut(), 1);
            add_input(op, input, status);
            add_input(op, input, status);
            execute(op, &raw mut y, &raw mut count, status);
            assert!(!y.is_null());
            delete_op(op);
            delete_handle(y);
        })
    }
}

fn main() -> Result<()> {
    opsmith_fallback::onnx::disable_telemetry()?;
    println!(
        "| op | its own call | added, on fallback tensors | added, on native tensors |\n|---|--:|--:|--:|"
    );
    onnx_runtime()?;
    tensorflow()
}
