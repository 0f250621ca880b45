//! The Rust types that a tensor can hold.

mod lane;
mod scalar;

use std::fmt::{Debug, Display};

use half::{bf16, f16};

use crate::DType;
pub use lane::{FloatLane, IntLane, Lane};
pub use scalar::Scalar;

mod sealed {
    pub trait Sealed {}
}

/// A type that a tensor can hold: `bool`, the integers up to 64 bits, `f16`, `bf16`, `f32`, `f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor element",
    note = "use bool, i8 to i64, u8 to u64, f16, bf16, f32 or f64"
)]
pub trait Element:
    sealed::Sealed
    + bytemuck::NoUninit
    + bytemuck::Zeroable
    + Default
    + Debug
    + Display
    + PartialOrd
    + Send
    + Sync
{
    /// The dtype of a tensor of these.
    const DTYPE: DType;

    /// The type that arithmetic runs in: `f32` for the half types, otherwise this one.
    type Compute: Element<Compute = Self::Compute, Lane = Self::Lane>;

    /// What one SIMD lane holds.
    #[doc(hidden)]
    type Lane: Lane;

    #[doc(hidden)]
    fn to_lane(self) -> Self::Lane;

    #[doc(hidden)]
    fn from_lane(lane: Self::Lane) -> Self;

    /// This value, without loss.
    fn to_scalar(self) -> Scalar;

    /// Converts as Rust's `as` does: floats round once, integers wrap, a float saturates to an
    /// integer and NaN gives 0. Anything but zero is `true`.
    fn from_scalar(scalar: Scalar) -> Self;

    /// Converts to another element type, by the rules of [`from_scalar`](Self::from_scalar).
    #[inline(always)]
    fn cast<U: Element>(self) -> U {
        U::from_scalar(self.to_scalar())
    }
}

/// An element that has arithmetic: anything but `bool`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no arithmetic",
    note = "bound the type parameter by `Number`, `Float` or `Integer`, or cast with `as`"
)]
pub trait Number: Element {
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;
    /// The value that no other is below, and so the start of a maximum: -∞, or `MIN`.
    const LOWEST: Self;
    /// The value that no other is above, and so the start of a minimum: ∞, or `MAX`.
    const HIGHEST: Self;
}

/// `f16`, `bf16`, `f32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float",
    note = "bound the type parameter by `Float`, or cast with `as f32`"
)]
pub trait Float: Number<Lane: FloatLane> {
    /// Positive infinity.
    const INFINITY: Self;
    /// Negative infinity.
    const NEG_INFINITY: Self;
    /// Not a number.
    const NAN: Self;
}

/// An element that has `&`, `|`, `^` and `!`: an integer or `bool`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no bit operations",
    note = "bound the type parameter by `Integer`"
)]
pub trait Logical: Element<Lane: IntLane> {}

/// A signed or unsigned integer.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer",
    note = "bound the type parameter by `Integer`, or cast with `as i32`"
)]
pub trait Integer: Number + Logical {}

impl sealed::Sealed for bool {}
impl Logical for bool {}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
    type Compute = Self;
    // All ones or all zeros, as wide as an `f32`, so that a comparison feeds a select directly.
    type Lane = i32;

    #[inline(always)]
    fn to_lane(self) -> i32 {
        -i32::from(self)
    }

    #[inline(always)]
    fn from_lane(lane: i32) -> Self {
        lane != 0
    }

    #[inline(always)]
    fn to_scalar(self) -> Scalar {
        Scalar::Bool(self)
    }

    #[inline(always)]
    fn from_scalar(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool(value) => value,
            Scalar::Int(value) => value != 0,
            Scalar::Uint(value) => value != 0,
            Scalar::Float(value) => value != 0.0,
        }
    }
}

macro_rules! native {
    ($($type:ident $dtype:ident $variant:ident,)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            type Compute = Self;
            type Lane = Self;

            #[inline(always)]
            fn to_lane(self) -> Self {
                self
            }

            #[inline(always)]
            fn from_lane(lane: Self) -> Self {
                lane
            }

            #[inline(always)]
            fn to_scalar(self) -> Scalar {
                Scalar::$variant(self.into())
            }

            #[inline(always)]
            fn from_scalar(scalar: Scalar) -> Self {
                match scalar {
                    Scalar::Bool(value) => u8::from(value) as Self,
                    Scalar::Int(value) => value as Self,
                    Scalar::Uint(value) => value as Self,
                    Scalar::Float(value) => value as Self,
                }
            }
        }
    )*};
}

native! {
    i8 I8 Int, i16 I16 Int, i32 I32 Int, i64 I64 Int,
    u8 U8 Uint, u16 U16 Uint, u32 U32 Uint, u64 U64 Uint,
    f32 F32 Float, f64 F64 Float,
}

macro_rules! halves {
    ($($type:ident $dtype:ident,)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            type Compute = f32;
            type Lane = f32;

            #[inline(always)]
            fn to_lane(self) -> f32 {
                self.to_f32()
            }

            #[inline(always)]
            fn from_lane(lane: f32) -> Self {
                Self::from_f32(lane)
            }

            #[inline(always)]
            fn to_scalar(self) -> Scalar {
                Scalar::Float(self.to_f32().into())
            }

            #[inline]
            fn from_scalar(scalar: Scalar) -> Self {
                Self::from_f32(scalar.to_odd_f32())
            }
        }
    )*};
}

halves! { f16 F16, bf16 BF16, }

macro_rules! integers {
    ($($type:ident)*) => {$(
        impl sealed::Sealed for $type {}
        impl Logical for $type {}
        impl Integer for $type {}

        impl Number for $type {
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
        }
    )*};
}

integers! { i8 i16 i32 i64 u8 u16 u32 u64 }

macro_rules! floats {
    ($($type:ident)*) => {$(
        impl sealed::Sealed for $type {}

        impl Number for $type {
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;
        }

        impl Float for $type {
            const INFINITY: Self = Self::INFINITY;
            const NEG_INFINITY: Self = Self::NEG_INFINITY;
            const NAN: Self = Self::NAN;
        }
    )*};
}

floats! { f16 bf16 f32 f64 }

/// Evaluates an expression with `$E` naming the element type of a run-time [`DType`].
///
/// Strings and opaque values have none. They get `u8`, so that reading their elements is an error.
///
/// ```
/// use opsmith_core::{DType, with_element};
///
/// assert_eq!(with_element!(DType::BF16, E => size_of::<E>()), 2);
/// ```
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $E:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $E, $body,
            Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64,
            F16 $crate::f16, BF16 $crate::bf16, F32 f32, F64 f64, String u8, Opaque u8)
    };
    (@arms $dtype:expr, $E:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $E = $type;
                $body
            })*
        }
    };
}
