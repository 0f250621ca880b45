//! General ops: each sort of parameter reaches the shape function and the kernel.

use opsmith::{DType, ErrorKind, Result};

use crate::{assert_holds, tensor};

for_both! {
    #[test]
    fn an_attribute_chooses_the_output_dtype() -> Result<()> {
        assert_holds(&ops::convert(tensor(&[1.5f32, -2.0]), DType::I16)?, &[1i16, -2]);
        assert_holds(&ops::convert(tensor(&[true]), DType::F64)?, &[1.0f64]);
        Ok(())
    }

    #[test]
    fn inputs_can_be_in_place_optional_and_variadic() -> Result<()> {
        let (mut total, part) = (tensor(&[1.0f32, 2.0]), tensor(&[10.0f32, 20.0]));
        ops::accumulate(&mut total, None, &[&part, &part])?;
        ops::accumulate(&mut total, Some(&part), &[tensor(&[0.5f32, 0.5])])?;
        assert_holds(&total, &[31.5f32, 62.5]);
        let error = ops::accumulate(&mut total, None, &[tensor(&[0.0f32])]).unwrap_err();
        assert_eq!(error.to_string(), "accumulate: they differ");
        Ok(())
    }

    #[test]
    fn attributes_can_be_lists_and_text() -> Result<()> {
        let (x, other) = (tensor(&[0u8; 7]), tensor(&[true]));
        let (counts, copy) = ops::describe(&x, Some(&other), &[&x, &other], &[1, 2, 3], &[0.5], "text")?;
        assert_holds(&counts, &[7i64, 1, 2, 3, 4]);
        assert_holds(&copy, &[0.5f64]);
        Ok(())
    }

    #[test]
    fn an_op_needs_no_input() -> Result<()> {
        assert_holds(&ops::steps(3)?, &[0i64, 1, 2]);
        Ok(())
    }

    #[test]
    fn an_op_with_no_kernel_is_an_error_to_call() {
        assert_eq!(ops::unfinished(tensor(&[1.0f32])).unwrap_err().kind(), ErrorKind::DType);
    }
}
