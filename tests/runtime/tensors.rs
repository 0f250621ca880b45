use opsmith::ErrorKind;
use opsmith::prelude::*;

use crate::support::{address, assert_holds, check, message, values};

fn counting(shape: &[usize]) -> Tensor {
    Tensor::from_fn(shape, |index| index as f32).unwrap()
}

#[test]
fn a_vector_and_its_views_share_memory() -> Result<()> {
    fn is_shareable(_: &(impl Send + Sync)) {}
    let elements = vec![0.0f32; 24];
    let start = elements.as_ptr();
    let x = Tensor::from_vec(elements, [2, 3, 4])?;
    is_shareable(&x);
    let round_trip = x.permute([2, 0, 1])?.reshape([2, 2, 6])?.reshape([4, 6])?.transpose(0, 1)?;
    assert_eq!(address(&round_trip), start);
    assert_eq!(address(&x.slice(0, 1..)?), start.wrapping_add(12));
    Ok(())
}

#[test]
fn a_copy_or_reshape_of_any_view_keeps_the_order() -> Result<()> {
    check(400, |random| {
        let (dtype, shape) = (random.pick(&DType::ELEMENTS), random.shape(20_000));
        let x = random.tensor(dtype, &shape)?;
        assert_holds(&x.contiguous()?, &shape, values(&x));
        let cut = random.below(shape.len() + 1);
        let folded = [shape[..cut].iter().product(), 1, shape[cut..].iter().product()];
        assert_holds(&x.reshape(folded)?, &folded, values(&x));
        Ok(())
    })
}

#[test]
fn slices_follow_onnx() -> Result<()> {
    let x = counting(&[5]);
    let slice = |start, end, step| values(&x.slice_step(0, start, end, step).unwrap());
    assert_eq!(slice(0, 5, -1), [0.0; 0]);
    assert_eq!(slice(-1, i64::MIN, -1), [4.0, 3.0, 2.0, 1.0, 0.0]);
    assert_eq!(slice(i64::MIN, i64::MAX, 2), [0.0, 2.0, 4.0]);
    assert_eq!(slice(i64::MAX, i64::MIN, i64::MIN), [4.0]);
    assert_eq!(slice(1, 4, i64::MAX), [1.0]);
    assert_eq!(values(&x.slice(0, -2..)?), [3.0, 4.0]);
    assert_eq!(values(&x.slice(-1, ..=-2)?), [0.0, 1.0, 2.0, 3.0]);
    Ok(())
}

#[test]
fn any_rank_works() -> Result<()> {
    let shape = [[2, 1]; 10].concat();
    let reversed = counting(&shape).permute((0..20).rev().collect::<Vec<_>>())?;
    let expected = (0..1024u32).map(|index| f64::from(2 * (index.reverse_bits() >> 22)));
    assert_holds(&(&reversed + &reversed)?, &[[1, 2]; 10].concat(), expected);
    Ok(())
}

#[test]
fn overflow_and_failed_allocation_are_errors() -> Result<()> {
    let kind = |result: Result<Tensor>| result.unwrap_err().kind();
    assert_eq!(kind(Tensor::zeros(DType::U8, [usize::MAX, 2])), ErrorKind::Memory);
    assert_eq!(kind(Tensor::from_vec(Vec::<u8>::new(), [1 << 32, 1 << 32])), ErrorKind::Memory);
    let huge = Tensor::scalar(1.0f32).expand([1 << 28, 1 << 28])?;
    assert_eq!(kind(huge.contiguous()), ErrorKind::Memory);
    assert_eq!(kind(&huge + 1.0), ErrorKind::Memory);
    assert_eq!(huge.to_vec::<f32>().unwrap_err().kind(), ErrorKind::Memory);
    Ok(())
}

#[test]
fn mistakes_name_their_fix() {
    let x = counting(&[2, 3]);
    assert_eq!(message(x.reshape([4])), "cannot reshape [2, 3] (6 elements) to [4] (4 elements)");
    assert_eq!(message(x.permute([0, 0])), "[0, 0] is not an order of 2 axes; name each axis once");
    assert_eq!(message(x.index(1, -4)), "index -4 is out of range for axis 1, whose extent is 3");
    assert_eq!(
        message(x.to_vec::<f64>()),
        "the elements are f32, not f64; read them as f32, or cast the tensor first"
    );
}

#[test]
fn writing_copies_shared_elements() -> Result<()> {
    let x = counting(&[3]);
    let mut y = x.clone();
    y.as_mut_slice::<f32>()?[0] = 9.0;
    assert_eq!((values(&x), values(&y)), (vec![0.0, 1.0, 2.0], vec![9.0, 1.0, 2.0]));
    Ok(())
}

#[test]
fn printing_is_aligned_and_bounded() -> Result<()> {
    let x = Tensor::from_vec(vec![1.5f32, -20.0, f32::NAN, 4.0], [2, 2])?;
    assert_eq!(format!("{x:.1}"), "[[  1.5, -20.0],\n [  NaN,   4.0]] f32[2, 2]");
    assert_eq!(Tensor::scalar(true).to_string(), "true bool[]");
    assert_eq!(Tensor::zeros(DType::I8, [2, 0])?.to_string(), "[] i8[2, 0]");
    assert_eq!(
        Tensor::scalar(7u8).expand([1 << 40])?.to_string(),
        "[7, 7, 7, ..., 7, 7, 7] u8[1099511627776]"
    );
    Ok(())
}
