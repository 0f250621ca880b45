//! What a trace records, the types that it finds, and what it refuses.

use std::sync::Mutex;

use crate::support::*;

fn types_of<const N: usize>(args: [Arg; N], body: impl Fn([Tensor; N]) -> Result<Tensor>) -> String {
    result_types(&Function::trace(args, body).unwrap()).remove(0)
}

/// A nameless symbol prints with a serial number.
fn without_serials(text: String) -> String {
    let mut parts = text.split('?');
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |text, part| text + "?" + part.trim_start_matches(|next: char| next.is_ascii_digit()))
}

#[test]
fn one_trace_serves_every_shape() -> Result<()> {
    let weight = noise([6], 1);
    let body = |x: &Tensor| ops::rms_norm(ops::mish(x)?, &weight, 1e-5);
    let function = Function::trace([Arg::f32(["batch", "6"])], |[x]| body(&x))?;
    for batch in [3, 0, 1, 700, 3] {
        let x = noise([batch, 6], 2);
        let [y] = function.call([&x])?;
        assert_near(&y, &body(&x)?, 0.0);
    }
    let transposed = noise([6, 3], 3).transpose(0, 1)?;
    assert_near(&function.call_all(&[&transposed])?[0], &body(&transposed)?, 0.0);
    Ok(())
}

#[test]
fn the_text_form_shows_types_effects_and_requests() -> Result<()> {
    let total = Variable::new(&Tensor::scalar(0f32))?;
    let function = Function::trace([Arg::f32(["n", "4"]).named("x")], |[x]| {
        let scaled = with_device("cpu", || opsmith::graph::colocate("a \"b\"", || &x * 2.0))?;
        total.assign_add(ops::sum(&scaled, ..)?)?;
        Ok((scaled.transpose(0, 1)?, total.read()?))
    })?;
    let expected = r#"function main {
  %0 = argument : f32[n, 4] named "x"
  %1 = constant{2.0} : f32[]
  %2 = mul(%0, %1) : f32[n, 4] asks /device:CPU:* with "a \"b\""
  %3 = sum{axes = ..}(%2) : f32[]
  %4 = constant : resource
  %5 = add_to_variable(%4, %3)
  %6 = permute{order = [1, 0]}(%2) : f32[4, n]
  %7 = constant : resource
  %8 = read_variable{dtype = f32, shape = []}(%7) : f32[] after %5
  run "effects" = %8
  return (%6, %8)
}"#;
    assert_eq!(function.to_string(), expected);
    Ok(())
}

