//! A bad file gets an error, quickly.

use std::fs;
use std::path::Path;

use opsmith_onnx::{MAX_NESTING, from_bytes, load};

use crate::support::*;

fn with_weight(weight: Message) -> Message {
    model(17, graph(&["x: f32[2]"], [node("y = Add(x, w)")], &["y"]).bytes(5, weight))
}

fn varied() -> Vec<u8> {
    let body = graph(&["step", "go", "v"], [node("next = Mul(v, w)")], &["go", "next", "next"]);
    let nodes = [
        node("s = Shape(x)"),
        node("r = Reshape(x, s)"),
        node("p = Pad(r, pads)").text("mode", "reflect"),
        node("a, b = Split(p)").int("axis", 0),
        node("t = Transpose(a)").ints("perm", &[1, 0]),
        node("m = MatMul(t, b)"),
        node("last, all = Loop(count, , m)").subgraph("body", body),
        node("y = Softmax(all)").int("axis", 1),
    ];
    let graph = graph(&["x: f32[n, 2]"], nodes, &["y: f32", "last"]).with("w", floats(&[1.0, 2.0]));
    model(
        17,
        graph.with("pads", ints(&[1, 0, 1, 0])).with("count", Tensor::scalar(2i32).cast(DType::I64).unwrap()),
    )
    .0
}

#[test]
fn no_damage_causes_a_panic() -> Result<()> {
    let (whole, x) = (varied(), ramp(&[2, 2]));
    assert_eq!(from_bytes(whole.clone())?.run([("x", &x)])?[0].shape(), [2, 2, 2]);
    // The last bytes name a domain that the model does not use.
    for len in 0..whole.len() - 17 {
        assert_eq!(from_bytes(&whole[..len]).unwrap_err().kind(), ErrorKind::File, "{len} bytes");
    }
    let (mut rng, mut loaded) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..1500 {
        let (mut damaged, position) = (whole.clone(), rng.usize(..whole.len()));
        damaged[position] = [damaged[position] ^ 1 << rng.u8(..8), rng.u8(..), 0xff][rng.usize(..3)];
        loaded += usize::from(from_bytes(damaged).and_then(|model| model.function()?.optimize()).is_ok());
    }
    assert!((50..1000).contains(&loaded), "{loaded}");
    Ok(())
}

#[test]
fn inconsistent_models_are_named() {
    let with = |nodes: &[&str], output: &str| {
        import(17, graph(&["x: f32[2]"], nodes.iter().copied().map(node), &[output]).with("w", ramp(&[3])))
    };
    assert_fails(
        with(&["y = Add(x, t)", "t = Neg(y)"], "y"),
        ErrorKind::File,
        "the node \"y\" (Add) depends on itself",
    );
    assert_fails(with(&["y = Neg(z)"], "y"), ErrorKind::File, "reads \"z\", which no input");
    assert_fails(with(&["y = Neg(x)", "y = Abs(x)"], "y"), ErrorKind::File, "gives the value \"y\" twice");
    assert_fails(with(&["y = Add(x)"], "y"), ErrorKind::File, "the node \"y\" (Add): it lacks input 1");
    assert_fails(
        with(&["y = Add(x, w)"], "y"),
        ErrorKind::Shape,
        "the node \"y\" (Add): add: shapes [2] and [3] do not broadcast",
    );
    assert_fails(with(&["y = Neg(x)"], "y: i64"), ErrorKind::File, "declared as i64, but it is f32");
    assert_fails(
        from_bytes("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n"),
        ErrorKind::File,
        "a Git LFS pointer",
    );
    assert_fails(from_bytes("<!DOCTYPE html>"), ErrorKind::File, "not a whole ONNX");
    assert_fails(load("absent.onnx"), ErrorKind::File, "cannot read \"absent.onnx\"");
}

#[test]
fn absurd_sizes_take_no_memory() -> Result<()> {
    let weight = |shape: &[i64]| from_bytes(with_weight(header("w", DType::F32, shape).bytes(9, [0; 8])).0);
    assert_fails(weight(&[1 << 40]), ErrorKind::File, "takes 4398046511104 bytes, but it has 8");
    assert_fails(weight(&[1 << 40, 1 << 40]), ErrorKind::Memory, "overflows");
    assert_fails(weight(&[-2]), ErrorKind::File, "no extent can be negative");
    let nodes = [
        node("big = ConstantOfShape(size)"),
        node("flat = Flatten(big)").int("axis", 0),
        node("y = Neg(flat)"),
    ];
    let model = import(17, graph(&[], nodes, &["y"]).with("size", ints(&[1 << 24, 1 << 24])))?;
    assert_eq!(model.run(None::<(&str, &Tensor)>).unwrap_err().kind(), ErrorKind::Memory);
    Ok(())
}

