//! The forms of the vision nodes that ONNX's own cases leave out.

use crate::support::*;

/// Runs one node on `x`, whose extents are symbols. `a`, `b` and so on are the constants.
fn run(opset: i64, node: Message, x: &Tensor, constants: &[Tensor]) -> Result<Tensor> {
    let port = format!("x: {}[{}]", x.dtype(), ["n", "c", "h", "w"][..x.rank()].join(", "));
    let named = ["a", "b", "c", "d"].into_iter().zip(constants);
    let graph =
        named.fold(graph(&[&port], [node], &["y"]), |graph, (name, value)| graph.with(name, value.clone()));
    Ok(import(opset, graph)?.run([("x", x)])?[0].clone())
}

#[test]
fn a_strided_axis_does_not_pass_for_another_symbol() -> Result<()> {
    let conv = node("y = Conv(x, a)").ints("strides", &[2, 3]).ints("pads", &[1; 4]);
    let graph = graph(&["x: f32[n, 1, h, w]"], [conv], &["y"]).with("a", ramp(&[1, 1, 3, 3]));
    assert_eq!(import(11, graph)?.run([("x", &ramp(&[1, 1, 8, 9]))])?[0].shape(), [1, 1, 4, 3]);
    Ok(())
}

#[test]
fn a_convolution_checks_its_attributes() {
    let conv = |node: Message| run(11, node, &ramp(&[1, 1, 4]), &[ramp(&[1, 1, 2])]);
    assert_fails(
        conv(node("y = Conv(x, a)").ints("kernel_shape", &[3])),
        ErrorKind::Shape,
        "kernel_shape is [3]",
    );
    assert_fails(conv(node("y = Conv(x, a)").int("group", -1)), ErrorKind::Argument, "group is -1");
    assert_fails(conv(node("y = Conv(x, a)").int("ceil_mode", 1)), ErrorKind::Unsupported, "ceil_mode");
}

#[test]
fn old_resizes_round_down_to_grow_and_up_to_shrink() -> Result<()> {
    let (x, scales) = (ramp(&[2, 4]), [floats(&[1.5, 0.6])]);
    assert_eq!(numbers(&run(10, node("y = Resize(x, a)"), &x, &scales)?), [0.0, 2.0, 0.0, 2.0, 4.0, 6.0]);
    let linear = node("y = Upsample(x, a)").text("mode", "linear");
    assert_eq!(numbers(&run(9, linear, &ramp(&[2]), &[floats(&[2.0])])?), [0.0, 0.5, 1.0, 1.0]);
    Ok(())
}

#[test]
fn integers_are_resized_only_by_copying() -> Result<()> {
    let (x, scales) = (Tensor::from_slice(&[i32::MAX, -3]), [floats(&[2.0])]);
    let copied = run(13, node("y = Resize(x, , a)"), &x, &scales)?;
    assert_eq!(copied.to_vec::<i32>()?, [i32::MAX, i32::MAX, -3, -3]);
    let linear = node("y = Resize(x, , a)").text("mode", "linear");
    assert_fails(run(13, linear, &x, &scales), ErrorKind::Unsupported, "resizes i32");
    Ok(())
}

#[test]
fn batch_norm_has_the_form_of_its_opset() -> Result<()> {
    let norm = || node("y = BatchNormalization(x, a, b, c, d)").float("epsilon", 0.0);
    let each = [[2.0, 4.0], [1.0, 0.0], [1.0, 0.0], [4.0, 1.0]].map(|values| floats(&values));
    let per_element = each.iter().map(|values| values.unsqueeze(0)).collect::<Result<Vec<_>>>()?;
    assert_eq!(numbers(&run(7, norm().int("spatial", 0), &ramp(&[1, 1, 2]), &per_element)?), [0.0, 4.0]);

    let mixed = run(15, norm(), &ramp(&[1, 2]).cast(DType::F16)?, &each)?;
    assert_eq!((mixed.dtype(), numbers(&mixed)), (DType::F16, vec![0.0, 4.0]));
    let old_training = run(9, node("y, mean = BatchNormalization(x, a, b, c, d)"), &ramp(&[1, 2]), &each);
    assert_fails(old_training, ErrorKind::Unsupported, "output 1");
    Ok(())
}

#[test]
fn an_average_counts_an_overhang_only_without_pads() -> Result<()> {
    let pool = node("y = AveragePool(x)").ints("kernel_shape", &[2]).ints("strides", &[2]);
    let (pool, x) = (pool.int("ceil_mode", 1).int("count_include_pad", 1), ramp(&[1, 1, 3]));
    assert_eq!(numbers(&run(19, pool.clone(), &x, &[])?), [0.5, 1.0]);
    assert_eq!(numbers(&run(19, pool.ints("pads", &[0, 0]), &x, &[])?), [0.5, 2.0]);
    Ok(())
}
