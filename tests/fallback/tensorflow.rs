//! TensorFlow's raw ops.

use opsmith::fallback::Setting;

use crate::support::*;

#[test]
#[ignore = "needs TensorFlow"]
fn each_type_of_attribute_reaches_the_op() -> Result<()> {
    let x = Tensor::from_fn([2, 3], |position| position as f32)?;
    let one = |op: fallback::ForeignOp, inputs: &[&Tensor]| op.call(inputs).map(|[result]| result);
    assert_eq!(
        one(op("tf.MatMul").with("transpose_b", true), &[&x, &x])?.to_vec::<f32>()?,
        [5.0, 14.0, 14.0, 50.0]
    );
    assert_eq!(one(op("tf.LeakyRelu").with("alpha", 2), &[&floats(&[-1.0])])?.to_vec::<f32>()?, [-2.0]);
    assert_eq!(one(op("tf.Cast").with("DstT", DType::U8), &[&x])?.to_vec::<u8>()?, [0, 1, 2, 3, 4, 5]);
    assert_eq!(
        one(op("tf.Bucketize").with("boundaries", [2.5]), &[&x])?.to_vec::<i32>()?,
        [0, 0, 0, 1, 1, 1]
    );
    assert_eq!(one(op("tf.Squeeze").with("squeeze_dims", [0]), &[&x.unsqueeze(0)?])?.shape(), [2, 3]);
    assert!(one(op("tf.EnsureShape").with("shape", [-1, 3]), &[&x]).is_ok());
    assert!(one(op("tf.EnsureShape").with("shape", [-1, 4]), &[&x]).is_err());
    let constant = op("tf.Const").with("dtype", DType::String).with("value", words(&["a\0b"]));
    assert_eq!(one(constant, &[])?.to_strings()?, ["a\0b"]);
    let queue = op("tf.FIFOQueueV2")
        .with("component_types", [DType::F32])
        .with("shapes", Setting::Shapes(vec![vec![2]]));
    assert_eq!(one(queue, &[])?.to_string(), "opaque tf.resource");
    let complex = one(op("tf.Cast").with("DstT", "complex64"), &[&floats(&[-3.0])])?;
    assert_eq!(call("tf.ComplexAbs", &[&complex])?.to_vec::<f32>()?, [3.0]);
    Ok(())
}

#[test]
#[ignore = "needs TensorFlow"]
fn lists_strings_and_several_results() -> Result<()> {
    let [_, tokens, shape] = op("tf.StringSplitV2")
        .with("maxsplit", 1)
        .call([&words(&["a b c", "é"]), &Tensor::from_strings([" "], [])?])?;
    assert_eq!(
        (tokens.to_strings()?, shape.to_vec::<i64>()?),
        (vec!["a".into(), "b c".into(), "é".into()], vec![2, 2])
    );
    assert_eq!(
        op("tf.StringJoin").with("separator", "\0").call_all(&[&tokens; 2], 1)?[0].to_strings()?[2],
        "é\0é"
    );

    let (a, b, axis) = (floats(&[1.0]), floats(&[2.0, 3.0]), Tensor::scalar(0i32));
    let joined = call("tf.ConcatV2", &[&a, &b, &a, &axis])?;
    let halves = op("tf.Split").with("num_split", 2).call_all(&[&axis, &joined], 2)?;
    assert_eq!(halves[1].to_vec::<f32>()?, [3.0, 1.0]);
    let [first, second] = [&[2i32][..], &[1, 0]].map(Tensor::from_slice);
    assert_eq!(call("tf.DynamicStitch", &[&first, &second, &a, &b])?.to_vec::<f32>()?, [3.0, 2.0, 1.0]);
    assert_eq!(
        op("tf.IdentityN").call::<2>([&axis, &tokens])?.map(|x| x.dtype()),
        [DType::I32, DType::String]
    );
    Ok(())
}

