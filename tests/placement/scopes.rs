//! Contexts and scopes: nesting, threads, panics and futures.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::{self, Poll, Waker};
use std::thread;

use opsmith::placement::Scope;
use opsmith::prelude::*;
use opsmith::{ErrorKind, with_device_async};

use crate::support::*;

/// Where an op on a host tensor runs now.
fn here() -> Result<String> {
    Ok(name((-floats(&[1.0]))?.device()))
}

#[test]
fn the_default_context_needs_no_set_up() -> Result<()> {
    let devices: Vec<_> =
        Context::current().devices().iter().copied().filter(|device| !device.is_real_gpu()).collect();
    assert_eq!((Context::current(), devices), (Context::default(), vec![Device::HOST]));
    assert_eq!([here()?, with_device("cpu", here)?, with_device(Device::HOST, here)?], [CPU0; 3]);
    Ok(())
}

#[test]
fn scopes_nest_and_the_inner_fields_win() -> Result<()> {
    enter(machine(), || {
        with_device("gpu:1", || {
            for (inner, device) in [
                ("cpu", CPU0),
                ("cpu:1", CPU1),
                ("gpu", GPU1),
                ("", GPU1),
                ("gpu:0", GPU0),
                ("/task:0", GPU1),
            ] {
                assert_eq!([with_device(inner, here)?, here()?], [device, GPU1], "{inner}");
            }
            assert_eq!(Scope::current().on_any_device().enter(here)?, CPU0);
            assert_eq!(Scope::default().enter(|| Ok(Context::current()))?, Context::default());
            assert_eq!(machine().build()?.enter(here)?, GPU1);
            Ok(())
        })?;
        assert_eq!(here()?, CPU0);
        Ok(())
    })
}

#[test]
fn a_malformed_request_fails_at_once_and_a_missing_device_at_the_first_op() -> Result<()> {
    let error =
        with_device("junk", || -> Result<()> { unreachable!("the request is malformed") }).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Device);
    let x = with_device("gpu:7", || Tensor::ones(DType::F32, [1]))?;
    assert_on(&x, CPU0, &[1f32]);
    assert_eq!(with_device("gpu:7", here).unwrap_err().op(), Some("neg"));
    Ok(())
}

#[test]
fn a_scope_belongs_to_its_thread_until_it_is_handed_over() -> Result<()> {
    enter(machine(), || {
        with_device("gpu:1", || {
            let scope = Scope::current();
            let seen = thread::spawn(move || Ok::<_, opsmith::Error>([here()?, scope.enter(here)?, here()?]));
            assert_eq!(seen.join().unwrap()?, [CPU0, GPU1, CPU0]);
            Ok(())
        })
    })
}

#[test]
fn a_panic_ends_its_scopes() -> Result<()> {
    enter(machine(), || {
        with_device("cpu:1", || {
            let outer = Context::current();
            let panics = || enter(tensorflow(), || with_device("gpu", || panic!("on purpose")));
            assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
            assert_eq!((here()?.as_str(), Context::current()), (CPU1, outer));
            Ok(())
        })
    })
}

#[test]
fn a_future_has_its_scope_in_every_poll_and_only_then() -> Result<()> {
    let work = || async {
        let (before, mut has_waited) = (here()?, false);
        poll_fn(|_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending })
            .await;
        Ok([before, here()?])
    };
    let make = || Ok(["gpu:1", "cpu:1"].map(|device| Box::pin(with_device_async(device, work()))));
    let mut futures = machine().build()?.enter(make)?;
    let waker = || task::Context::from_waker(Waker::noop());
    for future in &mut futures {
        assert!(future.as_mut().poll(&mut waker()).is_pending());
        assert_eq!(here()?, CPU0);
    }
    for (mut future, device) in futures.into_iter().zip([GPU1, CPU1]) {
        let polled = thread::spawn(move || future.as_mut().poll(&mut waker())).join().unwrap();
        assert_eq!(polled, Poll::Ready(Ok([device; 2].map(String::from))));
    }
    assert!(matches!(pin!(with_device_async("junk", work())).poll(&mut waker()), Poll::Ready(Err(_))));
    Ok(())
}

#[test]
fn every_kind_of_op_stays_on_a_second_cpu() -> Result<()> {
    enter(machine(), || {
        let x = Tensor::full(1f32, [2, 2])?.to_device("cpu:1")?;
        assert_eq!(x.as_slice::<f32>()?, [1.0; 4]);
        // The first call of an op goes through the placer, and later ones need not.
        for request in ["cpu:1", "cpu:1", ""] {
            let (results, copied) = cost(|| {
                with_device(request, || {
                    let sums = [
                        &x + &x,
                        &x * 2.0,
                        ops::sum(&x, 0),
                        ops::sum(x.index(0, 0)?, ..),
                        ops::matmul(&x, &x),
                    ];
                    sums.into_iter().chain([ops::softmax(&x)? * 4.0]).collect::<Result<Vec<_>>>()
                })
            });
            assert_eq!(copied, (0, 0));
            results.iter().for_each(|result| assert_on(result, CPU1, &vec![2f32; result.len()]));
        }
        assert_on(&with_device("cpu:1", || ops::add(1f32, 1f32))?, CPU1, &[2f32]);
        assert_eq!(cost(|| with_device("cpu:0", || -&x)).1, (1, 16));
        Ok(())
    })
}

#[test]
fn tensors_and_resources_outlive_their_context() -> Result<()> {
    let make = || with_device("gpu:1", || Ok(((-floats(&[1.0]))?, Variable::new(&floats(&[5.0]))?)));
    let (x, variable) = machine().build()?.enter(make)?;
    variable.assign_add(&x)?;
    assert_on(&(variable.read()? + &x)?, GPU1, &[3f32]);
    Ok(())
}

#[test]
fn a_context_sets_the_threads_and_checks_its_counts() -> Result<()> {
    let threads = || with_device("cpu", || Ok(Cpu::current()?.threads()));
    assert_eq!(Context::builder().threads(3).build()?.enter(threads)?, 3);
    assert_eq!(opsmith::cpu::with_threads(5, threads)?, 5);
    assert_eq!(message(Context::builder().cpus(0).build()), "`cpus` is 0; use 1 to 64");
    assert_eq!(message(Context::builder().simulated_gpus(65).build()), "`simulated_gpus` is 65; use 0 to 64");
    assert!(Context::builder().threads(0).build().is_err());
    enter(Context::builder().cpus(64).simulated_gpus(64), || {
        assert_eq!(
            [with_device("cpu:63", here)?, with_device("gpu:63", here)?],
            ["CPU:63", "simulated GPU:63"]
        );
        Ok(())
    })
}
