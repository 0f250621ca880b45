//! The program, as a user runs it.

mod fallback;
#[path = "../../../tests/onnx/writer.rs"]
mod writer;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use opsmith::prelude::*;
use serde_json::Value;
use tempfile::TempDir;

use crate::writer::*;

/// A folder with `m.onnx`, which gives `y = relu(x * w)` and its top element, and with `in.safetensors`.
struct Folder(TempDir);

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::Builder::new().prefix("with a space").tempdir().unwrap());
        let nodes = [node("t = Mul(x, w)"), node("y = Relu(t)"), node("top, at = TopK(y, k)")];
        let graph =
            graph(&["x: f32[n, 2]"], nodes, &["y", "top"]).with("w", Tensor::from_slice(&[2f32, -1.0]));
        folder.write("m.onnx", model(17, graph.with("k", Tensor::from_slice(&[1i64]))));
        opsmith::file::save(folder.0.path().join("in.safetensors"), [("x", &input())]).unwrap();
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    }

    fn run_program(&self, program: &Path, line: &str) -> Outcome {
        let output = Command::new(program).args(line.split(' ')).current_dir(self.0.path()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { code: output.status.code().unwrap(), stdout, stderr }
    }

    fn run(&self, line: &str) -> Outcome {
        self.run_program(env!("CARGO_BIN_EXE_opsmith").as_ref(), line)
    }

    #[track_caller]
    fn stdout(&self, line: &str) -> String {
        let Outcome { code, stdout, stderr } = self.run(line);
        assert_eq!((code, stderr.as_str()), (0, ""));
        stdout
    }

    #[track_caller]
    fn assert_fails(&self, line: &str, expected: i32, words: &str) {
        let Outcome { code, stdout, stderr } = self.run(line);
        assert!(
            code == expected && stdout.is_empty() && stderr.contains(words),
            "{code}\n{stdout}\n{stderr}"
        );
    }

    /// Runs code that has NumPy as `np`.
    #[track_caller]
    fn python(&self, code: &str) {
        let mut command = Command::new(env::var_os("OPSMITH_PYTHON").unwrap());
        let code = format!("import numpy as np; {code}");
        assert!(command.args(["-c", &code]).current_dir(self.0.path()).status().unwrap().success());
    }

    fn output(&self, name: &str) -> Vec<f32> {
        opsmith::file::load(self.0.path().join("out.safetensors")).unwrap()[name].to_vec().unwrap()
    }
}

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_opsmith"))
        .with_file_name("examples")
        .join(format!("{name}{}", env::consts::EXE_SUFFIX))
}

fn input() -> Tensor {
    Tensor::from_vec(vec![1f32, 2.0, 3.0, -4.0], [2, 2]).unwrap()
}

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16 + 1).to_le_bytes()[..], header.as_bytes(), b"\n", data]
        .concat()
}

#[test]
fn run_writes_outputs_whole_or_not_at_all() {
    let folder = Folder::new();
    for options in
        ["--no-fallback --threads 1", "--simulated-gpus 2 --device gpu:1", "--check-passes --without fuse"]
    {
        assert_eq!(
            folder.stdout(&format!("run m.onnx --inputs in.safetensors --outputs out.safetensors {options}")),
            ""
        );
        assert_eq!([folder.output("y"), folder.output("top")], [vec![2.0, 0.0, 6.0, 4.0], vec![2.0, 6.0]]);
    }
    assert!(folder.stdout("run m.onnx --inputs in.safetensors").starts_with("\"y\":\n[[2.0, 0.0],"));
    folder.assert_fails("run m.onnx --outputs out.safetensors", 1, "error: the input \"x\" is missing");
    folder.assert_fails(
        "run m.onnx --inputs in.safetensors --outputs out.safetensors --device gpu",
        1,
        "no device matches",
    );
    assert_eq!(folder.output("top"), [2.0, 6.0]);
    folder.write(
        "half.onnx",
        model(17, graph(&["x: f32[n, 2]"], [node("y = Cast(x)").int("to", 16)], &["x", "y"])),
    );
    folder.assert_fails("run half.onnx --inputs in.safetensors --outputs out.npz", 1, "NumPy has no bf16");
    folder.assert_fails("run m.onnx --inputs in.safetensors --outputs out.npy", 1, "the model has 2 outputs");
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 4);
}

