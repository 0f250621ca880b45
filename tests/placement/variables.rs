//! `Variable` and `Random`.

use std::thread;

use opsmith::prelude::*;
use opsmith::{ErrorKind, Random};

use crate::support::*;

const HOMES: [(&str, &str); 3] = [("cpu:0", CPU0), ("cpu:1", CPU1), ("gpu:1", GPU1)];

type Update = fn(&Variable) -> Result<()>;

#[test]
fn updates_run_where_the_variable_lives_and_leave_earlier_reads_alone() -> Result<()> {
    let steps: [(Update, [f32; 4]); 7] = [
        (|v| v.assign_add(1.0), [2.0, 3.0, 4.0, 5.0]),
        (|v| v.assign_sub(floats(&[1.0, 2.0])), [1.0, 1.0, 3.0, 3.0]),
        (|v| v.scatter_update(Tensor::from_slice(&[-1]), floats(&[7.0, 8.0])), [1.0, 1.0, 7.0, 8.0]),
        (|v| v.assign(v.read()?.transpose(0, 1)?), [1.0, 7.0, 1.0, 8.0]),
        (|v| v.assign_add(v.read()?), [2.0, 14.0, 2.0, 16.0]),
        (|v| v.scatter_update(0, 0.0), [0.0, 0.0, 2.0, 16.0]),
        (|v| v.assign(9), [9.0; 4]),
    ];
    enter(machine(), || {
        for (home, device) in HOMES {
            let initial = Tensor::from_vec(vec![1f32, 2.0, 3.0, 4.0], [2, 2])?;
            let variable = with_device(home, || Variable::new(&initial))?;
            let mut reads = Vec::new();
            for (update, _) in steps {
                with_device("gpu:0", || update(&variable.clone()))?;
                reads.push(variable.read()?);
            }
            reads.iter().zip(steps).for_each(|(read, (_, expected))| assert_on(read, device, &expected));
            assert_on(&initial, CPU0, &[1f32, 2.0, 3.0, 4.0]);
        }
        Ok(())
    })
}

#[test]
fn updates_are_in_place() -> Result<()> {
    let variable = Variable::new(&Tensor::zeros(DType::F32, [100, 100])?)?;
    let address = || Ok::<_, opsmith::Error>(variable.read()?.as_slice::<f32>()?.as_ptr());
    let first = address()?;
    let updates: [Update; 3] = [|v| v.assign_add(2.0), |v| v.assign_sub(1.0), |v| v.scatter_update(3, 5.0)];
    for update in updates {
        update(&variable)?;
        assert_eq!(address()?, first);
    }
    Ok(())
}

#[test]
fn an_assigned_value_is_not_changed_through_the_variable() -> Result<()> {
    enter(machine(), || {
        for (home, device) in HOMES {
            let (variable, value) = (with_device(home, || Variable::new(&floats(&[0.0])))?, floats(&[1.0]));
            for _ in 0..2 {
                variable.assign(&value)?;
                variable.assign_add(&value)?;
                assert_on(&variable.read()?, device, &[2f32]);
            }
            let mut buffer = [5f32];
            variable.assign(TensorRef::new(&buffer, [1])?)?;
            buffer[0] = 6.0;
            assert_on(&(variable.read()? + buffer[0])?, device, &[11f32]);
        }
        Ok(())
    })
}

#[test]
fn an_update_that_fails_changes_nothing() -> Result<()> {
    let failures: [(Update, ErrorKind); 7] = [
        (|v| v.assign(Tensor::scalar(1f32)), ErrorKind::DType),
        (|v| v.assign_add(0.5), ErrorKind::DType),
        (|v| v.assign(Tensor::full(1, [3])?), ErrorKind::Shape),
        (|v| v.assign_sub(Tensor::full(1, [1, 2])?), ErrorKind::Shape),
        (|v| v.scatter_update(Tensor::from_slice(&[0, 2]), 9), ErrorKind::Index),
        (|v| v.scatter_update(floats(&[0.0]), 9), ErrorKind::DType),
        (|v| v.assign(v.handle()), ErrorKind::Argument),
    ];
    enter(machine(), || {
        for (home, device) in HOMES {
            let variable = with_device(home, || Variable::new(&Tensor::from_slice(&[1, 2])))?;
            for (update, kind) in failures {
                assert_eq!(update(&variable).unwrap_err().kind(), kind);
                assert_on(&variable.read()?, device, &[1, 2]);
            }
        }
        Ok(())
    })
}

#[test]
fn threads_in_different_scopes_lose_no_update() -> Result<()> {
    let context = machine().build()?;
    for (home, device) in HOMES {
        let variable = context.enter(|| with_device(home, || Variable::new(&Tensor::full(0i64, [100])?)))?;
        let one = Tensor::full(1i64, [100])?;
        let work = || {
            for _ in 0..200 {
                variable.assign_add((&one * 3)?)?;
                variable.assign_sub(&one)?;
                let seen = variable.read()?.to_vec::<i64>()?;
                assert!(seen.iter().all(|&element| element == seen[0]), "a read saw half of an update");
            }
            Ok(())
        };
        thread::scope(|threads| {
            for request in ["", "cpu:0", "cpu:1", "gpu:0", "gpu:1"].repeat(2) {
                let context = &context;
                threads.spawn(move || context.enter(|| with_device(request, work)).unwrap());
            }
        });
        assert_on(&variable.read()?, device, &[4000i64; 100]);
    }
    Ok(())
}

#[test]
fn a_variable_comes_back_from_its_handle() -> Result<()> {
    let variable = Variable::new(&floats(&[1.0]))?;
    Variable::from_handle(&ops::identity(variable.handle())?, DType::F32, [1])?.assign_add(1.0)?;
    assert_on(&variable.read()?, CPU0, &[2f32]);
    assert_eq!(
        message(Variable::from_handle(variable.handle(), DType::F32, [2])?.read()),
        "read_variable: result 0 is f32[1], but the op declares f32[2]; make them agree"
    );
    Ok(())
}

#[test]
fn one_seed_gives_one_sequence_on_every_device() -> Result<()> {
    let draw = |random: &Random| {
        Ok::<_, opsmith::Error>([
            random.uniform(&[8], 0.0, 1.0, DType::F32)?,
            random.normal(&[8], 0.0, 1.0, DType::F32)?,
        ])
    };
    let source = Random::new(7)?;
    let expected = [draw(&source)?, draw(&source)?];
    assert_ne!(expected[0][0].to_vec::<f32>()?, expected[1][0].to_vec::<f32>()?);
    assert_ne!(expected[0][0].to_vec::<f32>()?, draw(&Random::new(8)?)?[0].to_vec::<f32>()?);
    enter(machine(), || {
        for (home, device) in HOMES {
            let random = with_device(home, || Random::new(7))?;
            for expected in &expected {
                // A draw that fails uses no seed.
                assert!(random.uniform(&[8], 0.0, 1.0, DType::Bool).is_err());
                for (found, expected) in draw(&random.clone())?.iter().zip(expected) {
                    assert_on(found, device, expected.as_slice::<f32>()?);
                }
            }
        }
        Ok(())
    })
}
