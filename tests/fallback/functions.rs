//! Ops of both runtimes in traced functions, and the regions that they form.

use opsmith::graph::ir::NodeKind;
use opsmith::graph::pass::Config;
use opsmith::graph::{cond, profile, while_loop};

use crate::support::*;

#[op(elementwise, dtypes(f64), onnx = "Neg")]
fn minus<T: Float>(x: T) -> T {
    -x
}

/// How many ops each region has, in rising order.
fn regions(f: &Function) -> Vec<usize> {
    let graph = f.optimize().unwrap().0.main;
    let size =
        |kind: &NodeKind| if let NodeKind::Foreign(region) = kind { Some(region.steps.len()) } else { None };
    let mut sizes: Vec<_> = graph.nodes().filter_map(|(_, node)| size(node.kind())).collect();
    sizes.sort_unstable();
    sizes
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_region_ends_only_where_a_native_op_is_in_the_way() -> Result<()> {
    let f = Function::trace([Arg::f32(["n"])], |[x]| {
        let (left, right) = (call("onnx.Abs", &[&minus(&x)?])?, call("onnx.Sign", &[&x])?);
        let late = call("onnx.Add", &[&(&left * 2.0)?, &right])?;
        // The extent is still known to be that of `x`.
        assert!(opsmith::graph::always_equal(late.dim(0)?, x.dim(0)?));
        Ok([late, left])
    })?;
    assert_eq!(regions(&f), [1, 3]);
    let counts = counted(|| {
        let (results, profile) = profile(|| f.call([&floats(&[-3.0, 4.0])]));
        assert_eq!(results?.map(|x| x.to_vec::<f32>().unwrap()), [[5.0, 9.0], [3.0, 4.0]]);
        assert_eq!(profile.rows.iter().filter(|row| row.is_fallback()).count(), 2);
        assert!(
            profile.to_string().contains("fallback{onnx.Add}")
                && profile.to_string().contains("fallbacks: 2 calls")
        );
        f.call::<2>([&floats(&[1.0; 5])]).map(drop)
    });
    assert!(counts.len() == 2 && counts.iter().all(|count| count.1 == 2), "{counts:?}");
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_computed_extent_is_that_of_the_kernel() -> Result<()> {
    let pool = op("onnx.MaxPool")
        .with("kernel_shape", [2])
        .with("strides", [2])
        .with("pads", [1, 1])
        .with("ceil_mode", 1);
    let x = Tensor::ones(DType::F32, [2, 3, 5])?;
    let f = Function::trace([Arg::like(&x)], |[x]| {
        let [y] = pool.call([&x])?;
        assert_eq!([y.dim(1)?.known(), y.dim(2)?.known()], [Some(3), None]);
        y.dim(2)?.to_tensor()
    })?;
    assert_eq!(f.call_all(&[&x])?[0].item::<i64>()?, pool.call_all(&[&x], 1)?[0].shape()[2] as i64);
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn ops_of_different_opsets_stay_apart() -> Result<()> {
    let f = Function::trace([Arg::f32([1, 2])], |[x]| {
        let [old] = op("onnx.Softmax").at_version(11).with("axis", 0).call([&x])?;
        let noise = op("onnx.RandomUniformLike").with("high", 0.0).call_all(&[&old], 1)?;
        call("onnx.CumProd", &[&call("onnx.Add", &[&old, &noise[0]])?, &Tensor::scalar(1i64)])
    })?;
    assert_eq!(regions(&f), [1, 1, 2]);
    assert_eq!(f.call_all(&[floats(&[0.0; 2]).unsqueeze(0)?])?[0].to_vec::<f32>()?, [0.5, 0.25]);
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime and TensorFlow"]
fn random_mixtures_give_the_eager_results_in_the_fewest_regions() -> Result<()> {
    for seed in 0..40 {
        // Each step is 0 for native, 1 for ONNX Runtime, or 2 for TensorFlow, with two earlier values.
        let mut random = fastrand::Rng::with_seed(seed);
        let steps: Vec<_> = (1..12)
            .map(|count| {
                (random.usize(0..2 + seed as usize % 2), random.usize(..count), random.usize(..count))
            })
            .collect();
        let program = |x: Tensor| {
            steps.iter().try_fold(vec![x], |mut values, &(runner, a, b)| {
                let (a, b) = (&values[a], &values[b]);
                values.push(match runner {
                    0 => (a + b)?,
                    _ => call(["onnx.Sub", "tf.Maximum"][runner - 1], &[a, b])?,
                });
                Ok(values)
            })
        };
        let (x, f) =
            (Tensor::from_slice(&[1i32, -2, 5]), Function::trace([Arg::i32(["n"])], |[x]| program(x))?);
        let read = |values: Vec<Tensor>| values.iter().map(Tensor::to_vec::<i32>).collect::<Result<Vec<_>>>();
        for f in [
            f.clone(),
            f.with_config(Config::new().pipeline("")?),
            f.with_config(Config::new().checked(Default::default())),
        ] {
            assert_eq!(read(f.call_all(&[&x])?)?, read(program(x.clone())?)?);
        }
        // No two of the runs of ONNX Runtime's ops along one path can be one region.
        let mut runs = vec![(0, false)];
        for &(runner, a, b) in &steps {
            let after = |(count, is_onnx): (usize, bool)| count + usize::from(runner == 1 && !is_onnx);
            runs.push((after(runs[a]).max(after(runs[b])), runner == 1));
        }
        let alone = steps.iter().filter(|step| step.0 == 2).count();
        assert_eq!(regions(&f).len(), alone + runs.iter().map(|run| run.0).max().unwrap(), "{f}");
    }
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_sequence_passes_through_a_region_a_loop_and_a_call() -> Result<()> {
    let last = Function::trace([Arg::f32(["n", "2"])], |[x]| {
        let rows = call("onnx.SplitToSequence", &[&x])?;
        let row = call("onnx.SequenceAt", &[&rows, &Tensor::scalar(-1i64)])?;
        assert_eq!(row.shape(), [1, 2]);
        let (_, sum) = while_loop(
            (Tensor::scalar(0i64), row),
            |(step, _)| ops::less(step, call("onnx.SequenceLength", &[&rows])?),
            |(step, sum)| Ok(((&step + 1)?, (sum + call("onnx.SequenceAt", &[&rows, &step])?)?)),
        )?;
        Ok((sum, rows))
    })?;
    let outer = Function::trace([Arg::f32(["m", "2"])], |[x]| last.call::<2>([&x]))?;
    let [sum, rows] = outer.call([&Tensor::from_fn([3, 2], |position| position as f32)?])?;
    assert_eq!((sum.to_vec::<f32>()?, fallback::onnx::items(&rows)?.len()), (vec![10.0, 14.0], 3));
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_result_of_unknown_rank_is_opaque_until_it_is_reshaped() -> Result<()> {
    let f = Function::trace([Arg::f32(["n", "m"])], |[x]| {
        let squeezed = call("onnx.Squeeze", &[&x])?;
        assert_fails(&squeezed + 1.0, ErrorKind::Unsupported, &["no kernel for opaque"]);
        assert_fails(squeezed.unsqueeze(0), ErrorKind::DType, &["f32[..]", "`reshape`"]);
        Ok([(squeezed.reshape(shape![x.dim(0)? * x.dim(1)?])? + 1.0)?, squeezed])
    })?;
    let [flat, squeezed] = f.call([&Tensor::ones(DType::F32, [1, 2])?])?;
    assert_eq!((flat.to_vec::<f32>()?, squeezed.shape()), (vec![2.0; 2], &[2][..]));
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime and TensorFlow"]
fn effects_keep_their_order_and_random_ops_are_not_merged() -> Result<()> {
    let [variable] =
        op("tf.VarHandleOp").with("dtype", DType::F32).with("shape", [1]).with("shared_name", "f").call([])?;
    let f = Function::trace([Arg::f32([1]), Arg::scalar(DType::Bool)], |[x, adds]| {
        let [] = op("tf.AssignVariableOp").call([&variable, &x])?;
        cond(&adds, || op("tf.AssignAddVariableOp").call::<0>([&variable, &x]), || Ok([]))?;
        let [read] = op("tf.ReadVariableOp").with("dtype", DType::F32).call([&variable])?;
        let noise = || op("onnx.RandomUniform").with("shape", [8]).call([]).map(|[noise]| noise);
        Ok([read.reshape([1])?, noise()?, noise()?])
    })?;
    for (adds, expected) in [(true, 6.0), (false, 3.0)] {
        let [read, first, second] = f.call([&floats(&[3.0]), &Tensor::scalar(adds)])?;
        assert_eq!(read.item::<f32>()?, expected);
        assert_ne!(first.to_vec::<f32>()?, second.to_vec::<f32>()?);
    }
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime and TensorFlow"]
fn one_error_lists_all_that_a_context_forbids_or_lacks() -> Result<()> {
    let f = Function::trace([Arg::f32([2])], |[x]| call("tf.Abs", &[&call("onnx.Sign", &[&minus(x)?])?]))?;
    let run = |context: opsmith::placement::ContextBuilder| {
        context.build()?.enter(|| f.call::<1>([&floats(&[1.0; 2])]))
    };
    let listed = "turned off, and these have no native kernel:\n  minus for f32\n  onnx.Sign\n  tf.Abs\n";
    assert_fails(run(Context::builder().allow_fallback(false)), ErrorKind::Unsupported, &[listed]);
    let missing = Context::builder().fallback(fallback::onnx::OnnxRuntime::at("/no/such/library.so"));
    assert_fails(
        run(missing),
        ErrorKind::Unsupported,
        &["needed for onnx.Neg, onnx.Sign, but", "pip install"],
    );
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn on_a_gpu_only_the_region_comes_to_the_host() -> Result<()> {
    let f = Function::trace([Arg::f32([2])], |[x]| call("onnx.Neg", &[&minus((x + 1.0)?)?])? * 2.0)?;
    let context = Context::builder().simulated_gpus(1).build()?;
    let [y] = context.enter(|| with_device("gpu", || f.call([&floats(&[1.0, 2.0])])))?;
    assert!(y.device().is_simulated());
    assert_eq!((y.to_vec::<f32>()?, context.counters().fallbacks), (vec![4.0, 6.0], 1));
    Ok(())
}
