//! Rowwise bodies.

use opsmith::{Result, Tensor};

use crate::{assert_close, assert_holds, tensor};

for_both! {
    #[test]
    fn a_reduction_feeds_the_row() -> Result<()> {
        let x = Tensor::from_vec(vec![1.0f32, 7.0, 2.0, 2.0], [2, 2])?;
        assert_close(&ops::rms_norm(x, tensor(&[1.0f32, 10.0]), 0.0)?, &[0.2, 14.0, 1.0, 10.0]);
        assert_eq!(ops::rms_norm::eval(&[2.0f32, 2.0], &[1.0, 3.0], 0.0)?, [1.0, 3.0]);
        Ok(())
    }

    #[test]
    fn inputs_and_outputs_can_be_one_per_row() -> Result<()> {
        let x: Vec<_> = (0..100).map(|i| (i as f32).sin()).collect();
        let top = x.iter().copied().fold(f32::MIN, f32::max);
        let e: Vec<_> = x.iter().map(|x| ((x - top) * 2.0).exp()).collect();
        let sum: f32 = e.iter().sum();
        let (y, total) = ops::softmax(tensor(&x), 2.0)?;
        assert_close(&y, &e.iter().map(|e| e / sum).collect::<Vec<_>>());
        assert_close(&total, &[sum]);
        assert_eq!(ops::softmax::eval(&[3.0f32, 3.0], 1.0)?, (vec![0.5, 0.5], 2.0));
        Ok(())
    }

    #[test]
    fn a_body_reads_positions_and_lengths() -> Result<()> {
        let (y, kept) = ops::ramp(tensor(&[-1.0f32, 0.0, 2.0, 0.0]), tensor(&[true, true, true, false]))?;
        assert_close(&y, &[0.0, 1.0, 1.5, 0.75]);
        assert_holds(&kept, &[3i64]);
        Ok(())
    }

    #[test]
    fn rows_split_and_join() -> Result<()> {
        let x = [1.0f32, 2.0, 3.0, 4.0];
        let [a, b, c, d] = x.map(|x| x.exp().ln_1p());
        let (halves, pairs) = ops::rotate(tensor(&x))?;
        assert_close(&halves, &[-3.0, -4.0, 1.0, 2.0]);
        assert_close(&pairs, &[b - (a + c), a, d - (a + c), c]);
        assert!(ops::rotate(tensor(&x[..3])).is_err());
        Ok(())
    }
}
