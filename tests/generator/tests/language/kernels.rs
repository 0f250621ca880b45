//! `#[kernel]`, for the ops of another crate. Each serves a dtype that no other test uses.

use opsmith::cpu::{Cpu, Simd};
use opsmith::simd::Isa;
use opsmith::view::{Output, View};
use opsmith::{Element, Result, Tensor, bf16, kernel};

use crate::{assert_holds, tensor};

/// A bound that the op knows nothing of.
trait Marker: Element {
    const MARK: Self;
}

impl Marker for i8 {
    const MARK: Self = 8;
}

impl Marker for i16 {
    const MARK: Self = 16;
}

for_both! {
    #[kernel(op = ops::unfinished, dtypes(i8, i16))]
    fn generic<L, T>(_: &Simd<L>, _: View<T>, mut output: Output<T>) -> Result<()>
    where
        L: Isa,
        T: Marker,
    {
        output.fill(T::MARK);
        Ok(())
    }

    #[kernel(op = ops::leaky_mish, dtypes(f64))]
    fn outranked(_: &Cpu, _: View<f64>, _: f32, _: Output<f64>) -> Result<()> {
        unreachable!("another has a higher priority")
    }

    #[kernel(op = ops::leaky_mish, dtypes(f64), priority = 2)]
    fn cpu<'a>(_: &'a Cpu, _: View<'a, f64>, slope: f32, mut output: Output<'a, f64>) -> Result<()> {
        output.fill(slope.into());
        Ok(())
    }

    #[kernel(op = ops::rms_norm, dtypes(bf16))]
    fn faster(_: &Cpu, _: View<bf16>, _: View<bf16>, _: f32, mut output: Output<bf16>) -> Result<()> {
        output.fill(bf16::PI);
        Ok(())
    }

    #[kernel(op = ops::total, dtypes(u64), priority = -1)]
    fn first_axis(_: &Cpu, _: View<u64>, axes: &[usize], mut output: Output<u64>) -> Result<()> {
        output.fill(axes[0] as u64);
        Ok(())
    }

    #[test]
    fn a_generic_kernel_adds_dtypes() -> Result<()> {
        assert_holds(&ops::unfinished(tensor(&[0i8]))?, &[8i8]);
        assert_holds(&ops::unfinished(tensor(&[0i16]))?, &[16i16]);
        Ok(())
    }

    #[test]
    fn the_highest_priority_wins() -> Result<()> {
        assert_holds(&ops::leaky_mish(tensor(&[1.0f64]), 0.5)?, &[0.5f64]);
        let x = tensor(&[bf16::ONE]);
        assert_holds(&ops::rms_norm(&x, &x, 0.0)?, &[bf16::PI]);
        Ok(())
    }

    #[test]
    fn a_reduction_passes_its_axes() -> Result<()> {
        assert_holds(&ops::total(Tensor::full(0u64, [2, 3])?, -1)?, &[1u64, 1]);
        Ok(())
    }
}
