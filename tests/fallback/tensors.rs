//! Tensors to each real runtime and back.

use std::thread;

use opsmith::fallback::onnx::OrtValue;
use opsmith::fallback::tensorflow::TensorHandle;

use crate::support::*;

fn negate(runtime: &str, x: &Tensor) -> Result<Tensor> {
    call(&format!("{runtime}.Neg"), &[x])
}

#[test]
#[ignore = "needs ONNX Runtime and TensorFlow"]
fn moving_and_sharing_keep_the_address() -> Result<()> {
    for runtime in RUNTIMES {
        let x = Tensor::from_fn([3, 50], |position| position as f32)?;
        let (at, shared) = (address(&x), FallbackTensor::share(runtime, &x)?);
        assert_eq!([address(&shared), address(&shared.to_native()?)], [at; 2]);
        assert_eq!(shared.handle::<OrtValue>().is_some(), runtime == "onnx");
        assert_eq!(shared.handle::<TensorHandle>().is_some(), runtime == "tf");
        drop(shared);
        let moved = FallbackTensor::adopt(runtime, x)?;
        assert_eq!((address(&moved), moved.dtype(), moved.shape()), (at, DType::F32, &[3, 50][..]));
    }
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime and TensorFlow"]
fn every_dtype_and_layout_comes_back() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for (runtime, dtype) in
        RUNTIMES.into_iter().flat_map(|runtime| DType::ELEMENTS.map(|dtype| (runtime, dtype)))
    {
        let bytes: Vec<_> = (0..24 * dtype.size()).map(|_| random.u8(..) & 0x3d).collect();
        let x = Tensor::from_bytes(dtype, [2, 3, 4], &bytes)?;
        let one = x.index(0, 1)?.index(0, 1)?.index(0, 1)?;
        let unaligned = x.reshape([24])?.slice(0, 1..)?;
        for x in [
            x.clone(),
            x.permute([2, 0, 1])?.flip(1)?,
            x.slice(1, 0..0)?,
            one.expand([5, 2])?,
            one,
            unaligned,
        ] {
            let foreign = FallbackTensor::share(runtime, &x)?;
            for back in [foreign.to_native()?, call(&format!("{runtime}.Identity"), &[&foreign])?] {
                assert_eq!((back.dtype(), back.shape(), back.to_bytes()?), (dtype, x.shape(), x.to_bytes()?));
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime and TensorFlow"]
fn strings_of_any_bytes_come_back_as_copies() -> Result<()> {
    let long = "long enough not to be held inline; ".repeat(9);
    let x = Tensor::from_strings(
        [&b"a\0b\0"[..], "naïve 語".as_bytes(), b"\xff\xfe", b"", long.as_bytes(), b"z"],
        [2, 3],
    )?;
    for runtime in RUNTIMES {
        for x in [x.clone(), x.transpose(0, 1)?, x.slice(0, 0..0)?, x.index(0, 1)?.index(0, 0)?] {
            let foreign = FallbackTensor::share(runtime, &x)?;
            for back in [foreign.to_native()?, call(&format!("{runtime}.Identity"), &[&foreign])?] {
                assert_eq!(
                    (back.dtype(), back.shape(), back.strings()?),
                    (DType::String, x.shape(), x.strings()?)
                );
            }
        }
        let foreign = FallbackTensor::share(runtime, &x)?;
        assert_ne!(foreign.strings()?[0].as_ptr(), x.strings()?[0].as_ptr());
        assert!(
            foreign
                .to_string()
                .starts_with(r#"FallbackTensor dtype = string, shape = [2, 3], values = ["a\0b\0", "#)
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime and TensorFlow"]
fn neither_side_writes_over_a_shared_buffer() -> Result<()> {
    for runtime in RUNTIMES {
        let x = Tensor::ones(DType::F32, [256])?;
        let shared = FallbackTensor::share(runtime, &x)?;
        let results = [negate(runtime, &x)?, negate(runtime, &shared)?, ops::neg(x)?];
        assert!(results.iter().all(|result| address(result) != address(&shared)));
        let again = negate(runtime, &results[0])?;
        assert_eq!([&*shared, &results[0], &again].map(|x| x.to_vec::<f32>().unwrap()[0]), [1.0, -1.0, 1.0]);
    }
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime and TensorFlow"]
fn a_result_stays_foreign_and_serves_native_ops_and_the_other_runtime() -> Result<()> {
    let y = negate("onnx", &floats(&[1.0, 2.0]))?;
    let same = FallbackTensor::share("onnx", &y)?;
    assert_eq!(
        same.handle::<OrtValue>().map(OrtValue::as_ptr),
        y.foreign_handle::<OrtValue>().map(OrtValue::as_ptr)
    );
    let z = negate("tf", &y)?;
    let forwarded = call("tf.Identity", &[&z])?;
    assert_eq!(address(&forwarded), address(&z));
    assert_eq!(negate("onnx", &(&y * &forwarded)?)?.to_vec::<f32>()?, [1.0, 4.0]);
    Ok(())
}

#[test]
#[ignore = "needs ONNX Runtime and TensorFlow"]
fn threads_share_ops_and_tensors() {
    let counts = counted(|| {
        let (context, shared) = (Context::current(), negate("tf", &floats(&[1.0; 8]))?);
        let work = |thread: usize| {
            (0..250).try_for_each(|step| {
                let (runtime, own) = (RUNTIMES[step % 2], floats(&[(thread * 1000 + step) as f32; 8]));
                let sum = call(&format!("{runtime}.Add"), &[&own, &shared])?;
                assert_eq!(sum.to_vec::<f32>()?, (own - 1.0)?.to_vec::<f32>()?);
                Ok(())
            })
        };
        thread::scope(|scope| {
            let (context, work) = (&context, &work);
            let threads: Vec<_> =
                (0..8).map(|thread| scope.spawn(move || context.enter(|| work(thread)))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
    assert_eq!(counts, [("onnx.Add".into(), 1000), ("tf.Add".into(), 1000), ("tf.Neg".into(), 1)]);
}
