use std::fmt;

/// One number of any dtype, held without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A `bool`.
    Bool(bool),
    /// Any signed integer.
    Int(i64),
    /// Any unsigned integer.
    Uint(u64),
    /// Any float.
    Float(f64),
}

impl Scalar {
    /// The value as an integer, if it is exactly one. A `bool` is 0 or 1.
    pub(crate) fn exact_integer(self) -> Option<i128> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value.into()),
            Self::Uint(value) => Some(value.into()),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }

    /// Whether `dtype` holds the value: exactly, or for a float, without turning it into 0 or ∞.
    pub fn fits(self, dtype: crate::DType) -> bool {
        use super::Element;
        let held = crate::with_element!(dtype, E => E::from_scalar(self).to_scalar());
        let range = |scalar| (f64::from_scalar(scalar) == 0.0, f64::from_scalar(scalar).is_finite());
        if !dtype.is_element() {
            false
        } else if dtype.is_float() {
            range(self) == range(held)
        } else {
            self.exact_integer() == held.exact_integer()
        }
    }

    /// The value cut to 13 bits, the last of which is set if any was lost. Rounding that to a half type
    /// gives the same result as rounding the exact value once. It has no branch, so that loops vectorise.
    #[inline(always)]
    pub(crate) fn to_odd_f32(self) -> f32 {
        let odd = |bits: u64, lost: u64| (bits | ((bits & lost) + lost)) & !lost;
        let exact = |bits: u64, magnitude: u64| if magnitude >> 53 == 0 { bits } else { odd(bits, 0x7ff) };
        let wide = match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => exact(value as u64, value.unsigned_abs()) as i64 as f64,
            Self::Uint(value) => exact(value, value) as f64,
            Self::Float(value) => value,
        };
        f64::from_bits(odd(wide.to_bits(), (1 << 40) - 1)) as f32
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Uint(value) => value.fmt(f),
            Self::Float(value) => fmt::Debug::fmt(value, f),
        }
    }
}
