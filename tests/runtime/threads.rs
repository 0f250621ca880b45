use std::panic::catch_unwind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use opsmith::cpu::with_threads;
use opsmith::prelude::*;
use opsmith::{Error, ErrorKind};

use crate::support::message;

const COSTLY: usize = 1 << 20;

fn cpu(threads: usize) -> Cpu {
    with_threads(threads, Cpu::current).unwrap()
}

fn count_chunks(cpu: Cpu, len: usize) -> Result<()> {
    let mut counts = vec![0; len];
    cpu.for_each_chunk(&mut counts, 7, COSTLY, |index, chunk| {
        chunk.iter_mut().for_each(|count| *count += index + 1);
        // A nested call finds the pool busy.
        cpu.split(2, COSTLY, |_| Ok(()))
    })?;
    assert!(counts.into_iter().eq((0..len).map(|index| index / 7 + 1)));
    Ok(())
}

#[test]
fn each_chunk_is_visited_once_whoever_else_calls() {
    thread::scope(|scope| {
        for threads in 1..=5 {
            scope.spawn(move || (0..300).for_each(|len| count_chunks(cpu(threads), len).unwrap()));
        }
    });
}

#[test]
fn one_thread_stays_on_the_caller() -> Result<()> {
    let caller = thread::current().id();
    cpu(1).split(100, COSTLY, |_| {
        assert_eq!(thread::current().id(), caller);
        Ok(())
    })
}

#[test]
fn the_error_is_that_of_the_first_unit() {
    let result = cpu(4).split(1000, COSTLY, |mut range| {
        range
            .find(|&unit| unit >= 300)
            .map_or(Ok(()), |unit| Err(Error::new(ErrorKind::Index, unit.to_string())))
    });
    assert_eq!(message(result), "300");
}

#[test]
fn a_workers_panic_reaches_the_caller_and_the_pool_survives() -> Result<()> {
    let (caller, has_panicked) = (thread::current().id(), AtomicBool::new(false));
    // Another test may have the pool, so try until a worker takes part.
    while !has_panicked.load(Relaxed) {
        let outcome = catch_unwind(|| {
            cpu(2).split(16, COSTLY, |_| {
                thread::yield_now();
                if thread::current().id() != caller {
                    has_panicked.store(true, Relaxed);
                    panic!("in a worker");
                }
                Ok(())
            })
        });
        assert_eq!(outcome.is_err(), has_panicked.load(Relaxed));
    }
    count_chunks(cpu(2), 1000)
}

#[test]
fn a_setting_ends_with_its_scope() -> Result<()> {
    let before = Cpu::current()?.threads();
    assert!(catch_unwind(|| with_threads::<()>(before + 1, || panic!("in a scope"))).is_err());
    assert_eq!(Cpu::current()?.threads(), before);
    assert_eq!(message(with_threads(0, || Ok(()))), "cannot run on 0 threads; use 1 to 1024");
    Ok(())
}
