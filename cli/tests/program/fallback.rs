//! The program on models that need ONNX Runtime.

use crate::*;

#[test]
#[ignore = "needs ONNX Runtime"]
fn declaring_the_missing_op_ends_the_fallback() {
    let folder = Folder::new();
    folder.write("q.onnx", include_bytes!("../../examples/quick_gelu.onnx"));
    let x = Tensor::from_fn([3, 4], |position| position as f32 / 4.0 - 1.0).unwrap();
    opsmith::file::save(folder.0.path().join("x.safetensors"), [("x", &x)]).unwrap();
    let run = "run q.onnx --inputs x.safetensors --outputs out.safetensors";

    let before = folder.stdout("explain q.onnx");
    let ranking = before.split_once("fallbacks: 1\n").unwrap().1;
    assert!(ranking.ends_with("fallback{onnx.com.microsoft::QuickGelu}  no op is bound to it\n"), "{before}");
    let timing: Value = serde_json::from_str(&folder.stdout("bench q.onnx --json --seconds 0")).unwrap();
    assert!(timing["fallback_calls"] == 1 && timing["fallback_share"].as_f64().unwrap() > 0.0, "{timing}");
    folder.assert_fails(&format!("{run} --no-fallback"), 3, "com.microsoft::QuickGelu (\"active\")");
    folder.stdout(run);
    let expected = folder.output("y");

    let filled = example("fill_fallback");
    assert!(folder.run_program(&filled, "explain q.onnx").stdout.ends_with("fallbacks: 0\n"));
    assert_eq!(folder.run_program(&filled, &format!("{run} --no-fallback")).code, 0);
    assert!(
        folder.output("y").iter().zip(&expected).all(|(native, foreign)| (native - foreign).abs() < 1e-5)
    );
    assert!(
        folder.stdout("explain m.onnx --force-fallback Mul --force-fallback Relu").contains("fallbacks: 2\n")
    );
}

#[test]
fn it_turns_telemetry_off_itself_and_says_what_to_install() {
    let folder = Folder::new();
    folder.write("q.onnx", include_bytes!("../../examples/quick_gelu.onnx"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_opsmith"));
    command
        .env_remove("ORT_DISABLE_TELEMETRY")
        .env("OPSMITH_ORT_LIB", "/no/such.so")
        .current_dir(folder.0.path());
    let output = command.args(["bench", "q.onnx"]).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    // It has tried to load the library, which it does only once telemetry is off.
    assert!(
        ["QuickGelu", "it does not load", "pip install"].iter().all(|words| error.contains(words)),
        "{error}"
    );
    assert_eq!(output.status.code(), Some(3));
}

#[test]
#[ignore = "needs ONNX Runtime and NumPy"]
fn strings_and_sequences_go_through_numpys_files() {
    let folder = Folder::new();
    let nodes = [node("y = StringConcat(x, x)"), node("parts = SplitToSequence(y)")];
    folder.write("s.onnx", model(20, graph(&["x: string[n]"], nodes, &["y: string[n]", "parts"])));
    for (array, expected) in
        [("['é\\0語', ''], '>U4'", "['é\\0語é\\0語', '']"), ("[b'\\xff', b'ab']", "[b'\\xff\\xff', b'abab']")]
    {
        folder.python(&format!("np.save('x.npy', np.array({array}))"));
        folder.stdout("run s.onnx --inputs x.npy --outputs out.npz");
        folder.python(&format!("out = np.load('out.npz'); assert out['y'].tolist() == {expected} and out['parts.1'].shape == (1,)"));
    }
    folder.assert_fails("run s.onnx --inputs x.npy --outputs out.safetensors", 1, "write to .npz");
    assert!(folder.stdout("bench s.onnx --seconds 0").contains("fallbacks"));
}
