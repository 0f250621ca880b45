//! The passes find the norms, the activations and the attention of the real models.

use opsmith::Result;
use opsmith::graph::pass::Config;

/// How many nodes of each op the model has, before elementwise ops are fused.
fn counts<const N: usize>(model: &str, ops: [&str; N]) -> Result<[usize; N]> {
    let model = opsmith_onnx::load(crate::data("models").join(model).join("model.onnx"))?;
    let graph = model.function()?.with_config(Config::new().without("fuse")?).optimize()?.0.main;
    let is = |op: Option<&'static opsmith::op::OpDef>, name: &str| op.is_some_and(|op| op.name() == name);
    Ok(ops.map(|name| graph.nodes().filter(|(_, node)| is(node.kind().op(), name)).count()))
}

#[test]
#[ignore = "needs the real models"]
fn minilm() -> Result<()> {
    for model in ["minilm", "minilm-int8"] {
        assert_eq!(counts(model, ["layer_norm", "attention", "erf", "softmax", "mean"])?, [13, 6, 0, 0, 0]);
    }
    assert_eq!(counts("minilm-int8", ["linear_integer", "matmul_integer"])?, [36, 0]);
    Ok(())
}

#[test]
#[ignore = "needs the real models"]
fn ocr_and_magika() -> Result<()> {
    assert_eq!(counts("ocr-rec", ["layer_norm", "attention", "clamp", "sqrt"])?, [5, 2, 0, 0]);
    assert_eq!(counts("magika", ["tanh", "equal", "gather"])?, [0, 0, 1]);
    Ok(())
}
