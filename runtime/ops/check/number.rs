//! The primitives on single numbers, written apart from the kernels' so that they can check them.

use super::sample::Random;
use crate::ssa::Primitive;
use crate::{DType, Element, Scalar, Tensor, with_element};

/// A `bool` is the integer 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub fn new(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool(value) => Self::Int(value.into()),
            Scalar::Int(value) => Self::Int(value.into()),
            Scalar::Uint(value) => Self::Int(value.into()),
            Scalar::Float(value) => Self::Float(value),
        }
    }

    /// The elements in row-major order.
    pub fn all_of(tensor: &Tensor) -> crate::Result<Vec<Self>> {
        with_element!(tensor.dtype(), E => Ok(tensor.to_vec::<E>()?.into_iter().map(|element| Self::new(element.to_scalar())).collect()))
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// As `as` converts. An integer wraps.
    pub fn cast(self, dtype: DType) -> Self {
        let scalar = match self {
            Self::Int(value) if value < 0 => Scalar::Int(value as i64),
            Self::Int(value) => Scalar::Uint(value as u64),
            Self::Float(value) => Scalar::Float(value),
        };
        Self::new(with_element!(dtype, E => E::from_scalar(scalar).to_scalar()))
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// The distance between floats of `dtype` near `value`, within a factor of two.
pub(super) fn ulp(dtype: DType, value: f64) -> f64 {
    let (epsilon, least) = match dtype {
        DType::F16 => (1.0 / 1024.0, 6e-8),
        DType::BF16 => (1.0 / 128.0, 1e-40),
        DType::F32 => (f32::EPSILON.into(), 1.5e-45),
        _ => (f64::EPSILON, 5e-324),
    };
    value.abs() * epsilon + least
}

/// What an evaluation does with each float that it computes.
pub(super) enum Rounding {
    /// Keeps it as an `f64`.
    None,
    /// Rounds it to its dtype, so that it can overflow.
    Nearest,
    /// Moves it at random by as much as a kernel may be off, which shows how errors grow.
    Jittered(Random),
    /// Moves it always upwards, since the errors in a long sum need not cancel.
    Biased,
}

impl Rounding {
    pub fn apply(&mut self, primitive: Primitive, dtype: DType, operands: &[Number]) -> Number {
        use Primitive as P;
        let exact = match (primitive, operands) {
            (P::Select, &[condition, yes, no]) => return if condition == Number::Int(0) { no } else { yes },
            (P::Equal, [a, b]) => return Number::Int((a == b).into()),
            (P::NotEqual, [a, b]) => return Number::Int((a != b).into()),
            (P::Less, [a, b]) => return Number::Int((a < b).into()),
            (P::LessEqual, [a, b]) => return Number::Int((a <= b).into()),
            (P::Cast, &[a]) if !dtype.is_float() => return a.cast(dtype),
            (_, &[Number::Int(a), ..]) if !dtype.is_float() => {
                let b = if let Some(&Number::Int(b)) = operands.get(1) { b } else { 0 };
                return Number::Int(on_integers(primitive, dtype, a, b)).cast(dtype);
            }
            _ => on_floats(
                primitive,
                [0, 1, 2].map(|index| operands.get(index).map_or(0.0, |operand| operand.float())),
            ),
        };
        let (rounded, size) = (Number::Float(exact).cast(dtype).float(), exact.abs());
        let error = match primitive {
            P::Add | P::Sub | P::Mul | P::Div | P::Sqrt => ulp(dtype, size),
            P::Cast if rounded != exact => ulp(dtype, size),
            // Without FMA the product is rounded too.
            P::MulAdd => ulp(dtype, size.max((operands[0].float() * operands[1].float()).abs())),
            P::PowI => ulp(dtype, size) * (1.0 + operands[1].float().abs()),
            P::Exp | P::ExpM1 | P::Ln | P::Ln1p | P::Tanh | P::Erf | P::Sin | P::Cos | P::Pow => {
                4.0 * ulp(dtype, size)
            }
            _ => 0.0,
        };
        Number::Float(match self {
            Self::None => exact,
            Self::Jittered(random) if exact != 0.0 && error.is_finite() => exact + error * random.signed(),
            Self::Biased if exact != 0.0 && error.is_finite() => exact + error / 8.0,
            _ => rounded,
        })
    }
}

fn on_integers(primitive: Primitive, dtype: DType, a: i128, b: i128) -> i128 {
    let shift = b.rem_euclid(8 * dtype.size() as i128);
    match primitive {
        Primitive::Add => a + b,
        Primitive::Sub => a - b,
        Primitive::Mul => a.wrapping_mul(b),
        Primitive::Div => a.checked_div(b).unwrap_or(0),
        Primitive::Rem => a.checked_rem(b).unwrap_or(0),
        Primitive::Neg => -a,
        Primitive::Abs => a.abs(),
        Primitive::Signum => a.signum(),
        Primitive::Maximum => a.max(b),
        Primitive::Minimum => a.min(b),
        Primitive::Pow => {
            let base = if b < 0 { 1i128.checked_div(a).unwrap_or(0) } else { a };
            let (high, low) = ((b.abs() >> 32) as u32, b.unsigned_abs() as u32);
            base.wrapping_pow(1 << 16)
                .wrapping_pow(1 << 16)
                .wrapping_pow(high)
                .wrapping_mul(base.wrapping_pow(low))
        }
        Primitive::And => a & b,
        Primitive::Or => a | b,
        Primitive::Xor => a ^ b,
        Primitive::Not if dtype == DType::Bool => 1 - a,
        Primitive::Not => !a,
        Primitive::Shl => a << shift,
        Primitive::Shr => a >> shift,
        other => unreachable!("a trace has no `{other}` of integers"),
    }
}

fn on_floats(primitive: Primitive, [a, b, c]: [f64; 3]) -> f64 {
    match primitive {
        Primitive::Maximum | Primitive::Minimum if a.is_nan() || b.is_nan() => f64::NAN,
        Primitive::Maximum => a.max(b),
        Primitive::Minimum => a.min(b),
        Primitive::Cast => a,
        Primitive::Add => a + b,
        Primitive::Sub => a - b,
        Primitive::Mul => a * b,
        Primitive::Div => a / b,
        Primitive::Rem => a % b,
        Primitive::Neg => -a,
        Primitive::Abs => a.abs(),
        Primitive::Signum => a.signum(),
        Primitive::Pow | Primitive::PowI => a.powf(b),
        Primitive::MulAdd => a.mul_add(b, c),
        Primitive::CopySign => a.copysign(b),
        Primitive::Sqrt => a.sqrt(),
        Primitive::Floor => a.floor(),
        Primitive::Ceil => a.ceil(),
        Primitive::Round => a.round(),
        Primitive::RoundTiesEven => a.round_ties_even(),
        Primitive::Trunc => a.trunc(),
        Primitive::Exp => a.exp(),
        Primitive::ExpM1 => a.exp_m1(),
        Primitive::Ln => a.ln(),
        Primitive::Ln1p => a.ln_1p(),
        Primitive::Tanh => a.tanh(),
        Primitive::Erf => libm::erf(a),
        Primitive::Sin => a.sin(),
        Primitive::Cos => a.cos(),
        other => unreachable!("a trace has no `{other}` of floats"),
    }
}
