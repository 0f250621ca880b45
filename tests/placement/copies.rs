//! Copy policies, mirrors and counters.

use opsmith::ErrorKind;
use opsmith::placement::{CopyPolicy, with_copy_policy};
use opsmith::prelude::*;

use crate::support::*;

fn on_gpu<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    with_device("gpu:0", work)
}

#[test]
fn each_policy_copies_or_refuses() -> Result<()> {
    for (policy, copies) in [
        (CopyPolicy::Silent, [true; 3]),
        (CopyPolicy::Warn, [true; 3]),
        (CopyPolicy::Explicit, [false; 3]),
        (CopyPolicy::SilentForInt32, [false, true, false]),
    ] {
        for (dtype, is_copied) in [DType::F32, DType::I32, DType::I64].into_iter().zip(copies) {
            let call = || {
                let x = Tensor::ones(dtype, [100])?;
                let (result, copied) = cost(|| Ok(on_gpu(|| -&x)));
                assert_eq!(result.err().map(|error| error.kind()), (!is_copied).then_some(ErrorKind::Device));
                assert_eq!(copied, if is_copied { (1, x.byte_len() as u64) } else { (0, 0) });
                assert!(x.view().is_ok());
                Ok(())
            };
            enter(tensorflow().copy_policy(policy), call)?;
            enter(tensorflow().copy_policy(CopyPolicy::Explicit), || with_copy_policy(policy, call))?;
        }
    }
    Ok(())
}

#[test]
fn no_policy_forbids_a_copy_that_is_the_purpose() -> Result<()> {
    enter(tensorflow().copy_policy(CopyPolicy::Explicit), || {
        let x = floats(&[1.0]);
        for copy in on_gpu(|| {
            Ok([
                ops::identity(&x)?,
                ops::identity_n(&[&x])?.remove(0),
                x.to_device("gpu")?,
                Variable::new(&x)?.read()?,
            ])
        })? {
            assert_on(&copy, GPU0, &[1f32]);
        }
        Ok(())
    })
}

#[test]
fn numbers_are_never_copies() -> Result<()> {
    enter(machine().copy_policy(CopyPolicy::Explicit), || {
        let x = floats(&[1.0]).to_device("gpu:0")?;
        let variable = Variable::new(&x)?;
        let (sum, copied) = cost(|| variable.assign_add(2.0).and_then(|()| variable.read()? + (&x * 3.0)));
        assert_eq!(copied, (0, 0));
        assert_on(&sum, GPU0, &[6f32]);
        Ok(())
    })
}

#[test]
fn each_input_is_checked_for_its_device_and_then_its_dtype() -> Result<()> {
    enter(machine().copy_policy(CopyPolicy::Explicit), || {
        let (x, other) = (floats(&[1.0]).to_device("gpu")?, Tensor::scalar(1f64));
        assert_eq!((&x + &other).unwrap_err().kind(), ErrorKind::Device);
        let (error, copied) = cost(|| Ok(with_copy_policy(CopyPolicy::Silent, || &x + &other).unwrap_err()));
        assert_eq!((error.kind(), copied), (ErrorKind::DType, (0, 0)));
        let too_few = on_gpu(|| ops::add::def().call(vec![opsmith::op::Argument::one(&other)], .., &[]));
        assert_eq!(too_few.unwrap_err().kind(), ErrorKind::Argument);
        Ok(())
    })
}

#[test]
fn a_borrowed_input_is_copied_once_for_each_device() -> Result<()> {
    enter(machine(), || {
        let x = floats(&[1.0, 2.0]);
        for (device, copies) in [("gpu:0", 1), ("gpu:0", 0), ("gpu:1", 1), ("gpu:0", 0), ("gpu:1", 0)] {
            let (sum, copied) = cost(|| with_device(device, || &x + &x));
            assert_eq!((sum.to_vec::<f32>()?, copied), (vec![2.0, 4.0], (copies, 8 * copies)));
        }
        // A clone has the mirror too, and an op that takes it by value must not write over that.
        assert_eq!(cost(|| on_gpu(|| -x.clone())).1, (0, 0));
        assert_on(&on_gpu(|| -&x)?, GPU0, &[-1f32, -2.0]);
        assert!(with_copy_policy(CopyPolicy::Explicit, || on_gpu(|| -&x)).is_err());
        Ok(())
    })
}

