//! What each standard pass does, and what it leaves.

use crate::support::*;

fn on_matrix<R: opsmith::graph::Values>(body: impl Fn(Tensor) -> Result<R>) -> Function {
    Function::trace([Arg::f32(["n", "4"])], |[x]| body(x)).unwrap()
}

#[test]
fn dce_keeps_effects() -> Result<()> {
    let total = Variable::new(&Tensor::scalar(0f32))?;
    let function = on_matrix(|x| ops::exp(ops::tanh(&x)?).and_then(|_| total.assign(ops::sum(&x, ..)?)));
    assert_eq!(work_after(&function, "dce"), ["sum{axes = ..}", "assign_variable"]);
    Ok(())
}

#[test]
fn cse_merges_only_what_is_equal() -> Result<()> {
    let total = Variable::new(&Tensor::scalar(0f32))?;
    let function = on_matrix(|x| {
        let equal = [(&x + 1.0)?, (1.0 + &x)?, ops::elu(&x, 0.5)?, ops::elu(&x, 0.5)?];
        let unequal =
            [(&x - 0.0)?, (&x - -0.0)?, (0.0 - &x)?, ops::elu(&x, 0.25)?, with_device("cpu", || &x + 1.0)?];
        Ok([&equal[..], &unequal, &[total.read()?, total.read()?]].concat())
    });
    let names: Vec<_> = work_after(&function, "cse").iter().map(|node| node[..3].to_owned()).collect();
    assert_eq!(names, ["add", "elu", "sub", "sub", "sub", "elu", "add", "rea", "rea"]);
    Ok(())
}

#[test]
fn fold_is_bounded_and_leaves_failures_to_the_run() -> Result<()> {
    let weight = noise([600, 600], 1);
    let function = on_matrix(|x| {
        let small = ops::exp(ops::range(0.0, 4.0, 1.0, DType::F32)?)?;
        Ok([
            (x * small)?,
            (&weight * 2.0)?,
            ops::fill(1f32, &[600, 600])?,
            (Tensor::scalar(1f32).expand([600, 600])? + 1.0)?,
        ])
    });
    assert_eq!(work_after(&function, "fold"), ["mul", "fill{shape = [600, 600]}", "add"]);
    assert_eq!(work_after(&function, "fold{max-bytes=2000000}"), ["mul"]);
    let failing = Function::trace([Arg::scalar(DType::Bool)], |[choice]| {
        cond(&choice, || ops::gather(&weight, 600i64, 0), || weight.index(0, 0))
    })?;
    assert!(
        failing.call_all(&[Tensor::scalar(false)]).is_ok()
            && failing.call_all(&[Tensor::scalar(true)]).is_err()
    );
    Ok(())
}

#[test]
fn simplify_drops_idle_views_and_reads_extents_at_their_source() {
    let views = on_matrix(|x| {
        let same = x.transpose(0, 1)?.transpose(0, 1)?.slice(1, 0..9)?.reshape(shape![x.dim(0)?, 4])?;
        ops::identity(same)?.unsqueeze(0)?.permute([1, 0, 2])?.permute([0, 2, 1])
    });
    assert_eq!(work_after(&views, "simplify,dce"), ["unsqueeze{axis = 0}", "permute{order = [1, 2, 0]}"]);
    let extents = on_matrix(|x| {
        let y = ops::exp(&x)?;
        ops::tanh(&y)?.reshape(shape![y.dim(0)?, 2, 2])
    });
    assert_eq!(
        work_after(&extents, "default"),
        ["fused{exp, tanh}", "extent{axis = 0}", "reshape{shape = [_, 2, 2]}"]
    );
}

#[test]
fn algebra_is_exact() {
    let idle = on_matrix(|x| ops::cast((-(-((1.0 * x)? / 1.0 - Tensor::scalar(0f32))?)?)?, DType::F32));
    assert_eq!(work_after(&idle, "default"), [""; 0]);
    // -0 + 0 is 0, ∞ * 0 is NaN, and a one of another shape broadcasts.
    let kept = on_matrix(|x| {
        Ok([(&x + 0.0)?, (&x * 0.0)?, (&x * Tensor::ones(DType::F32, [1, 1, 1])?)?, (&x - -0.0)?])
    });
    assert_eq!(work_after(&kept, "default"), ["add", "mul", "mul", "sub"]);
    let integers = Function::trace([Arg::i32(["n"])], |[x]| x + 0).unwrap();
    assert_eq!(work_after(&integers, "default"), [""; 0]);
}

#[test]
fn inline_keeps_requests_and_the_order_of_effects() -> Result<()> {
    let total = Variable::new(&Tensor::scalar(0f32))?;
    let inner =
        on_matrix(|x| total.assign(ops::sum(&x, ..)?).and_then(|()| with_device("/job:localhost", || -&x)));
    let outer = on_matrix(|x| {
        total.assign(1.0)?;
        let [y] = with_device("cpu:0", || inner.call([&x]))?;
        Ok([y, total.read()?])
    });
    let names: Vec<_> = work_after(&outer, "inline").iter().map(|node| node[..3].to_owned()).collect();
    assert_eq!(names, ["ass", "sum", "ass", "joi", "rea", "neg"]);
    let (module, _) = outer.with_config(Config::default().pipeline("inline")?).optimize()?;
    assert!(module.to_string().contains("asks /job:localhost/device:CPU:0"), "{module}");
    Ok(())
}

#[test]
fn calls_that_double_at_each_level_are_not_inlined_without_end() -> Result<()> {
    let mut function = Function::trace([Arg::scalar(DType::I64)], |[x]| x + 1)?;
    for _ in 0..12 {
        function = Function::trace([Arg::scalar(DType::I64)], |[x]| {
            function.call::<1>([&function.call::<1>([&x])?[0]])
        })?;
    }
    let limited = function.with_config(Config::default().pipeline("inline{max-nodes=100}")?);
    assert!(limited.optimize()?.0.main.len() <= 100);
    assert_eq!(limited.call_all(&[Tensor::scalar(0i64)])?[0].item::<i64>()?, 4096);
    Ok(())
}
