//! Elementwise bodies, against the same formulas in plain Rust.

use opsmith::{Result, f16};

use crate::{assert_close, assert_holds, tensor};

fn mish(x: f32) -> f32 {
    x * x.exp().ln_1p().tanh()
}

for_both! {
    #[test]
    fn a_body_calls_helpers_and_ops() -> Result<()> {
        let x = [-2.0f32, 0.0, 0.5, 3.0];
        assert_close(&ops::mish(tensor(&x))?, &x.map(mish));
        assert_close(&ops::leaky_mish(tensor(&x), 0.1)?, &x.map(|x| if x > 0.0 { mish(x) } else { 0.1 * x }));
        assert_holds(&ops::mish(tensor(&[f16::ONE]))?, &[f16::from_f32(mish(1.0))]);
        Ok(())
    }

    #[test]
    fn a_body_runs_on_plain_numbers() {
        assert!((ops::mish::eval(0.5f32) - mish(0.5)).abs() < 1e-6);
        assert_eq!(ops::leaky_mish::eval(-2.0f64, 0.25), -0.5);
        assert_eq!(ops::sorted::eval(3, -1), (-1, 3, false));
    }

    #[test]
    fn several_outputs_broadcast() -> Result<()> {
        let (low, high, flag) = ops::sorted(tensor(&[-4, 2, 7]), 2)?;
        assert_holds(&low, &[-4, 2, 2]);
        assert_holds(&high, &[2, 2, 7]);
        assert_holds(&flag, &[true, false, false]);
        Ok(())
    }

    #[test]
    fn inputs_have_dtypes_of_their_own() -> Result<()> {
        let mask = tensor(&[true, false]);
        assert_holds(&ops::r#where(&mask, tensor(&[1u8, 2]), tensor(&[3u8, 4]))?, &[1u8, 4]);
        assert_holds(&ops::r#where(&mask, false, &mask)?, &[false, false]);
        let scale = tensor(&[f16::from_f32(0.5)]);
        assert_holds(&ops::dequantize(tensor(&[0u8, 255]), scale, 128)?, &[-64.0f32, 63.5]);
        Ok(())
    }

    #[test]
    fn operators_group_as_in_rust() -> Result<()> {
        let x = [-77i32, 0, 12345];
        assert_holds(&ops::scramble(tensor(&x), 3)?, &x.map(|x| (x << 3 | x >> 1) ^ (!x & 0xff)));
        let (a, b) = (7.0f64, 4.0f64);
        let expected = a - (b - 1.0) - -(a + b) * (a / (b * 2.0)) + (a % b).abs() + (-a).powi(2);
        assert_holds(&ops::grouping(tensor(&[a]), tensor(&[b]))?, &[expected]);
        Ok(())
    }

    #[test]
    fn limits_are_those_of_the_stored_dtype() -> Result<()> {
        assert_holds(&ops::finite(tensor(&[f16::INFINITY, f16::NEG_INFINITY]))?, &[f16::MAX, f16::MIN]);
        assert_holds(&ops::finite(tensor(&[f32::INFINITY, f32::NAN]))?, &[f32::MAX, 0.25 + std::f32::consts::PI]);
        assert_holds(&ops::finite_negation(tensor(&[f16::INFINITY]))?, &[f16::MIN]);
        Ok(())
    }

    #[test]
    fn attributes_adapt_to_what_they_meet() -> Result<()> {
        assert_close(&ops::uniforms(tensor(&[2.0f32]), 3, 4, -5, 0.5, true)?, &[-27.5]);
        assert_eq!(ops::uniforms::eval(2.0f32, 3, 4, -5, 0.5, false), 27.5);
        Ok(())
    }

    #[test]
    fn no_name_is_reserved() -> Result<()> {
        assert_holds(&ops::clash(tensor(&[1.0f32]), 2.0, 3.0, 4.0)?, &[13.0f32]);
        Ok(())
    }
}
