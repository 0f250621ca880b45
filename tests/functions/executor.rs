//! Threads, limits, profiles and what a plan keeps.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::thread;

use opsmith::graph::{Profile, profile, with_cancel_flag};

use crate::support::*;

fn calls(profile: &Profile, name: &str) -> u64 {
    profile.rows.iter().find(|row| row.name == name).map_or(0, |row| row.calls)
}

/// The weights are transposed, so that no pass makes one op of this.
fn attention(x: &Tensor) -> Result<Tensor> {
    ops::matmul(ops::softmax((ops::matmul(x, x.transpose(0, 1)?)? * 0.5)?)?.transpose(0, 1)?, x)
}

#[test]
fn passes_run_once_and_each_shape_is_bound_once() -> Result<()> {
    let function = Function::trace([Arg::f32(["n", "4"])], |[x]| attention(&x))?;
    let (result, profile) = profile(|| {
        [1, 2, 3, 2, 1, 3].into_iter().try_for_each(|n| function.call_all(&[noise([n, 4], 1)]).map(drop))
    });
    result?;
    let counts =
        ["(planning)", "(binding)", "matmul", "fused{mul, softmax}"].map(|name| calls(&profile, name));
    // On so few elements the fused ops run one after the other.
    assert_eq!(counts, [1, 3, 12, 12], "{profile}");
    assert!(profile.rows.is_sorted_by(|a, b| a.time >= b.time) && profile.to_string().contains("matmul"));
    Ok(())
}

#[test]
fn many_threads_call_one_function() -> Result<()> {
    let total = Variable::new(&Tensor::scalar(0i64))?;
    let function =
        Function::trace([Arg::f32(["n", "4"])], |[x]| total.assign_add(1).and_then(|()| attention(&x)))?;
    let start = Barrier::new(8);
    thread::scope(|scope| {
        for thread in 0..8 {
            let (function, start) = (function.clone(), &start);
            scope.spawn(move || {
                start.wait();
                for call in 0..60 {
                    let x = noise([1 + (thread * 7 + call * 13) % 300, 4], call as u64);
                    assert_near(&function.call_all(&[&x]).unwrap()[0], &attention(&x).unwrap(), 1e-6);
                }
            });
        }
    });
    assert_eq!(total.read()?.item::<i64>()?, 480);
    Ok(())
}

static GATE: Barrier = Barrier::new(2);

#[op(general, dtypes(f32), shape = slow_shape, cpu = copy)]
fn slow_to_bind<T: Float>(x: Tensor<T>) -> Tensor<T>;

/// Holds up whoever binds 1001 elements, until the gate has been passed twice.
fn slow_shape(x: &[usize]) -> Vec<usize> {
    (0..2).filter(|_| x == [1001]).for_each(|_| _ = GATE.wait());
    x.to_vec()
}

fn copy(cpu: &Cpu, x: View<f32>, mut output: Output<f32>) -> Result<()> {
    output.as_any().copy_from(cpu, *x)
}

#[test]
fn no_thread_waits_while_another_binds() -> Result<()> {
    let function = Function::trace([Arg::f32(["n"])], |[x]| slow_to_bind(x))?;
    thread::scope(|scope| {
        let slow = scope.spawn(|| function.call_all(&[noise([1001], 1)]));
        GATE.wait();
        let quick = function.call_all(&[noise([5], 1)]);
        GATE.wait();
        assert_eq!([quick?[0].len(), slow.join().unwrap()?[0].len()], [5, 1001]);
        Ok(())
    })
}

#[test]
fn results_are_not_changed_by_later_runs() -> Result<()> {
    let constant = noise([2, 3], 9);
    let function = Function::trace([Arg::f32([2, 3])], |[x]| {
        let y = ((&x + 1.0)? * 2.0)?;
        Ok([y.transpose(0, 1)?, y.clone(), y, x.index(0, 1)?, constant.clone()])
    })?;
    let (x, kept) = (noise([2, 3], 1), numbers(&constant));
    let mut first: [Tensor; 5] = function.call([&x])?;
    let expected = first.each_ref().map(numbers);
    function.call::<5>([&noise([2, 3], 2)])?;
    assert_eq!(first.each_ref().map(numbers), expected);
    for index in [1, 3, 4] {
        first[index].as_mut_slice::<f32>()?.fill(0.0);
    }
    assert_eq!(
        [numbers(&first[2]), numbers(&x), numbers(&constant)],
        [expected[2].clone(), numbers(&noise([2, 3], 1)), kept]
    );
    Ok(())
}

