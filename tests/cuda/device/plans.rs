//! Functions on a GPU give the CPU's results, the first time and as graphs.

use std::thread;

use opsmith::ErrorKind;
use opsmith::graph::profile;
use opsmith::prelude::*;

use crate::support::*;

/// Enough calls for the graph to be recorded and launched again.
const CALLS: u64 = 5;

/// One of the ways to make a value from two earlier ones, all of one shape.
fn step(choice: usize, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    match choice {
        0 => a + b,
        1 => (a * b)? * 0.5,
        2 => leaky_mish(a, 0.25),
        3 => centre(a),
        4 => ops::softmax(a),
        5 => a - ops::mean(b, Keep(0))?,
        6 => a.flip(1)? + b,
        7 => a.transpose(0, 1)?.contiguous()?.transpose(0, 1),
        8 => ops::matmul(ops::softmax(ops::matmul(a, b.transpose(0, 1)?)?)?, a),
        _ => ops::select(ops::greater(a, b)?, a, ops::tanh(b)?),
    }
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn random_programs_give_the_cpus_results() -> Result<()> {
    let gpu = gpu();
    for seed in 0..8 {
        let program = |x: Tensor, y: Tensor| {
            let (mut random, mut made) = (fastrand::Rng::with_seed(seed), vec![x, y]);
            for count in 2..14 {
                made.push(step(random.usize(..10), &made[count - 1], &made[random.usize(..count)])?);
            }
            Ok([made[13].clone(), made[random.usize(..13)].clone()])
        };
        let arguments = [0, 1].map(|_| Arg::f32(["rows", "columns"]));
        let function = Function::trace(arguments, |[x, y]| program(x, y))?;
        // Results stay alive and are read late, so that no call can have written over an earlier one.
        let mut results = Vec::new();
        for call in 0..2 * CALLS {
            let shape = if call % 2 == 0 { [3, 8] } else { [5, 19] };
            let (x, y) = (noise(call, &shape), noise(call + 100, &[shape[1], shape[0]]));
            let found: [_; 2] = function.call([&x.to_device(gpu)?, &y.to_device(gpu)?.transpose(0, 1)?])?;
            results.extend(found.into_iter().zip(program(x, y.transpose(0, 1)?)?));
        }
        println!("seed {seed}");
        results.iter().for_each(|(found, wanted)| assert_close(found, wanted, 1e-5));
        assert!(results.iter().all(|(found, _)| found.device() == gpu));
    }
    Ok(())
}

#[op(rowwise, dtypes(f32))]
fn butterfly<T: Float>(x: Row<T>) -> Row<T> {
    let (a, b) = x.pairs();
    Row::from_halves(a + b, a - b)
}

/// As one kernel, each stage would double the source.
#[test]
#[ignore = "needs g++ or a GPU"]
fn ops_with_halves_or_pairs_are_not_fused() -> Result<()> {
    let body = |x: Tensor| (0..30).try_fold(x, |x, _| ops::tanh((butterfly(x)? * 0.7)?));
    let (function, x) = (Function::trace([Arg::f32(["2", "16"])], |[x]| body(x))?, noise(0, &[2, 16]));
    let [found] = function.call([&x.to_device(gpu())?])?;
    assert_close(&found, &body(x)?, 1e-5);
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_bad_index_fails_only_its_own_replay() -> Result<()> {
    let (gpu, table) = (gpu(), noise(1, &[6, 4]));
    let body = |ids: &Tensor| ops::sum(centre(ops::gather(&table, ids, 0)?)?, 0);
    let function = Function::trace([Arg::i64(["2"])], |[ids]| body(&ids))?;
    for index in [0, 1, 2, 3, 6, 4, -7, 5] {
        let ids = Tensor::from_slice(&[1i64, index]);
        match (function.call([&ids.to_device(gpu)?]), body(&ids)) {
            (Ok([found]), Ok(wanted)) => assert_close(&found, &wanted, 1e-6),
            (found, _) => assert_fails(found, ErrorKind::Index, &["gather: ", &index.to_string()]),
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn loops_and_variables_stay_on_the_gpu() -> Result<()> {
    let count = with_device(gpu(), || Variable::new(&Tensor::zeros(DType::F32, [3])?))?;
    let function = Function::trace([Arg::f32(["3"])], |[x]| {
        let x = opsmith::graph::while_loop(
            x,
            |x| ops::less(ops::sum(x, ..)?, 100.0),
            |x| count.assign_add(1.0).and_then(|()| (x * 2.0)? + 1.0),
        )?;
        x + count.read()?
    })?;
    let [y] = function.call([&Tensor::from_slice(&[0f32, 1.0, 2.0]).to_device(gpu())?])?;
    assert_eq!((y.device(), values(&y)), (gpu(), vec![36.0, 68.0, 100.0]));
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn threads_call_one_function_at_once() -> Result<()> {
    let (gpu, weight) = (gpu(), noise(2, &[8, 8]));
    let body = |x: Tensor| (0..3).try_fold(x, |x, _| centre(ops::matmul(&x, &weight)?));
    let function = Function::trace([Arg::f32(["4", "8"])], |[x]| body(x))?;
    let check = |seed| {
        let [found] = function.call([&noise(seed, &[4, 8]).to_device(gpu)?])?;
        body(noise(seed, &[4, 8])).map(|wanted| assert_close(&found, &wanted, 1e-5))
    };
    let work = |first: u64| (first..first + 4 * CALLS).try_for_each(check);
    thread::scope(|scope| {
        [0, 100, 200]
            .map(|first| scope.spawn(move || work(first)))
            .into_iter()
            .try_for_each(|own| own.join().unwrap())
    })
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_profile_has_a_row_for_each_step() -> Result<()> {
    let function = Function::trace([Arg::f32(["n"])], |[x]| ops::sum(ops::tanh((x * 2.0)?)?, ..))?;
    let x = noise(3, &[100]);
    let (found, seen) = profile(|| function.call::<1>([&x.to_device(gpu())?]));
    assert_close(&found?[0], &function.call::<1>([&x])?[0], 1e-5);
    let steps: Vec<_> =
        seen.rows.iter().filter(|row| row.name == "sum" || row.name.contains("tanh")).collect();
    assert!(steps.len() == 2 && steps.iter().all(|row| row.calls == 1), "{seen}");
    Ok(())
}