#[test]
fn numpy_files_are_read_and_written() {
    let folder = Folder::new();
    folder.write("same.onnx", model(17, graph(&["x: f32[n, 2]"], [], &["x"])));
    let by_column = [1f32, 3.0, 2.0, -4.0].map(f32::to_be_bytes).concat();
    folder.write("x=1.npy", npy("{'descr': '>f4', 'fortran_order': True, 'shape': (2, 2), }", &by_column));
    for (from, to) in [("x=x=1.npy", "a.npz"), ("a.npz", "b.npy"), ("b.npy", "out.safetensors")] {
        folder.stdout(&format!("run same.onnx --inputs {from} --outputs {to}"));
    }
    assert_eq!(folder.output("x"), [1.0, 2.0, 3.0, -4.0]);
    folder.write(
        "short.npy",
        npy("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000, 2), }", &[0; 8]),
    );
    folder.assert_fails("run m.onnx --inputs short.npy", 1, "but only 8 are there");
    folder.write("complex.npy", npy("{'descr': '<c8', 'fortran_order': False, 'shape': (), }", &[0; 8]));
    folder.assert_fails("run m.onnx --inputs complex.npy", 1, "opsmith has no dtype for");
    folder.assert_fails("run m.onnx --inputs in.txt", 1, "cannot tell the format");
}

#[test]
#[ignore = "needs NumPy, in the Python that OPSMITH_PYTHON names"]
fn numpy_agrees() {
    let folder = Folder::new();
    let python = |code: &str| folder.python(code);
    python("np.savez_compressed('in.npz', x=np.array([[1, 3], [2, -4]], np.float32).T)");
    folder.stdout("run m.onnx --inputs in.npz --outputs out.npz");
    python(
        "out = np.load('out.npz'); assert out['y'].tolist() == [[2, 0], [6, 4]] and out['top'].dtype == np.float32",
    );
}

#[test]
fn bench_invents_inputs_and_times_each_op() {
    let folder = Folder::new();
    let report: Value =
        serde_json::from_str(&folder.stdout("bench m.onnx --json --seconds 0 --threads 1 --shape x=3000,2"))
            .unwrap();
    assert!(
        ["median_us", "first_result_ms"].iter().all(|key| report[key].as_f64().unwrap() > 0.0),
        "{report}"
    );
    assert_eq!(
        (&report["inputs"][0]["shape"], &report["threads"]),
        (&serde_json::json!([3000, 2]), &1.into())
    );
    let text = folder.stdout("bench m.onnx --seconds 0");
    assert!(
        ["f32[1, 2]", "median", "top_k", "fused{mul, relu}"].iter().all(|word| text.contains(word)),
        "{text}"
    );
    folder.assert_fails("bench m.onnx --shape x=3,3", 1, "refuses invented inputs");
    folder.write("image.onnx", model(17, graph(&["x: f32[1, 3, h, w]"], [node("y = Relu(x)")], &["y"])));
    assert!(folder.stdout("bench image.onnx --seconds 0").contains("f32[1, 3, 128, 128]"));
}

#[test]
fn opt_and_explain_show_the_graph() {
    let folder = Folder::new();
    assert!(folder.stdout("opt m.onnx").contains("fused{mul, relu}"));
    assert!(folder.stdout("opt m.onnx --pipeline cse,dce").contains("= relu("));
    assert!(folder.stdout("opt m.onnx --dot").starts_with("digraph {"));
    folder.assert_fails("opt m.onnx --pipeline cse,dec", 1, "dce");
    let text = folder.stdout("explain m.onnx --simulated-gpus 1");
    let row = |op: &str| text.lines().find(|line| line.split_whitespace().nth(1) == Some(op)).unwrap();
    assert!(row("relu").contains("simulated GPU:0") && row("top_k").contains("relaxed: no kernel"), "{text}");
    assert!(text.ends_with("copies: 2\nrelaxed: 1\nfallbacks: 0\n"), "{text}");
}

#[test]
fn ops_and_check_know_the_registries() {
    let folder = Folder::new();
    let text = folder.stdout("ops");
    assert!(
        ["opsmith::softmax", "simple-device-assignment", "mul_by_one", "opsmith_core::identity_n"]
            .iter()
            .all(|word| text.contains(word))
    );
    folder.assert_fails("ops Reshape", 1, "is supported, but by an adapter");
    assert!(folder.stdout("ops LeakyRelu").starts_with("leaky_relu(x: T, slope: f64) -> T"));
    let listed: Value = serde_json::from_str(&folder.stdout("ops --json")).unwrap();
    assert!(
        ["ops", "passes", "rewrites", "exemptions", "onnx"]
            .iter()
            .all(|key| !listed[key].as_array().unwrap().is_empty())
    );
    assert!(folder.stdout("check not").ends_with("1 passed, 0 failed, 0 not checked\n"));
    folder.assert_fails("ops nothing", 1, "no op is named or bound to \"nothing\"");
    assert_eq!(folder.run("check identity").code, 1);
}

