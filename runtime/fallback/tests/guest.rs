//! In a program that uses the `ort` crate itself. There is one environment in a process, so each order has its own.

use std::process::Command;
use std::sync::LazyLock;
use std::{env, ptr};

use opsmith_core::cpu::with_threads;
use opsmith_core::fallback::op;
use opsmith_core::{Result, Tensor};
use opsmith_fallback::onnx::{OnnxRuntime, OrtValue};
use ort::AsPointer;
use ort::environment::Environment;

/// `y = Neg(x)`, for `f32`.
const MODEL: &[u8] = b"\x08\x08\x3a\x1d\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg\x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01\x62\x03\x0a\x01y\x42\x02\x10\x11";

fn host() {
    static ENVIRONMENT: LazyLock<Environment> =
        LazyLock::new(|| ort::init_from(env::var("OPSMITH_ORT_LIB").unwrap()).unwrap().build().unwrap());
    let mut session =
        ort::session::Session::builder(&ENVIRONMENT).unwrap().commit_from_memory(MODEL).unwrap();
    let outputs =
        session.run(ort::inputs![ort::value::Tensor::from_array(([1], vec![2f32])).unwrap()]).unwrap();
    assert_eq!(outputs[0].try_extract_tensor::<f32>().unwrap().1, [-2.0]);
}

fn guest() {
    for threads in [2, 1] {
        let [y] = with_threads(threads, || op("onnx.Abs").call([&Tensor::scalar(-3f32)])).unwrap();
        assert_eq!(y.item::<f32>().unwrap(), 3.0);
    }
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn either_may_come_first() {
    match env::var("FIRST").as_deref() {
        Ok("host") => [host, guest, host].iter().for_each(|step| step()),
        Ok(_) => [guest, host, guest].iter().for_each(|step| step()),
        Err(_) => {
            for first in ["host", "guest"] {
                let arguments = ["--ignored", "either_may_come_first"];
                let output = Command::new(env::current_exe().unwrap())
                    .args(arguments)
                    .env("FIRST", first)
                    .output()
                    .unwrap();
                assert!(output.status.success() && output.stderr.is_empty(), "{first}: {output:?}");
            }
        }
    }
}

#[test]
#[ignore = "needs ONNX Runtime"]
#[expect(unsafe_code)]
fn a_value_of_the_program_becomes_a_tensor() -> Result<()> {
    host();
    let mut own = ort::value::Tensor::from_array(([2], vec![1i64, -2])).unwrap();
    let raw = ptr::NonNull::new(own.ptr_mut().cast()).unwrap();
    std::mem::forget(own);
    // SAFETY: both have loaded one library, and `ort` has let go of the value.
    let x = unsafe { OnnxRuntime::default().wrap(raw) }?;
    assert_eq!(x.handle::<OrtValue>().map(OrtValue::as_ptr), Some(raw.as_ptr()));
    assert_eq!(op("onnx.Abs").call_all(&[&*x], 1)?[0].to_vec::<i64>()?, [1, 2]);
    Ok(())
}
