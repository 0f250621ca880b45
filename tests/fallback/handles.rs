//! Fallback tensors over handles that are made here.

use std::sync::Arc;

use opsmith::fallback::{Contents, Handle};

use crate::support::*;

/// What it claims, and the memory that it lends from the given byte on.
struct Mock(DType, Vec<usize>, Arc<Tensor>, usize);

impl Handle for Mock {
    fn contents(&self) -> Result<Contents<'_>> {
        let bytes = &self.2.view()?.as_bytes().unwrap()[self.3..];
        Ok(Contents::Dense { dtype: self.0, shape: self.1[..].into(), bytes })
    }
}

fn wrap(tensor: Tensor) -> Result<FallbackTensor> {
    FallbackTensor::from_handle(Mock(tensor.dtype(), tensor.shape().to_vec(), Arc::new(tensor), 0))
}

#[test]
fn it_prints_one_line_of_any_dtype() -> Result<()> {
    let line = |dtype: &str, shape: &str, values: &str| {
        format!("FallbackTensor dtype = {dtype}, shape = {shape}, values = [{values}]\n")
    };
    let ones = ["1.000000e+00"; 4].join(", ");
    assert_eq!(wrap(Tensor::ones(DType::F32, [2, 2])?)?.to_string(), line("float", "[2, 2]", &ones));
    let odd = Tensor::from_slice(&[-1.5e-300, f64::NAN, f64::INFINITY]);
    assert_eq!(wrap(odd)?.to_string(), line("double", "[3]", "-1.500000e-300, nan, inf"));
    assert_eq!(wrap(Tensor::scalar(-3i8))?.to_string(), line("int8", "[]", "-3"));
    assert_eq!(wrap(Tensor::from_slice(&[true]))?.to_string(), line("bool", "[1]", "true"));
    assert_eq!(wrap(Tensor::zeros(DType::BF16, [0])?)?.to_string(), line("bfloat16", "[0]", ""));
    let long = wrap(Tensor::from_fn([1000], |position| position as u16)?)?.to_string();
    assert!(long.contains("uint16") && long.contains("15, ..., 984, ") && long.ends_with("999]\n"), "{long}");
    Ok(())
}

#[test]
fn its_memory_is_read_in_place_kept_alive_and_never_written() -> Result<()> {
    let memory = Arc::new(floats(&[1.0, 2.0]));
    let make = || FallbackTensor::from_handle(Mock(DType::F32, vec![2], memory.clone(), 0));
    assert_eq!(make()?.handle::<Mock>().map(|mock| mock.0), Some(DType::F32));

    let (mut whole, mut view) = (Tensor::from(make()?), make()?.to_native()?);
    assert_eq!([address(&whole), address(&view)], [address(&memory); 2]);
    assert!(whole.as_fallback().is_some() && view.as_fallback().is_none());
    assert_eq!(Arc::strong_count(&memory), 3);
    whole.as_mut_slice()?[0] = 9f32;
    view.as_mut_slice()?[0] = 9f32;
    assert_eq!(Arc::strong_count(&memory), 1);
    // Each of these is the only reference, and is passed by value.
    ops::neg(make()?)?;
    ops::neg(make()?.to_native()?)?;
    Variable::new(&make()?.to_native()?)?.assign_add(1.0)?;
    assert_eq!(memory.to_vec::<f32>()?, [1.0, 2.0]);
    Ok(())
}

#[test]
fn it_is_copied_to_another_device() -> Result<()> {
    Context::builder().simulated_gpus(1).build()?.enter(|| {
        let x = wrap(floats(&[1.0, 2.0]))?;
        assert_eq!(with_device("gpu", || ops::neg(&x))?.to_vec::<f32>()?, [-1.0, -2.0]);
        assert!(x.to_device("gpu")?.device().is_simulated() && x.as_fallback().is_some());
        assert_fails(x.to_device("gpu:7"), ErrorKind::Device, &["no device matches"]);
        Ok(())
    })
}

#[test]
fn a_handle_that_is_not_what_it_says_is_refused() -> Result<()> {
    struct Unreadable;

    impl Handle for Unreadable {
        fn contents(&self) -> Result<Contents<'_>> {
            Err(opsmith::Error::shape("no shape"))
        }
    }

    assert_fails(FallbackTensor::from_handle(Unreadable), ErrorKind::Shape, &["no shape"]);
    let memory = Arc::new(Tensor::full(2u8, [9])?);
    for (dtype, len, start, fault) in [
        (DType::U8, 10, 0, "another number of bytes"),
        (DType::F32, 2, 1, "not aligned"),
        (DType::Bool, 9, 0, "neither 0 nor 1"),
        (DType::String, 9, 0, "no dtype of numbers"),
    ] {
        let result = FallbackTensor::from_handle(Mock(dtype, vec![len], memory.clone(), start));
        assert_fails(result, ErrorKind::Fallback, &[fault]);
    }
    Ok(())
}