#[test]
fn emit_cuda_writes_a_file_for_each_op_and_dtype() {
    let folder = Folder::new();
    assert_eq!(folder.stdout("ops softmax --emit-cuda one"), "wrote 8 kernels in 4 files to one\n");
    folder.stdout("ops --emit-cuda all/cuda");
    let read = |name: &str| fs::read_to_string(folder.0.path().join(name)).unwrap();
    assert_eq!(read("one/opsmith_softmax_f16.cu"), read("all/cuda/opsmith_softmax_f16.cu"));
    for name in ["opsmith_core_add_i8", "opsmith_conv_f32", "copy_f64_to_bf16"] {
        let text = read(&format!("all/cuda/{name}.cu"));
        assert!(text.contains("extern \"C\" __global__") && !text.contains("#include"), "{name}");
    }
    folder.assert_fails("ops sort --emit-cuda none", 1, "there is no CUDA C for that op");
    folder.assert_fails("ops --emit-cuda m.onnx", 1, "cannot write m.onnx");
}

#[test]
fn test_tells_wrong_from_unsupported() {
    let folder = Folder::new();
    for (case, op_type, expected) in [("good", "Neg", -1f32), ("odd", "Odd", 0.0), ("wrong", "Neg", -1.01)] {
        folder.write(
            &format!("cases/{case}/model.onnx"),
            model(17, graph(&["x: f32[]"], [node(&format!("y = {op_type}(x)"))], &["y"])),
        );
        folder.write(&format!("cases/{case}/test_data_set_0/input_0.pb"), tensor("", &Tensor::scalar(1f32)));
        folder.write(
            &format!("cases/{case}/test_data_set_0/output_0.pb"),
            tensor("", &Tensor::scalar(expected)),
        );
    }
    let all = folder.run("test cases");
    assert!(
        all.code == 1
            && all.stdout.contains("has -1 at position 0")
            && all.stdout.ends_with("1 passed, 1 failed, 1 unsupported\n")
    );
    assert_eq!(
        ["cases/good", "cases/good cases/odd", "cases/wrong --rtol 0.1", "."]
            .map(|line| folder.run(&format!("test {line}")).code),
        [0, 3, 0, 1]
    );
}

#[test]
fn mistakes_have_their_own_codes_and_names_stay_text() {
    let folder = Folder::new();
    folder.assert_fails("run m.onnx --inputs X=in.npy", 1, "the model has no input \"X\"");
    assert!(folder.stdout("--help").contains("Exit codes"));
    folder.assert_fails("run", 2, "Usage");
    folder.assert_fails("run m.onnx --device gpu:x", 2, "is not a device name");
    folder.assert_fails("run absent.onnx", 1, "cannot read");
    folder.write("odd.onnx", model(17, graph(&["x: f32[1]"], [node("y = \u{1b}[2J(x)")], &["y"])));
    folder.assert_fails("run odd.onnx", 3, "\\u{1b}[2J");
}

/// `cargo test` builds the examples, unless it is asked for one test program alone.
#[test]
fn a_users_binary_runs_a_node_that_the_program_refuses() {
    let nodes = [node("gate = MatMul(x, w)"), node("y = com.example::SwiGlu(gate, x)").float("beta", 0.0)];
    let weight = Tensor::from_vec(vec![0f32, 1.0, 2.0, 0.0], [2, 2]).unwrap();
    let gated = model(17, graph(&["x: f32[n, 2]"], nodes, &["y: f32[n, 2]"]).with("w", weight));
    let committed = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/gated.onnx");
    if env::var_os("OPSMITH_UPDATE_DOCS").is_some() {
        fs::write(committed, &gated).unwrap();
    }
    assert_eq!(fs::read(committed).unwrap(), gated.0);

    let (folder, line) = (Folder::new(), "run gated.onnx --inputs in.safetensors --outputs out.safetensors");
    folder.write("gated.onnx", gated);
    folder.assert_fails(line, 3, "com.example::SwiGlu (\"y\"): no op is bound to it");
    assert_eq!(folder.run_program(&example("own_op"), line).code, 0);
    assert_eq!(folder.output("y"), [2.0, 1.0, -12.0, -6.0]);
}
