//! Declarations and kernels find each other across crates, in every build profile.

use extends as _;
use opsmith::op::Backend;
use opsmith::prelude::*;

#[op(elementwise, dtypes(f32, f64))]
fn leaky_mish<T: Float>(x: T, slope: f32) -> T {
    if x > 0.0 { declares::mish(x) } else { slope * x }
}

fn assert_near(found: &Tensor, expected: &[f32]) {
    let values: Vec<f32> = found.to_vec().unwrap();
    let is_near = |(value, expected): (&f32, &f32)| (value - expected).abs() < 1e-5;
    assert!(values.len() == expected.len() && values.iter().zip(expected).all(is_near), "{found}");
}

#[test]
fn another_crates_ops_run() -> Result<()> {
    let x = Tensor::from_vec(vec![1.0f32, -2.0, 3.0, 4.0], [2, 2])?;
    let weight = Tensor::from_vec(vec![0.5f32, 2.0], [2])?;
    assert_near(&leaky_mish(&x, 0.1)?, &[0.865098, -0.2, 2.986535, 3.997413]);
    assert_near(&declares::swiglu(&x, &weight)?, &[0.365529, -0.476812, 1.428861, 7.85611]);
    assert_near(&declares::rms_norm(&x, &weight, 0.0)?, &[0.316228, -2.529822, 0.424264, 2.262742]);
    Ok(())
}

#[test]
fn the_registry_lists_every_crate() {
    let names: Vec<_> =
        opsmith::op::all().iter().map(|op| (op.signature().crate_name(), op.name())).collect();
    for name in
        [("declares", "swiglu"), ("declares", "mish"), ("linking", "leaky_mish"), ("opsmith_core", "add")]
    {
        assert!(names.contains(&name), "{name:?} is not among {names:?}");
    }
    assert_eq!(declares::marker::def().dtypes(Backend::Cpu), [DType::I32, DType::U8, DType::F32, DType::F64]);
}

#[test]
fn the_highest_priority_wins() -> Result<()> {
    assert_eq!(declares::marker(9u8)?.item::<u8>()?, 1);
    assert_eq!(declares::marker(9f32)?.item::<f32>()?, 2.0);
    assert_eq!(declares::marker(9i32)?.item::<i32>()?, 0);
    Ok(())
}

#[test]
fn a_tie_names_both_kernels() {
    assert_eq!(
        declares::marker(9f64).unwrap_err().to_string(),
        "marker: the f64 kernels at extends/src/lib.rs:16 and extends/src/lib.rs:21 have the same priority, 2; \
         raise one, or remove it"
    );
}

#[test]
fn a_third_crate_exempts_an_op() -> Result<()> {
    let listed = opsmith::op::colocation_exemptions();
    assert!(
        listed.contains(&(declares::forward_handles::def(), vec!["extends/src/lib.rs:30"])),
        "{listed:?}"
    );
    Context::builder().simulated_gpus(1).build()?.enter(|| {
        let (near, far) = (Resource::new(1)?, with_device("gpu", || Resource::new(2))?);
        let passed = declares::forward_handles(&[near.handle(), far.handle()])?;
        assert_eq!([passed[0].device(), passed[1].device()], [near.device(), far.device()]);
        Ok(())
    })
}
