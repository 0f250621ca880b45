//! Destinations and updated inputs on other devices than their op.

use opsmith::ErrorKind;
use opsmith::placement::{CopyPolicy, with_copy_policy};
use opsmith::prelude::*;

use crate::support::*;

const DEVICES: [(&str, &str); 4] = [("cpu:0", CPU0), ("cpu:1", CPU1), ("gpu:0", GPU0), ("gpu:1", GPU1)];

#[test]
fn a_destination_keeps_its_device() -> Result<()> {
    enter(machine(), || {
        for (request, _) in DEVICES {
            let x = Tensor::full(2f32, [1, 2])?.to_device(request)?;
            for (home, device) in DEVICES {
                let mut output = floats(&[0.0; 2]).to_device(home)?;
                let kept = output.clone();
                let copied = cost(|| with_device(request, || ops::neg::run_into(&x, &mut output))).1;
                assert_eq!((copied.0, output.shape()), (u64::from(home != request), &[2][..]));
                assert_on(&output, device, &[-2f32; 2]);
                assert_on(&kept, device, &[0f32; 2]);
            }
            let mut buffer = [0f32; 2];
            let borrowed = TensorRef::strided(&[1f32, 2.0], [2], [-1], 1)?;
            with_device(request, || ops::add::run_into(&borrowed, &x, &mut buffer))?;
            assert_eq!(buffer, [4.0, 3.0]);
            let unfit = with_device(request, || ops::neg::run_into(&x, &mut [0f32; 3]));
            assert_eq!(unfit.unwrap_err().kind(), ErrorKind::Shape);
        }
        Ok(())
    })
}

#[test]
fn an_updated_input_stays_on_its_device() -> Result<()> {
    enter(machine(), || {
        for (request, _) in DEVICES {
            for (home, device) in DEVICES {
                let mut x = floats(&[1.0, 2.0]).to_device(home)?;
                let copied = cost(|| with_device(request, || ops::add_assign(&mut x, 1.0))).1;
                assert_eq!(copied.0, if home == request { 0 } else { 2 });
                with_device(request, || ops::scatter_nd(&mut x, Tensor::full(0, [1, 1])?, 7.0))?;
                assert!(
                    with_device(request, || ops::scatter_nd(&mut x, Tensor::full(9, [1, 1])?, 8.0)).is_err()
                );
                assert_on(&x, device, &[7f32, 3.0]);
            }
            let mut buffer = [1f32, 2.0];
            with_device(request, || ops::add_assign::run_into(&mut buffer, 1.0))?;
            assert_eq!(buffer, [2.0, 3.0]);
        }
        Ok(())
    })
}

#[test]
fn the_policy_covers_an_updated_input_but_not_a_destination() -> Result<()> {
    enter(machine(), || {
        let (mut x, y) = (floats(&[1.0]), floats(&[2.0]).to_device("gpu")?);
        with_copy_policy(CopyPolicy::Explicit, || {
            assert_eq!(ops::add_assign(&mut x, &y).unwrap_err().kind(), ErrorKind::Device);
            assert_on(&x, CPU0, &[1f32]);
            ops::neg::run_into(&y, &mut x)
        })?;
        assert_on(&x, CPU0, &[-2f32]);
        Ok(())
    })
}

#[test]
fn a_handle_is_no_destination() -> Result<()> {
    let total = total_on("")?;
    let mut handle = total.handle().clone();
    assert_eq!(ops::neg::run_into(1u64, &mut handle).unwrap_err().kind(), ErrorKind::Argument);
    assert_eq!(ops::add_assign(&mut handle, 1).unwrap_err().kind(), ErrorKind::Argument);
    assert!(handle.as_mut_slice::<u64>().is_err() && handle.is_handle());
    Ok(())
}