#[test]
#[ignore = "needs TensorFlow"]
fn ops_that_update_never_touch_what_they_were_given() -> Result<()> {
    let x = Tensor::ones(DType::F32, [2, 16])?;
    let y = call("tf.InplaceAdd", &[&x, &Tensor::from_slice(&[0i32]), &x.slice(0, 1..)?])?;
    let [variable] = op("tf.VarHandleOp")
        .with("dtype", DType::F32)
        .with("shape", [2, 16])
        .with("shared_name", "x")
        .call([])?;
    let [] = op("tf.AssignVariableOp").call([&variable, &x])?;
    let read = || op("tf.ReadVariableOp").with("dtype", DType::F32).call([&variable]).map(|[value]| value);
    let [] = op("tf.AssignAddVariableOp").call([&variable, &y])?;
    let before = read()?;
    let [] = op("tf.AssignAddVariableOp").call([&variable, &y])?;
    assert_eq!([&x, &y, &before, &read()?].map(|x| x.to_vec::<f32>().unwrap()[0]), [1.0, 2.0, 3.0, 5.0]);
    Ok(())
}

#[test]
#[ignore = "needs TensorFlow"]
fn a_table_shares_no_memory_and_nothing_is_left_unwritten() -> Result<()> {
    let int = |value: i64| Tensor::scalar(value);
    let table =
        op("tf.MutableDenseHashTableV2").with("value_dtype", DType::I64).with("initial_num_buckets", 8);
    let [table] = table.call([&int(0), &int(-1)])?;
    let [keys, values] = [(); 2].map(|()| Tensor::zeros(DType::I64, [8, 1]).unwrap());
    let [] = op("tf.LookupTableImportV2").call([&table, &keys, &values])?;
    let [_, exported] =
        op("tf.LookupTableExportV2").with("Tkeys", DType::I64).with("Tvalues", DType::I64).call([&table])?;
    let [] = op("tf.LookupTableInsertV2").call([
        &table,
        &Tensor::from_slice(&[3i64]),
        &Tensor::from_slice(&[42i64]),
    ])?;
    assert_eq!(
        call("tf.LookupTableFindV2", &[&table, &Tensor::from_slice(&[3i64]), &int(0)])?.item::<i64>()?,
        42
    );
    let [empty] = op("tf.Empty").with("dtype", DType::I64).call([&Tensor::from_slice(&[8i32])])?;
    for unwritten in [keys, values, exported, empty] {
        assert_eq!(unwritten.to_vec::<i64>()?, [0; 8]);
    }
    Ok(())
}

#[test]
#[ignore = "needs TensorFlow"]
fn errors_name_the_op() -> Result<()> {
    use ErrorKind::{Argument, Fallback, Shape, Unsupported};
    let x = floats(&[1.0; 2]);
    assert_fails(call("tf.Nothing", &[&x]), Unsupported, &["tf.Nothing: ", "tf.raw_ops"]);
    assert_fails(call("tf.AddV2", &[&x]), Argument, &["tf.AddV2: it takes (x, y), but is given 1"]);
    assert_fails(
        call("tf.AddV2", &[&x, &floats(&[1.0; 3])]),
        Fallback,
        &["tf.AddV2: ", "Incompatible shapes"],
    );
    assert_fails(call("tf.Neg", &[&Tensor::scalar(true)]), Unsupported, &["tf.Neg: "]);
    assert_fails(op("tf.Neg").call::<2>([&x]), Argument, &["it has 1 results, not 2"]);
    assert_fails(op("tf.Unique").call::<1>([&x]), Fallback, &["2 outputs"]);
    assert_fails(op("tf.Neg").with("odd", 1).call::<1>([&x]), Argument, &["no attribute \"odd\"", "[\"T\"]"]);
    assert_fails(
        op("tf.LeakyRelu").with("alpha", "big").call::<1>([&x]),
        Argument,
        &["\"alpha\" is a float"],
    );
    assert_fails(call("tf.Neg", &[&Tensor::zeros(DType::F32, [1; 300])?]), Shape, &["at most 253"]);
    Ok(())
}