fn endless(grows: bool) -> Result<Function> {
    Function::trace([Arg::f32(["n"])], |[x]| {
        while_loop(x, |_| Ok(Tensor::scalar(true)), |x| if grows { ops::concat(&[&x, &x], 0) } else { Ok(x) })
    })
}

#[test]
fn a_flag_stops_an_endless_loop() -> Result<()> {
    let (function, flag, x) = (endless(false)?, Arc::new(AtomicBool::new(false)), noise([3], 1));
    let error = thread::scope(|scope| {
        let runner = scope.spawn(|| with_cancel_flag(&flag, || function.call_all(&[&x])));
        thread::sleep(std::time::Duration::from_millis(50));
        flag.store(true, Relaxed);
        runner.join().unwrap().unwrap_err()
    });
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    let eager = with_cancel_flag(&flag, || while_loop((), |()| Ok(Tensor::scalar(true)), Ok));
    assert_eq!(eager.unwrap_err().kind(), ErrorKind::Cancelled);
    let other = Function::trace([Arg::f32(["n"])], |[x]| -x)?;
    assert!(with_cancel_flag(&flag, || other.call_all(&[&x])).is_err() && other.call_all(&[&x]).is_ok());
    Ok(())
}

#[test]
fn a_memory_limit_stops_a_run_before_it_allocates() -> Result<()> {
    let outer = Function::trace([Arg::f32(["n"])], |[x]| ops::sum((x.unsqueeze(1)? * &x)?, ..))?;
    let steady = Function::trace([Arg::f32(["n"])], |[x]| {
        while_loop(
            (Tensor::scalar(0), x),
            |(step, _)| ops::less(step, 100),
            |(step, x)| Ok(((step + 1)?, ops::cumsum(x, 0)?)),
        )
    })?;
    Context::builder().simulated_gpus(1).memory_limit(1 << 20).build()?.enter(|| {
        for device in ["cpu", "gpu"] {
            let run = |function: &Function, len: usize| {
                with_device(device, || function.call_all(&[noise([len], 1)]))
            };
            // The product would be 160 GB.
            let error = run(&outer, 200_000).unwrap_err();
            assert!(
                error.kind() == ErrorKind::Memory
                    && error.to_string().contains("the context's limit is 1048576"),
                "{error}"
            );
            assert_eq!(run(&endless(true)?, 3).unwrap_err().kind(), ErrorKind::Memory);
            assert!(run(&outer, 400).is_ok() && run(&steady, 20_000).is_ok());
        }
        Ok(())
    })
}

#[test]
fn an_op_that_fails_is_named_and_the_function_goes_on_working() -> Result<()> {
    let table = noise([3, 2], 1);
    let function = Function::trace([Arg::i64(["n"])], |[at]| ops::gather(&table, at, 0)? + 1.0)?;
    let error = function.call_all(&[Tensor::from_slice(&[0i64, 3])]).unwrap_err();
    assert_eq!((error.op(), error.kind()), (Some("gather"), ErrorKind::Index));
    assert_eq!(function.call_all(&[Tensor::from_slice(&[0i64, 2])])?[0].shape(), [2, 2]);
    Ok(())
}

#[test]
fn a_bound_argument_is_folded() -> Result<()> {
    let args =
        [Arg::f32(["n"]).named("x"), Arg::scalar(DType::I64).named("rate"), Arg::f32(["n"]).named("w")];
    let function =
        Function::trace(args, |[x, rate, w]| cond(&ops::equal(rate, 16000)?, || &x * ops::exp(&w)?, || -&x))?;
    let bound =
        function.bind("rate", Tensor::scalar(16000i64))?.bind("w", Tensor::zeros(DType::F32, [2])?)?;
    assert_eq!(work_after(&bound, "default"), ["mul"]);
    assert_eq!(numbers(&bound.call_all(&[Tensor::from_slice(&[3f32, 4.0])])?[0]), [3.0, 4.0]);
    assert!(message(bound.call_all(&[noise([1], 1)])).contains("declared as f32[2]"));
    assert_eq!(
        message(bound.bind("rate", Tensor::scalar(1i64))),
        "the function has no argument \"rate\"; bind one of [\"x\"]"
    );
    assert!(
        message(function.bind("rate", Tensor::scalar(1i32)))
            .contains("declared as i64[], but it is given i32[]")
    );
    Ok(())
}
