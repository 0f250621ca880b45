//! The program with the feature `cuda`: where there is no driver, and on the mock, which is no GPU.

#[path = "../../tests/onnx/writer.rs"]
mod writer;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use opsmith::prelude::*;

use crate::writer::*;

/// The exit code and all that is printed, in a folder with a model `m.onnx` and its inputs.
fn run(libraries: &Path, line: &str) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    let nodes = [node("t = MatMul(x, w)"), node("y = Relu(t)")];
    let weight = Tensor::from_vec(vec![2f32, 0.0, 0.0, -1.0], [2, 2]).unwrap();
    fs::write(
        folder.path().join("m.onnx"),
        model(17, graph(&["x: f32[n, 2]"], nodes, &["y"]).with("w", weight)),
    )
    .unwrap();
    let x = Tensor::from_vec(vec![1f32, 2.0, 3.0, -4.0], [2, 2]).unwrap();
    opsmith::file::save(folder.path().join("in.safetensors"), [("x", &x)]).unwrap();

    let mut program = Command::new(env!("CARGO_BIN_EXE_opsmith"));
    program.args(line.split(' ')).current_dir(folder.path()).env("OPSMITH_CUDA_CACHE", "");
    program.envs(["CUDA", "NVRTC", "CUBLAS"].map(|name| (format!("OPSMITH_{name}_LIB"), libraries)));
    let output = program.env("OPSMITH_SHIM_CACHE", libraries.with_file_name("cuda-shim")).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

const RUN: &str = "run m.onnx --inputs in.safetensors";

#[track_caller]
fn assert_says((code, text): (i32, String), wanted: i32, parts: &[&str]) {
    assert!(code == wanted && parts.iter().all(|part| text.contains(part)), "{code}: {text}");
}

#[test]
fn without_a_driver_it_runs_on_the_cpu_and_says_why_not_on_a_gpu() {
    let none = Path::new("/no such folder/libcuda.so.1");
    assert_says(run(none, RUN), 0, &["[[2.0, 0.0],\n [6.0, 4.0]]"]);
    for line in [&format!("{RUN} --device gpu"), "check add --device cuda:0"] {
        assert_says(run(none, line), 1, &["there is no NVIDIA driver (/no such folder/libcuda.so.1: "]);
    }
}

#[test]
#[ignore = "needs g++"]
fn it_runs_explains_times_and_checks_on_a_device() {
    let mock = env::current_exe().unwrap().with_file_name("libopsmith_cuda_mock.so");
    assert_says(
        run(&mock, &format!("{RUN} --device gpu:1")),
        0,
        &["[[2.0, 0.0],\n [6.0, 4.0]]", " on GPU:1"],
    );
    assert_says(run(&mock, "explain m.onnx --device gpu"), 0, &[" GPU:0 "]);
    assert_says(run(&mock, "bench m.onnx --device gpu --seconds 0.05 --json"), 0, &["median_us"]);
    assert_says(
        run(&mock, "check softplus --device gpu"),
        0,
        &["on GPU:0", "Gpu f16, bf16, f32, f64: against its formula"],
    );
}
