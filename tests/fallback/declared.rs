//! Declared ops on dtypes that they have no kernel for. Each is held against its kernel for another dtype.

use opsmith::placement::{Rule, report};

use crate::support::*;

#[op(elementwise, dtypes(f64), onnx = "LeakyRelu(slope = alpha or 0.01)")]
fn leaky<T: Float>(x: T, slope: f32) -> T {
    if x > 0.0 { x } else { x * slope }
}

#[op(elementwise, dtypes(f64), onnx = "Clip(top = input 2, opsets 11..)")]
fn capped<T: Float>(x: T, top: f32) -> T {
    x.minimum(top)
}

#[op(elementwise, dtypes(f64), onnx = "Softsign(gain = 1.0)")]
fn soft_sign<T: Float>(x: T, gain: f32) -> T {
    gain * x / (1.0 + x.abs())
}

/// Its default is not ONNX's.
#[op(elementwise, dtypes(f64), onnx = "Elu")]
fn steep_elu<T: Float>(x: T, #[default(2.0)] alpha: f32) -> T {
    if x > 0.0 { x } else { alpha * (x.exp() - 1.0) }
}

#[op(elementwise, dtypes(f32), onnx = "Clip(floor = input 1, opsets 11..)")]
fn floored<T: Float>(x: T, floor: f32) -> T {
    x.maximum(floor)
}

#[op(reduce, dtypes(f64), onnx = "ReduceSum")]
fn total<T: Float>(x: T) -> T {
    Reduce { start: 0.0, combine: |a, b| a + b }
}

#[op(elementwise, dtypes(f64))]
fn unbound<T: Float>(x: T) -> T {
    x
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn the_binding_is_read_backwards() -> Result<()> {
    let x = Tensor::from_fn([2, 3, 4], |position| position as f32 - 9.0)?.transpose(1, 2)?;
    let calls: [fn(&Tensor) -> Result<Tensor>; 9] = [
        |x| steep_elu(x, 2.0),
        |x| leaky(x, 0.5),
        |x| leaky(x, 0.01),
        |x| capped(x, 2.0),
        |x| soft_sign(x, 1.0),
        |x| total(x, ..),
        |x| total(x, -1),
        |x| total(x, Keep([0, 2])),
        |x| total(x, [0; 0]),
    ];
    for (index, call) in calls.into_iter().enumerate() {
        let ((found, report), expected) = (report(|| call(&x)), call(&x.cast(DType::F64)?)?);
        let found = found?;
        assert_eq!(
            (found.dtype(), found.shape(), report.events[0].rule),
            (DType::F32, expected.shape(), Rule::Fallback)
        );
        assert!(
            ops::max(ops::abs((found.cast(DType::F64)? - expected)?)?, ..)?.item::<f64>()? < 1e-6,
            "{index}"
        );
    }
    assert_eq!(floored(Tensor::from_slice(&[0f64]), 0.5)?.to_vec::<f64>()?, [0.5]);
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn standard_ops_take_strings() {
    let counts = counted(|| {
        let (a, b) = (words(&["a", "b"]), words(&["a", "c"]));
        assert_eq!(ops::select(ops::equal(&a, &b)?, words(&["same"]), &b)?.to_strings()?, ["same", "c"]);
        let joined = ops::concat(&[&a, &b], 0)?;
        assert_eq!(ops::gather(&joined, Tensor::from_slice(&[3i64, 1]), 0)?.to_strings()?, ["c", "b"]);
        Ok(())
    });
    assert_eq!(
        counts,
        ["onnx.Concat", "onnx.Equal", "onnx.Gather", "onnx.Where"].map(|name| (name.into(), 1))
    );
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn where_it_cannot_help_the_error_is_the_ops_own_with_the_reason() -> Result<()> {
    let (x, own) = (floats(&[1.0]), "no kernel for f32 (it has: f64)");
    assert_fails(
        soft_sign(&x, 2.0),
        ErrorKind::DType,
        &["soft_sign: ", own, "cannot say that `gain` is 2.0"],
    );
    assert_fails(
        leaky(Tensor::scalar(true), 0.5),
        ErrorKind::DType,
        &["leaky: no kernel for bool", "ONNX Runtime says"],
    );
    assert_eq!(unbound(&x).unwrap_err().to_string().lines().count(), 1);
    let forbidding = Context::builder().allow_fallback(false).build()?;
    assert_fails(forbidding.enter(|| leaky(&x, 0.5)), ErrorKind::DType, &[own]);
    Ok(())
}
