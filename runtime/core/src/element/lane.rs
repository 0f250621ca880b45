//! What a SIMD lane holds, and the arithmetic in which integers and floats differ.

use fearless_simd::{ExtractToken, Select, Simd, SimdBase, SimdElement, SimdFloat, SimdInt, SimdMask};

use super::Element;
use crate::DType;
use crate::simd::{Lanes, math};
use crate::value::{Function, Value};

/// A native number: an integer, `f32` or `f64`. Nothing here traps.
pub trait Lane:
    Element<Compute = Self, Lane = Self> + SimdElement<Mask = Self::Signed> + bytemuck::Pod
{
    /// One register of these.
    type Vector<S: Simd>: SimdBase<S, Element = Self>;
    /// The signed integer of the same width.
    type Signed: Lane;

    /// `self + other`, wrapping.
    fn plus(self, other: Self) -> Self;
    /// `self - other`, wrapping.
    fn minus(self, other: Self) -> Self;
    /// `self * other`, wrapping.
    fn times(self, other: Self) -> Self;
    /// `self / other`. An integer divided by zero is 0.
    fn over(self, other: Self) -> Self;
    /// `self % other`. An integer modulo zero is 0.
    fn modulo(self, other: Self) -> Self;
    /// `-self`, wrapping.
    fn negated(self) -> Self;
    /// The absolute value, wrapping.
    fn magnitude(self) -> Self;
    /// Rust's `signum`.
    fn sign(self) -> Self;
    /// `self` to the power `other`. An integer's negative power truncates like a division.
    fn power(self, other: Self) -> Self;

    /// [`over`](Self::over) on a register.
    fn over_vector<S: Simd>(a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    /// [`modulo`](Self::modulo) on a register.
    fn modulo_vector<S: Simd>(a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    /// [`negated`](Self::negated) on a register.
    fn negated_vector<S: Simd>(a: Self::Vector<S>) -> Self::Vector<S>;
    /// [`power`](Self::power) on lanes.
    fn power_lanes<D: Lanes>(a: Value<D, Self>, b: Value<D, Self>) -> Value<D, Self>;
}

/// An integer lane.
pub trait IntLane: Lane + fearless_simd::SimdIntElement {
    /// [`Lane::Vector`], known to hold integers.
    type Ints<S: Simd>: SimdInt<S, Element = Self>;

    /// `self << count`, with the count taken modulo the width.
    fn shifted_left(self, count: Self) -> Self;
    /// `self >> count`, with the count taken modulo the width.
    fn shifted_right(self, count: Self) -> Self;
}

/// `f32` or `f64`.
pub trait FloatLane: Lane + fearless_simd::SimdFloatElement {
    /// [`Lane::Vector`], known to hold floats.
    type Floats<S: Simd>: SimdFloat<S, Element = Self>;

    /// Chooses the form of `F` for this width.
    fn apply<F: Function, D: Lanes>(x: Value<D, Self>) -> Value<D, Self>;
    /// `self * a + b`, rounded once.
    fn fused(self, a: Self, b: Self) -> Self;
}

/// No processor divides integer vectors, but a quotient of floats this small cannot round to the next integer.
#[inline(always)]
fn quotients<S: Simd, L: Lane>(mut a: L::Vector<S>, b: L::Vector<S>) -> L::Vector<S> {
    /// An integer below 2^51 that is added to this is the low bits of the sum.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    #[inline(never)]
    fn one_by_one<L: Lane>(a: &mut [L], b: &[L]) {
        a.iter_mut().zip(b).for_each(|(a, &b)| *a = a.over(b));
    }
    let zero = L::Vector::<S>::splat(a.token(), L::default());
    if const { matches!(L::DTYPE, DType::I32 | DType::I64) } {
        let limit = L::Vector::<S>::splat(a.token(), 2f64.powi(50).cast());
        let is_small = a.max(b).simd_le(limit) & a.min(b).simd_ge(zero - limit);
        if size_of::<L>() == 4 || is_small.all_true() {
            for start in (0..L::Vector::<S>::LEN).step_by(S::f64s::LEN) {
                let float = {
                    #[inline(always)]
                    |lanes: &[L]| {
                        let wide = S::u64s::from_fn(
                            a.token(),
                            #[inline(always)]
                            |lane| lanes[start + lane].cast(),
                        );
                        S::f64s::from_bits(wide + ROUNDER.to_bits()) - ROUNDER
                    }
                };
                let bits = ((float(a.as_slice()) / float(b.as_slice())).trunc() + ROUNDER).to_bits()
                    - ROUNDER.to_bits();
                for (slot, bits) in a.as_mut_slice()[start..].iter_mut().zip(bits.as_slice()) {
                    *slot = bits.cast();
                }
            }
            return b.simd_eq(zero).select(zero, a);
        }
        std::hint::cold_path();
    }
    let (mut lanes, divisors) = (a, b);
    one_by_one(lanes.as_mut_slice(), divisors.as_slice());
    lanes
}

/// One copy of the loop serves every level.
#[inline(never)]
fn remainders<L: Lane>(a: &mut [L], b: &[L]) {
    a.iter_mut().zip(b).for_each(|(a, &b)| *a = a.modulo(b));
}

macro_rules! integer_lanes {
    ($($type:ident $vector:ident $signed:ident,)*) => {$(
        impl Lane for $type {
            type Vector<S: Simd> = S::$vector;
            type Signed = $signed;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn over(self, other: Self) -> Self {
                if other == 0 { 0 } else { self.wrapping_div(other) }
            }

            #[inline(always)]
            fn modulo(self, other: Self) -> Self {
                if other == 0 { 0 } else { self.wrapping_rem(other) }
            }

            #[inline(always)]
            fn negated(self) -> Self {
                self.wrapping_neg()
            }

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs_diff(0) as Self
            }

            #[inline(always)]
            fn sign(self) -> Self {
                self.cmp(&0) as Self
            }

            fn power(self, other: Self) -> Self {
                let (mut result, mut base, mut exponent): (Self, _, _) = (1, self, other.abs_diff(0));
                if other.cmp(&0).is_lt() {
                    base = Lane::over(1, base);
                }
                while exponent > 0 {
                    if exponent & 1 == 1 {
                        result = result.wrapping_mul(base);
                    }
                    base = base.wrapping_mul(base);
                    exponent >>= 1;
                }
                result
            }

            #[inline(always)]
            fn over_vector<S: Simd>(a: S::$vector, b: S::$vector) -> S::$vector {
                quotients::<S, Self>(a, b)
            }

            #[inline(always)]
            fn modulo_vector<S: Simd>(a: S::$vector, b: S::$vector) -> S::$vector {
                b.simd_eq(0).select(b, a - quotients::<S, Self>(a, b) * b)
            }

            #[inline(always)]
            fn negated_vector<S: Simd>(a: S::$vector) -> S::$vector {
                !a + 1
            }

            #[inline(always)]
            fn power_lanes<D: Lanes>(a: Value<D, Self>, b: Value<D, Self>) -> Value<D, Self> {
                math::integer_power(a, b)
            }
        }

        impl IntLane for $type {
            type Ints<S: Simd> = S::$vector;

            #[inline(always)]
            fn shifted_left(self, count: Self) -> Self {
                self.wrapping_shl(count as u32)
            }

            #[inline(always)]
            fn shifted_right(self, count: Self) -> Self {
                self.wrapping_shr(count as u32)
            }
        }
    )*};
}

integer_lanes! {
    i8 i8s i8, i16 i16s i16, i32 i32s i32, i64 i64s i64,
    u8 u8s i8, u16 u16s i16, u32 u32s i32, u64 u64s i64,
}

macro_rules! float_lanes {
    ($($type:ident $vector:ident $signed:ident $width:ident,)*) => {$(
        impl Lane for $type {
            type Vector<S: Simd> = S::$vector;
            type Signed = $signed;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self - other
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }

            #[inline(always)]
            fn over(self, other: Self) -> Self {
                self / other
            }

            #[inline(always)]
            fn modulo(self, other: Self) -> Self {
                self % other
            }

            #[inline(always)]
            fn negated(self) -> Self {
                -self
            }

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn sign(self) -> Self {
                self.signum()
            }

            #[inline]
            fn power(self, other: Self) -> Self {
                self.powf(other)
            }

            #[inline(always)]
            fn over_vector<S: Simd>(a: S::$vector, b: S::$vector) -> S::$vector {
                a / b
            }

            #[inline(always)]
            fn modulo_vector<S: Simd>(mut a: S::$vector, b: S::$vector) -> S::$vector {
                // While integers are exact, the quotient is right or one too large, and so the rest is exact.
                let (size, divisor) = (a.abs(), b.abs());
                let quotient = (size / divisor).trunc();
                let rest = (-quotient).mul_add_precise(divisor, size);
                if (quotient.simd_lt(Self::EPSILON.recip()) & rest.simd_lt(divisor)).all_true() {
                    return rest.simd_lt(0.0).select(rest + divisor, rest).copysign(a);
                }
                std::hint::cold_path();
                remainders(a.as_mut_slice(), b.as_slice());
                a
            }

            #[inline(always)]
            fn negated_vector<S: Simd>(a: S::$vector) -> S::$vector {
                -a
            }

            #[inline(always)]
            fn power_lanes<D: Lanes>(a: Value<D, Self>, b: Value<D, Self>) -> Value<D, Self> {
                math::float_power(a, b, math::$width::exp2, math::$width::pow)
            }
        }

        impl FloatLane for $type {
            type Floats<S: Simd> = S::$vector;

            #[inline(always)]
            fn apply<F: Function, D: Lanes>(x: Value<D, Self>) -> Value<D, Self> {
                F::$width(x)
            }

            #[inline(always)]
            fn fused(self, a: Self, b: Self) -> Self {
                self.mul_add(a, b)
            }
        }
    )*};
}

float_lanes! { f32 f32s i32 single, f64 f64s i64 double, }