#[test]
fn graphviz_colours_devices_and_keeps_text_as_text() -> Result<()> {
    let arg = Arg::f32(["n"]).named("x\"];\n evil [label=\"\\N&amp;");
    let function = Function::trace([arg], |[x]| with_device("gpu:0", || -&x))?;
    let dot = Context::builder().simulated_gpus(1).build()?.enter(|| function.optimize())?.0.to_dot();
    assert!(dot.contains(r#"\nx\"];  evil [label=\"\\N&amp;amp;\nf32[n]\nCPU:0", fillcolor=1]"#), "{dot}");
    assert!(dot.contains(r#"neg\nf32[n]\nsimulated GPU:0", fillcolor=2]"#), "{dot}");
    Ok(())
}

#[test]
fn symbols_pass_through_every_kind_of_op() {
    let x = || Arg::f32(["b", "t", "8"]);
    let weight = noise([5, 8], 1);
    assert_eq!(types_of([x(), Arg::f32(["t", "1"])], |[x, y]| ops::less(x, y)), "bool[b, t, 8]");
    assert_eq!(types_of([Arg::f32(["n"]), Arg::f32(["m"])], |[a, b]| (&b + &a)? * a), "f32[m|n]");
    assert_eq!(types_of([Arg::f32(["n"]), Arg::f32([3])], |[a, b]| a + b), "f32[3]");
    assert_eq!(types_of([x()], |[x]| ops::softmax(x)), "f32[b, t, 8]");
    assert_eq!(types_of([x()], |[x]| ops::argmax(x, Keep(1))), "i64[b, 1, 8]");
    assert_eq!(types_of([x()], |[x]| ops::linear(x, &weight, None)), "f32[b, t, 5]");
    assert_eq!(types_of([x()], |[x]| ops::matmul(&x, x.transpose(1, 2)?)), "f32[b, t, t]");
    assert_eq!(types_of([Arg::f32(["n", "k"])], |[x]| ops::linear(x, &weight, None)), "f32[n, 5]");
    assert_eq!(
        types_of([Arg::f32(["n", "j"]), Arg::f32(["k", "m"])], |[a, b]| ops::matmul(a, b)),
        "f32[n, m]"
    );
    assert_eq!(types_of([Arg::i64(["t"])], |[at]| ops::gather(&weight, at, 0)), "f32[t, 8]");
    assert_eq!(without_serials(types_of([x()], |[x]| ops::concat(&[&x, &x], 1))), "f32[b, ?, 8]");
    assert_eq!(types_of([x()], |[x]| x.slice(1, 1..)?.flip(0)?.index(2, -1)), "f32[b, slice(t,1::1)]");
    let flat =
        |[x]: [Tensor; 1]| x.extents().and_then(|[b, t, width]| x.reshape(shape![t * b, width / 2, 2]));
    assert_eq!(types_of([x()], flat), "f32[b*t, 4, 2]");
}

#[test]
fn dims_work_alike_eagerly_and_in_a_trace() -> Result<()> {
    let table = noise([50, 4], 1);
    let body = |x: &Tensor| {
        let [batch, tokens, width] = x.extents()?;
        let shifted = (x + table.narrow(0, batch + 1, tokens)?)?.reshape(shape![batch * tokens, width])?;
        let mean = (ops::sum(shifted, 0)? / (batch * tokens).to_tensor()?.cast(DType::F32))?;
        mean.expand(shape![2 * tokens - 1, 4])
    };
    let function = Function::trace([Arg::f32(["b", "t", "4"])], |[x]| body(&x))?;
    for [batch, tokens] in [[2, 3], [3, 2], [1, 40]] {
        let x = noise([batch, tokens, 4], 2);
        assert_near(&function.call_all(&[&x])?[0], &body(&x)?, 0.0);
    }
    for shape in [[1, 49, 4], [1, 0, 4]] {
        let x = noise(shape, 2);
        assert!(function.call_all(&[&x]).is_err() && body(&x).is_err());
    }
    Ok(())
}

#[test]
fn a_shape_can_depend_on_data() -> Result<()> {
    let function = Function::trace([Arg::f32(["n"])], |[x]| {
        let count = ops::sum(ops::greater(&x, 0.0)?.cast(DType::I32)?, ..)?;
        ops::sort(&x, 0, true)?.narrow(0, 0, Dim::of(&count)?)? * 2.0
    })?;
    for (x, expected) in
        [([1f32, -2.0, 3.0], &[6f32, 2.0][..]), ([-1.0, 5.0, -3.0], &[10.0]), ([0.0; 3], &[])]
    {
        assert_eq!(function.call_all(&[Tensor::from_slice(&x)])?[0].to_vec::<f32>()?, expected);
    }
    Ok(())
}

#[test]
fn a_symbolic_extent_is_never_read_as_a_number() {
    type Reader = fn(&Tensor) -> usize;
    let readers: [(&str, Reader); 4] = [
        ("shape", |x| x.shape()[0]),
        ("len", Tensor::len),
        ("strides", |x| x.strides()[0] as usize),
        ("dims", |x| x.dims::<2>().map_or_else(|error| panic!("{error}"), |dims| dims[0])),
    ];
    for (name, read) in &readers[..3] {
        let error = Function::trace([Arg::f32(["n", "2"])], |[x]| &x / read(&x) as f64).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Trace
                && error.to_string().starts_with(&format!("`{name}` gives numbers"))
        );
    }
    assert!(
        message(Function::trace([Arg::f32(["n"])], |[x]| x.dims::<1>().map(|_| x)))
            .contains("use `dim` or `extents`")
    );
    for (_, read) in readers {
        assert!(Function::trace([Arg::f32([3, 2])], |[x]| &x / read(&x) as f64).is_ok());
    }
}

#[test]
fn a_traced_tensor_has_no_elements_and_no_device() {
    let refusal =
        |body: fn(Tensor) -> Result<()>| Function::trace([Arg::f32([1])], |[x]| body(x)).unwrap_err().kind();
    assert_eq!(refusal(|x| x.to_vec::<f32>().map(drop)), ErrorKind::Trace);
    assert_eq!(refusal(|x| x.item::<f32>().map(drop)), ErrorKind::Trace);
    assert_eq!(refusal(|x| x.as_slice::<f32>().map(drop)), ErrorKind::Trace);
    assert_eq!(refusal(|mut x| x.as_mut_slice::<f32>().map(drop)), ErrorKind::Trace);
    assert_eq!(refusal(|x| with_device(x.device(), || -x).map(drop)), ErrorKind::Trace);
    assert_eq!(refusal(|x| ops::neg::run_into(x, &mut [0f32])), ErrorKind::Trace);
    assert_eq!(refusal(|x| std::thread::spawn(|| -x).join().unwrap().map(drop)), ErrorKind::Trace);
    assert_eq!(refusal(|_| Resource::new(1).map(drop)), ErrorKind::Trace);
}

#[test]
fn a_tensor_that_leaks_from_its_trace_is_refused() -> Result<()> {
    let leak = Mutex::new(None);
    let function = Function::trace([Arg::f32(["n"])], |[x]| {
        *leak.lock().unwrap() = Some((x.clone(), x.dim(0)?));
        -x
    })?;
    let (leaked, dim) = leak.into_inner().unwrap().unwrap();
    assert_eq!(leaked.to_string(), "traced f32[?]");
    let errors = [
        (-&leaked).map(drop),
        leaked.unsqueeze(0).map(drop),
        leaked.to_device("cpu").map(drop),
        function.call_all(&[&leaked]).map(drop),
        noise([2], 1).reshape(shape![dim]).map(drop),
        Function::trace([], |[]| -&leaked).map(drop),
    ];
    assert_eq!(errors.map(|error| error.unwrap_err().kind()), [ErrorKind::Trace; 6]);
    Ok(())
}

#[test]
fn borrowed_memory_is_copied_into_the_function() -> Result<()> {
    let mut data = vec![1f32, 2.0];
    let function = Function::trace([Arg::f32([2])], |[x]| ops::add(x, TensorRef::new(&data, [2])?))?;
    data.fill(9.0);
    drop(data);
    assert_eq!(function.call_all(&[Tensor::from_slice(&[10f32, 20.0])])?[0].to_vec::<f32>()?, [11.0, 22.0]);
    Ok(())
}

#[test]
fn an_update_in_place_changes_neither_arguments_nor_constants() -> Result<()> {
    let function = Function::trace([Arg::f32([3])], |[mut x]| {
        let (before, mut own, mut into) =
            (x.clone(), Tensor::ones(DType::F32, [3])?, Tensor::zeros(DType::F32, [3])?);
        ops::add_assign(&mut x, 1.0)?;
        ops::assign_slice(&mut own, x.slice(0, ..1)?, &[2], &[3], &[], &[])?;
        ops::mul::run_into(&before, &own, &mut into)?;
        Ok([before, x, own, into])
    })?;
    let x = Tensor::from_slice(&[1f32, 2.0, 3.0]);
    for _ in 0..2 {
        let results = function.call([&x])?.map(|result: Tensor| numbers(&result));
        assert_eq!(results, [[1.0, 2.0, 3.0], [2.0, 3.0, 4.0], [1.0, 1.0, 2.0], [1.0, 2.0, 6.0]]);
    }
    Ok(())
}

#[test]
fn mistakes_are_found_while_tracing() {
    let x = || [Arg::f32(["n", "4"])];
    assert_eq!(
        message(Function::trace(x(), |[x]| x + noise([3], 1))),
        "add: shapes [n, 4] and [3] do not broadcast: counting from the last axis, extents must be equal or 1"
    );
    assert!(
        message(Function::trace(x(), |[x]| ops::matmul(x, noise([3, 3], 1))))
            .ends_with("here with 48 for each symbol)")
    );
    assert_eq!(Function::trace(x(), |[x]| x + Tensor::scalar(1i32)).unwrap_err().kind(), ErrorKind::DType);
    assert_eq!(Function::trace(x(), |[x]| x.index(1, 4)).unwrap_err().kind(), ErrorKind::Index);
    assert_eq!(
        message(Function::trace([Arg::f32(["n", "-1"])], |[x]| Ok(x))),
        "\"-1\" is not an extent; write a number, a name such as \"batch\", or \"_\""
    );
    let twice = [Arg::f32([1]).named("x"), Arg::f32([1]).named("x")];
    assert_eq!(message(Function::trace(twice, |_| Ok(()))), "two arguments are named \"x\"; rename one");
}

#[test]
fn a_call_checks_its_inputs() -> Result<()> {
    let function =
        Function::trace([Arg::f32(["n", "2"]).named("x"), Arg::f32(["n", "1"]).named("y")], |[x, y]| x + y)?;
    let (x, y) = (noise([3, 2], 1), noise([3, 1], 2));
    assert_eq!(
        message(function.call::<1>([&x])),
        "the function takes 2 inputs, [\"x\", \"y\"], but 1 were given"
    );
    assert_eq!(
        message(function.call::<2>([&x, &y])),
        "the function has 1 results, not 2; take as many, or use `call_all`"
    );
    assert_eq!(
        message(function.call::<1>([&y, &y])),
        "the argument \"x\" is declared as f32[n, 2], but it is given f32[3, 1]; make them agree"
    );
    assert_eq!(
        message(function.call::<1>([&x, &noise([1, 1], 2)])),
        "`n` is 3 in \"x\", but 1 in \"y\"; make them agree, or give the two extents different names"
    );
    Ok(())
}

#[op(general, dtypes(f32), shape = odd_shape, cpu = odd_cpu)]
fn odd<T: Float>(x: Tensor<T>) -> Tensor<T>;

fn odd_shape(x: &[usize]) -> [usize; 1] {
    [if x[0] == 77 { 1 } else { x[0] }]
}

fn odd_cpu(_: &Cpu, _: View<f32>, _: Output<f32>) -> Result<()> {
    Ok(())
}

#[test]
fn a_shape_that_breaks_the_traced_pattern_is_an_error_and_no_wrong_result() -> Result<()> {
    let function = Function::trace([Arg::f32(["n"])], |[x]| odd(x))?;
    assert_eq!(function.call_all(&[noise([5], 1)])?[0].shape(), [5]);
    assert!(
        message(function.call_all(&[noise([77], 1)]))
            .starts_with("odd: its results are [[1]], which breaks the pattern")
    );
    Ok(())
}

#[test]
fn a_panic_or_an_error_ends_the_trace() -> Result<()> {
    assert!(
        std::panic::catch_unwind(|| Function::trace([], |[]| -> Result<()> { panic!("in a trace") }))
            .is_err()
    );
    assert!(Function::trace([Arg::f32([1])], |[x]| x.squeeze(3)).is_err());
    assert_eq!((Tensor::scalar(1f32) + 1.0)?.item::<f32>()?, 2.0);
    Ok(())
}

#[test]
fn symbols_that_an_op_ties_to_numbers_do_not_fix_the_others() -> Result<()> {
    let ones = |shape: &[usize]| Tensor::ones(DType::F32, shape);
    let args = [Arg::f32(["batch", "d"]), Arg::f32(["out", "k"])];
    let rows = Function::trace(args, |[x, w]| ops::linear(&x, &w, Some(&ones(&[4])?))?.dim(0)?.to_tensor())?;
    assert_eq!(rows.call_all(&[ones(&[3, 2])?, ones(&[4, 2])?])?[0].item::<i64>()?, 3);
    let prepend =
        Function::trace([Arg::f32(["b", "t", "d"])], |[x]| ops::concat(&[&ones(&[1, 1, 7])?, &x], 1))?;
    assert_eq!(prepend.call_all(&[ones(&[1, 5, 7])?])?[0].shape(), [1, 6, 7]);
    Ok(())
}

#[test]
fn a_failed_call_has_no_effect_that_was_traced_after_the_failing_op() -> Result<()> {
    let calls = Variable::new(&Tensor::scalar(0f32))?;
    let function = Function::trace([Arg::f32(["n"]), Arg::f32(["m"])], |[x, y]| {
        let sum = ops::relu((x + y)?)?;
        calls.assign_add(1.0).map(|()| sum)
    })?;
    let call =
        |m: usize| function.call_all(&[Tensor::ones(DType::F32, [2])?, Tensor::ones(DType::F32, [m])?]);
    assert!(call(3).is_err() && call(2).is_ok());
    assert_eq!(calls.read()?.item::<f32>()?, 1.0);
    Ok(())
}

#[test]
fn a_trace_survives_a_panic_that_it_catches_from_a_branch() -> Result<()> {
    let function = Function::trace([Arg::f32(["n"]), Arg::scalar(DType::Bool)], |[x, choice]| {
        let branch = || opsmith::graph::cond(&choice, || panic!("in a branch"), || Ok(x.clone()));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(branch)).is_err());
        &x + 1.0
    })?;
    let [y] = function.call([&Tensor::from_slice(&[1f32]), &Tensor::scalar(true)])?;
    assert_eq!(y.to_vec::<f32>()?, [2.0]);
    Ok(())
}

#[test]
fn a_variable_cannot_have_a_symbolic_shape() {
    let error = Function::trace([Arg::f32(["n"])], |[x]| Variable::new(&x)?.read()).unwrap_err();
    assert!(error.to_string().contains("a variable has one shape"), "{error}");
}
