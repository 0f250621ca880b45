//! What a model takes.

use crate::support::*;

fn scaled() -> Result<Model> {
    let graph = graph(&["x: f32[n, 2]", "scale: f32[2]"], [node("y = Mul(x, scale)")], &["y: f32[n, 2]"]);
    import(17, graph.with("scale", floats(&[10.0, 100.0])))
}

#[test]
fn an_initializer_is_a_default() -> Result<()> {
    let (model, x, scale) = (scaled()?, ramp(&[1, 2]), floats(&[3.0, 4.0]));
    assert_eq!(model.inputs().iter().map(|input| input.has_default).collect::<Vec<_>>(), [false, true]);
    assert_eq!(numbers(&model.run([("x", &x)])?["y"]), [0.0, 100.0]);
    assert_eq!(numbers(&model.run([("scale", &scale), ("x", &x)])?[0]), [0.0, 4.0]);
    assert_eq!(numbers(&model.bind("scale", scale)?.run([("x", &x)])?[0]), [0.0, 4.0]);
    assert_eq!(numbers(&model.function()?.call_all(&[&x])?[0]), [0.0, 100.0]);
    Ok(())
}

#[test]
fn wrong_inputs_are_named() -> Result<()> {
    let (model, x) = (scaled()?, ramp(&[1, 2]));
    assert_fails(
        model.run([("z", &x)]),
        ErrorKind::Argument,
        "the model has no input \"z\"; it takes \"x\" (f32[n, 2])",
    );
    assert_fails(model.run([("x", &x); 0]), ErrorKind::Argument, "the input \"x\" is missing");
    assert_fails(model.run([("x", &x); 2]), ErrorKind::Argument, "given twice");
    assert_fails(
        model.run([("x", &ramp(&[2]))]),
        ErrorKind::Shape,
        "declared as f32[n, 2], but it is given f32[2]",
    );
    assert_fails(model.run([("x", &x.cast(DType::F64)?)]), ErrorKind::DType, "it is given f64[1, 2]");
    assert_fails(model.bind("x", x.clone())?.run([("x", &x)]), ErrorKind::Argument, "no input \"x\"");
    Ok(())
}

#[test]
fn extents_that_share_a_name_may_differ() -> Result<()> {
    let model =
        import(17, graph(&["a: f32[n]", "b: f32[n]"], [node("y = Concat(a, b)").int("axis", 0)], &["y"]))?;
    for len in [2, 3, 2] {
        assert_eq!(model.run([("a", &ramp(&[2])), ("b", &ramp(&[len]))])?[0].shape(), [2 + len]);
    }
    Ok(())
}

#[test]
fn a_graph_that_depends_on_its_inputs_is_imported_for_each() -> Result<()> {
    let model = import(
        17,
        graph(&["x: f32", "axes: i64[1]"], [node("y = ReduceSum(x, axes)").int("keepdims", 0)], &["y"]),
    )?;
    assert_fails(model.function(), ErrorKind::Argument, "the rank of its input \"x\" is not declared");
    for (shape, axis, expected) in [
        (&[2, 2][..], 0, &[2.0, 4.0][..]),
        (&[2, 2], 1, &[1.0, 5.0]),
        (&[3], 0, &[3.0]),
        (&[2, 2], 0, &[2.0, 4.0]),
    ] {
        assert_eq!(numbers(&model.run([("x", &ramp(shape)), ("axes", &ints(&[axis]))])?[0]), expected);
    }
    let from_data = [node("most = ArgMax(x)"), node("y = Unsqueeze(x, most)")];
    let model = import(17, graph(&["x: f32[n]"], from_data, &["y"]))?;
    assert_fails(
        natively(|| model.run([("x", &ramp(&[100]))])),
        ErrorKind::Unsupported,
        "needs to know the value of \"most\", and that is computed from data",
    );
    Ok(())
}

#[test]
fn nodes_may_be_out_of_order_or_unused() -> Result<()> {
    let nodes = [node("y = Neg(t)"), node("unused = Unknown(x)"), node("t = Add(x, x)")];
    let outputs = import(7, graph(&["x: f32[2]"], nodes, &["y", "x", "y"]))?.run([("x", &ramp(&[2]))])?;
    assert_eq!(
        outputs.into_vec().iter().map(numbers).collect::<Vec<_>>(),
        [[0.0, -2.0], [0.0, 1.0], [0.0, -2.0]]
    );
    Ok(())
}

#[test]
fn each_opset_has_its_own_meaning() -> Result<()> {
    let softmax = |opset| {
        import(opset, graph(&["x: f32[1, 2, 2]"], [node("y = Softmax(x)")], &["y"]))?
            .run([("x", &Tensor::zeros(DType::F32, [1, 2, 2])?)])
    };
    assert_eq!([numbers(&softmax(12)?[0]), numbers(&softmax(13)?[0])], [[0.25; 4], [0.5; 4]]);
    let old = [
        node("a = Clip(x)").float("max", 2.0),
        node("b = Pad(a)").ints("pads", &[1, 0]).float("value", 9.0),
        node("c = Slice(b)").ints("starts", &[0]).ints("ends", &[-1]),
        node("y = Unsqueeze(c)").ints("axes", &[0]),
    ];
    let outputs = import(9, graph(&["x: f32[n]"], old, &["y"]))?.run([("x", &ramp(&[5]))])?;
    assert_eq!((outputs[0].shape(), numbers(&outputs[0])), (&[1, 5][..], vec![9.0, 0.0, 1.0, 2.0, 2.0]));
    for opset in [6, opsmith_onnx::LATEST_OPSET + 1] {
        assert_fails(
            natively(|| softmax(opset)),
            ErrorKind::Unsupported,
            &format!("it is not known in opset {opset}"),
        );
    }
    Ok(())
}
