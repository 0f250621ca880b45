//! Libraries that are missing, wrong or old, and the cache of compiled calls.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, fs};

use opsmith::fallback::onnx::OnnxRuntime;
use opsmith::fallback::tensorflow::TensorFlow;
use opsmith::fallback::{Input, MOST_CACHED, Program, Region, Runtime};

use crate::support::*;

const OLD_LIBRARY: &str = r#"
    extern "C" fn table(_: u32) -> usize { 0 }
    extern "C" fn version() -> *const u8 { b"1.9.0\0".as_ptr() }
    static BASE: (extern "C" fn(u32) -> usize, extern "C" fn() -> *const u8) = (table, version);
    #[no_mangle]
    extern "C" fn OrtGetApiBase() -> *const u8 { &BASE as *const _ as *const u8 }
    #[no_mangle]
    extern "C" fn TF_Version() -> *const u8 { version() }
"#;

/// Runs one test of this program again, in a process whose environment `change` sets.
fn in_child(test: &str, change: impl FnOnce(&mut Command) -> &mut Command, body: impl FnOnce()) {
    if env::var_os("IS_CHILD").is_some() {
        return body();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    let output = change(command.args(["--exact", test]).env("IS_CHILD", "1")).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}

#[test]
fn the_error_names_the_op_the_library_and_the_command() {
    fn set(command: &mut Command) -> &mut Command {
        command
            .env("ORT_DISABLE_TELEMETRY", "1")
            .envs(["OPSMITH_ORT_LIB", "OPSMITH_TF_LIB"].map(|name| (name, "/no/such.so")))
    }

    in_child("loading::the_error_names_the_op_the_library_and_the_command", set, || {
        let x = floats(&[1.0]);
        for (name, variable, package) in
            [("onnx.Neg", "OPSMITH_ORT_LIB", "onnxruntime"), ("tf.Neg", "OPSMITH_TF_LIB", "tensorflow-cpu")]
        {
            let words = [name, &format!("{variable} names \"/no/such.so\""), "pip install", package];
            assert_fails(call(name, &[&x]), ErrorKind::Unsupported, &words);
        }
        assert_fails(
            ops::exp(Tensor::scalar(1i32)),
            ErrorKind::DType,
            &["exp: no kernel for i32", "pip install"],
        );

        let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
        let (source, old) = (folder.join("old_runtime.rs"), folder.join("old_runtime.so"));
        fs::write(&source, OLD_LIBRARY).unwrap();
        assert!(
            Command::new("rustc")
                .arg(source)
                .args(["--crate-type", "cdylib", "-o"])
                .arg(&old)
                .status()
                .unwrap()
                .success()
        );
        let context = Context::builder()
            .fallback(OnnxRuntime::at(&old))
            .fallback(TensorFlow::at(&old))
            .build()
            .unwrap();
        for (name, fault) in [
            ("onnx.Neg", "it is version 1.9.0, but 1.24 or later"),
            ("tf.Neg", "it is version 1.9.0, but 2.5 or later"),
        ] {
            let words = [name, "the context names", fault, "pip install"];
            assert_fails(context.enter(|| call(name, &[&x])), ErrorKind::Unsupported, &words);
        }
    });
}

#[test]
fn onnx_runtime_is_not_loaded_while_it_could_send_telemetry() {
    fn unset(command: &mut Command) -> &mut Command {
        command.env_remove("ORT_DISABLE_TELEMETRY").env("OPSMITH_ORT_LIB", "/no/such.so")
    }

    in_child("loading::onnx_runtime_is_not_loaded_while_it_could_send_telemetry", unset, || {
        let refused = std::thread::spawn(fallback::onnx::disable_telemetry).join().unwrap();
        assert_fails(refused, ErrorKind::Argument, &["once there are threads"]);
        assert_fails(
            call("onnx.Neg", &[&floats(&[1.0])]),
            ErrorKind::Unsupported,
            &["Set ORT_DISABLE_TELEMETRY=1"],
        );
    });
}

static COMPILED: AtomicUsize = AtomicUsize::new(0);
static FREED: AtomicUsize = AtomicUsize::new(0);

struct Counting;
struct Counted;

impl Runtime for Counting {
    fn prefix(&self) -> &'static str {
        "count"
    }

    fn adopt(&self, _: Tensor) -> Result<FallbackTensor> {
        unreachable!("nothing is handed over")
    }

    fn compile(&self, _: &Region, _: &[Input]) -> Result<Box<dyn Program>> {
        COMPILED.fetch_add(1, Relaxed);
        Ok(Box::new(Counted))
    }
}

impl Program for Counted {
    fn run(&self, _: &[&Tensor]) -> Result<Vec<Tensor>> {
        Ok(Vec::new())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        FREED.fetch_add(1, Relaxed);
    }
}

#[test]
fn the_cache_is_bounded_and_keeps_what_is_in_use() -> Result<()> {
    let context = Context::builder().fallback(Counting).build()?;
    context.enter(|| {
        (0..1000).try_for_each(|step| {
            op("count.Often").call::<0>([&Tensor::zeros(DType::F32, [step])?])?;
            op("count.Once").with("step", step as i64).call::<0>([]).map(drop)
        })
    })?;
    assert_eq!([&COMPILED, &FREED].map(|count| count.load(Relaxed)), [1001, 1001 - MOST_CACHED]);
    context.trim_fallbacks();
    assert_eq!(FREED.load(Relaxed), 1001);
    Ok(())
}
