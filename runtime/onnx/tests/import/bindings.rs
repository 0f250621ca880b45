//! Users' ops fill nodes, and nothing about a node is ignored.

use crate::support::*;

#[op(
    elementwise,
    dtypes(f32),
    onnx = "com.example::Affine(scale = alpha, shift = input 1 or 0.5, mode == 'plain' or absent, opsets 1)"
)]
fn affine<T: Float>(x: T, #[default(2.0)] scale: f32, shift: f32) -> T {
    x * scale + shift
}

/// Shadows the standard op for one dtype.
#[op(elementwise, dtypes(f64), onnx("Sinh", "com.example::Future(opsets 2..)", "com.example::Tied"))]
fn seven<T: Float>(x: T) -> T {
    x * 0.0 + 7.0
}

opsmith_onnx::adapter! {
    "com.example::Pair" => |node| node.input(0).and_then(|x| Ok([(-&x)?, (x * node.int("times")?.unwrap_or(1))?])),
    "com.example::Tied" => |node| node.input(0),
}

/// With no fallback.
fn apply(node: Message, x: Tensor) -> Result<Vec<f64>> {
    let graph = graph(&[&format!("x: {}[n]", x.dtype())], [node], &["y"]).with("three", floats(&[3.0]));
    natively(|| Ok(numbers(&import(17, graph)?.run([("x", &x)])?[0])))
}

#[test]
fn one_line_fills_an_unknown_node() -> Result<()> {
    let x = || floats(&[1.0]);
    assert_eq!(apply(node("y = com.example::Affine(x)"), x())?, [2.5]);
    assert_eq!(
        apply(node("y = com.example::Affine(x, three)").float("alpha", 4.0).text("mode", "plain"), x())?,
        [7.0]
    );
    assert_eq!(apply(node("z, y = com.example::Pair(x)").int("times", 3), x())?, [3.0]);
    Ok(())
}

#[test]
fn a_users_op_comes_first_where_it_fits() -> Result<()> {
    assert_eq!(apply(node("y = Sinh(x)"), Tensor::from_slice(&[0f64]))?, [7.0]);
    assert_eq!(apply(node("y = Sinh(x)"), floats(&[0.0]))?, [0.0]);
    assert_fails(
        apply(node("y = com.example::Tied(x)"), Tensor::from_slice(&[0f64])),
        ErrorKind::Registry,
        "bindings.rs:",
    );
    let shadowed = model(17, graph(&["x: f32[1]"], [node("y = com.example::Affine(x)")], &["y"]))
        .bytes(25, function("Affine", [node("y = Unknown(x)")]));
    assert_eq!(numbers(&opsmith_onnx::from_bytes(shadowed.0)?.run([("x", &floats(&[1.0]))])?[0]), [2.5]);
    Ok(())
}

#[test]
fn what_is_not_understood_is_refused() {
    for (node, reason) in [
        (node("y = Relu(x)").int("extra", 1), "its attribute \"extra\" is not understood"),
        (node("y = Reshape(x, x)").text("allowzero", "1"), "its attribute `allowzero` is not 0 or 1"),
        (node("y = Relu(x, three)"), "its input 1 is not understood"),
        (node("z, y = Relu(x)"), "its output 1 is not computed"),
        (node("y = Cast(x)").int("to", 8), "no op makes strings"),
        (node("y = com.example::Affine(x)").text("mode", "fancy"), "its attribute `mode` is not 'plain'"),
        (node("y = com.example::Affine(x)").text("alpha", "big"), "its attribute `alpha` is no `f32`"),
        (node("y = com.example::Future(x)"), "it is not known in opset 1"),
        (node("y = org.other::Relu(x)"), "the model names no opset for its domain"),
    ] {
        assert_fails(apply(node, floats(&[1.0])), ErrorKind::Unsupported, reason);
    }
    assert_fails(
        apply(node("y = com.example::Affine(x)"), ints(&[1])),
        ErrorKind::Unsupported,
        "no kernel for i64",
    );
}

#[test]
fn unsupported_nodes_are_listed_at_once_by_type() {
    let inner = graph(&[], [node("out = Deep(x)")], &["out"]);
    let nodes = [
        node("a = com.example::Odd(x)"),
        node("b = com.example::Odd(a)"),
        node("c = Relu(x)").int("extra", 1),
        node("y = If(b)").subgraph("then_branch", inner.clone()).subgraph("else_branch", inner),
    ];
    let expected = "the model has nodes that are not supported:
  Deep (2 nodes, such as \"out\"): no op is bound to it
  Relu (\"c\"): its attribute \"extra\" is not understood
  com.example::Odd (2 nodes, such as \"a\"): no op is bound to it
To fill one, declare an op with `onnx = \"Deep\"`, in #[op(..)] or in ops.toml. If another crate declares it, make sure that it is linked: `use that_crate as _;`
The fallback cannot run them, since it is turned off";
    let result = natively(|| import(17, graph(&["x: f32[1]"], nodes, &["y", "c"])));
    assert_eq!(result.unwrap_err().to_string(), expected);
}
