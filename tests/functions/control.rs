//! `call`, `cond` and `while_loop`.

use crate::support::*;

#[test]
fn a_condition_runs_one_branch_of_two() -> Result<()> {
    let taken = Variable::new(&Tensor::scalar(0i64))?;
    let body = |x: &Tensor, y: &Tensor| {
        let then = || taken.assign_add(1).and_then(|()| x * 2.0);
        cond(&ops::greater(ops::sum(x, ..)?, 0.0)?, then, || ops::concat(&[y, x], 0))
    };
    let function = Function::trace([Arg::f32(["n"]), Arg::f32([1])], |[x, y]| body(&x, &y))?;
    assert_eq!(taken.read()?.item::<i64>()?, 0);
    let y = Tensor::from_slice(&[7f32]);
    for (x, expected) in [([1f32, 2.0], &[2.0, 4.0][..]), ([-1.0, -2.0], &[7.0, -1.0, -2.0])] {
        let x = Tensor::from_slice(&x);
        assert_eq!([numbers(&function.call_all(&[&x, &y])?[0]), numbers(&body(&x, &y)?)], [expected; 2]);
    }
    assert_eq!(taken.read()?.item::<i64>()?, 2);
    Ok(())
}

#[test]
fn a_loop_can_grow_its_state_and_read_outer_values() -> Result<()> {
    let body = |x: &Tensor, limit: &Tensor| {
        let width = x.dim(0)?;
        let (_, grown) = while_loop(
            (Tensor::scalar(0i64), x.clone()),
            |(step, _)| ops::less(step, limit),
            |(step, all)| {
                let last = all.narrow(0, all.dim(0)? - width, width)?;
                let next = cond(&ops::equal((&step % 2)?, 0)?, || &last + x, || &last * 2.0)?;
                Ok(((step + 1)?, ops::concat(&[all, next], 0)?))
            },
        )?;
        Ok(grown)
    };
    let function =
        Function::trace([Arg::f32(["n"]), Arg::scalar(DType::I64)], |[x, limit]| body(&x, &limit))?;
    for (width, limit) in [(2, 0i64), (2, 3), (5, 40)] {
        let (x, limit) = (noise([width], 1), Tensor::scalar(limit));
        let [found] = function.call([&x, &limit])?;
        assert_near(&found, &body(&x, &limit)?, 0.0);
    }
    Ok(())
}

#[test]
fn a_loop_keeps_the_extents_that_its_body_keeps() -> Result<()> {
    let function =
        Function::trace([Arg::f32(["n", "3"]), Arg::f32(["n", "3"]), Arg::f32(["n", "3"])], |state| {
            while_loop(
                state,
                |[a, ..]| ops::any(ops::is_nan(a)?, ..),
                |[a, b, c]| Ok([(-a)?, c.clone(), ops::concat(&[b, c], 0)?]),
            )
        })?;
    let types = result_types(&function);
    assert!(
        types[0] == "f32[n, 3]"
            && types[1..].iter().all(|ty| ty.starts_with("f32[?") && ty.ends_with(", 3]")),
        "{types:?}"
    );
    Ok(())
}

#[test]
fn a_function_calls_another() -> Result<()> {
    let inner = Function::trace([Arg::f32(["rows", "2"])], |[x]| Ok([ops::sum(&x, 1)?, (&x * &x)?]))?;
    let outer = Function::trace([Arg::f32(["n", "m"])], |[x]| {
        let [_, squared] = inner.call([&x])?;
        inner.call::<2>([&squared])
    })?;
    assert_eq!(result_types(&outer), ["f32[n]", "f32[n, 2]"]);
    assert_eq!(outer.module().library.ids().len(), 1);
    let x = Tensor::from_vec(vec![1f32, 2.0, 3.0, 4.0], [2, 2])?;
    assert_eq!(numbers(&outer.call_all(&[x])?[0]), [5.0, 25.0]);
    // Only a run can tell that `m` is not 2, so inlining must not lose that check.
    assert!(
        message(outer.call_all(&[noise([2, 3], 1)]))
            .contains("declared as f32[rows, 2], but it is given f32[2, 3]")
    );
    assert!(Function::trace([Arg::f32([2, 3])], |[x]| inner.call::<2>([&x])).is_err());
    Ok(())
}

#[test]
fn branches_and_bodies_must_agree() {
    let args = || [Arg::scalar(DType::Bool), Arg::f32(["n"])];
    assert_eq!(
        message(Function::trace(args(), |[choice, x]| cond(&choice, || Ok(x.clone()), || ops::sum(&x, ..)))),
        "cond: one branch gives (f32[n]), but the other gives (f32[]); give them the same dtypes and ranks"
    );
    assert_eq!(
        message(Function::trace(args(), |[_, x]| cond(&x, || Ok(()), || Ok(())))),
        "cond: the condition is f32[n]; give one `bool`, as from a comparison or from `any`"
    );
    assert_eq!(
        message(Function::trace(args(), |[go, x]| while_loop(x, |_| Ok(go.clone()), |x| x.cast(DType::I8)))),
        "while_loop: the loop starts with (f32[n]), but its body gives (i8[n]); give them the same dtypes and ranks"
    );
    assert!(cond(&Tensor::from_slice(&[true, false]), || Ok(()), || Ok(())).is_err());
}

#[test]
fn nesting_has_a_limit() {
    fn nest(choice: &Tensor, depth: usize) -> Result<()> {
        if depth == 0 { Ok(()) } else { cond(choice, || nest(choice, depth - 1), || Ok(())) }
    }
    let trace = |depth| Function::trace([Arg::scalar(DType::Bool)], |[choice]| nest(&choice, depth));
    assert!(trace(64).unwrap().call::<0>([&Tensor::scalar(true)]).is_ok());
    assert!(message(trace(usize::MAX)).starts_with("conditions and loops nest more than 64 deep"));
}
