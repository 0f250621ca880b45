//! Nodes that ONNX Runtime runs.

use opsmith::fallback::onnx;

use crate::support::*;

/// The first output, and the regions that ran for it.
fn run(model: &Model, inputs: &[(&str, &Tensor)]) -> Result<(Tensor, Vec<String>)> {
    let context = Context::builder().build()?;
    let outputs = context.enter(|| model.run(inputs.iter().copied()))?;
    let mut regions: Vec<_> = context.fallbacks().into_iter().map(|usage| usage.name).collect();
    regions.sort();
    Ok((outputs[0].clone(), regions))
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn native_nodes_go_on_after_a_region_for_every_shape() -> Result<()> {
    let nodes = [
        node("rows = SplitToSequence(x)").int("keepdims", 0),
        node("row = SequenceAt(rows, last)"),
        node("soft = com.microsoft::QuickGelu(row)").float("alpha", 0.0),
        node("y = Add(soft, soft)"),
    ];
    let graph = graph(&["x: f32[n, m]"], nodes, &["y"]).with("last", Tensor::scalar(-1i64));
    let opset = Message::default().bytes(1, "com.microsoft").number(2, 1);
    let model = opsmith_onnx::from_bytes(model(17, graph).bytes(8, opset).0)?;
    assert!(model.function()?.to_string().contains("add(%4, %4) : f32[m]"), "{}", model.function()?);
    for (shape, expected) in [([2, 2], &[2.0, 3.0][..]), ([3, 1], &[2.0])] {
        let (y, regions) = run(&model, &[("x", &ramp(&shape))])?;
        assert_eq!(numbers(&y), expected);
        assert_eq!(regions, ["onnx.SplitToSequence, onnx.SequenceAt, onnx.com.microsoft::QuickGelu"]);
    }
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_subgraph_keeps_its_names_its_functions_and_its_callers_attributes() -> Result<()> {
    let steps = [
        node("leaked = LeakyRelu(x)").reference("alpha", "slope"),
        node("twice = com.example::Twice(leaked)"),
        node("sum = Add(twice, x)"),
        node("out = SequenceConstruct(sum)"),
    ];
    let branch = graph(&[], steps, &["out"]);
    let body = [
        node("some = ReduceMax(x)").int("keepdims", 0),
        node("choice = Cast(some)").int("to", 9),
        node("items = If(choice)").subgraph("then_branch", branch.clone()).subgraph("else_branch", branch),
        node("y = ConcatFromSequence(items)").int("axis", 0),
    ];
    let calls = [
        node("t = com.example::Map(x)").float("slope", 0.5),
        node("y = com.example::Map(t)").float("slope", 2.0),
    ];
    let file = model(17, graph(&["x: f32[n]"], calls, &["y"]))
        .bytes(25, function("Map", body).bytes(6, "slope"))
        .bytes(25, function("Twice", [node("y = Add(x, x)")]));
    let model = opsmith_onnx::from_bytes(file.0)?;
    for model in [model.with_fallback_for("com.example::Map")?, model] {
        let (y, regions) = run(&model, &[("x", &floats(&[-1.0, 1.0]))])?;
        assert_eq!((numbers(&y), regions.len()), (vec![-10.0, 9.0], 1));
    }
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_loop_may_change_the_shape_of_a_sequences_items() -> Result<()> {
    let steps = [node("more = SequenceInsert(so_far, z)"), node("again = Identity(on)")];
    let body = graph(&["step: i64[]", "on: bool[]", "so_far"], steps, &["again", "more"]);
    let nodes = [
        node("start = SequenceConstruct(x)"),
        node("all = Loop(one, , start)").subgraph("body", body),
        node("item = SequenceAt(all, one)"),
        node("y = Shape(item)"),
    ];
    let model =
        import(17, graph(&["x: f32[3]", "z: f32[5]"], nodes, &["y"]).with("one", Tensor::scalar(1i64)))?;
    assert_eq!(numbers(&run(&model, &[("x", &ramp(&[3])), ("z", &ramp(&[5]))])?.0), [5.0]);
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_refusal_has_the_nodes_behind_another_too() {
    let nodes = [node("twice = StringConcat(x, x)"), node("y = Equal(twice, x)")];
    let refused = natively(|| import(20, graph(&["x: string[n]"], nodes, &["y"])));
    assert_fails(refused, ErrorKind::Unsupported, "Equal (\"y\"): equal: no kernel for string");
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_number_that_depends_on_data_sends_only_its_node() -> Result<()> {
    let nodes = [
        node("most = ReduceMax(x)"),
        node("k = Cast(most)").int("to", 7),
        node("top, at = TopK(x, k)"),
        node("y = Neg(top)"),
    ];
    let model = import(17, graph(&["x: f32[n]"], nodes, &["y"]))?;
    for (len, k) in [(100, 2), (200, 3)] {
        let x = Tensor::from_fn([len], |position| if position == 5 { k as f32 } else { 0.0 })?;
        let (y, regions) = run(&model, &[("x", &x)])?;
        assert_eq!(
            (y.shape(), numbers(&y)[0], regions),
            (&[k][..], -(k as f64), vec!["onnx.TopK".to_owned()])
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn weights_of_four_bits_are_read_from_the_models_folder() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let location = Message::default().bytes(1, "location").bytes(2, "weights.bin");
    let weights =
        Message::default().number(1, 3).number(2, 22).bytes(8, "w").bytes(13, location).number(14, 1);
    let nodes = [node("wide = DequantizeLinear(w, scale)"), node("y = Add(x, wide)")];
    let graph = graph(&["x: f32[3]"], nodes, &["y"]).bytes(5, weights).with("scale", Tensor::scalar(0.5f32));
    std::fs::write(folder.path().join("weights.bin"), [0xe2, 0x06]).unwrap();
    std::fs::write(folder.path().join("m.onnx"), model(21, graph)).unwrap();
    let (y, regions) = run(&opsmith_onnx::load(folder.path().join("m.onnx"))?, &[("x", &ramp(&[3]))])?;
    assert_eq!(
        (numbers(&y), regions),
        (vec![1.0, 0.0, 5.0], vec!["onnx.Constant, onnx.DequantizeLinear".to_owned()])
    );
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn strings_are_viewed_natively_and_an_optional_input_may_be_empty() -> Result<()> {
    let nodes = [node("turned = Transpose(x)"), node("y = StringConcat(turned, turned)")];
    let x = Tensor::from_strings(["a", "b", "c", "d"], [2, 2])?;
    let (y, regions) = run(&import(20, graph(&["x: string[n, 2]"], nodes, &["y"]))?, &[("x", &x)])?;
    assert_eq!(
        (y.to_strings()?.concat(), regions),
        ("aaccbbdd".to_owned(), vec!["onnx.StringConcat".to_owned()])
    );

    let tensor = Message::default().bytes(1, Message::default().number(1, 1));
    let optional = Message::default()
        .bytes(1, "x")
        .bytes(2, Message::default().bytes(9, Message::default().bytes(1, tensor)));
    let model = import(18, graph(&[], [node("y = OptionalHasElement(x)")], &["y"]).bytes(11, optional))?;
    assert_eq!(model.inputs()[0].to_string(), "optional(tensor(float))");
    for (x, expected) in [(floats(&[1.0]), true), (onnx::none()?, false)] {
        assert_eq!(run(&model, &[("x", &x)])?.0.item::<bool>()?, expected);
    }
    assert_fails(
        run(&model, &[("x", &ints(&[1]))]),
        ErrorKind::DType,
        "\"x\" is declared as optional(tensor(float))",
    );
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_type_can_be_forced_there() -> Result<()> {
    let model = import(17, graph(&["x: f32[n]"], [node("t = Neg(x)"), node("y = Softmax(t)")], &["y"]))?;
    let x = [("x", &floats(&[3.0, 3.0]))];
    let (forced, native) = (run(&model.with_fallback_for("Softmax")?, &x)?, run(&model, &x)?);
    assert_eq!(
        (numbers(&forced.0), forced.1, native.1),
        (vec![0.5; 2], vec!["onnx.Softmax".to_owned()], vec![])
    );
    assert_fails(model.with_fallback_for("softmax"), ErrorKind::Argument, "no node of type \"softmax\"");
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_refusal_lists_the_nodes_and_says_why_the_fallback_does_not_help() -> Result<()> {
    let nodes = |last: &str| [node("d = Det(x)"), node("h = Hardmax(x)").int("extra", 1), node(last)];
    let load = |context: opsmith::placement::ContextBuilder| {
        context
            .build()?
            .enter(|| import(17, graph(&["x: f32[2, 2]"], nodes("y = com.example::Odd(d)"), &["y", "h"])))
    };
    let missing = Context::builder().fallback(onnx::OnnxRuntime::at("/no/such.so"));
    for (context, words, lists_det) in [
        (Context::builder(), "no op is bound to it; onnx.com.example::Odd: ONNX Runtime says", false),
        (Context::builder().allow_fallback(false), "since it is turned off", true),
        (missing, "pip install", true),
    ] {
        let error = load(context).unwrap_err().to_string();
        assert!(
            ["\n  Hardmax (", "\n  com.example::Odd (", words].iter().all(|words| error.contains(words)),
            "{error}"
        );
        assert_eq!(error.contains("\n  Det ("), lists_det, "{error}");
    }
    Ok(())
}
