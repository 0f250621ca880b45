//! ONNX's ops by name.

use opsmith::fallback::onnx;
use opsmith::placement::{CopyPolicy, Rule, report};

use crate::support::*;

#[test]
#[ignore = "needs ONNX Runtime"]
fn attributes_versions_and_gaps_reach_the_op() -> Result<()> {
    let x = floats(&[3.0, 1.0, 2.0]);
    let [values, indices] =
        op("onnx.TopK").with("largest", false).call([&x, &Tensor::from_slice(&[2i64])])?;
    assert_eq!((values.to_vec::<f32>()?, indices.to_vec::<i64>()?), (vec![1.0, 2.0], vec![1, 2]));
    for (clip, inputs) in [
        (op("onnx.Clip").without_input(1), vec![&x, &Tensor::scalar(2f32)]),
        (op("onnx.Clip").at_version(7).with("max", 9.0).with("max", 2.0), vec![&x]),
    ] {
        assert_eq!(clip.call_all(&inputs, 1)?[0].to_vec::<f32>()?, [2.0, 1.0, 2.0]);
    }
    let [_, counts] =
        op("onnx.Unique").without_result(1).without_result(2).call([&floats(&[5.0, 5.0, 4.0])])?;
    assert_eq!(counts.to_vec::<i64>()?, [1, 2]);
    let [second] = op("onnx.Split").with("num_outputs", 2).without_result(0).call([&x])?;
    assert_eq!(second.to_vec::<f32>()?, [2.0]);
    for fill in [1.5f32, 2.5] {
        let [full] =
            op("onnx.ConstantOfShape").with("value", floats(&[fill])).call([&Tensor::from_slice(&[2i64])])?;
        assert_eq!(full.to_vec::<f32>()?, [fill; 2]);
    }
    let [text] = op("onnx.Cast").with("to", DType::String).call([&indices])?;
    assert_eq!(text.to_strings()?, ["1", "2"]);
    // It is newer than the default opset.
    assert_eq!(call("onnx.CumProd", &[&x, &Tensor::scalar(0i64)])?.to_vec::<f32>()?, [3.0, 3.0, 6.0]);
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn other_domains_have_their_ops() -> Result<()> {
    let [y] = op("onnx.com.microsoft::QuickGelu").with("alpha", 0.0).call([&floats(&[4.0])])?;
    assert_eq!(y.to_vec::<f32>()?, [2.0]);
    assert!(call("onnx.com.microsoft.Gelu", &[&y]).is_ok());
    let encoder =
        op("onnx.ai.onnx.ml::LabelEncoder").with("keys_strings", ["a", "b"]).with("values_int64s", [7, 8]);
    assert_eq!(encoder.call_all(&[words(&["b", "a"])], 1)?[0].to_vec::<i64>()?, [8, 7]);
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn sequences_maps_and_other_dtypes_pass_between_ops() -> Result<()> {
    let mut sequence = onnx::sequence(DType::F32, &[])?;
    for len in 1..=3 {
        // The sequence may hold this buffer itself, long after the call.
        sequence = call("onnx.SequenceInsert", &[&sequence, &Tensor::full(len as f32, [len])?])?;
    }
    assert_eq!(
        (sequence.dtype(), sequence.to_string()),
        (DType::Opaque, "opaque onnx.seq(tensor(float))".into())
    );
    let again = onnx::sequence(DType::F32, &onnx::items(&sequence)?)?;
    let [joined] = op("onnx.ConcatFromSequence").with("axis", 0).call([&again])?;
    assert_eq!(joined.to_vec::<f32>()?, [1.0, 2.0, 2.0, 3.0, 3.0, 3.0]);

    let map = onnx::map(&words(&["y", "x"]), &floats(&[1.0, 2.0]))?;
    let [row] =
        op("onnx.ai.onnx.ml::DictVectorizer").with("string_vocabulary", ["x", "z", "y"]).call([&map])?;
    let [maps] = op("onnx.ai.onnx.ml::ZipMap").with("classlabels_int64s", [4, 5, 6]).call([&row])?;
    let entries = onnx::items(&onnx::items(&maps)?[0])?;
    assert_eq!(
        (entries[0].to_vec::<i64>()?, entries[1].to_vec::<f32>()?),
        (vec![4, 5, 6], vec![2.0, 0.0, 1.0])
    );

    assert_eq!(onnx::items(&call("onnx.Optional", &[&row])?)?[0].shape(), [1, 3]);
    assert!(onnx::items(&onnx::none()?)?.is_empty());
    assert!(!call("onnx.OptionalHasElement", &[&onnx::none()?])?.item::<bool>()?);
    let [float8] = op("onnx.Cast").with("to", 17).call([&floats(&[0.3])])?;
    assert_eq!(op("onnx.Cast").with("to", DType::F32).call_all(&[&float8], 1)?[0].to_vec::<f32>()?, [0.3125]);

    assert_fails(float8.to_vec::<f32>(), ErrorKind::DType, &["tensor(float8e4m3fn)", "only its own runtime"]);
    assert_fails(&sequence + 1, ErrorKind::DType, &["no kernel for opaque"]);
    assert_fails(onnx::items(&row), ErrorKind::DType, &["no sequence"]);
    assert_fails(onnx::sequence(DType::I8, &[row]), ErrorKind::DType, &["cannot hold f32"]);
    assert!(onnx::map(&words(&["y"]), &floats(&[1.0, 2.0])).is_err());
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn errors_name_the_op() {
    let (x, y) = (floats(&[1.0; 2]), floats(&[1.0; 3]));
    assert_fails(call("Relu", &[&x]), ErrorKind::Argument, &["Relu: ", "write \"onnx.Relu\" or \"tf.Relu\""]);
    assert_fails(call("torch.relu", &[&x]), ErrorKind::Unsupported, &["torch.relu: ", "[\"onnx\", \"tf\"]"]);
    assert_fails(
        call("onnx.Nothing", &[&x]),
        ErrorKind::Unsupported,
        &["onnx.Nothing: ", "No Op registered for Nothing"],
    );
    assert_fails(
        op("onnx.Relu").with("odd", 1).call::<1>([&x]),
        ErrorKind::Unsupported,
        &["onnx.Relu: ", "odd"],
    );
    assert_fails(
        op("onnx.Elu").with("alpha", 1).call::<1>([&x]),
        ErrorKind::Unsupported,
        &["written as 1.0"],
    );
    let error = call("onnx.Add", &[&x, &y]).unwrap_err();
    assert_eq!((error.kind(), error.op()), (ErrorKind::Fallback, Some("onnx.Add")));
    assert!(error.to_string().contains("2 by 3") && !error.to_string().contains("_src"), "{error}");
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn calls_are_reported_ranked_and_bound_by_the_copy_policy() -> Result<()> {
    let context = Context::builder().simulated_gpus(1).build()?;
    context.enter(|| {
        let x = floats(&[1.0]).to_device("gpu")?;
        let (y, report) = report(|| call("onnx.Neg", &[&x]));
        assert_eq!(y?.device(), Device::HOST);
        assert_eq!(
            (report.events[0].op, report.events[0].rule, report.copies().count()),
            ("onnx.Neg", Rule::Fallback, 1)
        );
        let refused = opsmith::placement::with_copy_policy(CopyPolicy::Explicit, || call("onnx.Neg", &[&x]));
        assert_fails(refused, ErrorKind::Device, &["onnx.Neg: input 0"]);
        call("onnx.Det", &[&Tensor::ones(DType::F32, [400, 400])?]).map(drop)
    })?;
    let usage = context.fallbacks();
    assert!(usage.len() == 2 && usage[0].time >= usage[1].time && !usage[1].time.is_zero());
    assert_eq!(context.counters().fallbacks, 2);
    let forbidding = Context::builder().allow_fallback(false).build()?;
    let refused = forbidding.enter(|| call("onnx.Neg", &[&floats(&[1.0])]));
    assert_fails(refused, ErrorKind::Unsupported, &["turned off", "onnx.Neg"]);
    Ok(())
}
