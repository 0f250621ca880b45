//! Reduce bodies.

use opsmith::{Result, Tensor};

use crate::{assert_close, assert_holds, tensor};

for_both! {
    #[test]
    fn start_and_combine_are_enough() -> Result<()> {
        let x = Tensor::from_vec(vec![1, 2, 3, 4, 5, 6], [2, 3])?;
        assert_holds(&ops::total(&x, 0)?, &[5, 7, 9]);
        assert_holds(&ops::total(&x, ..)?, &[21]);
        assert_eq!(ops::total::eval::<f32>(&[])?, 0.0);
        assert_holds(&ops::any(tensor(&[false, true]), 0)?, &[true]);
        Ok(())
    }

    #[test]
    fn each_and_finish_read_attributes_and_the_count() -> Result<()> {
        assert_close(&ops::power_mean(tensor(&[1.0f32, 7.0]), 0, 2.0)?, &[5.0]);
        Ok(())
    }

    #[test]
    fn a_state_can_be_a_tuple() -> Result<()> {
        let x = Tensor::from_vec(vec![1.0f32, 9.0, 9.0, 4.0, 0.0, 2.0], [2, 3])?;
        assert_holds(&ops::argmax(&x, -1)?, &[1i64, 0]);
        assert_eq!(ops::argmax::eval(&[0.0f32, 5.0, 1.0])?, 1);
        Ok(())
    }
}
