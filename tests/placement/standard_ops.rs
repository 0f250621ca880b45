//! The standard ops that exist for the placer's sake, and those that declare host memory.

use opsmith::ErrorKind;
use opsmith::placement::CopyPolicy;
use opsmith::prelude::*;

use crate::support::*;

#[op(general, shape = same_shape, run = sees_elements_run, metadata_only)]
fn sees_elements(x: Tensor) -> Tensor<bool>;

fn sees_elements_run(x: &Tensor) -> Result<Tensor> {
    Tensor::full(x.view().is_ok(), x.shape())
}

#[test]
fn identity_shares_or_copies() -> Result<()> {
    enter(machine(), || {
        let x = floats(&[1.0, 2.0]);
        assert_eq!(ops::identity(&x)?.as_slice::<f32>()?.as_ptr(), x.as_slice::<f32>()?.as_ptr());
        assert_on(&with_device("gpu:1", || ops::identity(x.flip(0)?))?, GPU1, &[2f32, 1.0]);
        assert_on(&with_device("gpu:1", || ops::identity(3u8))?, GPU1, &[3u8]);
        let buffer = [4u8];
        let kept = ops::identity(TensorRef::new(&buffer, [1])?)?;
        assert_ne!(kept.as_slice::<u8>()?.as_ptr(), buffer.as_ptr());
        assert_on(&kept, CPU0, &buffer);
        Ok(())
    })
}

#[test]
fn identity_n_takes_any_dtypes_to_one_device() -> Result<()> {
    enter(machine(), || {
        let inputs = [Tensor::scalar(true), floats(&[1.0]).to_device("gpu:1")?];
        let (results, copied) = cost(|| ops::identity_n(&inputs));
        assert_eq!((results.len(), copied), (2, (1, 1)));
        assert_on(&results[0], GPU1, &[true]);
        assert_on(&results[1], GPU1, &[1f32]);
        assert_eq!(message(ops::identity_n(&inputs[..0])), "identity_n: `inputs` needs at least one tensor");
        Ok(())
    })
}

#[test]
fn extent_copies_nothing_and_answers_on_the_host() -> Result<()> {
    enter(machine().copy_policy(CopyPolicy::Explicit), || {
        for home in ["cpu:0", "cpu:1", "gpu:1"] {
            let x = Tensor::zeros(DType::F16, [2, 3])?.to_device(home)?;
            for request in ["", "cpu", "gpu:0"] {
                let (doubled, copied) = cost(|| with_device(request, || ops::extent(&x, -1)? * 2));
                assert_eq!(copied, (0, 0));
                assert_on(&doubled, CPU0, &[6i64]);
            }
            assert_eq!(ops::extent(&x, 2).unwrap_err().kind(), ErrorKind::Shape);
        }
        Ok(())
    })
}

#[test]
fn borrowed_memory_is_not_copied_for_its_shape() -> Result<()> {
    // A copy of this would not fit in any memory.
    let huge = TensorRef::strided(&[0f32], [1 << 50], [0], 0)?;
    assert_on(&ops::extent(&huge, 0)?, CPU0, &[1i64 << 50]);
    assert_on(&sees_elements(TensorRef::new(&[0f32], [1])?)?, CPU0, &[false]);
    Ok(())
}

#[test]
fn fill_and_pad_read_their_value_on_the_host() -> Result<()> {
    enter(machine().copy_policy(CopyPolicy::Explicit), || {
        for (request, device) in [("gpu:1", GPU1), ("cpu:1", CPU1), ("cpu:1", CPU1)] {
            let padded = with_device(request, || {
                ops::pad(ops::fill(Tensor::scalar(1), &[2])?, Tensor::scalar(7), &[1, 0])
            })?;
            assert_on(&padded, device, &[7, 1, 1]);
        }
        Ok(())
    })
}
