//! Subgraphs and model-local functions.

use crate::support::*;

#[test]
fn branches_read_outer_values_and_may_differ_in_rank() -> Result<()> {
    let branch = |text: &str| graph(&[], [node(text).int("keepdims", 0)], &["out"]);
    let same = graph(&[], [node("out = Neg(x)")], &["out"]);
    let choose = |otherwise| {
        node("y = If(choice)").subgraph("then_branch", same.clone()).subgraph("else_branch", otherwise)
    };
    for (otherwise, expected) in [
        (graph(&[], [node("out = Add(x, x)")], &["out"]), &[0.0, 2.0, 4.0][..]),
        (branch("out = ReduceMax(x)"), &[2.0]),
    ] {
        let model = import(17, graph(&["x: f32[n]", "choice: bool[]"], [choose(otherwise)], &["y"]))?;
        let run = |choice: bool| {
            model
                .run([("x", &ramp(&[3])), ("choice", &Tensor::scalar(choice))])
                .map(|outputs| numbers(&outputs[0]))
        };
        assert_eq!([&run(true)?[..], &run(false)?], [&[0.0, -1.0, -2.0], expected]);
    }
    Ok(())
}

#[test]
fn a_loop_carries_collects_and_stops() -> Result<()> {
    let body = [
        node("next = Add(sum, x)"),
        node("peak = ReduceMax(next)").int("keepdims", 0),
        node("more = Less(peak, limit)"),
    ];
    let body = graph(&["step", "go", "sum"], body, &["more", "next", "sum", "step"]);
    let nodes = [node("last, sums, steps = Loop(count, yes, x)").subgraph("body", body)];
    let graph = graph(&["x: f32[n]", "count: i64[]"], nodes, &["last", "sums", "steps"]);
    let function = import(17, graph.with("yes", Tensor::scalar(true)).with("limit", Tensor::scalar(7f32)))?
        .function()?;
    for (count, steps) in [(0i64, 0), (2, 2), (50, 3)] {
        let [last, sums, numbered] = function.call([&floats(&[1.0, 2.0]), &Tensor::scalar(count)])?;
        assert_eq!(numbers(&last), [steps as f64 + 1.0, 2.0 * steps as f64 + 2.0]);
        assert_eq!(
            (sums.shape()[0], numbers(&sums)),
            (steps, [1.0, 2.0, 2.0, 4.0, 3.0, 6.0][..2 * steps].to_vec())
        );
        assert_eq!(numbers(&numbered), [0.0, 1.0, 2.0][..steps]);
    }
    Ok(())
}

#[test]
fn a_function_takes_attributes_and_defaults() -> Result<()> {
    let default = Message::default().float("slope", 0.5).0[2..].to_vec();
    let leaky = function("Leaky", [node("y = LeakyRelu(x)").reference("alpha", "slope")]).bytes(11, default);
    let twice = function(
        "Twice",
        [node("t = com.example::Leaky(x)").reference("slope", "first"), node("y = com.example::Leaky(t)")],
    )
    .bytes(6, "first");
    let nodes = [node("a = com.example::Twice(x)").float("first", 0.25), node("b = com.example::Twice(x)")];
    let model = opsmith_onnx::from_bytes(
        model(17, graph(&["x: f32[1]"], nodes, &["a", "b"])).each(25, [leaky, twice]).0,
    )?;
    let outputs = model.run([("x", &floats(&[-8.0]))])?;
    assert_eq!([numbers(&outputs["a"]), numbers(&outputs["b"])], [[-1.0], [-2.0]]);
    Ok(())
}

#[test]
fn the_bodys_condition_stops_a_loop_that_has_no_first_one() -> Result<()> {
    let body = [node("more = Less(step, two)"), node("next = Add(v, v)")];
    let body = graph(&["step", "go", "v"], body, &["more", "next"]);
    let graph = graph(&["x: f32[1]"], [node("y = Loop(ten, , x)").subgraph("body", body)], &["y"]);
    let model = import(17, graph.with("two", Tensor::scalar(2i64)).with("ten", Tensor::scalar(10i64)))?;
    assert_eq!(numbers(&model.run([("x", &floats(&[1.0]))])?[0]), [8.0]);
    Ok(())
}

#[test]
fn a_loop_cannot_collect_values_of_different_shapes() -> Result<()> {
    let body = [node("len = Gather(lens, step)"), node("item = Range(zero, len, one)")];
    let body = graph(&["step", "go"], body, &["go", "item"]);
    let graph = graph(&["lens: i64[3]"], [node("y = Loop(three, )").subgraph("body", body)], &["y"]);
    let constants = [("zero", 0i64), ("one", 1), ("three", 3)];
    let model =
        import(17, constants.iter().fold(graph, |all, &(name, x)| all.with(name, Tensor::scalar(x))))?;
    assert_eq!(model.run([("lens", &ints(&[2, 2, 2]))])?[0].shape(), [3, 2]);
    assert_fails(model.run([("lens", &ints(&[1, 3, 2]))]), ErrorKind::Shape, "from 1 to 3 in step 1");
    Ok(())
}
