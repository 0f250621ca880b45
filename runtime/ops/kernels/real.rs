//! The two types that floats compute in, and the way there and back for the half types.

use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Sub};

use crate::prelude::*;

/// `f32` or `f64`, with the arithmetic of a plain number.
pub(super) trait Real:
    Float
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
    + MulAssign
{
    const ZERO: Self;
    const ONE: Self;
}

impl Real for f32 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
}

impl Real for f64 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
}

/// An input's elements: its own, or a contiguous copy.
pub(super) enum Prepared<'a> {
    Own(AnyView<'a>),
    Copy(Tensor),
}

impl<'a> Prepared<'a> {
    /// Copies `view` if it is not of `dtype`, or if its layout is not `usable`.
    pub fn new(cpu: &Cpu, view: AnyView<'a>, dtype: DType, usable: bool) -> Result<Self> {
        Ok(if usable && view.dtype() == dtype {
            Self::Own(view)
        } else {
            Self::Copy(view.converted(cpu, dtype)?)
        })
    }

    #[cfg(feature = "attention")]
    pub fn dtype(&self) -> DType {
        match self {
            Self::Own(view) => view.dtype(),
            Self::Copy(tensor) => tensor.dtype(),
        }
    }

    pub fn view<E: Element>(&self) -> Result<View<'_, E>> {
        match self {
            Self::Own(view) => view.typed(),
            Self::Copy(tensor) => tensor.view()?.typed(),
        }
    }
}

/// Has `work` write `output` in `E`. If it has another dtype, `work` gets zeros, which are then rounded once.
pub(super) fn write_as<E: Real>(
    cpu: &Cpu,
    mut output: AnyOutput<'_>,
    work: impl FnOnce(&mut [E]) -> Result<()>,
) -> Result<()> {
    if output.dtype() == E::DTYPE {
        return work(output.typed()?.into_slice());
    }
    let mut wide = Tensor::zeros(E::DTYPE, output.shape())?;
    work(wide.as_mut_slice()?)?;
    output.copy_from(cpu, wide.view()?)
}