#[test]
fn no_write_leaves_a_stale_mirror() -> Result<()> {
    let writes: [fn(Tensor) -> Result<Tensor>; 8] = [
        |x| x + 1.0,
        |x| x + floats(&[1.0, 1.0]),
        |x| ops::softmax(x)? * 4.0,
        |mut x| x.as_mut_slice().map(|elements| elements.fill(2f32)).map(|()| x),
        |mut x| ops::add_assign(&mut x, 1.0).map(|()| x),
        |mut x| on_gpu(|| ops::add_assign(&mut x, 1.0)).map(|()| x),
        |mut x| ops::neg::run_into(floats(&[-2.0; 2]), &mut x).map(|()| x),
        |mut x| ops::assign_slice(&mut x, 2.0, &[0], &[2], &[0], &[]).map(|()| x),
    ];
    enter(machine(), || {
        for write in writes {
            for (is_view, is_shared) in [(false, false), (false, true), (true, false), (true, true)] {
                let mut x = floats(&[1.0, 1.0]);
                on_gpu(|| -&x)?;
                if is_view {
                    x = x.reshape([2])?;
                    on_gpu(|| -&x)?;
                }
                let kept = is_shared.then(|| x.clone());
                let written = write(x)?;
                assert_on(&on_gpu(|| -&written)?, GPU0, &[-2f32; 2]);
                if let Some(kept) = kept {
                    assert_on(&on_gpu(|| -&kept)?, GPU0, &[-1f32; 2]);
                }
            }
        }
        // A dropped tensor's node serves the next one.
        for value in [1f32, 2.0, 3.0] {
            let x = Tensor::full(value, [2])?;
            assert_on(&on_gpu(|| -&x)?, GPU0, &[-value; 2]);
        }
        Ok(())
    })
}

#[test]
fn reading_downloads_and_borrowing_refuses() -> Result<()> {
    enter(machine(), || {
        let mut x = floats(&[1.5]).to_device("gpu:1")?;
        assert_eq!(cost(|| x.to_vec::<f32>()), (vec![1.5], (1, 4)));
        assert_eq!(cost(|| x.item::<f32>()), (1.5, (1, 4)));
        assert_eq!(cost(|| Ok(labelled(&x))), ("[1.5000] f32[1] on simulated GPU:1".into(), (1, 4)));
        let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("from_a_device.safetensors");
        assert_eq!(cost(|| opsmith::file::save(&path, [("x", &x)])).1, (1, 4));
        assert_on(&opsmith::file::load(&path)?["x"], CPU0, &[1.5f32]);
        let refusal = "the elements are on simulated GPU:1; use `to_vec`, or call `to_device(\"cpu\")` first";
        assert_eq!(
            [message(x.as_slice::<f32>()), message(x.view()), message(x.as_mut_slice::<f32>())],
            [refusal; 3]
        );
        Ok(())
    })
}

#[test]
fn to_device_copies_only_if_it_must_and_views_stay_put() -> Result<()> {
    enter(machine(), || {
        let mut x = Tensor::from_vec(vec![1u8, 2, 3, 4], [2, 2])?.transpose(0, 1)?;
        for (request, device, copies) in [
            ("cpu", CPU0, 0),
            ("gpu:1", GPU1, 1),
            ("gpu", GPU1, 0),
            ("gpu:0", GPU0, 1),
            ("cpu:1", CPU1, 1),
            ("gpu", GPU0, 1),
        ] {
            let copied;
            (x, copied) = cost(|| x.to_device(request));
            assert_eq!(copied, (copies, 4 * copies));
            assert_on(&x, device, &[1u8, 3, 2, 4]);
        }
        let (flat, copied) = cost(|| x.transpose(0, 1)?.reshape([4]));
        assert_eq!(copied, (0, 0));
        assert_on(&flat, GPU0, &[1u8, 2, 3, 4]);
        Ok(())
    })
}
