//! String tensors need no runtime.

use crate::support::*;

#[test]
fn every_view_picks_the_strings_that_it_would_pick_of_numbers() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let shape: Vec<_> = (0..random.usize(1..5)).map(|_| random.usize(0..5)).collect();
        let mut numbers = Tensor::from_fn(&shape, |position| position as u32)?;
        let mut strings =
            Tensor::from_strings((0..numbers.len()).map(|position| position.to_string()), &shape)?;
        for _ in 0..4 {
            let (axis, choice) = (random.isize(0..numbers.rank() as isize), random.u8(0..6));
            let view = |x: &Tensor| match choice {
                0 => x.flip(axis),
                1 => x.transpose(axis, -1),
                2 => x.slice_step(axis, 1, 4, 2),
                3 => x.reshape([x.len()]),
                4 => x.expand([&[2], x.shape()].concat()),
                _ => x.contiguous(),
            };
            (numbers, strings) = (view(&numbers)?, view(&strings)?);
            let expected: Vec<_> = numbers.to_vec::<u32>()?.iter().map(u32::to_string).collect();
            assert_eq!((strings.shape(), strings.to_strings()?), (numbers.shape(), expected));
        }
    }
    Ok(())
}

#[test]
fn any_bytes_are_kept_and_printed_as_text() -> Result<()> {
    let x = Tensor::from_strings([&b"a\0\n"[..], "\u{1b}é\"".as_bytes(), b"\xff", b""], [2, 2])?;
    assert_eq!(x.strings()?[2], b"\xff");
    assert_eq!(x.to_string(), "[[\"a\\0\\n\", \"\\u{1b}é\\\"\"],\n [\"\\xff\", \"\"]] string[2, 2]");
    assert_fails(x.to_strings(), ErrorKind::DType, &["string 2 is not UTF-8"]);
    assert_fails(Tensor::from_strings(["a"], [2]), ErrorKind::Shape, &["needs 2 strings, but 1"]);
    Ok(())
}

#[op(general, dtypes(f32), shape = first_shape, cpu = nothing)]
fn with_any<T: Float>(x: Tensor<T>, other: Tensor) -> Tensor<T>;

fn first_shape(x: &[usize], _: &[usize]) -> Vec<usize> {
    x.to_vec()
}

fn nothing<T: Float>(_: &Cpu, _: View<'_, T>, _: AnyView<'_>, _: Output<'_, T>) -> Result<()> {
    Ok(())
}

#[test]
fn no_kernel_ever_sees_them() -> Result<()> {
    Context::builder().allow_fallback(false).simulated_gpus(1).build()?.enter(|| {
        let (mut x, one) = (words(&["a"]), floats(&[1.0]));
        let refused = [
            x.to_vec::<u8>().map(drop),
            x.item::<u8>().map(drop),
            x.view().map(drop),
            x.to_bytes().map(drop),
            x.cast(DType::F32).map(drop),
            x.to_device("gpu").map(drop),
            one.cast(DType::String).map(drop),
            one.strings().map(drop),
            (&x + 1).map(drop),
            (&one + &x).map(drop),
            with_any(&one, &x).map(drop),
            Tensor::zeros(DType::String, [1]).map(drop),
            Tensor::ones(DType::Opaque, [1]).map(drop),
            Tensor::from_bytes(DType::String, [1], b"a").map(drop),
            Variable::new(&x).map(drop),
            opsmith::file::save(std::env::temp_dir().join("never.safetensors"), [("x", &x)]),
            ops::neg::run_into(&one, &mut x),
            x.as_mut_slice::<u8>().map(drop),
        ];
        for (index, result) in refused.into_iter().enumerate() {
            assert_eq!(result.map_err(|error| error.kind()), Err(ErrorKind::DType), "{index}");
        }
        assert_eq!(with_device("gpu", || ops::identity(&x))?.to_strings()?, ["a"]);
        Ok(())
    })
}

#[test]
fn a_function_views_them_and_keeps_its_constants_apart() -> Result<()> {
    let (first, second) = (words(&["a", "b"]), words(&["c", "d"]));
    let f = Function::trace([Arg::new(DType::String, ["n", "2"])], |[x]| {
        Ok([x.transpose(0, 1)?.reshape(shape![x.dim(0)? * 2])?, first.clone(), second.clone()])
    })?;
    let results: [_; 3] = f.call([&words(&["w", "x", "y", "z"]).reshape([2, 2])?])?;
    assert_eq!(results.map(|result| result.to_strings().unwrap().concat()), ["wyxz", "ab", "cd"]);
    Ok(())
}
