//! Shapes that a model computes stay symbolic, and are right for every input.

use crate::support::*;

#[test]
fn an_exporters_reshape_keeps_its_symbols() -> Result<()> {
    let nodes = [
        node("shape = Shape(x)"),
        node("batch = Gather(shape, zero)"),
        node("first = Unsqueeze(batch, axes)"),
        node("new = Concat(first, rest)").int("axis", 0),
        node("y = Reshape(x, new)"),
    ];
    let constants = |graph: Message| {
        graph.with("zero", Tensor::scalar(0i64)).with("axes", ints(&[0])).with("rest", ints(&[0, -1, 2]))
    };
    let function = import(17, constants(graph(&["x: f32[b, t, 6]"], nodes, &["y"])))?.function()?;
    let main = &function.module().main;
    assert_eq!(main.type_of(main.results()[0]).to_string(), "f32[b, t, 3, 2]");
    Ok(())
}

#[test]
fn a_slice_with_bounds_from_data_equals_one_with_constants() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    for step in [1, 2, -1, -3] {
        let graph = graph(
            &["x: f32[n]", "start: i64[1]", "end: i64[1]"],
            [node("y = Slice(x, start, end, , step)")],
            &["y"],
        );
        let function = import(17, graph.with("step", ints(&[step])))?.function()?;
        for _ in 0..200 {
            let mut bound = || [rng.i64(-9..9), i64::MIN, i64::MAX][rng.usize(..8).saturating_sub(5)];
            let (start, end, x) = (bound(), bound(), ramp(&[rng.usize(..7)]));
            let found = function.call_all(&[&x, &ints(&[start]), &ints(&[end])])?;
            assert_eq!(
                numbers(&found[0]),
                numbers(&x.slice_step(0, start, end, step)?),
                "{start}:{end}:{step} of {}",
                x.len()
            );
        }
    }
    Ok(())
}

#[test]
fn shapes_can_come_from_data() -> Result<()> {
    let nodes = [
        node("a = Reshape(x, shape)"),
        node("b = Expand(one, wide)"),
        node("c = Tile(x, wide)"),
        node("d = Range(from, to, by)"),
    ];
    let inputs = ["x: f32[n, m]", "shape: i64[3]", "wide: i64[2]", "to: i64[]"];
    let graph = graph(&inputs, nodes, &["a", "b", "c", "d"])
        .with("one", ramp(&[2]))
        .with("from", Tensor::scalar(9i64))
        .with("by", Tensor::scalar(-2i64));
    let function = import(17, graph)?.function()?;
    let [a, b, c, d] =
        function.call([&ramp(&[2, 3]), &ints(&[0, -1, 1]), &ints(&[3, 1]), &Tensor::scalar(4i64)])?;
    assert_eq!([a.shape(), b.shape(), c.shape()], [&[2, 3, 1][..], &[3, 2], &[6, 3]]);
    assert_eq!(numbers(&d), [9.0, 7.0, 5.0]);
    assert!(
        function
            .call::<4>([&ramp(&[2, 3]), &ints(&[-2, 3, 1]), &ints(&[3, 1]), &Tensor::scalar(4i64)])
            .is_err()
    );
    Ok(())
}

#[test]
fn a_shape_that_an_input_decides_can_be_an_attribute() -> Result<()> {
    let nodes = [node("steps = Range(zero, n, one)"), node("k = Shape(steps)"), node("y, at = TopK(x, k)")];
    let graph = graph(&["x: f32[m]", "n: i64[]"], nodes, &["y"]);
    let model = import(17, graph.with("zero", Tensor::scalar(0i64)).with("one", Tensor::scalar(1i64)))?;
    for (n, expected) in [(1i64, &[4.0][..]), (2, &[4.0, 3.0])] {
        assert_eq!(numbers(&model.run([("x", &ramp(&[5])), ("n", &Tensor::scalar(n))])?[0]), expected);
    }
    Ok(())
}

#[test]
fn pads_that_overflow_are_refused() {
    let graph = graph(&["x: f32[n]"], [node("y = Pad(x, pads)").text("mode", "wrap")], &["y"]);
    assert_fails(import(19, graph.with("pads", ints(&[i64::MAX; 2]))), ErrorKind::Shape, "a pad of");
}