#[test]
fn nesting_and_unfolding_are_bounded() {
    let nested = |depth: usize| {
        let leaf = graph(&[], [node("y = Neg(x)")], &["y"]);
        let wrap = |inner| {
            node("y = If(choice)").subgraph("then_branch", inner).subgraph("else_branch", leaf.clone())
        };
        let inner = (1..depth).fold(leaf.clone(), |inner, _| graph(&[], [wrap(inner)], &["y"]));
        import(17, graph(&["x: f32[1]", "choice: bool[]"], [wrap(inner)], &["y"]))
    };
    let outputs =
        nested(MAX_NESTING).unwrap().run([("x", &floats(&[1.0])), ("choice", &Tensor::scalar(true))]);
    assert_eq!(numbers(&outputs.unwrap()[0]), [-1.0]);
    assert_fails(nested(1000), ErrorKind::File, "nest more than 32 deep");

    let calling = |functions: Vec<Message>| {
        from_bytes(
            model(17, graph(&["x: f32[1]"], [node("y = com.example::F0(x)")], &["y"])).each(25, functions).0,
        )
    };
    assert_fails(
        calling(vec![function("F0", [node("y = com.example::F0(x)")])]),
        ErrorKind::File,
        "or a function calls itself",
    );
    let doubling = (0..30).map(|level| {
        let call = |text: &str| {
            node(&text.replace(
                "Next",
                &if level == 29 { "Identity".to_owned() } else { format!("com.example::F{}", level + 1) },
            ))
        };
        function(&format!("F{level}"), [call("t = Next(x)"), call("y = Next(t)")])
    });
    assert_fails(calling(doubling.collect()), ErrorKind::File, "unfolds to more than");
}

fn write_external(path: &Path, entries: &[(&str, &str)]) {
    let entries = entries.iter().map(|(key, value)| Message::default().bytes(1, key).bytes(2, value));
    fs::write(path, with_weight(header("w", DType::F32, &[2]).each(13, entries).number(14, 1))).unwrap();
}

#[test]
#[cfg(unix)]
fn external_data_stays_in_the_models_folder() -> Result<()> {
    use std::os::unix::fs::symlink;

    let root = tempfile::tempdir().unwrap();
    let [folder, blobs, snapshot] = ["a model", "blobs", "snapshots/main"].map(|name| root.path().join(name));
    let (path, data) = (folder.join("model.onnx"), [0f32, 5.0, 6.0].map(f32::to_le_bytes).concat());
    [&folder.join("inner"), &blobs, &snapshot]
        .into_iter()
        .for_each(|folder| fs::create_dir_all(folder).unwrap());
    let secret = root.path().join("secret");
    [&folder.join("inner/data"), &blobs.join("2"), &secret]
        .into_iter()
        .for_each(|file| fs::write(file, &data).unwrap());
    let weight = |path: &Path| Ok(numbers(&load(path)?.run([("x", &floats(&[0.0; 2]))])?[0]));
    let with = |entries: &[(&str, &str)]| {
        write_external(&path, entries);
        weight(&path)
    };

    assert_eq!(with(&[("location", "inner/data"), ("offset", "4"), ("length", "8")])?, [5.0, 6.0]);
    assert_fails(from_bytes(fs::read(&path).unwrap()), ErrorKind::File, "load the model from its path");
    assert_fails(with(&[("location", "inner/data"), ("offset", "8")]), ErrorKind::File, "which has only 12");
    assert_fails(
        with(&[("location", "inner/data"), ("offset", "-1")]),
        ErrorKind::File,
        "not a number of bytes",
    );
    assert_fails(with(&[("location", "absent")]), ErrorKind::File, "cannot read its data in \"absent\"");
    symlink(&secret, folder.join("link")).unwrap();
    for location in
        ["../secret", "inner/../../secret", "../absent", secret.to_str().unwrap(), "link", "inner", ""]
    {
        assert_fails(
            with(&[("location", location)]),
            ErrorKind::File,
            "which is not a file in the model's folder",
        );
    }
    fs::write(folder.join("pointer"), "version https://git-lfs.github.com/spec/v1\n").unwrap();
    assert_fails(with(&[("location", "pointer")]), ErrorKind::File, "a Git LFS pointer");

    // The layout of a Hugging Face cache.
    write_external(&blobs.join("1"), &[("location", "model.data")]);
    symlink("../../blobs/1", snapshot.join("model.onnx")).unwrap();
    symlink("../../blobs/2", snapshot.join("model.data")).unwrap();
    assert_eq!(weight(&snapshot.join("model.onnx"))?, [0.0, 5.0]);
    Ok(())
}
