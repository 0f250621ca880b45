//! `+`, `-`, `*`, `/` and `%`. Each gives a `Result`, and takes one beside a tensor, so that
//! `(&a * &b + &c)?` needs one `?`.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use super::Tensor;
use crate::{DType, Operand, Result, ops};

macro_rules! operators {
    ($($trait:ident $method:ident,)*) => {$(
        operators!(@side $trait $method, Tensor);
        operators!(@side $trait $method, &Tensor);
    )*};
    (@side $trait:ident $method:ident, $tensor:ty) => {
        impl<R: Operand> $trait<R> for $tensor {
            type Output = Result<Tensor>;

            #[inline]
            fn $method(self, right: R) -> Result<Tensor> {
                ops::$method(self, right)
            }
        }

        impl $trait<Result<Tensor>> for $tensor {
            type Output = Result<Tensor>;

            #[inline]
            fn $method(self, right: Result<Tensor>) -> Result<Tensor> {
                ops::$method(self, right?)
            }
        }

        impl $trait<$tensor> for Result<Tensor> {
            type Output = Result<Tensor>;

            #[inline]
            fn $method(self, right: $tensor) -> Result<Tensor> {
                ops::$method(self?, right)
            }
        }

        // With one type for each kind of literal, `(2.0 * &x)?` needs no annotation.
        operators!(@scalars $trait $method, $tensor, f64 i64);
    };
    (@scalars $trait:ident $method:ident, $tensor:ty, $($scalar:ty)*) => {$(
        impl $trait<$tensor> for $scalar {
            type Output = Result<Tensor>;

            #[inline]
            fn $method(self, right: $tensor) -> Result<Tensor> {
                ops::$method(self, right)
            }
        }
    )*};
}

operators! { Add add, Sub sub, Mul mul, Div div, Rem rem, }

impl Neg for Tensor {
    type Output = Result<Tensor>;

    #[inline]
    fn neg(self) -> Result<Tensor> {
        ops::neg(self)
    }
}

impl Neg for &Tensor {
    type Output = Result<Tensor>;

    #[inline]
    fn neg(self) -> Result<Tensor> {
        ops::neg(self)
    }
}

impl Tensor {
    /// This tensor in another dtype, by the rules of [`ops::cast`]. If it has that dtype, a clone.
    pub fn cast(&self, to: DType) -> Result<Self> {
        if self.dtype() == to { Ok(self.clone()) } else { ops::cast(self, to) }
    }
}
